use cellwitness_track::{Spot, access::RrcStep};
use cellwitness_wire::key;

use crate::checks::{Check, Needs, RADIO, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "service-after-security-failure",
    summary: "The RAN goes on to configure a device that refused to start security.",
    reference: "TS 33.501 6.7.4; TS 38.331 5.3.4",
    look_alikes: &["an unauthenticated emergency call"],
    advice: "The base station must release such a device. Until it does, its traffic has no protection.",
    fight: Some("FGT5009.001"),
    needs: Needs::Nothing,
    protocols: RADIO,
    run: &[Run::Rrc(run)],
};

fn run(step: &RrcStep) -> Option<Finding> {
    let failure = step
        .link
        .failure
        .as_ref()
        .filter(|_| step.body.spec().key == key!("rrc-reconfiguration") && !step.link.emergency)?;
    let finding = CHECK
        .raise(&step.seen, Severity::High, "RRC Reconfiguration follows a Security Mode Failure")
        .citing([failure]);
    Some(finding.blame(Spot::new(step.body, "present".into()), "a release"))
}
