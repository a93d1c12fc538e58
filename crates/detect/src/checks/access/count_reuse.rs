use cellwitness_track::{Shown, Spot, access::NasStep};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "nas-count-reuse",
    summary: "A protected NAS message has a count that was already used under the same keys, or one that runs \
              backwards. This is a replay, or an attempt to put the device and the core out of step.",
    reference: "TS 24.501 4.4.3.2; TS 24.301 4.4.3.2",
    look_alikes: &[
        "an authentication that the capture missed, after which counts start again",
        "a core that sends its last message again unchanged (reported as low)",
    ],
    advice: "Check whether the network answered. If it did, its replay protection is off or faulty; re-authenticate \
             the device and look for a relay near its cell.",
    fight: Some("FGT1557.501"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    let (last, sequence) = step.not_ahead_of.zip(step.nas.sequence)?;
    let command = step.connection.security.as_ref().and_then(|security| security.command.as_ref());
    // Null integrity switches replay protection off, and is reported in its own right.
    if step.seen.envelope.late || command.is_some_and(|command| command.integrity == 0) {
        return None;
    }
    let range = 1 << sequence.field().len;
    let previous = u64::from(last.value) % range;
    let is_resent = step.seen.downstream && last.cite.digest == step.seen.cite.digest
        || step.seen.downstream && previous == sequence.number() && step.nas.mac.is_some_and(|mac| last.has_mac(mac));
    let finding = match () {
        () if step.seen.downstream && step.connection.undelivered => return None,
        () if is_resent => CHECK
            .raise(&step.seen, Severity::Low, "the core sends a protected message again under the same NAS count")
            .once_per_node(),
        () if previous == sequence.number() => {
            CHECK.raise(&step.seen, Severity::High, format!("{} reuses NAS sequence number {previous}", step.nas.name))
        }
        () => CHECK.raise(
            &step.seen,
            Severity::High,
            format!("{} takes the NAS sequence number back from {previous} to {}", step.nas.name, sequence.number()),
        ),
    };
    let earlier = Spot { place: last.place, ..Spot::new(sequence, Shown::from(previous)) };
    Some(finding.blame(Spot::public(sequence), (previous + 1) % range).compare(earlier).citing([&last.cite]))
}
