//! Experiments, and their outcomes as the two ends' own checks give them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::pdu::{Check, Pdu, Protocol, same_name};
use crate::probe::Probe;
use crate::run::{Disturbance, Run};

#[derive(Clone, Debug, Deserialize)]
pub struct Experiment {
    pub id: String,
    pub action: Action,
    pub protocol: Option<Protocol>,
    /// Its last sending is meant, which is the best protected.
    pub message: Option<String>,
    /// The field to alter, or the value to vary.
    pub target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The relay tries to read the message, without keys.
    Read,
    /// The relay flips each bit of the message or field in turn, one for each run.
    Alter,
    Drop,
    Replay,
    Reorder,
    /// Both ends use another value for a key, a counter or an input.
    Vary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Accepted,
    Rejected,
    Readable,
    Hidden,
    Completed,
    Stalled,
    Compared,
    /// The lab does not have the message, the field or the value.
    #[default]
    Unsupported,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub id: String,
    pub outcome: Outcome,
    /// The receiver's checks that failed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub checks: BTreeSet<Check>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub fields: BTreeSet<&'static str>,
    /// Values, and the message's `contents`, `mac` and `keystream`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchanged: Vec<&'static str>,
}

pub struct Lab {
    seed: u64,
    undisturbed: Run,
}

impl Lab {
    /// The seed draws the subscriber's keys and the challenge.
    pub fn new(seed: u64) -> Self {
        Self { seed, undisturbed: Run::new(seed, Probe::default(), None) }
    }

    pub fn perform(&self, experiment: &Experiment) -> Finding {
        Finding { id: experiment.id.clone(), ..self.attempt(experiment).unwrap_or_default() }
    }

    fn attempt(&self, Experiment { action, protocol, message, target, .. }: &Experiment) -> Option<Finding> {
        let place = |name: &String| {
            let is_meant = |pdu: &Pdu| protocol.is_none_or(|only| only == pdu.channel.protocol());
            self.undisturbed.sent.iter().rposition(|pdu| is_meant(pdu) && same_name(pdu.name, name))
        };
        let number = match message {
            None if *action == Action::Vary => return self.vary(target.as_ref()?, None),
            _ => place(message.as_ref()?)?,
        };
        let pdu = &self.undisturbed.sent[number];
        match action {
            Action::Read => read(pdu),
            Action::Alter => self.alter(number, target.as_deref()),
            Action::Vary => self.vary(target.as_ref()?, Some(number)),
            Action::Drop => {
                let is_complete = self.disturb(number, Disturbance::Drop).is_complete();
                Some(Finding::of(if is_complete { Outcome::Completed } else { Outcome::Stalled }))
            }
            Action::Replay => judge(reception(&self.disturb(number, Disturbance::Replay), pdu, &pdu.bytes, 1)),
            Action::Reorder => {
                let run = self.disturb(number, Disturbance::Delay);
                judge(reception(&run, pdu, &pdu.bytes, 0).filter(|_| run.was_overtaken))
            }
        }
    }

    fn disturb(&self, number: usize, disturbance: Disturbance) -> Run {
        Run::new(self.seed, Probe::default(), Some((number, disturbance)))
    }

    fn alter(&self, number: usize, field: Option<&str>) -> Option<Finding> {
        let pdu = &self.undisturbed.sent[number];
        let decoded = pdu.channel.decode(pdu.direction, &pdu.plain).ok()?.message;
        let is_meant = |name: &str| field.is_none_or(|field| same_name(field, name));
        let altered = decoded.nodes().find(|node| is_meant(node.spec().name))?.place();
        let flipped = |bytes: &[u8], bit: usize| {
            let mut bytes = bytes.to_vec();
            bytes[bit / 8] ^= 0x80 >> (bit % 8);
            bytes
        };
        // A flip that breaks the encoding is refused whether the message is protected or not.
        let bits = (altered.bit_offset as usize..).take(altered.bit_len as usize).filter(|&bit| {
            pdu.channel.decode(pdu.direction, &flipped(&pdu.plain, bit)).is_ok_and(|other| other.name == pdu.name)
        });
        judge(bits.map(|bit| pdu.body.start * 8 + bit).filter_map(|bit| {
            reception(&self.disturb(number, Disturbance::Flip(bit)), pdu, &flipped(&pdu.bytes, bit), 0)
        }))
    }

    fn vary(&self, value: &str, message: Option<usize>) -> Option<Finding> {
        let value = self.undisturbed.probe.inputs.iter().find(|input| input.eq_ignore_ascii_case(value))?;
        let (before, after) = (&self.undisturbed, Run::new(self.seed, Probe::varying(value), None));
        let mut compared: Vec<(&'static str, bool)> = Vec::new();
        for (name, old) in before.probe.values.iter().filter(|(name, _)| *name != value) {
            compared.extend(after.probe.values.get(name).map(|new| (*name, new != old)));
        }
        if let Some(number) = message {
            let (old, new) = (&before.sent[number], after.sent.get(number)?);
            compared.extend([
                ("contents", old.plain != new.plain),
                ("mac", old.mac_sample != new.mac_sample),
                ("keystream", old.keystream_sample != new.keystream_sample),
            ]);
        }
        let that = |changed| compared.iter().filter(|(_, is)| *is == changed).map(|(name, _)| *name).collect();
        Some(Finding { changed: that(true), unchanged: that(false), ..Finding::of(Outcome::Compared) })
    }
}

impl Finding {
    fn of(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}

fn read(pdu: &Pdu) -> Option<Finding> {
    let fields = pdu.channel.decode(pdu.direction, &pdu.plain).ok()?.message;
    let outcome = if pdu.bytes[pdu.body.clone()] == pdu.plain { Outcome::Readable } else { Outcome::Hidden };
    Some(Finding { fields: fields.nodes().skip(1).map(|node| node.spec().name).collect(), ..Finding::of(outcome) })
}

/// What the receiver made of these bytes, when it had been given them `earlier` times before.
fn reception(run: &Run, pdu: &Pdu, bytes: &[u8], earlier: usize) -> Option<Result<(), Check>> {
    let given =
        run.verdicts.iter().filter(|(protocol, given, _)| *protocol == pdu.channel.protocol() && given == bytes);
    given.map(|(.., verdict)| *verdict).nth(earlier)
}

/// One acceptance is enough. Nothing if no disturbed message reached its receiver.
fn judge(verdicts: impl IntoIterator<Item = Result<(), Check>>) -> Option<Finding> {
    let mut checks = BTreeSet::new();
    for verdict in verdicts {
        let Err(check) = verdict else { return Some(Finding::of(Outcome::Accepted)) };
        checks.insert(check);
    }
    (!checks.is_empty()).then(|| Finding { checks, ..Finding::of(Outcome::Rejected) })
}
