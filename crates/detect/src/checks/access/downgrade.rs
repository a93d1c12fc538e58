use cellwitness_track::{Shown, Spot, access::NasStep};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "algorithm-downgrade",
    summary: "A core selects null ciphering where it has been ciphering, another integrity algorithm than its usual \
              one, or an algorithm that the device did not offer.",
    reference: "TS 33.501 6.7.1; TS 33.512 4.2.2.3.3",
    look_alikes: &["the operator changed the core's algorithm order", "an emergency call"],
    advice: "Confirm the core's configuration. If it did not change, treat the device's later traffic as exposed.",
    fight: Some("FGT1600.501"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(to_null), Run::Nas(other_integrity), Run::Nas(not_offered)],
};

/// Three commands in a row with real ciphering.
const SETTLED_HABIT: u32 = 12;

fn to_null(step: &NasStep) -> Option<Finding> {
    let (ciphering, _) =
        step.nas.algorithms().filter(|(ciphering, _)| ciphering.number() == 0 && !step.connection.emergency)?;
    let habit = step.habit.filter(|habit| habit.run > 0)?;
    let own = step
        .device
        .and_then(|device| device.security.as_ref()?.command.as_ref())
        .filter(|command| command.ciphering != 0);
    let is_offered = |algorithm: u8| step.connection.offer.as_ref().is_some_and(|offer| offer.has(algorithm.into()));
    let usual = own.or(habit.last.as_ref().filter(|last| habit.run >= SETTLED_HABIT && is_offered(last.ciphering)))?;
    let title = format!(
        "null ciphering is selected, where {} got real ciphering",
        if own.is_some() { "this device last" } else { "other devices" }
    );
    let finding = CHECK.raise(&step.seen, Severity::High, title).citing([&usual.cite]);
    Some(finding.blame(Spot::public(ciphering), Shown::labelled(ciphering, usual.ciphering.into())))
}

fn other_integrity(step: &NasStep) -> Option<Finding> {
    let (_, integrity) = step.nas.algorithms().filter(|(_, integrity)| integrity.number() != 0)?;
    let own = step
        .device?
        .security
        .as_ref()?
        .command
        .as_ref()
        .filter(|own| ![0, integrity.number()].contains(&own.integrity.into()))?;
    // After a change of policy, only the first device differs from the one before it.
    let is_usual =
        step.habit?.integrity == own.integrity && step.connection.offer.as_ref()?.has(8 + u32::from(own.integrity % 8));
    is_usual.then(|| {
        let finding = CHECK.raise(
            &step.seen,
            Severity::Medium,
            "another integrity algorithm is selected than this device and the last one got",
        );
        finding
            .about(2)
            .blame(Spot::public(integrity), Shown::labelled(integrity, own.integrity.into()))
            .citing([&own.cite])
    })
}

fn not_offered(step: &NasStep) -> Option<Finding> {
    let ((ciphering, integrity), offer) = step.nas.algorithms().zip(step.connection.offer.as_ref())?;
    let (algorithm, _) = [(ciphering, 0), (integrity, 8)]
        .into_iter()
        .find(|(it, start)| it.number() != 0 && !offer.has(start + it.number() as u32 % 8))?;
    let finding = CHECK.raise(
        &step.seen,
        Severity::Medium,
        "Security Mode Command selects an algorithm that the device did not offer",
    );
    Some(finding.about(1).blame(Spot::public(algorithm), "one that was offered").citing([&offer.cite]))
}
