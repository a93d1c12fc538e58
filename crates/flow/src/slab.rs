//! Values that are found by key once, and by their slot from then on.

use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Slab<K: Eq + Hash, V> {
    by_key: HashMap<K, u32>,
    /// A freed slot keeps its last value until it is used again.
    pub slots: Vec<V>,
    free: Vec<u32>,
}

impl<K: Eq + Hash, V> Default for Slab<K, V> {
    fn default() -> Self {
        Self { by_key: HashMap::default(), slots: Vec::new(), free: Vec::new() }
    }
}

impl<K: Eq + Hash, V> Slab<K, V> {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    #[inline]
    pub fn find(&self, key: &K) -> Option<usize> {
        self.by_key.get(key).map(|&slot| slot as usize)
    }

    /// `key` must be new.
    pub fn insert(&mut self, key: K, value: V) -> usize {
        let slot = self.free.pop().map_or(self.slots.len(), |slot| slot as usize);
        match self.slots.get_mut(slot) {
            Some(old) => *old = value,
            None => self.slots.push(value),
        }
        self.by_key.insert(key, slot as u32);
        slot
    }

    pub fn remove(&mut self, key: &K) {
        self.free.extend(self.by_key.remove(key));
    }

    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.free.extend(self.by_key.extract_if(|_, slot| !keep(&self.slots[*slot as usize])).map(|(_, slot)| slot));
    }
}
