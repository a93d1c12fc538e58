//! Fills `corpus/` with the first few messages of each kind, and the frames around each, from simulated traffic and any
//! captures given.
//!
//! Usage: cargo run --release --example seed -- [CAPTURE...]

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use cellwitness_fuzz::network;
use cellwitness_sim::{Ciphering, Kind};
use cellwitness_wire::capture::{Frame, Writer};
use cellwitness_wire::transport::{Dissector, Envelope};
use cellwitness_wire::{Format, Message};

const OF_EACH_KIND: usize = 4;
const FRAMES_FOR_THE_ENGINE: usize = 24;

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

fn capture(frames: &[Frame]) -> std::io::Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::new())?;
    frames.iter().try_for_each(|frame| writer.write(frame.time, frame.link_type, &frame.bytes, &[]))?;
    Ok(writer.finish())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut seeds, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    let given = std::env::args().skip(1).map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let simulated =
        Kind::ALL.map(|kind| (kind, Ciphering::Nea0)).into_iter().chain([(Kind::Registration, Ciphering::Nea2)]);
    let simulated = simulated.map(|(kind, ciphering)| network::traffic(kind, ciphering));
    for frames in simulated.chain(given.iter().map(|capture| network::frames(capture))) {
        let (mut dissector, mut engine_from) = (Dissector::default(), 0);
        for (index, frame) in frames.iter().enumerate() {
            let before = seeds.len();
            dissector.frame(frame, &mut |_: &Envelope, message: &mut Message| {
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
            if seeds.len() > before {
                seeds.push(("capture", capture(&frames[index.saturating_sub(1)..=index])?));
                if index >= engine_from {
                    let (first, end) = (index.saturating_sub(4), frames.len().min(index + FRAMES_FOR_THE_ENGINE));
                    seeds.push(("engine", capture(&frames[first..end])?));
                    engine_from = end - 4.min(end);
                }
            }
        }
    }
    for (index, (target, bytes)) in seeds.into_iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("seed-{index}")), bytes)?;
    }
    Ok(())
}
