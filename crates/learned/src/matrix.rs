//! NAS messages as matrices of bits, for the paper's CNN and LSTM detectors.

use cellwitness_track::access::NasStep;
use cellwitness_track::{Observer, Seen, is_private};
use cellwitness_wire::Format;
use foldhash::HashMap;

const ROWS_FOR_A_MESSAGE: usize = 72;
/// The device's previous NAS message, then this one: without it, no network could see a count run backwards.
pub const ROWS: usize = 2 * ROWS_FOR_A_MESSAGE;
/// Eight bits that stand for the field's name, and the low eight of its value.
pub const COLUMNS: usize = 16;

/// Gathers one matrix for each uplink NAS message, with its frame.
#[derive(Default)]
pub struct Matrices {
    previous: HashMap<u64, Vec<u16>>,
    has_uplink_nas: bool,
    pub rows: Vec<(u64, Vec<u16>)>,
}

impl Observer for Matrices {
    fn nas(&mut self, step: &NasStep) {
        self.has_uplink_nas |= !step.seen.downstream;
    }

    fn message(&mut self, seen: &Seen) {
        let Some(subscriber) = seen.subscriber.filter(|_| std::mem::take(&mut self.has_uplink_nas)) else { return };
        let roots = seen.message.nodes().filter(|node| node.spec().format == Format::Root && node.spec().name == "nas");
        let fields: std::collections::BTreeSet<usize> = roots.flat_map(|root| root.inside()).collect();
        let numbers = fields.into_iter().map(|index| seen.message.node(index));
        let numbers = numbers
            .filter(|&node| node.spec().format == Format::Number && !is_private(node) && node.spec().name != "spare");
        let mut rows: Vec<u16> =
            numbers.map(|node| u16::from_be_bytes([node.spec().key.0 as u8, node.number() as u8])).collect();
        rows.resize(ROWS_FOR_A_MESSAGE, 0);
        let previous = self.previous.insert(subscriber.key, rows.clone()).unwrap_or(vec![0; ROWS_FOR_A_MESSAGE]);
        self.rows.push((seen.envelope.frame, [previous, rows].concat()));
    }
}

pub fn bits(rows: &[u16]) -> Vec<f32> {
    rows.iter().flat_map(|row| (0..COLUMNS).rev().map(move |bit| f32::from(row >> bit & 1))).collect()
}
