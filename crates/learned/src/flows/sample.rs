//! An even sample of a capture's flow rows, as a live detector would see them.

use cellwitness_detect::Traffic;
use cellwitness_flow::{COLUMNS, FlowRow, FlowTable, WIDTH};
use cellwitness_learn::{Random, Table};
use rand::{Rng, SeedableRng};

use super::Scope;

pub struct Sample {
    table: FlowTable,
    reservoirs: Reservoirs,
}

/// Plain rows, then those from tunnels: how many there were, and those kept.
struct Reservoirs {
    kinds: [(usize, Vec<[f32; WIDTH]>); 2],
    room: usize,
    random: Random,
}

impl Reservoirs {
    fn offer(&mut self, row: &FlowRow) {
        let (seen, kept) = &mut self.kinds[usize::from(row.tunnel.is_some())];
        if row.repeat {
            return;
        }
        *seen += 1;
        if kept.len() < self.room {
            kept.push(row.values);
        } else if let Some(slot) = kept.get_mut(self.random.random_range(..*seen)) {
            *slot = row.values;
        }
    }
}

impl Sample {
    pub fn new(room: usize, seed: u64) -> Self {
        Self {
            table: FlowTable::default(),
            reservoirs: Reservoirs { kinds: Default::default(), room, random: Random::seed_from_u64(seed) },
        }
    }

    pub fn add(&mut self, traffic: &Traffic) {
        super::count(&mut self.table, traffic, |row| self.reservoirs.offer(row));
    }

    /// The rows from tunnels if there are at least `least` of them, and otherwise all rows.
    pub fn finish(mut self, least: usize) -> (Table, Scope) {
        self.table.expire(u64::MAX, &mut |row| self.reservoirs.offer(row));
        let [(_, plain), (_, mut rows)] = self.reservoirs.kinds;
        let scope = if rows.len() >= least { Scope::Tunnels } else { Scope::Everything };
        rows.extend(plain.into_iter().filter(|_| scope == Scope::Everything));
        (Table::from_rows(&COLUMNS, &rows), scope)
    }
}
