//! Remembers digests for a while, to tell a second copy from the first.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

const MOST_PER_GENERATION: usize = 1 << 19;

/// Two generations, so that forgetting is one swap.
#[derive(Default, Serialize, Deserialize)]
pub struct Recent {
    young: HashSet<u64>,
    old: HashSet<u64>,
    born: u64,
}

impl Recent {
    /// Whether `digest` was seen before. It is remembered for between one and two `lifetime`s.
    pub fn repeats(&mut self, digest: u64, now: u64, lifetime: u64) -> bool {
        let age = now.abs_diff(self.born);
        if age >= lifetime || self.young.len() >= MOST_PER_GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            if age >= 2 * lifetime {
                self.old.clear();
            }
            self.born = now;
        }
        !self.young.insert(digest) || self.old.contains(&digest)
    }
}
