//! Fills `corpus/` with the first few messages of each kind in some captures, and the frames up to each.
//!
//! Usage: cargo run --example seed -- CAPTURE...

use std::collections::HashMap;
use std::error::Error;
use std::fs::{self, File};
use std::path::Path;

use cellwitness_wire::capture::{Frame, Reader, Writer};
use cellwitness_wire::transport::{Dissector, Envelope};
use cellwitness_wire::{Format, Message};

const OF_EACH_KIND: usize = 4;

/// The target that a root's bytes belong to, and the first byte of its input.
fn target(root: &str) -> Option<(&'static str, u8)> {
    Some(match root {
        "ngap" => ("per", 0),
        "s1ap" => ("per", 1),
        "f1ap" => ("per", 2),
        "tcap" => ("ber", 0),
        "sccp" => ("ber", 1),
        "m3ua" => ("ber", 2),
        "nas" => ("nas", 0),
        "diameter" => ("diameter", 0),
        "gtpv1" | "gtpv2" | "gtpu" => ("gtp", 0),
        "pfcp" => ("pfcp", 0),
        _ => return None,
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut seeds, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    for path in std::env::args().skip(1) {
        let (mut reader, mut frame) = (Reader::new(Box::new(File::open(path)?), 0)?, Frame::default());
        let (mut dissector, mut previous) = (Dissector::default(), Frame::default());
        while reader.read(&mut frame)? {
            let before = seeds.len();
            dissector.frame(&frame, &mut |_: &Envelope, message: &mut Message| {
                cellwitness_fuzz::check(message);
                for root in message.nodes().filter(|node| node.spec().format == Format::Root) {
                    let Some((target, first)) = target(root.spec().name) else { continue };
                    let body = root.children().filter(|child| child.spec().is_group()).last();
                    let count =
                        counts.entry((root.spec().name, message.name, body.map(|body| body.spec().name))).or_default();
                    *count += 1;
                    seeds.extend((*count <= OF_EACH_KIND).then(|| (target, [&[first], &root.bytes()[..]].concat())));
                }
            });
            if seeds.len() > before && previous.id > 0 {
                let mut writer = Writer::new(Vec::new())?;
                [&previous, &frame]
                    .into_iter()
                    .try_for_each(|frame| writer.write(frame.time, frame.link_type, &frame.bytes, &[]))?;
                seeds.push(("capture", writer.finish()));
            }
            std::mem::swap(&mut frame, &mut previous);
        }
    }
    for (index, (target, bytes)) in seeds.into_iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("seed-{index}")), bytes)?;
    }
    Ok(())
}
