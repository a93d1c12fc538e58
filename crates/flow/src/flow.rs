//! One flow's running counts.

use std::net::SocketAddr;

use cellwitness_wire::SECOND;
use serde::{Deserialize, Serialize};

use crate::load::{self, Load, Slots};
use crate::packet::{ACK, FIN, Packet, RST, SYN};
use crate::summary::Summary;
use crate::{FlowRow, Tunnel, columns};

const ACTIVITY_TIMEOUT: u64 = 5 * SECOND;
const PACKETS_IN_A_BULK: u64 = 4;
/// A packet on its second hop follows the first by less than this.
const HOP: u64 = SECOND / 20;

/// Runs of packets with data, less than a second apart, that the other side's data does not interrupt.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bulks {
    pub count: u64,
    pub packets: u64,
    pub bytes: u64,
    pub duration: u64,
}

/// The run that may become a bulk. Only what has not been added to [`Bulks`] yet is in `pending`.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    is_backward: bool,
    length: u64,
    last_time: u64,
    pending: Bulks,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Side {
    pub lengths: Summary,
    pub gaps: Summary,
    pub header_bytes: u64,
    pub smallest_header: u32,
    pub data_packets: u32,
    pub first_window: u16,
    /// By the number of the flag's bit.
    pub flags: [u32; 8],
    pub bulks: Bulks,
    last_time: u64,
    teid: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Flow {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub protocol: u8,
    pub tunnel: Option<Tunnel>,
    pub owner: Option<u64>,
    first_frame: u64,
    last_frame: u64,
    pub first_time: u64,
    last_time: u64,
    /// Forward and backward.
    pub sides: [Side; 2],
    pub gaps: Summary,
    pub active: Summary,
    pub idle: Summary,
    active_since: u64,
    /// Gaps of over a second, which part its subflows.
    pub pauses: u64,
    run: Run,
    /// Set once both sides have sent a FIN: whether the backward one was the later.
    later_fin_is_backward: Option<bool>,
    pub meters: Slots,
    pub marks: [[u8; 2]; 3],
    /// As it was for the flow's last row.
    pub load: [Load; 3],
    /// Tells this flow from others that have had its slot. 0 once it has ended.
    pub serial: u64,
    /// It has packets that no row has shown.
    pub is_due: bool,
}

impl Flow {
    pub fn new(time: u64, frame: u64, packet: &Packet, tunnel: Option<Tunnel>, meters: Slots, serial: u64) -> Self {
        Self {
            source: packet.source,
            destination: packet.destination,
            protocol: packet.protocol,
            tunnel,
            owner: None,
            first_frame: frame,
            last_frame: frame,
            first_time: time,
            last_time: time,
            sides: Default::default(),
            gaps: Summary::default(),
            active: Summary::default(),
            idle: Summary::default(),
            active_since: time,
            pauses: 0,
            run: Run::default(),
            later_fin_is_backward: None,
            meters,
            marks: load::marks(packet),
            load: Default::default(),
            serial,
            is_due: false,
        }
    }

    /// A new connection on the ports of one whose last acknowledgement was not seen.
    #[inline]
    pub fn is_replaced_by(&self, packet: &Packet) -> bool {
        packet.has(SYN) && self.later_fin_is_backward.is_some()
    }

    /// Whether the packet was counted in another tunnel, as where both N3 and N9 are tapped.
    #[inline]
    pub fn has_seen(&self, is_backward: bool, time: u64, tunnel: Option<Tunnel>) -> bool {
        let side = &self.sides[usize::from(is_backward)];
        side.teid.zip(tunnel).is_some_and(|(teid, tunnel)| teid != tunnel.teid && time < side.last_time + HOP)
    }

    /// Says whether the packet ends the flow.
    #[inline]
    pub fn add(&mut self, time: u64, frame: u64, packet: &Packet, is_backward: bool, tunnel: Option<Tunnel>) -> bool {
        let time = time.max(self.last_time);
        if self.sides[0].lengths.count > 0 {
            self.note_gap(time);
        }
        (self.last_time, self.last_frame) = (time, frame);

        let side = &mut self.sides[usize::from(is_backward)];
        if side.lengths.count == 0 {
            (side.first_window, side.smallest_header) = (packet.window, packet.header);
        } else {
            side.gaps.add(time - side.last_time);
        }
        (side.last_time, side.teid) = (time, tunnel.map(|tunnel| tunnel.teid));
        side.lengths.add(packet.payload.into());
        side.header_bytes += u64::from(packet.header);
        side.smallest_header = side.smallest_header.min(packet.header);
        let mut flags = packet.flags;
        while flags != 0 {
            side.flags[flags.trailing_zeros() as usize] += 1;
            flags &= flags - 1;
        }
        if packet.payload > 0 {
            side.data_packets += 1;
            self.run.extend(is_backward, time, packet.payload.into(), &mut side.bulks);
        }

        let is_last_acknowledgement = self.later_fin_is_backward == Some(!is_backward) && packet.has(ACK);
        if packet.has(FIN) && self.sides[usize::from(!is_backward)].flags[FIN] > 0 {
            self.later_fin_is_backward.get_or_insert(is_backward);
        }
        is_last_acknowledgement || packet.has(RST)
    }

    fn note_gap(&mut self, time: u64) {
        let gap = time - self.last_time;
        self.gaps.add(gap);
        self.pauses += u64::from(gap > SECOND);
        if gap > ACTIVITY_TIMEOUT {
            if self.last_time > self.active_since {
                self.active.add(self.last_time - self.active_since);
            }
            self.idle.add(gap);
            self.active_since = time;
        }
    }

    pub fn row(&self, interim: bool) -> FlowRow {
        FlowRow {
            source: self.source,
            destination: self.destination,
            protocol: self.protocol,
            tunnel: self.tunnel,
            owner: self.owner,
            first_frame: self.first_frame,
            last_frame: self.last_frame,
            first_time: self.first_time,
            last_time: self.last_time,
            interim,
            repeat: !self.is_due,
            values: columns::values(self),
        }
    }
}

impl Run {
    fn extend(&mut self, is_backward: bool, time: u64, bytes: u64, bulks: &mut Bulks) {
        if self.length == 0 || is_backward != self.is_backward || time - self.last_time > SECOND {
            *self = Self { is_backward, last_time: time, ..Self::default() };
        }
        self.length += 1;
        self.pending.packets += 1;
        self.pending.bytes += bytes;
        self.pending.duration += time - std::mem::replace(&mut self.last_time, time);
        if self.length >= PACKETS_IN_A_BULK {
            let pending = std::mem::take(&mut self.pending);
            bulks.count += u64::from(self.length == PACKETS_IN_A_BULK);
            bulks.packets += pending.packets;
            bulks.bytes += pending.bytes;
            bulks.duration += pending.duration;
        }
    }
}
