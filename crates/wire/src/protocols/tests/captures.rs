//! Real captures: what they hold must encode back to the same fields.

use std::fs::File;
use std::path::Path;

use super::assert_well_formed;
use crate::capture::{Frame, Reader};
use crate::protocols::{Layer, Tree, decode_layer, encode, try_open};
use crate::transport::{Dissector, Envelope};
use crate::{Format, Message, Node, key};

fn layer(root: Node) -> Option<Layer> {
    Some(match (root.spec().name, root.child(key!("protocol-discriminator")).map(Node::number)) {
        ("ngap", _) => Layer::Ngap,
        ("s1ap", _) => Layer::S1ap,
        ("f1ap", _) => Layer::F1ap,
        ("diameter", _) => Layer::Diameter,
        ("gtpv1" | "gtpu", _) => Layer::Gtpv1,
        ("gtpv2", _) => Layer::Gtpv2,
        ("pfcp", _) => Layer::Pfcp,
        (_, Some(0x7e)) => Layer::Nas5gmm,
        (_, Some(0x2e)) => Layer::Nas5gsm,
        (_, Some(7)) => Layer::NasEmm,
        (_, Some(2)) => Layer::NasEsm,
        _ => return None,
    })
}

fn for_each_message(folder: &str, mut visit: impl FnMut(&Path, &Envelope, &mut Message)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/captures").join(folder);
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut reader = Reader::new(Box::new(File::open(&path).unwrap()), 0).unwrap();
        let (mut frame, mut dissector) = (Frame::default(), Dissector::default());
        while reader.read(&mut frame).unwrap() {
            dissector.frame(&frame, &mut |envelope: &Envelope, message: &mut Message| visit(&path, envelope, message));
        }
    }
}

#[test]
#[ignore = "needs the captures in ../shared"]
fn real_messages_survive_a_round_trip() {
    let (mut count, mut failures) = (0, Vec::new());
    for folder in ["ngap", "s1ap", "diameter", "gtp", "pfcp", "ss7"] {
        for_each_message(folder, |path, envelope, message| {
            let mut index = 0;
            while let Some(field) = message.fields.get(index) {
                if field.spec.key == key!("ciphered") {
                    try_open(message, index);
                }
                index += 1;
            }
            assert_well_formed(message);
            if message.damage.is_some()
                || message.unknown_parts > 0
                || message.fields.iter().any(|field| field.spec.key == key!("extra"))
            {
                return;
            }
            for root in message.nodes().filter(|node| node.spec().format == Format::Root) {
                let (Some(layer), tree) = (layer(root), Tree::of(root)) else { continue };
                count += 1;
                match encode(layer, &tree) {
                    Ok(bytes) if bytes == *root.bytes() || Tree::of(decode_layer(layer, &bytes).node(0)) == tree => {}
                    other => failures.push(format!(
                        "{} frame {} {layer:?}: {:?}",
                        path.display(),
                        envelope.frame,
                        other.err()
                    )),
                }
            }
        });
    }
    assert!(
        count > 10_000 && failures.is_empty(),
        "{} of {count}: {:#?}",
        failures.len(),
        &failures[..failures.len().min(20)]
    );
}
