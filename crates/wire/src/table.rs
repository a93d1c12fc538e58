//! The capped map that holds all state kept between frames.

use std::hash::Hash;

use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;
use serde::{Deserialize, Serialize};

/// Entries in order of last use, each with the time of that use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Table<K: Eq + Hash, V> {
    entries: LinkedHashMap<K, (u64, V)>,
    capacity: usize,
    /// How many entries were pushed out or turned away because the table was full.
    pub overflowed: u64,
}

impl<K: Eq + Hash, V> Table<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: LinkedHashMap::new(), capacity, overflowed: 0 }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= self.capacity
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        // Many tables are empty nearly always, and then the key need not be hashed.
        (!self.is_empty()).then(|| self.entries.get(key))?.map(|(_, value)| value)
    }

    /// Changes an entry without counting that as a use.
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        (!self.is_empty()).then_some(&mut self.entries)?.get_mut(key).map(|(_, value)| value)
    }

    pub fn touch(&mut self, key: &K, now: u64) -> Option<&mut V> {
        let (used, value) = self.entries.to_back(key)?;
        *used = now;
        Some(value)
    }

    /// The entry for `key`, made if need be. A full table drops its least recently used entry.
    pub fn entry(&mut self, key: K, now: u64, make: impl FnOnce() -> V) -> &mut V {
        if self.is_full() && !self.entries.contains_key(&key) {
            self.entries.pop_front();
            self.overflowed += 1;
        }
        let (used, value) = match self.entries.raw_entry_mut().from_key(&key) {
            RawEntryMut::Occupied(mut entry) => {
                entry.to_back();
                entry.into_mut()
            }
            RawEntryMut::Vacant(entry) => entry.insert(key, (now, make())).1,
        };
        *used = now;
        value
    }

    /// Like [`entry`](Self::entry), but a full table turns the newcomer away unless an entry has been idle for
    /// `patience`, so that a flood cannot wash out what is already known.
    pub fn admit(&mut self, key: K, now: u64, patience: u64, make: impl FnOnce() -> V) -> Option<&mut V> {
        if self.is_full() && !self.entries.contains_key(&key) && self.expire(now, patience).is_none() {
            self.overflowed += 1;
            return None;
        }
        Some(self.entry(key, now, make))
    }

    /// Stores `value`, and returns the entry that it replaced or pushed out.
    pub fn insert(&mut self, key: K, now: u64, value: V) -> Option<V> {
        let replaced = self.entries.insert(key, (now, value));
        if self.entries.len() > self.capacity {
            self.overflowed += 1;
            return self.entries.pop_front().map(|(_, (_, value))| value);
        }
        replaced.map(|(_, value)| value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        (!self.is_empty()).then(|| self.entries.remove(key))?.map(|(_, value)| value)
    }

    pub(crate) fn pop_newest(&mut self) -> Option<V> {
        self.entries.pop_back().map(|(_, (_, value))| value)
    }

    /// Takes out the least recently used entry if it has been idle for `patience`.
    pub fn expire(&mut self, now: u64, patience: u64) -> Option<(K, V)> {
        self.entries.front().filter(|(_, (used, _))| now.saturating_sub(*used) >= patience)?;
        self.entries.pop_front().map(|(key, (_, value))| (key, value))
    }

    /// Drops every entry that has been idle for `patience`, and counts them.
    pub fn prune(&mut self, now: u64, patience: u64) -> u64 {
        std::iter::from_fn(|| self.expire(now, patience)).count() as u64
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.values_mut().map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter().map(|(key, (_, value))| (key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_turned_away_until_an_entry_is_idle() {
        let mut table = Table::new(2);
        assert_eq!((0..5).filter(|&key| table.admit(key, 0, 10, || key).is_some()).count(), 2);
        table.touch(&0, 9);
        assert!(table.admit(7, 10, 10, || 7).is_some());
        assert_eq!((table.get(&0), table.get(&1), table.overflowed), (Some(&0), None, 3));
    }

    #[test]
    fn insertion_pushes_out_the_least_recently_used() {
        let mut table = Table::new(2);
        table.insert('a', 0, 1);
        table.insert('b', 1, 2);
        table.entry('a', 2, || 0);
        assert_eq!(table.insert('c', 3, 3), Some(2));
        assert_eq!((table.prune(12, 10), table.len()), (1, 1));
    }
}
