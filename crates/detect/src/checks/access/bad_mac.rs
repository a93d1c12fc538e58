use cellwitness_track::{Spot, access::NasStep};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "bad-mac",
    summary: "A NAS message's MAC is not the one that the device's keys give. The message was altered or forged.",
    reference: "TS 33.501 6.4.3; TS 24.501 4.4.3.3",
    look_alikes: &["a device that was given new keys where the capture did not see it"],
    advice: "The receiver must discard the message. If it answered as usual, it does not check MACs.",
    fight: Some("FGT1557.501"),
    needs: Needs::Keys,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    // The right MAC is not shown: with it, a reader of the report could finish the forgery.
    let mac = step.expected_mac.and(step.nas.mac)?;
    let command = step.connection.security.as_ref().and_then(|security| security.command.as_ref());
    let finding = CHECK.raise(&step.seen, Severity::High, format!("{} fails its integrity check", step.nas.name));
    Some(
        finding
            .blame(Spot::public(mac), "the MAC that the device's keys give")
            .citing(command.map(|command| &command.cite)),
    )
}
