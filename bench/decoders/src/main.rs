//! Frames to fields, beside the `packet-dissector` crate, on frames already in memory.
//!
//! Usage: bench-decoders CAPTURE...

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;

use cellwitness_wire::Message;
use cellwitness_wire::capture::{Frame, Reader};
use cellwitness_wire::key;
use cellwitness_wire::protocols::{Protocol, looks_like_plain_nas, open};
use cellwitness_wire::transport::{Dissector, Envelope};
use cpu_time::ThreadTime;
use packet_dissector::packet::DissectBuffer;
use packet_dissector::registry::DissectorRegistry;

const RUNS: usize = 9;
/// Few enough that the frames stay in the processor's cache, as they do when a file is streamed.
const MOST_FRAMES: usize = 20_000;

fn frames_by_protocol(path: &str) -> Result<BTreeMap<Protocol, Vec<Frame>>, Box<dyn Error>> {
    let (mut reader, mut frame) = (Reader::new(Box::new(File::open(path)?), 0)?, Frame::default());
    let (mut dissector, mut groups) = (Dissector::default(), BTreeMap::<_, Vec<_>>::new());
    while reader.read(&mut frame)? {
        let mut protocol = None;
        dissector.frame(&frame, &mut |_: &Envelope, message: &mut Message| protocol = Some(message.protocol));
        if let Some(protocol @ (Protocol::Ngap | Protocol::Map | Protocol::Diameter)) = protocol {
            let group = groups.entry(protocol).or_default();
            group.extend((group.len() < MOST_FRAMES).then(|| frame.clone()));
        }
    }
    Ok(groups)
}

fn ours(frames: &[Frame], opens_nas: bool) -> usize {
    let (mut dissector, mut fields) = (Dissector::default(), 0);
    for frame in frames {
        dissector.frame(frame, &mut |_: &Envelope, message: &mut Message| {
            if opens_nas
                && let Some(hidden) =
                    message.find(key!("ciphered")).filter(|node| looks_like_plain_nas(&node.bytes(), true))
            {
                open(message, hidden.index, None);
            }
            fields += message.fields.len();
        });
    }
    fields
}

fn theirs(registry: &DissectorRegistry, frames: &[Frame]) -> usize {
    let (mut buffer, mut fields) = (DissectBuffer::new(), 0);
    for frame in frames {
        buffer.clear();
        _ = registry.dissect_with_link_type(&frame.bytes, frame.link_type, &mut buffer);
        fields += buffer.fields().len();
    }
    fields
}

/// Microseconds and fields for each frame.
fn timed(frames: &[Frame], decode: impl FnOnce() -> usize) -> (f64, usize) {
    let start = ThreadTime::now();
    let fields = decode();
    (start.elapsed().as_secs_f64() * 1e6 / frames.len() as f64, fields / frames.len())
}

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args().skip(1) {
        for (protocol, frames) in frames_by_protocol(&path)? {
            let mut best = [(f64::MAX, 0); 3];
            for _ in 0..RUNS {
                let registry = DissectorRegistry::default();
                let runs = [
                    timed(&frames, || ours(&frames, false)),
                    timed(&frames, || theirs(&registry, &frames)),
                    timed(&frames, || ours(&frames, protocol == Protocol::Ngap)),
                ];
                best = std::array::from_fn(|at| if runs[at].0 < best[at].0 { runs[at] } else { best[at] });
            }
            let [(us, our_fields), (peer, their_fields), (opened, all_fields)] = best;
            print!("decoding {}: cellwitness {us:.2} µs a frame ({our_fields} fields), ", protocol.name());
            println!("packet-dissector {peer:.2} µs ({their_fields} fields): {:.2}x", peer / us);
            if all_fields > our_fields {
                println!("  with null-ciphered NAS opened too: {opened:.2} µs ({all_fields} fields)");
            }
        }
    }
    Ok(())
}
