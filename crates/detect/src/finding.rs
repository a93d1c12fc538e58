//! What a check reports.

use cellwitness_track::roaming::{Claim, Operation};
use cellwitness_track::{Address, Attempt, Cite, Seen, Shown, Spot, Subscriber, mix};
use cellwitness_wire::Key;
use cellwitness_wire::transport::Ends;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// How many messages, and how many fields, one finding cites.
pub const MOST_EVIDENCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    pub fn is_alert(self) -> bool {
        self >= Self::Medium
    }

    pub fn name(self) -> &'static str {
        ["info", "low", "medium", "high", "critical"][self as usize]
    }
}

/// Ordered so that the worst of several attempts wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Unknown,
    Blocked,
    Succeeded,
}

impl Outcome {
    pub fn of(accepted: bool) -> Self {
        if accepted { Self::Succeeded } else { Self::Blocked }
    }

    pub fn name(self) -> &'static str {
        ["unknown", "blocked", "succeeded"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blame {
    pub spot: Spot,
    pub expected: Option<Shown>,
    /// Expected XOR seen: the offsets in the frame of the bits that differ, where the expected bits are known.
    pub wrong_bits: Vec<u32>,
}

/// A place that a subscriber was said to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    pub time: u64,
    pub place: String,
    pub suspect: bool,
}

/// One feature's part in a learned detector's score.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Driver {
    pub feature: String,
    /// As a person would write it, with its value in ordinary traffic.
    pub value: String,
    pub normal: String,
    pub contribution: f64,
}

impl Driver {
    pub fn in_words(&self) -> String {
        format!("{}: {} (normally {})", self.feature, self.value, self.normal)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learned {
    pub class: String,
    pub score: f64,
    pub threshold: f64,
    /// The score of an ordinary row. With every contribution, it adds up to `score`.
    pub base: f64,
    pub drivers: Vec<Driver>,
    /// For each feature, the attention on it before and after evolving.
    pub attention: Vec<(String, f64, f64)>,
    pub devices: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: u64,
    pub revision: u32,
    pub count: u64,
    pub check: SmolStr,
    pub severity: Severity,
    pub outcome: Outcome,
    pub title: String,
    /// Overrides the check's own reference.
    pub reference: Option<String>,
    pub subscriber: Option<Subscriber>,
    pub peer: Address,
    /// Of the packet that held the blamed message, where that is still known.
    pub ends: Option<Ends>,
    /// The subscriber's key or the peer's. Findings with the same check, subject and topic are repeats.
    pub subject: u64,
    pub topic: u64,
    /// The request or connection whose answer decides the outcome.
    pub ticket: Option<u64>,
    pub blamed: Cite,
    /// The other messages that the verdict rests on.
    pub evidence: Vec<Cite>,
    /// Further frames that held parts of the blamed message.
    pub fragments: Vec<u64>,
    /// Messages around the blamed one, for a reader.
    pub dialogue: Vec<Cite>,
    pub fields: Vec<Blame>,
    pub path: Vec<Stop>,
    pub learned: Option<Box<Learned>>,
}

/// Something that a finding can be raised on.
pub trait Origin {
    fn finding(&self) -> Finding;
}

impl Origin for Seen<'_> {
    fn finding(&self) -> Finding {
        Finding {
            ticket: self.conversation,
            ends: Some(self.envelope.ends),
            fragments: self.message.spans.iter().map(|span| span.frame).take(MOST_EVIDENCE).collect(),
            dialogue: self.trail.to_vec(),
            ..Finding::on(self.cite, self.subscriber, self.sender)
        }
    }
}

impl Origin for Operation {
    fn finding(&self) -> Finding {
        let blank = Finding::on(&self.cite, self.subscriber.as_ref(), &self.node);
        Finding { ticket: Some(self.ticket), ends: Some(self.ends), fragments: self.frames.to_vec(), ..blank }
    }
}

impl Origin for Attempt {
    fn finding(&self) -> Finding {
        Finding::on(&self.cite, None, &self.peer)
    }
}

impl Origin for Finding {
    fn finding(&self) -> Finding {
        self.clone()
    }
}

impl Finding {
    pub fn on(blamed: &Cite, subscriber: Option<&Subscriber>, peer: &Address) -> Self {
        Self {
            id: 0,
            revision: 0,
            count: 1,
            check: SmolStr::default(),
            severity: Severity::Info,
            outcome: Outcome::Unknown,
            title: String::new(),
            reference: None,
            subscriber: subscriber.cloned(),
            peer: peer.clone(),
            ends: None,
            subject: subscriber.map_or_else(|| peer.key(), |subscriber| subscriber.key),
            topic: 0,
            ticket: None,
            blamed: *blamed,
            evidence: Vec::new(),
            fragments: Vec::new(),
            dialogue: Vec::new(),
            fields: Vec::new(),
            path: Vec::new(),
            learned: None,
        }
    }

