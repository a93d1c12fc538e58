use cellwitness_track::{
    Shown, Spot,
    access::{Generation, Kind, NasStep},
};
use cellwitness_wire::key;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "plain-identity-request",
    summary: "An unprotected Identity Request asks for an identity that may be given only under protection. This is \
              how a catcher collects IMEIs.",
    reference: "TS 24.501 4.4.4.2; TS 24.301 4.4.4.2",
    look_alikes: &["a 4G core that checks the IMEISV right after authentication (reported as low)"],
    advice: "If the device answered, it leaks its identity to any false base station. Check who controls the sending \
             node.",
    fight: Some("FGT5019.002"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

/// The SUCI in 5G, and the IMSI in 4G.
const ALLOWED_IN_PLAIN: u64 = 1;

fn run(step: &NasStep) -> Option<Finding> {
    let is_plain = step.nas.kind == Kind::IdentityRequest && !step.nas.is_protected() && !step.connection.emergency;
    let asked =
        is_plain.then(|| step.nas.field(key!("identity-type")))?.filter(|asked| asked.number() != ALLOWED_IN_PLAIN)?;
    let title = format!(
        "an unprotected Identity Request asks for the {}",
        asked.spec().label(asked.number()).unwrap_or("identity of an unknown type")
    );
    let finding = if step.connection.generation == Generation::Four && step.connection.has_fresh_keys {
        CHECK.raise(&step.seen, Severity::Low, title).once_per_node()
    } else {
        CHECK.raise(&step.seen, Severity::High, title)
    };
    Some(finding.blame(Spot::public(asked), Shown::labelled(asked, ALLOWED_IN_PLAIN)))
}
