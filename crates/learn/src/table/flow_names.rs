//! CICFlowMeter's columns, which every release and data set spells differently.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::names::words;
use super::{Column, Table};

/// The original CICFlowMeter and the corrected one of Engelen et al. use the same names for different quantities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Definitions {
    Original,
    Corrected,
}

impl Definitions {
    pub(super) fn of(table: &Table) -> Option<Self> {
        // Only the corrected tool and cellwitness write these.
        const SIGNS: [&str; 5] = ["Fwd RST Flags", "Total TCP Flow Time", "ICMP Type", "frame", "Device Packets/s"];
        table.find("Flow IAT Mean")?;
        Some(if SIGNS.iter().any(|name| table.find(name).is_some()) { Self::Corrected } else { Self::Original })
    }
}

impl std::fmt::Display for Definitions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if *self == Self::Original { "original" } else { "corrected" })
    }
}

/// The corrected tool's name for a flow column.
pub fn standard(name: &str) -> Option<&'static str> {
    static BY_LETTERS: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
        let spellings = |&(name, others): &(&'static str, &'static str)| {
            others.split_whitespace().map(String::from).chain([words(name).collect()]).map(move |other| (other, name))
        };
        SPELLINGS.iter().flat_map(spellings).collect()
    });
    BY_LETTERS.get(&words(name).collect::<String>()).copied()
}

pub fn normalise(column: &mut Column) {
    let Some(name) = standard(&column.name) else { return };
    column.name = name.into();
    if let Some(absent) = absent_value(name) {
        column.numbers.iter_mut().filter(|size| **size == absent).for_each(|size| *size = f64::NAN);
    }
}

/// The number that means "missing" under a standard name. The original tool writes -1 where it saw no window.
pub fn absent_value(name: &str) -> Option<f64> {
    name.ends_with("Init Win Bytes").then_some(-1.0)
}

/// Each name, and the letters of its other spellings.
const SPELLINGS: &[(&str, &str)] = &[
    ("Src IP", "sourceip"),
    ("Src Port", "sourceport"),
    ("Dst IP", "destinationip"),
    ("Dst Port", "destinationport"),
    ("Flow Duration", ""),
    ("Total Fwd Packet", "totalfwdpackets totfwdpkts"),
    ("Total Bwd packets", "totalbackwardpackets totbwdpkts"),
    ("Total Length of Fwd Packet", "totallengthoffwdpackets totlenfwdpkts fwdpacketslengthtotal"),
    ("Total Length of Bwd Packet", "totallengthofbwdpackets totlenbwdpkts bwdpacketslengthtotal"),
    ("Fwd Packet Length Max", "fwdpktlenmax"),
    ("Fwd Packet Length Min", "fwdpktlenmin"),
    ("Fwd Packet Length Mean", "fwdpktlenmean"),
    ("Fwd Packet Length Std", "fwdpktlenstd"),
    ("Bwd Packet Length Max", "bwdpktlenmax"),
    ("Bwd Packet Length Min", "bwdpktlenmin"),
    ("Bwd Packet Length Mean", "bwdpktlenmean"),
    ("Bwd Packet Length Std", "bwdpktlenstd"),
    ("Flow Bytes/s", "flowbytss"),
    ("Flow Packets/s", "flowpktss"),
    ("Flow IAT Mean", ""),
    ("Flow IAT Std", ""),
    ("Flow IAT Max", ""),
    ("Flow IAT Min", ""),
    ("Fwd IAT Total", "fwdiattot"),
    ("Fwd IAT Mean", ""),
    ("Fwd IAT Std", ""),
    ("Fwd IAT Max", ""),
    ("Fwd IAT Min", ""),
    ("Bwd IAT Total", "bwdiattot"),
    ("Bwd IAT Mean", ""),
    ("Bwd IAT Std", ""),
    ("Bwd IAT Max", ""),
    ("Bwd IAT Min", ""),
    ("Fwd PSH Flags", ""),
    ("Bwd PSH Flags", ""),
    ("Fwd URG Flags", ""),
    ("Bwd URG Flags", ""),
    ("Fwd Header Length", "fwdheaderlen fwdheaderlength1"),
    ("Bwd Header Length", "bwdheaderlen"),
    ("Fwd Packets/s", "fwdpktss"),
    ("Bwd Packets/s", "bwdpktss"),
    ("Packet Length Min", "minpacketlength pktlenmin"),
    ("Packet Length Max", "maxpacketlength pktlenmax"),
    ("Packet Length Mean", "pktlenmean"),
    ("Packet Length Std", "pktlenstd"),
    ("Packet Length Variance", "pktlenvar"),
    ("FIN Flag Count", "finflagcnt"),
    ("SYN Flag Count", "synflagcnt"),
    ("RST Flag Count", "rstflagcnt"),
    ("PSH Flag Count", "pshflagcnt"),
    ("ACK Flag Count", "ackflagcnt"),
    ("URG Flag Count", "urgflagcnt"),
    ("CWR Flag Count", "cweflagcount"),
    ("ECE Flag Count", "eceflagcnt"),
    ("Down/Up Ratio", ""),
    ("Average Packet Size", "pktsizeavg avgpacketsize"),
    ("Fwd Segment Size Avg", "avgfwdsegmentsize fwdsegsizeavg"),
    ("Bwd Segment Size Avg", "avgbwdsegmentsize bwdsegsizeavg"),
    ("Fwd Bytes/Bulk Avg", "fwdavgbytesbulk fwdbytsbavg"),
    ("Fwd Packet/Bulk Avg", "fwdavgpacketsbulk fwdpktsbavg"),
    ("Fwd Bulk Rate Avg", "fwdavgbulkrate fwdblkrateavg"),
    ("Bwd Bytes/Bulk Avg", "bwdavgbytesbulk bwdbytsbavg"),
    ("Bwd Packet/Bulk Avg", "bwdavgpacketsbulk bwdpktsbavg"),
    ("Bwd Bulk Rate Avg", "bwdavgbulkrate bwdblkrateavg"),
    ("Subflow Fwd Packets", "subflowfwdpkts"),
    ("Subflow Fwd Bytes", "subflowfwdbyts"),
    ("Subflow Bwd Packets", "subflowbwdpkts"),
    ("Subflow Bwd Bytes", "subflowbwdbyts"),
    ("FWD Init Win Bytes", "initwinbytesforward initfwdwinbyts initfwdwinbytes"),
    ("Bwd Init Win Bytes", "initwinbytesbackward initbwdwinbyts initbwdwinbytes"),
    ("Fwd Act Data Pkts", "actdatapktfwd fwdactdatapackets"),
    ("Fwd Seg Size Min", "minsegsizeforward"),
    ("Active Mean", ""),
    ("Active Std", ""),
    ("Active Max", ""),
    ("Active Min", ""),
    ("Idle Mean", ""),
    ("Idle Std", ""),
    ("Idle Max", ""),
    ("Idle Min", ""),
];
