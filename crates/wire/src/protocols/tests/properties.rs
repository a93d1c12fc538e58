//! Seeded properties: what is encoded decodes to the same, and no input panics.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::arbitrary::{Arbitrary, tcap};
use super::{assert_well_formed, examples};
use crate::protocols::asn1::{self, Member, Schema};
use crate::protocols::{Carrier, Decoder, Layer, Tree, decode_layer, encode, open};
use crate::{Message, key};

fn trees(schema: &'static Schema, member: &Member, count: usize, rng: &mut ChaCha8Rng) -> Vec<Tree> {
    let spec = member.spec.filter(|spec| !spec.name.ends_with("ch-message") && !spec.name.ends_with("ch1-message"));
    (0..count).filter_map(|_| Arbitrary { schema, rng, budget: 150 }.tree(spec, member.ty)).collect()
}

/// Random messages of every type in the PER tables.
fn packed_messages(count: usize) -> Vec<(Layer, Vec<u8>)> {
    let (mut rng, mut messages) = (ChaCha8Rng::seed_from_u64(1), Vec::new());
    let mut add = |layer, schema, member: &Member, count| {
        for tree in trees(schema, member, count, &mut rng) {
            messages.push((layer, encode(layer, &tree).unwrap_or_else(|error| panic!("{error} in {tree:?}"))));
        }
    };
    for (layer, schema) in [(Layer::Ngap, &*asn1::NGAP), (Layer::S1ap, &asn1::S1AP), (Layer::F1ap, &asn1::F1AP)] {
        schema
            .roots()
            .iter()
            .flat_map(|root| schema.keyed(root.ty))
            .for_each(|member| add(layer, schema, member, count));
    }
    asn1::RRC.roots().iter().for_each(|root| add(Layer::Rrc(root.name()), &asn1::RRC, root, count * 20));
    messages
}

/// Random parameters of every MAP operation and error, each with its TCAP message.
fn map_messages(count: usize) -> Vec<(Vec<u8>, Vec<u8>)> {
    let (mut rng, mut messages) = (ChaCha8Rng::seed_from_u64(2), Vec::new());
    for (root, component, code) in [
        ("arguments", "invoke", "opcode"),
        ("results", "return-result-last", "opcode"),
        ("errors", "return-error", "error-code"),
    ] {
        for member in asn1::MAP.keyed(asn1::MAP.root(root).ty) {
            for tree in trees(&asn1::MAP, member, count, &mut rng) {
                let parameter = encode(Layer::Map, &tree).unwrap_or_else(|error| panic!("{error} in {tree:?}"));
                messages.push((
                    parameter.clone(),
                    encode(Layer::Tcap, &tcap(component, code, member.id, parameter)).unwrap(),
                ));
            }
        }
    }
    messages
}

#[test]
fn packed_messages_survive_a_round_trip() {
    let messages = packed_messages(10);
    assert!(messages.len() > 4000, "only {} messages", messages.len());
    for (layer, bytes) in messages {
        let message = decode_layer(layer, &bytes);
        assert_eq!((message.damage, message.unknown_parts), (None, 0), "{layer:?} {}", hex::encode(&bytes));
        assert_eq!(encode(layer, &Tree::of(message.node(0))).as_ref(), Ok(&bytes), "{layer:?} {}", message.name);
    }
}

#[test]
fn map_parameters_survive_a_round_trip() {
    let messages = map_messages(10);
    assert!(messages.len() > 1500, "only {} messages", messages.len());
    for (parameter, bytes) in messages {
        let message = decode_layer(Layer::Tcap, &bytes);
        let is_odd = message.find(key!("oddity")).is_some();
        assert_eq!((message.damage, message.unknown_parts, is_odd), (None, 0, false), "{}", hex::encode(&bytes));
        assert_eq!(
            encode(Layer::Map, &Tree::of(message.find(key!("map")).unwrap())),
            Ok(parameter),
            "{}",
            message.name
        );
        assert_eq!(encode(Layer::Tcap, &Tree::of(message.node(0))), Ok(bytes));
    }
}

#[test]
fn laid_out_messages_survive_a_round_trip() {
    for (layer, bytes) in examples::laid_out() {
        let message = decode_layer(layer, &bytes);
        assert_eq!((message.damage, message.unknown_parts), (None, 0), "{layer:?}");
        assert_eq!(encode(layer, &Tree::of(message.node(0))), Ok(bytes), "{layer:?}");
    }
}

fn mutated(bytes: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len().max(1));
        match (rng.random_range(0..8), bytes.get_mut(at)) {
            (0, _) => bytes.truncate(at),
            (1, _) => bytes.insert(at, rng.random()),
            (2, Some(byte)) => *byte = [0, 0x1f, 0x80, 0x84, 0xc1, 0xff][rng.random_range(0..6)],
            (3..6, Some(byte)) => *byte ^= 1 << rng.random_range(0..8),
            (_, Some(byte)) => *byte = rng.random(),
            (_, None) => {}
        }
    }
    bytes
}

#[test]
fn damaged_messages_never_panic() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let tcap = map_messages(1).into_iter().map(|(_, bytes)| (Layer::Tcap, bytes));
    let generated = packed_messages(1).into_iter().chain(tcap).map(|seed| (seed, 60));
    let written = examples::laid_out().into_iter().chain(examples::layered()).map(|seed| (seed, 8000));
    for ((layer, seed), times) in generated.chain(written) {
        for _ in 0..times {
            let mut message = decode_layer(layer, &mutated(&seed, &mut rng));
            if let Some(index) = message.find(key!("ciphered")).map(|node| node.index) {
                open(&mut message, index, None);
            }
            assert_well_formed(&message);
        }
    }
}

#[test]
fn any_bytes_on_any_carrier_never_panic() {
    use Carrier::*;
    let (mut rng, mut decoder, mut message) = (ChaCha8Rng::seed_from_u64(4), Decoder::default(), Message::default());
    let seeds = examples::layered();
    for round in 0..20_000 {
        // Starting part of the way in lets one layer's bytes meet another's decoder.
        let seed = &seeds[round % seeds.len()].1;
        let bytes = mutated(&seed[rng.random_range(0..seed.len().min(32))..], &mut rng);
        for carrier in [Ngap, S1ap, F1ap, Diameter, Gtp, Pfcp, M3ua, M2ua, M2pa, Sua, Mtp3, Sccp] {
            message.clear();
            message.append(&bytes, 1, 0);
            decoder.decode(carrier, 0, &mut message);
            assert_well_formed(&message);
        }
    }
}
