use cellwitness_track::{
    Spot,
    access::{RrcStep, Signalling},
};
use cellwitness_wire::key;

use crate::checks::{Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "capability-before-security",
    summary: "The RAN fetches a device's radio capabilities before security has started, so a relay can alter them \
              unnoticed. Said once for each node.",
    reference: "TS 33.501 6.5.3; TS 38.331 5.6.1.2",
    look_alikes: &["an unauthenticated emergency call"],
    advice: "Configure the base station to start security first, and not to store capabilities that it fetched \
             without it.",
    fight: Some("FGT1562.501"),
    needs: Needs::Nothing,
    protocols: &[
        cellwitness_wire::protocols::Protocol::F1ap,
        cellwitness_wire::protocols::Protocol::Ngap,
        cellwitness_wire::protocols::Protocol::S1ap,
    ],
    run: &[Run::Rrc(enquiry), Run::Signalling(report)],
};

fn enquiry(step: &RrcStep) -> Option<Finding> {
    let is_early =
        step.link.began_unsecured && step.link.command.is_none() && !step.link.emergency && !step.seen.lossy_since(0);
    (is_early && step.body.spec().key == key!("ue-capability-enquiry")).then(|| {
        let finding = CHECK
            .raise(&step.seen, Severity::Low, "this node asks for radio capabilities before security starts")
            .once_per_node();
        finding.blame(Spot::new(step.body, "before security".into()), "after Security Mode Command")
    })
}

fn report(step: &Signalling) -> Option<Finding> {
    let connection = step.connection;
    let is_early =
        !step.seen.downstream && connection.is_whole() && connection.security.is_none() && !connection.emergency;
    let capability = is_early.then(|| step.body.child(key!("ue-radio-capability")))??;
    let finding = CHECK.raise(
        &step.seen,
        Severity::Low,
        "this node reports radio capabilities that it fetched before security started",
    );
    Some(finding.once_per_node().blame(Spot::new(capability, "before security".into()), "after security"))
}
