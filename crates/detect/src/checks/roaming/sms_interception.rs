use cellwitness_track::roaming::Action;

use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::timeline::Timeline;
use crate::{Finding, Outcome, Severity};

pub static CHECK: Check = Check {
    id: "sms-interception",
    summary: "After a false update was accepted, an SMS for the subscriber was routed to the sender of that update. \
              The look-up, the update, the SMS and the subscriber's return are one finding.",
    reference: "TS 29.002 8.1.2 and 12.1; the sequence in the SS7 paper",
    look_alikes: &["a cloned or multi-IMSI SIM that receives an SMS"],
    advice: "Assume that one-time codes sent in this period were read. Tell the subscriber and the sender of the SMS.",
    fight: Some("FGT5001"),
    needs: Needs::Nothing,
    protocols: ROAMING,
    run: &[Run::Accepted(routed), Run::Subscriber(ended)],
};

fn routed(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    let operation = request.operation;
    let hijack = timeline.note_sms(request)?;
    let is_false = timeline.fixes[hijack].suspect;
    is_false.then(|| interception(request, timeline, hijack).citing([&operation.cite]))
}

/// The subscriber's own update ends the interception, and may be the first sign that there was one.
fn ended(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    let hijack = timeline.routing().filter(|_| request.operation.action == Action::Update { packet: false })?;
    let fix = &timeline.fixes[hijack];
    let is_over =
        fix.suspect && !timeline.sms().is_empty() && !request.networks.of(&fix.place).is_same_place(request.place);
    is_over.then(|| Finding { count: 0, ..interception(request, timeline, hijack).citing([&request.operation.cite]) })
}

fn interception(request: &Request, timeline: &Timeline, hijack: usize) -> Finding {
    let fix = &timeline.fixes[hijack];
    let title = format!(
        "SMS for the subscriber went to {} after a false update",
        request.networks.describe(request.networks.of(&fix.place))
    );
    let origin = Finding::on(&fix.cite(), request.operation.subscriber.as_ref(), &fix.place);
    let finding = CHECK.raise(&origin, Severity::Critical, title).about(fix.time).with_outcome(Outcome::Succeeded);
    Finding {
        path: timeline.path(request, false),
        ..finding.citing(timeline.queries_before(fix)).citing(timeline.sms())
    }
}
