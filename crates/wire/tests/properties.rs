//! Seeded properties: order and repetition change nothing, and no damage panics.

use cellwitness_wire::transport::build::SCTP;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Seen, diameter, formats, links, marks, n2, ngap, ngap_frame, sctp, tcp};

/// Repeats a few frames, and shuffles all but the first `kept`.
fn disturb(mut frames: Vec<Vec<u8>>, kept: usize, rng: &mut ChaCha8Rng) -> Vec<Vec<u8>> {
    for _ in 0..2 {
        frames.push(frames.choose(rng).unwrap().clone());
    }
    frames[kept..].shuffle(rng);
    frames
}

fn damage(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..=bytes.len());
        match (rng.random_range(0..6), bytes.get_mut(at)) {
            (0, _) | (_, None) => bytes.truncate(at),
            (1..3, Some(byte)) => *byte = [0, 1, 0x80, 0xff][rng.random_range(0..4)],
            (_, Some(byte)) => *byte = rng.random(),
        }
    }
}

#[test]
fn shuffled_and_repeated_pieces_give_each_message_once() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..300 {
        let (size, first_tsn): (_, u32) = (rng.random_range(3..30), rng.random());
        let count = ngap(0).len().div_ceil(size) as u32;
        let chunks =
            (0..4).flat_map(|mark| sctp::fragments(first_tsn.wrapping_add(u32::from(mark) * count), &ngap(mark), size));
        let mut found = marks(&disturb(chunks.collect(), 0, &mut rng));
        found.sort_unstable();
        assert_eq!(found, [0, 1, 2, 3]);

        let pieces = links::fragments(n2(), SCTP, &ngap_frame(7)[34..], size.next_multiple_of(8));
        assert_eq!(marks(&disturb(pieces, 0, &mut rng)), [7]);

        let (stream, size): (Vec<u8>, _) = ((0..4).flat_map(diameter).collect(), size + 12);
        let segments = stream.chunks(size).enumerate().map(|(index, piece)| tcp::segment(index * size, piece));
        assert_eq!(marks(&disturb(segments.collect(), 1, &mut rng)), [0, 1, 2, 3]);
    }
}

#[test]
fn damaged_frames_never_panic_and_their_fields_stay_inside_them() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut seeds: Vec<_> =
        links::wrapped().into_iter().map(|(_, link_type, frame)| (link_type, vec![frame])).collect();
    seeds.push((1, sctp::fragments(1, &ngap(1), 8)));
    seeds.push((1, links::fragments(n2(), SCTP, &ngap_frame(7)[34..], 16)));
    seeds.push((
        1,
        vec![tcp::segment(0, &diameter(1)[..9]), tcp::segment(44, &diameter(2)), tcp::segment(9, &diameter(1)[9..])],
    ));
    for _ in 0..30_000 {
        let (link_type, mut frames) = seeds.choose(&mut rng).unwrap().clone();
        let victim = rng.random_range(0..frames.len());
        damage(&mut frames[victim], &mut rng);
        for (_, message) in Seen::on(link_type, &frames).messages {
            for place in message.nodes().map(|node| node.place()).filter(|place| place.bit_len > 0) {
                assert!((place.bit_offset + place.bit_len) as usize <= frames[place.frame as usize - 1].len() * 8);
            }
        }
    }
}

#[test]
fn damaged_files_never_panic_or_gain_frames() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let seeds = [
        formats::pcap(true, 0xa1b2_c3d4, 1, &[1, 2, 3]),
        formats::pcapng(false),
        formats::gzip(&formats::pcapng(true)),
    ];
    for _ in 0..3000 {
        let mut bytes = seeds.choose(&mut rng).unwrap().clone();
        damage(&mut bytes, &mut rng);
        assert!(formats::read(&bytes).map_or(0, |(frames, _)| frames.len()) <= 6);
    }
}
