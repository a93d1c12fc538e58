use cellwitness_track::{
    Spot,
    access::{Generation, Kind, NasStep},
};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "unprotected-message",
    summary: "A NAS message has no protection although security has started on its connection, or although that kind \
              of message always needs it.",
    reference: "TS 24.501 4.4.4.2 and 4.4.4.3; TS 24.301 4.4.4",
    look_alikes: &[
        "a core that lost the device's context and kept the connection",
        "a device that reports an error in plain",
    ],
    advice: "The receiver must discard it. If it acted on the message, anyone near the cell can send it one.",
    fight: Some("FGT5009.001"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    let header = step
        .nas
        .header
        .filter(|header| header.number() == 0 && step.nas.kind != Kind::Hidden && !step.connection.emergency)?;
    let name = step.nas.name;
    let finding = match &step.connection.secured {
        Some(since) if !step.seen.lossy_since(since.time) => CHECK
            .raise(&step.seen, Severity::High, format!("{name} is unprotected after security started"))
            .citing([since]),
        Some(_) => return None,
        None if may_come_first(step) => return None,
        None if step.seen.downstream && step.nas.kind != Kind::Status => {
            CHECK.raise(&step.seen, Severity::Medium, format!("{name} is unprotected, which it may never be"))
        }
        None => CHECK
            .raise(&step.seen, Severity::Low, format!("{name} is sent with no security, and must be discarded"))
            .once_per_node(),
    };
    Some(finding.blame(Spot::public(header), "integrity protected"))
}

/// The messages that are allowed before security starts.
fn may_come_first(step: &NasStep) -> bool {
    use Kind::*;
    let needs_protection: &[u64] =
        if step.connection.generation == Generation::Five { &[76, 78, 81, 82] } else { &[25] };
    match step.nas.kind {
        RegistrationReject | ServiceReject => {
            step.nas.cause().is_none_or(|cause| !needs_protection.contains(&cause.number()))
        }
        DeregistrationRequest | ServiceRequest => !step.seen.downstream,
        SecurityModeCommand | SecurityModeComplete | RegistrationAccept | Status | Other | Hidden => false,
        _ => true,
    }
}
