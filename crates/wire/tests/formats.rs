use std::io::{Cursor, Write};

use cellwitness_wire::SECOND;
use cellwitness_wire::capture::{Error, Frame, Merge, Reader, Reorder, Writer, frame_number, frame_source};
use flate2::write::GzEncoder;

fn words(is_big: bool, words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| if is_big { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
}

/// Two 16-bit numbers as one word.
fn pair(is_big: bool, first: u32, second: u32) -> u32 {
    if is_big { first << 16 | second } else { second << 16 | first }
}

/// Each frame is four bytes long, and 5 ticks past its second.
pub fn pcap(is_big: bool, magic: u32, link_type: u32, seconds: &[u32]) -> Vec<u8> {
    let records = seconds.iter().flat_map(|&second| [second, 5, 4, 4, 0x0707_0707]);
    words(is_big, &[magic, pair(is_big, 2, 4), 0, 0, 65535, link_type].into_iter().chain(records).collect::<Vec<_>>())
}

/// Two interfaces, one of them in nanoseconds, and each kind of block that holds or stands between frames.
pub fn pcapng(is_big: bool) -> Vec<u8> {
    let (pair, data) = (|first, second| pair(is_big, first, second), 0x0707_0707);
    let blocks: [(u32, &[u32]); 9] = [
        (0x0a0d_0d0a, &[0x1a2b_3c4d, pair(1, 0), !0, !0]),
        (1, &[pair(1, 0), 0]),
        (1, &[pair(276, 0), 0, pair(9, 1), if is_big { 9 << 24 } else { 9 }, 0]),
        (6, &[0, 0, 2_000_000, 4, 4, data]),
        (5, &[0, 0, 0]),
        (6, &[1, 0, 3, 4, 4, data]),
        (0xbad, &[1]),
        (2, &[pair(1, 0), 0, 4, 4, 4, data]),
        (3, &[4, data]),
    ];
    let block = |(kind, body): (u32, &[u32])| {
        let len = 12 + 4 * body.len() as u32;
        words(is_big, &[&[kind, len], body, &[len]].concat())
    };
    blocks.into_iter().flat_map(block).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each frame's id, time and link type, and the reader's note.
type Contents = (Vec<(u64, u64, u32)>, Option<String>);

pub fn read(bytes: &[u8]) -> Result<Contents, Error> {
    let (mut reader, mut frame) = (Reader::new(Box::new(Cursor::new(bytes.to_vec())), 0)?, Frame::default());
    let mut frames = Vec::new();
    while reader.read(&mut frame)? {
        frames.push((frame.id, frame.time, frame.link_type));
    }
    Ok((frames, reader.note))
}

#[test]
fn pcap_is_read_in_either_byte_order_and_resolution() {
    for is_big in [false, true] {
        for (magic, ticks) in [(0xa1b2_c3d4, 5000), (0xa1b2_3c4d, 5)] {
            assert_eq!(read(&pcap(is_big, magic, 1, &[9])).unwrap(), (vec![(1, 9 * SECOND + ticks, 1)], None));
        }
    }
}

#[test]
fn pcapng_frames_are_numbered_as_wireshark_does_in_either_byte_order() {
    for is_big in [false, true] {
        assert_eq!(
            read(&pcapng(is_big)).unwrap(),
            (vec![(1, 2 * SECOND, 1), (2, 3, 276), (4, 4, 276), (5, 4, 1)], None)
        );
    }
}

#[test]
fn a_binary_resolution_holds_from_its_own_section_on() {
    let mut binary = pcapng(false);
    let option = binary.windows(5).position(|bytes| bytes == [9, 0, 1, 0, 9]).unwrap();
    binary[option + 4] = 0x80 | 10;
    let times: Vec<_> = read(&[pcapng(false), binary].concat()).unwrap().0.iter().map(|frame| frame.1).collect();
    assert_eq!([times[1], times[5]], [3, 3 * SECOND / 1024]);
}

#[test]
fn joined_sections_and_gzip_members_read_as_one_capture() {
    let plain = read(&[pcapng(false), pcapng(true)].concat()).unwrap();
    assert_eq!(plain.0.len(), 8);
    assert_eq!(read(&[gzip(&pcapng(false)), gzip(&pcapng(true))].concat()).unwrap(), plain);
}

#[test]
fn a_cut_file_is_read_up_to_the_cut_with_a_note() {
    let seconds: Vec<u32> = (0..5000).collect();
    let classic = pcap(false, 0xa1b2_c3d4, 1, &seconds);
    for whole in [pcapng(false), gzip(&classic), classic] {
        let (all, (frames, note)) = (read(&whole).unwrap().0, read(&whole[..whole.len() - 13]).unwrap());
        assert!(!frames.is_empty() && all.starts_with(&frames));
        assert_eq!(
            note.unwrap(),
            format!("is cut short after frame {}, and was read up to there", frames.last().unwrap().0)
        );
    }
}

#[test]
fn a_record_that_claims_gigabytes_stops_the_reading() {
    let bytes = [pcap(false, 0xa1b2_c3d4, 1, &[1]), words(false, &[2, 0, !0, !0]), vec![0; 2 << 20]].concat();
    let (frames, note) = read(&bytes).unwrap();
    assert!(frames.len() == 1 && note.is_some());
}

#[test]
fn what_cannot_be_read_is_named() {
    let cause = |bytes: &[u8]| read(bytes).unwrap_err().to_string();
    assert_eq!(cause(b""), "it is empty");
    assert_eq!(cause(&gzip(b"frame,time\n")), "it is not a pcap or pcapng capture");
    assert_eq!(cause(&pcapng(true)[..10]), "its header is damaged or cut short");
    assert_eq!(cause(&pcap(true, 0xa1b2_c3d4, 105, &[1])), "link type 105 is not supported");
}

#[test]
fn what_is_written_is_read_back() {
    let mut writer = Writer::new(Vec::new()).unwrap();
    writer.write(SECOND + 1, 1, &[1, 2, 3], &["a comment".into()]).unwrap();
    writer.write(7, 152, &[4], &[]).unwrap();
    assert_eq!(read(&writer.finish()).unwrap(), (vec![(1, SECOND + 1, 1), (2, 7, 152)], None));
}

#[test]
fn captures_are_merged_by_time_and_keep_their_own_numbers() {
    let open = |(source, seconds): (usize, &[u32])| {
        Reader::new(Box::new(Cursor::new(pcap(false, 0xa1b2_c3d4, 1, seconds))), source)
    };
    let readers = [&[1, 4, 5][..], &[], &[2, 4]].into_iter().enumerate().map(open).collect::<Result<_, _>>();
    let mut merge = Merge::new(readers.unwrap());
    let ids =
        std::iter::from_fn(|| merge.read().unwrap().map(|frame| (frame_source(frame.id), frame_number(frame.id))));
    assert_eq!(ids.collect::<Vec<_>>(), [(0, 1), (2, 1), (0, 2), (2, 2), (0, 3)]);
}

#[test]
fn frames_slightly_out_of_order_are_sorted_but_a_clock_set_back_is_not() {
    let (mut reorder, mut times) = (Reorder::default(), Vec::new());
    let mut keep = |frame: &Frame| times.push(frame.time * 1000 / SECOND);
    for milliseconds in [5020, 5000, 5010, 9000, 100, 90] {
        reorder.push(&mut Frame { time: milliseconds * SECOND / 1000, ..Frame::default() }, &mut keep);
    }
    reorder.flush(keep);
    assert_eq!(times, [5000, 5010, 5020, 9000, 90, 100]);
}
