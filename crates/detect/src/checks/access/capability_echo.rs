use cellwitness_track::{
    Spot,
    access::{Generation, Kind, NasStep, Offer, security_capability},
};
use cellwitness_wire::key;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "capability-echo",
    summary: "The security capabilities that the core replays, or that the device repeats under protection, are not \
              those of its first, unprotected request. Someone changed them on the way.",
    reference: "TS 24.501 5.4.2.3; TS 33.501 6.7.2",
    look_alikes: &["a core that pads or trims the element (reported as low)"],
    advice: "A sound device rejects the command with cause 23. If it completed it, the device does not check the echo \
             and can be bid down.",
    fight: Some("FGT1562.501"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    let offer = step.connection.offer.as_ref()?;
    let (capability, what) = match step.nas.kind {
        Kind::SecurityModeCommand => (step.nas.field(key!("replayed-ue-security-capabilities"))?, "replays"),
        Kind::SecurityModeComplete => (security_capability(step.nas.repeated?)?, "repeats"),
        _ => return None,
    };
    let echo = Offer::read(capability, step.seen.cite)?;
    // In 4G the first bit of the fourth octet is about text messages, and is not replayed.
    let is_replayed = |bit: &u32| *bit != 24 || step.connection.generation == Generation::Five;
    let changed: Vec<u32> = (0..offer.len.min(echo.len).min(4) * 8)
        .filter(is_replayed)
        .filter(|&bit| offer.has(bit) != echo.has(bit))
        .collect();
    if changed.is_empty() {
        if offer.len.min(4) == echo.len.min(4) || !step.seen.downstream {
            return None;
        }
        let title = format!(
            "the core replays {} octets of security capabilities where the device sent {}",
            echo.len, offer.len
        );
        let finding = CHECK.raise(&step.seen, Severity::Low, title).citing([&offer.cite]).once_per_node();
        return Some(
            finding
                .blame(Spot::new(capability, format!("{} octets", echo.len).into()), format!("{} octets", offer.len)),
        );
    }
    let title = format!("{} {what} security capabilities that the first request did not have", step.nas.name);
    let flags = changed.into_iter().filter_map(|bit| Some((bit, Offer::flag(capability, bit)?)));
    Some(flags.fold(CHECK.raise(&step.seen, Severity::High, title).citing([&offer.cite]), |finding, (bit, flag)| {
        finding.blame(Spot::public(flag), u64::from(offer.has(bit))).compare(offer.spot(bit, flag.spec().name))
    }))
}
