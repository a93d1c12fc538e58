use cellwitness_track::{
    Spot,
    access::{Kind, NasStep, Offer, Radio, Signalling, other_mode, security_capability},
};
use cellwitness_wire::key;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Outcome, Severity};

pub static CHECK: Check = Check {
    id: "capability-stripped",
    summary: "A device claims less than it did before: no 4G (S1 mode), fewer algorithms, or fewer radio bands. A \
              relay does this to cut a device off or force it onto weaker service.",
    reference: "TS 24.501 9.11.3.1; TS 33.501 6.5.3",
    look_alikes: &[
        "the user switched 4G off",
        "the SIM was moved to another device",
        "a firmware update",
        "the network asked only for some bands",
    ],
    advice: "Ask whether the device changed. If several devices in one cell lose the same capability, look for a \
             false base station there.",
    fight: Some("FGT1562.501"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(other_generation), Run::Nas(algorithms), Run::Signalling(radio)],
};

fn other_generation(step: &NasStep) -> Option<Finding> {
    let before = step.device?.other_mode.as_ref()?;
    let flag = other_mode(step.nas.repeated.or(step.nas.body)?).filter(|flag| flag.number() == 0)?;
    let finding = CHECK.raise(&step.seen, Severity::High, "the device no longer claims 4G (S1 mode), as it did before");
    Some(finding.blame(Spot::public(flag), cellwitness_track::Shown::labelled(flag, 1)).citing([before]))
}

fn algorithms(step: &NasStep) -> Option<Finding> {
    let before = step.device?.offer.as_ref().filter(|_| step.nas.kind == Kind::RegistrationRequest)?;
    let capability = security_capability(step.nas.body?)?;
    let now = Offer::read(capability, step.seen.cite)?;
    // Algorithms 1 to 3 of each kind. A device that gains one as well is another device.
    let defined = || (1..4).chain(9..12);
    let mut lost = defined()
        .filter(|&bit| before.has(bit) && !now.has(bit))
        .filter_map(|bit| Offer::flag(capability, bit))
        .peekable();
    if lost.peek().is_none() || defined().any(|bit| now.has(bit) && !before.has(bit)) {
        return None;
    }
    let finding =
        CHECK.raise(&step.seen, Severity::Medium, "the device offers fewer algorithms than it did before").about(1);
    Some(lost.fold(finding.citing([&before.cite]), |finding, flag| finding.blame(Spot::public(flag), 1)))
}

fn radio(step: &Signalling) -> Option<Finding> {
    let (before, capability) = (step.device?.radio.as_ref()?, step.body.child(key!("ue-radio-capability"))?);
    let now = Radio::read(capability, step.seen.cite)?;
    let lost: Vec<_> =
        before.items.iter().filter(|item| !now.items.contains(item)).map(|&item| Radio::describe(item)).collect();
    if lost.is_empty() || now.items.iter().any(|item| !before.items.contains(item)) {
        return None;
    }
    let title = format!("the device's radio capabilities have lost {}", lost[..lost.len().min(4)].join(", "));
    let list = capability.find(key!("supported-band-list-nr")).unwrap_or(capability);
    let spot = Spot::new(list, format!("{} bands and technologies", now.items.len()).into());
    // The core stores what it is told, and does not answer.
    let finding = CHECK.raise(&step.seen, Severity::High, title).about(2).with_outcome(Outcome::Succeeded);
    Some(finding.blame(spot, format!("{}, as before", before.items.len())).citing([&before.cite]))
}
