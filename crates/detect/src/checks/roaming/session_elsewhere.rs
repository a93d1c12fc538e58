use cellwitness_track::roaming::Action;
use cellwitness_wire::HOUR;

use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::timeline::Timeline;
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "session-from-elsewhere",
    summary: "A data session is opened from another network than the one where the subscriber is registered for data.",
    reference: "modelled on GSMA FS.20, category 3; TS 23.401 5.3.2.1",
    look_alikes: &["a registration that the capture missed, as when Diameter takes another link"],
    advice: "If it succeeded, the sender has data service in the subscriber's name. Delete the session.",
    fight: Some("FGT1572.501"),
    needs: Needs::Nothing,
    protocols: ROAMING,
    run: &[Run::Subscriber(run)],
};

/// A capture that holds only some of the links would otherwise go on trusting an old registration.
const FRESH: u64 = 6 * HOUR;

fn run(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    let (operation, networks) = (request.operation, request.networks);
    let registration = timeline
        .registration(operation)
        .filter(|fix| operation.action == Action::OpenSession && operation.cite.time < fix.time + FRESH)?;
    let serving = networks.of(&registration.place);
    if request.sender.is_home()
        || !serving.differs_from(request.place)
        || timeline.journey(request).is_some_and(|journey| journey.is_impossible())
    {
        return None;
    }
    let serving = networks.describe(serving);
    let title = format!(
        "a data session from {}, while the subscriber is registered in {serving}",
        networks.describe(request.place)
    );
    let finding = request.raise(&CHECK, Severity::Medium, title).citing([&registration.cite()]);
    Some(Finding { path: timeline.path(request, true), ..finding.blame_claim(operation.whereabouts(), serving) })
}
