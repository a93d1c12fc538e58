//! The SS7 study's set-up: three operators, thirteen procedures drawn evenly, and one commuter under attack.

use cellwitness_wire::{HOUR, MINUTE};

use super::World;
use super::networks::{HOME, NEIGHBOURS, Node, Role, STRANGERS};
use super::services::Service;
use crate::stage::{Actor, START};

pub const PARTNER: usize = NEIGHBOURS.start;
/// With 20 subscribers and four weeks, this gives about the study's 67,000 procedures.
pub const MEAN_PAUSE: u64 = 11 * MINUTE;
const COMMUTER: usize = 0;
const HOURS_BETWEEN_FALSE_UPDATES: usize = 10;

impl<'w> World<'w> {
    pub(super) fn study_procedure(&mut self, who: usize) {
        let procedures: [Service<'w>; 13] = [
            Self::roam,
            Self::switch_off,
            Self::reauthenticate,
            Self::send_message,
            Self::receive_message,
            Self::miss_message,
            Self::check_number,
            Self::receive_call,
            Self::ask_balance,
            Self::forward_calls,
            Self::report_state,
            Self::insert_data,
            Self::delete_data,
        ];
        self.stage.pick(&procedures)(self, who);
    }

    fn roam(&mut self, who: usize) {
        if who == COMMUTER {
            return self.change_area(who);
        }
        let network = self.stage.pick(&[HOME, PARTNER, PARTNER]);
        let vlr = self.some_vlr(network);
        self.arrive(who, vlr);
    }

    /// One turn for each hour of the last quarter, which by default is the fourth week.
    pub(super) fn schedule_study_attacks(&mut self) {
        let first = START + (self.stage.end - START) / 4 * 3;
        for (hour, time) in (first..self.stage.end).step_by(HOUR as usize).enumerate() {
            self.stage.schedule(time, Actor::Attacker(hour));
        }
    }

    /// Returns when to try again, if the commuter is in the middle of something.
    pub(super) fn attack_commuter(&mut self, hour: usize) -> Option<u64> {
        let commuter = &self.subscribers[COMMUTER];
        if commuter.busy_until > self.stage.now {
            return Some(commuter.busy_until);
        }
        let attacker = Node::new(STRANGERS.start, Role::Vlr, 0).hostile();
        // Only a request to the home network's own VLR passes the tap.
        let form = u32::from(commuter.vlr.network == HOME && hour % 2 == 1);
        self.open_attack("location-tracking", COMMUTER, false, true);
        self.locate(COMMUTER, attacker, form, true);
        if hour.is_multiple_of(HOURS_BETWEEN_FALSE_UPDATES) {
            self.open_attack("sms-interception", COMMUTER, false, true);
            self.intercept(COMMUTER, attacker, false, true);
        }
        None
    }
}
