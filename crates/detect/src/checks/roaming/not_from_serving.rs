use cellwitness_track::roaming::Action;
use cellwitness_wire::MINUTE;

use crate::categories::Category;
use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::timeline::{Fix, Timeline};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "not-from-serving-network",
    summary: "Category 3: a request that only the network serving a subscriber may send, such as a purge, a call- \
              forwarding change or an SMS, comes from somewhere else.",
    reference: "modelled on GSMA FS.11, FS.19 and FS.20, category 3",
    look_alikes: &["an update that the capture missed", "a late purge from a network that was left long ago"],
    advice: "If it succeeded, check the subscriber's forwarding settings and reachability.",
    fight: Some("FGT1499.503"),
    needs: Needs::Nothing,
    protocols: ROAMING,
    run: &[Run::Subscriber(run)],
};

/// Requests from the last network may still be on their way after a move.
const GRACE: u64 = 2 * MINUTE;

fn run(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    let (operation, networks) = (request.operation, request.networks);
    if request.category != Category::FromServingNetwork || request.sender.is_home() {
        return None;
    }
    let is_impossible = timeline.journey(request).is_some_and(|journey| journey.is_impossible());
    // A hub can stand for any network, but not for one that the subscriber cannot have reached.
    let is_there = |fix: &Fix| {
        let place = networks.of(&fix.place);
        !place.differs_from(request.sender) && (!is_impossible || place.is_same_place(request.sender))
    };
    let registration = timeline.registration(operation);
    let is_lenient =
        operation.action == Action::Leave || registration.is_some_and(|fix| operation.cite.time < fix.time + GRACE);
    let counts = |fix: &&Fix| {
        if fix.suspect { !is_impossible } else { is_lenient || registration.is_none_or(|it| it.time <= fix.time) }
    };
    // With no registration of this kind on record, it may be older than the capture.
    let is_unknown = registration.is_none() || operation.action == Action::Leave && timeline.may_have_left(request);
    if timeline.fixes.iter().filter(counts).any(is_there) || is_unknown && !is_impossible {
        return None;
    }
    let last = registration.or(timeline.fixes.iter().rfind(|fix| !fix.suspect))?;
    let serving = networks.describe(networks.of(&last.place));
    let title = format!("{} from {}, while the subscriber is in {serving}", request.name(), request.sender_in_words());
    let finding = request.raise(&CHECK, Severity::High, title).about(operation.code.into()).citing([&last.cite()]);
    Some(Finding {
        path: timeline.path(request, true),
        ..finding.blame_claim(&operation.sender, format!("an address of {serving}"))
    })
}
