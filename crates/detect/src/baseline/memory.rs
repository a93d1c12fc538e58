//! The values that later messages are judged against.

use cellwitness_track::{Cite, Path, Seen, Shown, Spot, is_private};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::{Format, HOUR, Node, Place, Table};
use serde::{Deserialize, Serialize};

use super::layout::Scope;
use super::model::Value;
use super::plan::Source;

const MOST_CHANGES: usize = 20_000;
const MOST_SCOPES: usize = 500_000;
const MOST_DEVICE_VALUES: usize = 2_000_000;
const MOST_PATHS: usize = 20_000;

#[derive(Serialize, Deserialize)]
pub struct Memory {
    /// By conversation for echoes, and by party and direction for counters.
    pub(super) earlier: Table<u64, Vec<Earlier>>,
    /// First values of devices that training did not meet.
    pub(super) devices: Table<u64, (Value, Cite)>,
    /// For each field and node, the subjects on which it has changed lately.
    pub(super) changes: Table<u64, Vec<u64>>,
    pub(super) paths: Table<u64, Path>,
}

#[derive(Serialize, Deserialize)]
pub struct Earlier {
    pub source: u64,
    pub digest: u64,
    /// The value itself, for a public field of up to 64 bits.
    value: Option<u64>,
    place: Place,
    /// Its key in [`Memory::paths`].
    path: u64,
    pub cite: Cite,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            earlier: Table::new(MOST_SCOPES),
            devices: Table::new(MOST_DEVICE_VALUES),
            changes: Table::new(MOST_CHANGES),
            paths: Table::new(MOST_PATHS),
        }
    }
}

impl Memory {
    pub fn expire(&mut self, now: u64) {
        self.earlier.prune(now, 2 * HOUR);
        self.changes.prune(now, HOUR);
    }

    /// The message was followed on no connection, so these devices' counters may have moved unseen.
    pub fn forget_counters(&mut self, subscribers: [Option<u64>; 2], protocol: Protocol) {
        for (subscriber, downstream) in subscribers.into_iter().flatten().flat_map(|it| [(it, false), (it, true)]) {
            self.earlier.remove(&Scope::counters(subscriber, protocol, downstream));
        }
    }

    pub fn overflowed(&self) -> u64 {
        self.earlier.overflowed + self.devices.overflowed
    }

    /// `digests` are by field. With `keeps_first`, a value that comes again goes on citing its first message.
    pub(super) fn remember<'a>(
        &mut self,
        (scope, keeps_first): (u64, bool),
        sources: impl Iterator<Item = &'a Source>,
        seen: &Seen,
        digests: &[u64],
    ) {
        let kept =
            self.earlier.entry(scope, seen.envelope.time, || Vec::with_capacity(sources.size_hint().1.unwrap_or(0)));
        for source in sources {
            let (node, digest) = (seen.message.node(source.index), digests[source.index]);
            let known = kept.iter_mut().find(|earlier| earlier.source == source.id);
            // Loss since the first would disqualify it.
            let stands = |first: &&mut Earlier| first.digest == digest && !seen.lossy_since(first.cite.time);
            if keeps_first && known.as_ref().is_some_and(stands) {
                continue;
            }
            let earlier = Earlier {
                source: source.id,
                digest,
                value: (node.field().len <= 64 && !is_private(node)).then(|| node.number()),
                place: node.place(),
                path: source.path,
                cite: *seen.cite,
            };
            match known {
                Some(known) => *known = earlier,
                None => kept.push(earlier),
            }
        }
    }
}

impl Earlier {
    /// The earlier value, spelled as the field `like` would be.
    pub fn value(&self, like: Node) -> Value {
        let (shown, bits) = match self.value {
            Some(number) if like.spec().format == Format::Number => (Shown::labelled(like, number), Vec::new()),
            Some(bits) => {
                let len = self.place.bit_len.min(64);
                let bytes = bits.unbounded_shl(64 - len).to_be_bytes()[..len.div_ceil(8) as usize].to_vec();
                (hex::encode(&bytes).into(), bytes)
            }
            None => (Shown::Concealed(self.digest), Vec::new()),
        };
        Value { digest: self.digest, shown, bits }
    }

    pub fn spot(&self, like: Node, paths: &Table<u64, Path>) -> Option<Spot> {
        Some(Spot { path: paths.get(&self.path)?.clone(), place: self.place, value: self.value(like).shown })
    }
}
