//! The tables that span connections: devices, their temporary identities, challenges and registrations under way.

use cellwitness_wire::{Backlog, HOUR, SECOND, Table};
use serde::{Deserialize, Serialize};

use super::state::{Device, Habit, UsedChallenge};
use crate::{Attempt, Event, Observer, Subscriber};

const MOST_DEVICES: usize = 1_000_000;
const MOST_CHALLENGES: usize = 500_000;
const MOST_REGISTRATIONS: usize = 200_000;
const DEVICE_LIFETIME: u64 = 7 * 24 * HOUR;
/// How long a device must have been idle to give way to a new one in a full table.
const IDLE_WHEN_FULL: u64 = 24 * HOUR;
/// T3510: a device gives a registration up after this long.
const REGISTRATION_PATIENCE: u64 = 15 * SECOND;
/// A registration this close to the end of a capture had no time to complete.
const IN_FLIGHT: u64 = 3 * SECOND;

#[derive(Serialize, Deserialize)]
pub struct Devices {
    pub known: Table<u64, Box<Device>>,
    pub temporary: Table<u64, Subscriber>,
    pub challenges: Backlog<UsedChallenge>,
    pub habits: Table<u64, Habit>,
    /// By connection.
    pub registrations: Table<u64, Attempt>,
}

impl Default for Devices {
    fn default() -> Self {
        Self {
            known: Table::new(MOST_DEVICES),
            temporary: Table::new(2 * MOST_DEVICES),
            challenges: Backlog::new(MOST_CHALLENGES),
            habits: Table::new(4096),
            registrations: Table::new(MOST_REGISTRATIONS),
        }
    }
}

impl Devices {
    pub fn admit(&mut self, key: u64, now: u64) -> Option<&mut Device> {
        self.known.admit(key, now, IDLE_WHEN_FULL, Box::default).map(Box::as_mut)
    }

    /// The last identity stays valid beside the new one, since the device may not have received that.
    pub fn assign(&mut self, key: u64, temporary: u64, subscriber: &Subscriber, now: u64) {
        let Some(device) = self.admit(key, now).filter(|device| device.temporary[0] != temporary) else {
            self.temporary.insert(temporary, now, subscriber.clone());
            return;
        };
        let [last, oldest] = std::mem::replace(&mut device.temporary, [temporary, 0]);
        device.temporary[1] = last;
        if self.temporary.get(&oldest) == Some(subscriber) {
            self.temporary.remove(&oldest);
        }
        self.temporary.insert(temporary, now, subscriber.clone());
    }

    pub fn end_registration(&mut self, handle: u64, followed: bool, observer: &mut impl Observer) {
        if let Some(attempt) = self.registrations.remove(&handle) {
            observer.event(Event::Registration(Attempt { followed, ..attempt }));
        }
    }

    pub fn expire(&mut self, now: u64, last_message: u64, observer: &mut impl Observer) {
        self.known.prune(now, DEVICE_LIFETIME);
        self.temporary.prune(now, DEVICE_LIFETIME);
        self.challenges.prune(now, 24 * HOUR);
        while let Some((_, attempt)) = self.registrations.expire(now, REGISTRATION_PATIENCE) {
            if now != u64::MAX || attempt.cite.time + IN_FLIGHT < last_message {
                observer.event(Event::Registration(attempt));
            }
        }
    }

    pub fn overflowed(&self) -> u64 {
        self.known.overflowed + self.temporary.overflowed + self.challenges.overflowed() + self.registrations.overflowed
    }
}
