use cellwitness_track::{Spot, access::NasStep};
use cellwitness_wire::key;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "posture",
    summary: "How the network is set up: NAS is not ciphered, or devices send their IMSI unconcealed. Said once for \
              each node.",
    reference: "TS 33.501 5.5.1 and 6.12.2",
    look_alikes: &["a lab network", "a country where ciphering is not allowed"],
    advice: "In a live network, put a real algorithm first in the core's list, and provision a home network key on \
             the SIMs.",
    fight: None,
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(null_ciphering), Run::Nas(null_scheme)],
};

fn null_ciphering(step: &NasStep) -> Option<Finding> {
    let (ciphering, _) =
        step.nas.algorithms().filter(|(ciphering, _)| ciphering.number() == 0 && !step.connection.emergency)?;
    let finding = CHECK.raise(&step.seen, Severity::Low, "this core does not cipher NAS").once_per_node();
    Some(finding.blame(Spot::public(ciphering), "a real algorithm"))
}

fn null_scheme(step: &NasStep) -> Option<Finding> {
    let identity = step
        .nas
        .body
        .filter(|_| !step.seen.downstream && !step.connection.emergency)?
        .child(key!("mobile-identity"))?;
    let scheme = identity.child(key!("protection-scheme")).filter(|scheme| scheme.number() == 0)?;
    let finding = CHECK.raise(
        &step.seen,
        Severity::Info,
        "devices behind this node send their IMSI unconcealed (null-scheme SUCI)",
    );
    Some(finding.about(1).once_per_node().blame(Spot::public(scheme), "ECIES profile A or B"))
}
