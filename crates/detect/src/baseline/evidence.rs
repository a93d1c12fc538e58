//! What clean traffic has shown about one field. A hypothesis is dropped at its first counter-example.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::layout::Slot;
use super::model::Value;

/// More distinct values than this is not "one of a few".
pub const MOST_VALUES: usize = 8;
const MOST_COUNTED: usize = 64;
const MOST_WITNESSES: usize = 8;
const MOST_OWNERS: usize = 20_000;
/// While a field has shown one value, owners tell nothing yet, and most fields stay that way.
const MOST_OWNERS_OF_A_CONSTANT: usize = 256;

/// Distinct devices, counted only as far as any decision needs.
#[derive(Default)]
pub struct Witnesses(SmallVec<[u64; MOST_WITNESSES]>);

impl Witnesses {
    pub fn add(&mut self, witness: u64) {
        if self.0.len() < MOST_WITNESSES && !self.0.contains(&witness) {
            self.0.push(witness);
        }
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }
}

pub struct SlotEvidence {
    pub slot: Slot,
    pub traits: Traits,
    pub samples: u64,
    pub witnesses: Witnesses,
    /// `None` once there are too many.
    pub values: Option<Vec<(Value, Witnesses)>>,
    /// How often each of the first few dozen values came.
    pub counts: Vec<(u64, u64)>,
    /// How often the value differed from the sample before.
    pub changes: u64,
    pub last_digest: u64,
    /// The sample at which the latest new value came.
    pub last_novelty: u64,
    pub devices: Owners,
    pub nodes: Owners,
    pub echoes: Vec<(u64, Hypothesis)>,
    pub counter: Option<(u64, Hypothesis)>,
}

/// What the field's description says, apart from any traffic.
pub struct Traits {
    pub bits: u32,
    pub is_digits: bool,
    pub is_labelled: bool,
    pub drifts: bool,
}

#[derive(Default)]
pub struct Hypothesis {
    pub held: u64,
    pub witnesses: Witnesses,
    pub refuted: bool,
}

impl Hypothesis {
    pub fn test(&mut self, holds: bool, witness: u64) {
        self.refuted |= !holds;
        self.held += u64::from(holds);
        self.witnesses.add(witness);
    }
}

/// That each device, or each node, keeps to its own value.
#[derive(Default)]
pub struct Owners {
    pub values: HashMap<u64, Owned>,
    pub refuted: bool,
}

pub struct Owned {
    pub value: Value,
    pub samples: u64,
    pub witnesses: Witnesses,
}

impl Owners {
    fn add(&mut self, owner: u64, digest: u64, witness: u64, room: usize, value: impl FnOnce() -> Value) {
        if self.refuted || self.values.len() >= room && !self.values.contains_key(&owner) {
            return;
        }
        let owned = self.values.entry(owner).or_insert_with(|| Owned {
            value: value(),
            samples: 0,
            witnesses: Witnesses::default(),
        });
        owned.samples += 1;
        owned.witnesses.add(witness);
        if owned.value.digest != digest {
            *self = Self { refuted: true, values: HashMap::default() };
        }
    }
}

impl SlotEvidence {
    pub fn new(slot: Slot, traits: Traits) -> Self {
        Self {
            slot,
            traits,
            samples: 0,
            witnesses: Witnesses::default(),
            values: Some(Vec::new()),
            counts: Vec::new(),
            changes: 0,
            last_digest: 0,
            last_novelty: 0,
            devices: Owners::default(),
            nodes: Owners::default(),
            echoes: Vec::new(),
            counter: None,
        }
    }

    pub fn add(&mut self, digest: u64, scope: &super::layout::Scope, value: impl Fn() -> Value) {
        self.changes += u64::from(self.samples > 0 && digest != self.last_digest);
        self.samples += 1;
        self.last_digest = digest;
        self.witnesses.add(scope.witness);
        match self.counts.iter().position(|&(known, _)| known == digest) {
            Some(known) => self.counts[known].1 += 1,
            None => self.counts.extend((self.counts.len() < MOST_COUNTED).then_some((digest, 1))),
        }
        if let Some(values) = &mut self.values {
            let known = values.iter().position(|(known, _)| known.digest == digest).unwrap_or_else(|| {
                values.push((value(), Witnesses::default()));
                self.last_novelty = self.samples;
                values.len() - 1
            });
            values[known].1.add(scope.witness);
            self.values.take_if(|values| values.len() > MOST_VALUES);
        }
        let room = if self.changes == 0 { MOST_OWNERS_OF_A_CONSTANT } else { MOST_OWNERS };
        if let Some(device) = scope.device {
            self.devices.add(device, digest, scope.witness, room, &value);
        }
        self.nodes.add(scope.node, digest, scope.witness, room, &value);
    }
}
