//! One real connection, beside the row that the original CICFlowMeter wrote for it.

use std::fs::File;
use std::path::Path;

use cellwitness_flow::{COLUMNS, FlowRow, FlowTable};
use cellwitness_wire::capture::{Frame, Reader};
use flate2::read::GzDecoder;

use crate::value;

/// The original stops at the first FIN.
const PACKETS: u64 = 33;

#[test]
#[ignore = "needs ../shared/tables/parity"]
fn only_the_corrected_columns_differ_from_the_original_tool() {
    let open = |name| {
        File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/tables/parity").join(name)).unwrap()
    };
    let (mut reader, mut frame) = (Reader::new(Box::new(open("sample.pcap")), 0).unwrap(), Frame::default());
    let (mut table, mut last) = (FlowTable::default(), None);
    while reader.read(&mut frame).unwrap() && frame.id <= PACKETS {
        table.packet(frame.time, frame.id, &frame.bytes[14..], None, || None, &mut |_| {});
    }
    table.expire(u64::MAX, &mut |row: &FlowRow| last = Some(row.clone()));

    let mut theirs = csv::Reader::from_reader(GzDecoder::new(open("sample.csv.gz")));
    let (names, record) = (theirs.headers().unwrap().clone(), theirs.records().next().unwrap().unwrap());
    let differing = COLUMNS[..78].iter().filter_map(|&name| {
        let (cell, ours) =
            (&record[names.iter().position(|theirs| theirs == name).unwrap()], value(last.as_ref().unwrap(), name));
        // A spreadsheet has rounded some cells to three digits.
        let (expected, tolerance) = (cell.parse::<f32>().unwrap(), if cell.contains('E') { 5e-3 } else { 1e-6 });
        ((ours - expected).abs() > expected * tolerance).then_some((name, ours))
    });
    // The original counts these on the first packet only. tshark shows 6 and 4 with PSH.
    assert_eq!(differing.collect::<Vec<_>>(), [("Fwd PSH Flags", 6.0), ("Bwd PSH Flags", 4.0)]);
}
