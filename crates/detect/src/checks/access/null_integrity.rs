use cellwitness_track::{Shown, Spot, access::NasStep};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "null-integrity",
    summary: "A Security Mode Command selects the null integrity algorithm outside an emergency, so anyone can forge \
              the messages that follow.",
    reference: "TS 33.501 5.5.2; TS 33.512 4.2.2.3.2",
    look_alikes: &["an unauthenticated emergency call whose start the capture missed"],
    advice: "Remove the null algorithm from the core's list, and check whether the device's offer was altered.",
    fight: Some("FGT5009"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    let (_, integrity) =
        step.nas.algorithms().filter(|(_, integrity)| integrity.number() == 0 && !step.connection.emergency)?;
    let offered = |algorithm: &u32| step.connection.offer.as_ref().is_none_or(|offer| offer.has(8 + algorithm));
    let expected = [2, 1, 3].into_iter().find(offered).unwrap_or(2);
    let finding = CHECK.raise(
        &step.seen,
        Severity::Critical,
        "Security Mode Command selects null integrity outside an emergency",
    );
    Some(
        finding
            .blame(Spot::public(integrity), Shown::labelled(integrity, expected.into()))
            .citing(step.connection.offer.as_ref().map(|offer| &offer.cite)),
    )
}
