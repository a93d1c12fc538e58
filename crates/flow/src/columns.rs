//! Each feature's name beside its value: CICFlowMeter's 78, and then the load. Times are in microseconds.

use cellwitness_wire::SECOND;

use crate::flow::{Bulks, Flow};
use crate::packet::{ACK, CWR, ECE, FIN, PSH, RST, SYN, URG};
use crate::summary::ratio;

pub const WIDTH: usize = 96;

macro_rules! columns {
    (|$flow:ident| { $($preparation:tt)* } $($name:literal => $value:expr,)*) => {
        pub const COLUMNS: [&str; WIDTH] = [$($name),*];

        pub fn values($flow: &Flow) -> [f32; WIDTH] {
            $($preparation)*
            [$($value as f32),*]
        }
    };
}

/// CICFlowMeter rounds these averages down.
fn whole(total: u64, count: u64) -> u64 {
    total.checked_div(count).unwrap_or(0)
}

fn bulk_rate(bulks: &Bulks) -> u64 {
    ratio(bulks.bytes as f64, bulks.duration as f64 / SECOND as f64) as u64
}

columns! {
    |flow| {
        let ([forward, backward], [device, tunnel, destination]) = (&flow.sides, &flow.load);
        let [sent, received, lengths] = [&forward.lengths, &backward.lengths, &forward.lengths.merged(&backward.lengths)]
            .map(|summary| summary.scaled(1.0));
        let [gaps, forward_gaps, backward_gaps, active, idle] =
            [&flow.gaps, &forward.gaps, &backward.gaps, &flow.active, &flow.idle].map(|summary| summary.scaled(1e-3));
        let (packets, seconds) = ([forward, backward].map(|side| side.lengths.count as f64), gaps.sum / 1e6);
        let flags = |flag: usize| forward.flags[flag] + backward.flags[flag];
    }
    "Dst Port" => flow.destination.port(),
    "Protocol" => flow.protocol,
    "Flow Duration" => gaps.sum,
    "Total Fwd Packet" => forward.lengths.count,
    "Total Bwd packets" => backward.lengths.count,
    "Total Length of Fwd Packet" => sent.sum,
    "Total Length of Bwd Packet" => received.sum,
    "Fwd Packet Length Max" => sent.max,
    "Fwd Packet Length Min" => sent.min,
    "Fwd Packet Length Mean" => sent.mean,
    "Fwd Packet Length Std" => sent.deviation,
    "Bwd Packet Length Max" => received.max,
    "Bwd Packet Length Min" => received.min,
    "Bwd Packet Length Mean" => received.mean,
    "Bwd Packet Length Std" => received.deviation,
    "Flow Bytes/s" => ratio(lengths.sum, seconds),
    "Flow Packets/s" => ratio(packets[0] + packets[1], seconds),
    "Flow IAT Mean" => gaps.mean,
    "Flow IAT Std" => gaps.deviation,
    "Flow IAT Max" => gaps.max,
    "Flow IAT Min" => gaps.min,
    "Fwd IAT Total" => forward_gaps.sum,
    "Fwd IAT Mean" => forward_gaps.mean,
    "Fwd IAT Std" => forward_gaps.deviation,
    "Fwd IAT Max" => forward_gaps.max,
    "Fwd IAT Min" => forward_gaps.min,
    "Bwd IAT Total" => backward_gaps.sum,
    "Bwd IAT Mean" => backward_gaps.mean,
    "Bwd IAT Std" => backward_gaps.deviation,
    "Bwd IAT Max" => backward_gaps.max,
    "Bwd IAT Min" => backward_gaps.min,
    "Fwd PSH Flags" => forward.flags[PSH],
    "Bwd PSH Flags" => backward.flags[PSH],
    "Fwd URG Flags" => forward.flags[URG],
    "Bwd URG Flags" => backward.flags[URG],
    "Fwd Header Length" => forward.header_bytes,
    "Bwd Header Length" => backward.header_bytes,
    "Fwd Packets/s" => ratio(packets[0], seconds),
    "Bwd Packets/s" => ratio(packets[1], seconds),
    "Packet Length Min" => lengths.min,
    "Packet Length Max" => lengths.max,
    "Packet Length Mean" => lengths.mean,
    "Packet Length Std" => lengths.deviation,
    "Packet Length Variance" => lengths.deviation.powi(2),
    "FIN Flag Count" => flags(FIN),
    "SYN Flag Count" => flags(SYN),
    "RST Flag Count" => flags(RST),
    "PSH Flag Count" => flags(PSH),
    "ACK Flag Count" => flags(ACK),
    "URG Flag Count" => flags(URG),
    "CWR Flag Count" => flags(CWR),
    "ECE Flag Count" => flags(ECE),
    "Down/Up Ratio" => ratio(packets[1], packets[0]),
    "Average Packet Size" => lengths.mean,
    "Fwd Segment Size Avg" => sent.mean,
    "Bwd Segment Size Avg" => received.mean,
    "Fwd Bytes/Bulk Avg" => whole(forward.bulks.bytes, forward.bulks.count),
    "Fwd Packet/Bulk Avg" => whole(forward.bulks.packets, forward.bulks.count),
    "Fwd Bulk Rate Avg" => bulk_rate(&forward.bulks),
    "Bwd Bytes/Bulk Avg" => whole(backward.bulks.bytes, backward.bulks.count),
    "Bwd Packet/Bulk Avg" => whole(backward.bulks.packets, backward.bulks.count),
    "Bwd Bulk Rate Avg" => bulk_rate(&backward.bulks),
    "Subflow Fwd Packets" => whole(forward.lengths.count, flow.pauses),
    "Subflow Fwd Bytes" => whole(forward.lengths.sum, flow.pauses),
    "Subflow Bwd Packets" => whole(backward.lengths.count, flow.pauses),
    "Subflow Bwd Bytes" => whole(backward.lengths.sum, flow.pauses),
    "FWD Init Win Bytes" => forward.first_window,
    "Bwd Init Win Bytes" => backward.first_window,
    "Fwd Act Data Pkts" => forward.data_packets,
    "Fwd Seg Size Min" => forward.smallest_header,
    "Active Mean" => active.mean,
    "Active Std" => active.deviation,
    "Active Max" => active.max,
    "Active Min" => active.min,
    "Idle Mean" => idle.mean,
    "Idle Std" => idle.deviation,
    "Idle Max" => idle.max,
    "Idle Min" => idle.min,
    "Device Packets/s" => device[0],
    "Device Bytes/s" => device[1],
    "Device New Flows/s" => device[2],
    "Device Unanswered Share" => device[3],
    "Device Distinct Destinations" => device[4],
    "Device Distinct Ports" => device[5],
    "Tunnel Packets/s" => tunnel[0],
    "Tunnel Bytes/s" => tunnel[1],
    "Tunnel New Flows/s" => tunnel[2],
    "Tunnel Unanswered Share" => tunnel[3],
    "Tunnel Distinct Sources" => tunnel[4],
    "Tunnel Distinct Ports" => tunnel[5],
    "Destination Packets/s" => destination[0],
    "Destination Bytes/s" => destination[1],
    "Destination New Flows/s" => destination[2],
    "Destination Unanswered Share" => destination[3],
    "Destination Distinct Sources" => destination[4],
    "Destination Distinct Source Ports" => destination[5],
}
