use cellwitness_track::access::NasStep;
use cellwitness_wire::{SECOND, key};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "replayed-authentication",
    summary: "A challenge (RAND) that a device has already answered is sent again. The way a device refuses an old \
              challenge tells an attacker whether it is the same device.",
    reference: "TS 33.501 6.1.3; TS 33.512 4.2.2.1",
    look_alikes: &["a test core with a fixed RAND", "a core that keeps the RAND after a resynchronisation"],
    advice: "Check the core's source of vectors. If it is sound, the challenge was injected to track this subscriber.",
    fight: Some("FGT5019.002"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    let (used, rand) = (step.used_challenge?, step.nas.field(key!("rand"))?);
    let is_same_connection = step.seen.conversation == Some(used.connection);
    // The core's timer runs for six seconds, and on a long path its resend can cross the answer.
    let crossed = step.connection.last_uplink > used.cite.time + 4 * SECOND
        && step.seen.envelope.time < step.connection.last_uplink + 2 * SECOND;
    if is_same_connection && (!used.answered || crossed && step.connection.secured.is_none())
        || !used.answered && used.subscriber == step.connection.subscriber
    {
        return None;
    }
    let octets = rand.bytes();
    let (first_half, second_half) = octets.split_at(octets.len() / 2);
    // No generator of random numbers gives such a RAND, so it was typed into a test core.
    let finding = if first_half == second_half || octets.windows(2).all(|pair| pair[1] == pair[0].wrapping_add(1)) {
        CHECK
            .raise(&step.seen, Severity::Low, "this core challenges with a fixed test pattern, not a random RAND")
            .once_per_node()
    } else {
        CHECK.raise(&step.seen, Severity::High, "Authentication Request repeats a challenge that was used before")
    };
    Some(finding.blame(step.seen.spot(rand), "a fresh RAND").citing([&used.cite]))
}
