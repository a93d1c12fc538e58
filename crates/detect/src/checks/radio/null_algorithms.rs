use cellwitness_track::{Spot, access::RrcStep};
use cellwitness_wire::key;

use crate::checks::{Check, Needs, RADIO, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "rrc-null-algorithm",
    summary: "An RRC Security Mode Command selects null integrity outside an emergency. Null ciphering is said once \
              for each node.",
    reference: "TS 33.501 5.3.2 and 5.3.3",
    look_alikes: &["an unauthenticated emergency call", "a lab network"],
    advice: "Remove the null algorithms from the base station's list.",
    fight: Some("FGT5009.001"),
    needs: Needs::Nothing,
    protocols: RADIO,
    run: &[Run::Rrc(run)],
};

fn run(step: &RrcStep) -> Option<Finding> {
    if step.body.spec().key != key!("security-mode-command")
        || step.link.emergency
        || step.seen.message.damage.is_some()
    {
        return None;
    }
    let null = |key| step.body.find(key).filter(|algorithm| algorithm.number() == 0);
    let (finding, algorithm) = match (null(key!("integrity-prot-algorithm")), null(key!("ciphering-algorithm"))) {
        (Some(integrity), _) => {
            (CHECK.raise(&step.seen, Severity::High, "RRC Security Mode Command selects null integrity"), integrity)
        }
        (None, ciphering) => (
            CHECK.raise(&step.seen, Severity::Low, "this node does not cipher the radio link").once_per_node(),
            ciphering?,
        ),
    };
    Some(finding.blame(Spot::public(algorithm), "a real algorithm"))
}
