//! The capped map for what waits on a later message: fragments, requests and dialogues.

use serde::{Deserialize, Serialize};

use crate::Table;

/// Half of it keeps what came first, and the other half what came last. So a flood neither washes out what was already
/// waiting, nor shuts out what begins after it.
#[derive(Serialize, Deserialize)]
pub struct Backlog<V> {
    first: Table<u64, V>,
    last: Table<u64, V>,
}

impl<V> Backlog<V> {
    pub fn new(capacity: usize) -> Self {
        Self { first: Table::new(capacity / 2), last: Table::new(capacity / 2) }
    }

    /// How many entries were pushed out.
    pub fn overflowed(&self) -> u64 {
        self.last.overflowed
    }

    pub fn get(&self, key: &u64) -> Option<&V> {
        self.first.get(key).or_else(|| self.last.get(key))
    }

    pub fn get_mut(&mut self, key: &u64) -> Option<&mut V> {
        self.first.get_mut(key).or_else(|| self.last.get_mut(key))
    }

    pub fn remove(&mut self, key: &u64) -> Option<V> {
        self.first.remove(key).or_else(|| self.last.remove(key))
    }

    /// Stores `value`, and returns the entry that it replaced or pushed out.
    pub fn insert(&mut self, key: u64, now: u64, value: V) -> Option<V> {
        if self.last.get(&key).is_some() || self.first.is_full() && self.first.get(&key).is_none() {
            return self.last.insert(key, now, value);
        }
        self.first.insert(key, now, value)
    }

    /// Takes out the entry that a flood most likely brought, for an owner that also has a budget of bytes.
    pub fn shed(&mut self) -> Option<V> {
        self.last.expire(0, 0).map(|(_, value)| value).or_else(|| self.first.pop_newest())
    }

    /// Takes out an entry that has been idle for `patience`.
    pub fn expire(&mut self, now: u64, patience: u64) -> Option<V> {
        self.first.expire(now, patience).or_else(|| self.last.expire(now, patience)).map(|(_, value)| value)
    }

    /// Drops every entry that has been idle for `patience`, and counts them.
    pub fn prune(&mut self, now: u64, patience: u64) -> u64 {
        self.first.prune(now, patience) + self.last.prune(now, patience)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_spares_what_came_before_it_and_what_comes_last() {
        let mut backlog = Backlog::new(4);
        (0..100).for_each(|key| _ = backlog.insert(key, key, key));
        let kept: Vec<_> = (0..100).filter(|key| backlog.get(key).is_some()).collect();
        assert_eq!((kept, backlog.overflowed()), (vec![0, 1, 98, 99], 96));
        assert_eq!((backlog.remove(&0), backlog.insert(99, 100, 7)), (Some(0), Some(99)));
        assert_eq!([(); 4].map(|()| backlog.shed()), [Some(98), Some(7), Some(1), None]);
    }
}
