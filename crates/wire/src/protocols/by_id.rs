//! Finds a table's entry by its code. Most codes are small, and those take one load.

use foldhash::HashMap;

const SMALL: u64 = 512;

pub struct ById<T> {
    small: Vec<Option<T>>,
    large: HashMap<u64, T>,
}

impl<T: Copy> ById<T> {
    #[inline(always)]
    pub fn get(&self, id: u64) -> Option<T> {
        if id < SMALL { *self.small.get(id as usize)? } else { self.large.get(&id).copied() }
    }
}

impl<T: Copy> FromIterator<(u64, T)> for ById<T> {
    fn from_iter<I: IntoIterator<Item = (u64, T)>>(entries: I) -> Self {
        let mut all = Self { small: Vec::new(), large: HashMap::default() };
        for (id, entry) in entries {
            let replaced = if id < SMALL {
                all.small.resize(all.small.len().max(id as usize + 1), None);
                all.small[id as usize].replace(entry)
            } else {
                all.large.insert(id, entry)
            };
            assert!(replaced.is_none(), "a table repeats the id {id}");
        }
        all
    }
}