    pub fn blame(self, spot: Spot, expected: impl Into<Shown>) -> Self {
        self.blame_field(spot, Some(expected.into()))
    }

    /// Shows a field that the blamed one is judged against.
    pub fn compare(self, spot: Spot) -> Self {
        self.blame_field(spot, None)
    }

    pub fn blame_claim(self, claim: &Claim, expected: impl Into<Shown>) -> Self {
        match &claim.spot {
            Some(spot) => self.blame(spot.clone(), expected),
            None => self,
        }
    }

    fn blame_field(mut self, spot: Spot, expected: Option<Shown>) -> Self {
        let (start, len) = (spot.place.bit_offset, spot.place.bit_len);
        let difference = match (&spot.value, &expected) {
            (Shown::Number(seen, _), Some(Shown::Number(expected, _))) => seen ^ expected,
            _ => 0,
        };
        let wrong_bits =
            (0..len.min(64)).rev().filter(|bit| difference >> bit & 1 == 1).map(|bit| start + len - 1 - bit).collect();
        if self.fields.len() < MOST_EVIDENCE {
            self.fields.push(Blame { spot, expected, wrong_bits });
        }
        self
    }

    pub fn citing<'a>(mut self, cites: impl IntoIterator<Item = &'a Cite>) -> Self {
        cites.into_iter().for_each(|cite| self.cite(cite));
        self
    }

    pub fn cite(&mut self, cite: &Cite) {
        if self.evidence.len() < MOST_EVIDENCE - 1
            && !self.evidence.iter().chain([&self.blamed]).any(|known| known.is(cite))
        {
            self.evidence.push(*cite);
        }
    }

    /// Keeps this finding apart from others of the same check and subject.
    pub fn about(self, topic: u64) -> Self {
        Self { topic: mix(self.topic, topic), ..self }
    }

    /// For how a node is configured or always behaves: said once for the node, not for each device.
    pub fn once_per_node(self) -> Self {
        Self { subscriber: None, subject: self.peer.key(), ticket: None, ..self }
    }

    pub fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ticket: None, ..self }
    }

    /// Every frame of the evidence, in order.
    pub fn frames(&self) -> Vec<u64> {
        let cited =
            self.evidence.iter().map(|cite| cite.frame).chain(self.fields.iter().map(|field| field.spot.place.frame));
        let mut frames: Vec<u64> = cited.chain(self.fragments.iter().copied()).chain([self.blamed.frame]).collect();
        frames.sort_unstable();
        frames.dedup();
        frames
    }

    /// The evidence and the dialogue, in order of time.
    pub fn messages(&self) -> Vec<&Cite> {
        let mut messages: Vec<&Cite> = self.dialogue.iter().chain(&self.evidence).chain([&self.blamed]).collect();
        messages.sort_by_key(|cite| (cite.time, cite.frame, cite.digest));
        messages.dedup_by(|a, b| a.is(b));
        messages
    }

    pub(crate) fn repeat_key(&self) -> u64 {
        mix(mix(Key::of(&self.check).0, self.subject), self.topic)
    }
}
