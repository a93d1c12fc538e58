//! A whole file, through the link and transport layers to messages and flows.

#![no_main]

use std::io::Cursor;

use cellwitness_flow::{FlowRow, FlowTable, Tunnel};
use cellwitness_wire::Message;
use cellwitness_wire::capture::{Frame, Reader, Reorder};
use cellwitness_wire::transport::{Dissector, Envelope, Sink};

struct Checks(FlowTable);

fn check_row(row: &FlowRow) {
    assert!(row.values.iter().all(|value| value.is_finite()));
}

impl Sink for Checks {
    fn message(&mut self, _: &Envelope, message: &mut Message) {
        cellwitness_fuzz::check(message);
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.0.packet(envelope.time, envelope.frame, packet, None, || None, &mut check_row);
    }

    fn tunnelled(&mut self, envelope: &Envelope, tunnel: Tunnel, packet: &[u8]) -> bool {
        self.0.packet(envelope.time, envelope.frame, packet, Some(tunnel), || None, &mut check_row);
        false
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(mut reader) = Reader::new(Box::new(Cursor::new(input.to_vec())), 0) else { return };
    let (mut frame, mut reorder) = (Frame::default(), Reorder::default());
    let (mut dissector, mut checks) = (Dissector::default(), Checks(FlowTable::new(4)));
    while reader.read(&mut frame).unwrap_or(false) {
        reorder.push(&mut frame, |frame| dissector.frame(frame, &mut checks));
    }
    reorder.flush(|frame| dissector.frame(frame, &mut checks));
    dissector.expire(u64::MAX, &mut checks);
    checks.0.expire(u64::MAX, &mut check_row);
});
