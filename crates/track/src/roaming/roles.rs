//! What else each sender has acted as. A switch that also plays a register is rarely a switch.

use cellwitness_wire::Table;
use cellwitness_wire::protocols::Protocol;
use serde::{Deserialize, Serialize};

use super::Operation;

const MOST_SENDERS: usize = 200_000;
const HLR_SUBSYSTEM: u8 = 6;
const GMLC_SUBSYSTEM: u8 = 145;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Roles {
    pub register_by_operation: bool,
    pub register_by_subsystem: bool,
    pub locator_by_operation: bool,
    pub locator_by_subsystem: bool,
    /// It has asked more than one node for subscriber information.
    pub asked_several: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Senders(Table<u64, (Roles, Option<u64>)>);

impl Default for Senders {
    fn default() -> Self {
        Self(Table::new(MOST_SENDERS))
    }
}

impl Senders {
    /// The sender's roles so far, with this request's. `called` stands for the node that it went to.
    pub fn note(&mut self, operation: &Operation, called: u64) -> Roles {
        let (roles, asked) = self.0.entry(operation.node.key(), operation.cite.time, Default::default);
        match (operation.protocol, operation.code) {
            (Protocol::Map, 70) | (Protocol::Diameter, 319) => {
                roles.register_by_operation = true;
                roles.asked_several |= *asked.get_or_insert(called) != called;
            }
            (Protocol::Map, 3 | 4 | 7 | 8 | 37) | (Protocol::Diameter, 317 | 320 | 322) => {
                roles.register_by_operation = true
            }
            (Protocol::Map, 83 | 85) | (Protocol::Diameter, 8_388_620 | 8_388_622) => roles.locator_by_operation = true,
            _ => {}
        }
        roles.register_by_subsystem |= operation.subsystem == Some(HLR_SUBSYSTEM);
        roles.locator_by_subsystem |= operation.subsystem == Some(GMLC_SUBSYSTEM);
        *roles
    }
}
