//! The lab's view of the values inside both ends, and its way to change one of them.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Probe {
    varied: Option<String>,
    /// The names that can be varied.
    pub inputs: BTreeSet<&'static str>,
    /// The first value seen under each name. For a key that the cryptography keeps to itself, a sample of its output.
    pub values: BTreeMap<&'static str, Vec<u8>>,
}

impl Probe {
    pub fn varying(name: &str) -> Self {
        Self { varied: Some(name.into()), ..Self::default() }
    }

    /// `value`, with its last bit flipped if it is the one being varied. Both ends call this, so they stay in step.
    pub fn input<T: AsMut<[u8]>>(&mut self, name: &'static str, mut value: T) -> T {
        self.inputs.insert(name);
        if let Some(last) = value.as_mut().last_mut().filter(|_| self.varied.as_deref() == Some(name)) {
            *last ^= 1;
        }
        value
    }

    pub fn record(&mut self, name: &'static str, value: &[u8]) {
        self.values.entry(name).or_insert_with(|| value.into());
    }

    /// A value that is computed from others and used in turn.
    pub fn derived<T: AsMut<[u8]>>(&mut self, name: &'static str, value: T) -> T {
        let mut value = self.input(name, value);
        self.record(name, value.as_mut());
        value
    }
}
