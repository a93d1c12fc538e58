//! The flows in progress, and when each gives a row.

use std::collections::VecDeque;
use std::net::SocketAddr;

use cellwitness_wire::{SECOND, Tally};
use serde::{Deserialize, Serialize};

use crate::flow::Flow;
use crate::load::Meters;
use crate::packet::Packet;
use crate::slab::Slab;
use crate::{FlowRow, Tunnel, number};

/// A flow is cut this long after its first packet.
const FLOW_TIMEOUT: u64 = 120 * SECOND;
/// A packet shows in a row at most this much later.
const REPORT_DELAY: u64 = SECOND;
const FEW_FLOWS: usize = 256;
const DEFAULT_CAPACITY: usize = 200_000;

/// The same for both directions. Tunnels are left out, since each direction has its own and a handover changes them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Key {
    addresses: (u128, u128),
    rest: u64,
}

impl Key {
    #[inline]
    fn new(ends: [&SocketAddr; 2], protocol: u8, tunnel: Option<Tunnel>) -> Self {
        let numbered = |end: &SocketAddr| (number(end.ip()), u64::from(end.port()));
        let (a, b) = (numbered(ends[0]), numbered(ends[1]));
        let (low, high) = if a <= b { (a, b) } else { (b, a) };
        Self {
            addresses: (low.0, high.0),
            rest: low.1 << 32 | high.1 << 16 | u64::from(protocol) << 1 | u64::from(tunnel.is_some()),
        }
    }
}

/// Timers that all run equally long, and so stay in order. Each holds its time, and a flow's slot and serial.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Timers(VecDeque<(u64, usize, u64)>);

impl Timers {
    fn set(&mut self, time: u64, slot: usize, flows: &[Flow]) {
        // Flows that end early leave their timers behind.
        if self.0.len() > 2 * flows.len() {
            self.0.retain(|&(_, slot, serial)| flows[slot].serial == serial);
        }
        self.0.push_back((time, slot, flows[slot].serial));
    }

    #[inline]
    fn is_due(&self, now: u64) -> bool {
        self.0.front().is_some_and(|timer| timer.0 <= now)
    }

    /// The time and slot of the next timer that has run out.
    fn next(&mut self, now: u64, flows: &[Flow]) -> Option<(u64, usize)> {
        let mut due = std::iter::from_fn(|| self.0.pop_front_if(|timer| timer.0 <= now));
        due.find(|&(_, slot, serial)| flows[slot].serial == serial).map(|(time, slot, _)| (time, slot))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FlowTable {
    flows: Slab<Key, Flow>,
    meters: Meters,
    reports: Timers,
    endings: Timers,
    capacity: usize,
    serial: u64,
    latest: u64,
    /// For a reader that wants each flow once.
    #[serde(skip)]
    pub skips_interim_rows: bool,
    /// Packets that joined no flow, by reason.
    pub skipped: Tally,
    /// Flows that were ended early, oldest first, because the table was full. Their rows are not lost.
    pub overflowed: u64,
}

impl Default for FlowTable {
    fn default() -> Self {
        Self::new(DEFAULT_CAPACITY)
    }
}

impl FlowTable {
    pub fn new(capacity: usize) -> Self {
        Self {
            flows: Slab::default(),
            meters: Meters::default(),
            reports: Timers::default(),
            endings: Timers::default(),
            capacity: capacity.max(1),
            serial: 0,
            latest: 0,
            skips_interim_rows: false,
            skipped: Tally::default(),
            overflowed: 0,
        }
    }

    /// Takes one IP packet, and emits every row that is due by `time`. `owner` is asked until the flow has one.
    pub fn packet(
        &mut self,
        time: u64,
        frame: u64,
        ip_packet: &[u8],
        tunnel: Option<Tunnel>,
        owner: impl FnOnce() -> Option<u64>,
        emit: &mut impl FnMut(&FlowRow),
    ) {
        if time + 2 * REPORT_DELAY < self.latest {
            // The clock was set back, so no timer would run out.
            self.expire(u64::MAX, emit);
        }
        self.latest = self.latest.max(time);
        if self.reports.is_due(time) || self.endings.is_due(time) {
            self.expire(time, emit);
        }
        let Some(packet) = Packet::parse(ip_packet) else { return self.skipped.count("not IP, or its header is cut") };
        let key = Key::new([&packet.source, &packet.destination], packet.protocol, tunnel);
        let slot = match self.flows.find(&key) {
            Some(slot) if !self.flows.slots[slot].is_replaced_by(&packet) => slot,
            replaced => {
                replaced.into_iter().for_each(|slot| self.end(slot, time, emit));
                self.make_room(time, emit);
                self.serial += 1;
                let meters = self.meters.join(time, &packet, tunnel, self.capacity);
                let slot = self.flows.insert(key, Flow::new(time, frame, &packet, tunnel, meters, self.serial));
                self.endings.set(time + FLOW_TIMEOUT + 1, slot, &self.flows.slots);
                slot
            }
        };

        let flow = &mut self.flows.slots[slot];
        let is_backward = packet.source != flow.source;
        if flow.has_seen(is_backward, time, tunnel) {
            return self.skipped.count("seen before in another tunnel");
        }
        if !is_backward {
            self.meters.count(&flow.meters, &flow.marks, time, packet.header + packet.payload);
        } else if flow.sides[1].lengths.count == 0 {
            self.meters.answer(&flow.meters, time);
        }
        flow.owner = flow.owner.or_else(owner);
        let was_due = std::mem::replace(&mut flow.is_due, true);
        if flow.add(time, frame, &packet, is_backward, tunnel) {
            self.end(slot, time, emit);
        } else if !was_due {
            self.reports.set(time + REPORT_DELAY, slot, &self.flows.slots);
        }
    }

    /// Emits the rows that are due by `now`. With `u64::MAX`, every flow ends.
    pub fn expire(&mut self, now: u64, emit: &mut impl FnMut(&FlowRow)) {
        let is_flush = now == u64::MAX;
        while !is_flush && let Some((time, slot)) = self.reports.next(now, &self.flows.slots) {
            let flow = &mut self.flows.slots[slot];
            flow.load = self.meters.read(&flow.meters, time);
            if !self.skips_interim_rows {
                emit(&flow.row(true));
            }
            flow.is_due = false;
        }
        while let Some((time, slot)) = self.endings.next(now, &self.flows.slots) {
            self.end(slot, if is_flush { self.latest } else { time }, emit);
        }
        if is_flush {
            (self.reports, self.meters, self.latest) = Default::default();
        }
    }

    fn make_room(&mut self, now: u64, emit: &mut impl FnMut(&FlowRow)) {
        // Memory that is never touched costs nothing, and doubling would copy every flow again and again.
        if self.flows.slots.len() == FEW_FLOWS {
            self.flows.slots.reserve_exact(self.capacity.saturating_sub(FEW_FLOWS));
        }
        if self.flows.len() >= self.capacity
            && let Some((_, oldest)) = self.endings.next(u64::MAX, &self.flows.slots)
        {
            self.overflowed += 1;
            self.end(oldest, now, emit);
        }
    }

    fn end(&mut self, slot: usize, now: u64, emit: &mut impl FnMut(&FlowRow)) {
        let flow = &mut self.flows.slots[slot];
        if flow.is_due {
            flow.load = self.meters.read(&flow.meters, now);
        }
        emit(&flow.row(false));
        self.meters.leave(&flow.meters);
        flow.serial = 0;
        let key = Key::new([&flow.source, &flow.destination], flow.protocol, flow.tunnel);
        self.flows.remove(&key);
    }
}
