use cellwitness_track::roaming::Action;

use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::timeline::Timeline;
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "subscriber-polling",
    summary: "One outside sender asks where the same subscriber is, again and again at a steady interval.",
    reference: "modelled on GSMA FS.11; behaviour",
    look_alikes: &[
        "a fleet or prepaid service in the visitor's own network",
        "a service centre that retries an undelivered SMS on a timer",
    ],
    advice: "Treat the subscriber as tracked, and ask the sending network who ordered the queries.",
    fight: Some("FGT5012.008"),
    needs: Needs::Profile,
    protocols: ROAMING,
    run: &[Run::Subscriber(run), Run::Accepted(lookup)],
};

/// This many queries at one interval are no coincidence.
const STEADY_QUERIES: u32 = 6;

fn run(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    count(request, timeline, Action::Locate)
}

/// A refused SMS look-up is retried on a timer by any service centre, so only those that gave a location count.
fn lookup(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    let finding = count(request, timeline, Action::SmsLookup)?;
    Some(finding.with_outcome(crate::Outcome::Succeeded))
}

fn count(request: &Request, timeline: &mut Timeline, action: Action) -> Option<Finding> {
    let operation = request.operation;
    let asker = (request.is_foreign && operation.action == action).then(|| timeline.note_query(operation))?;
    (asker.steady >= STEADY_QUERIES).then(|| {
        let interval = crate::timeline::duration(asker.interval);
        let title =
            format!("{} asks for the subscriber with {} every {interval}", request.sender_in_words(), request.name());
        request
            .raise(&CHECK, Severity::Medium, title)
            .citing(&asker.cites)
            .blame_claim(&operation.sender, "no steady interest in one subscriber")
    })
}
