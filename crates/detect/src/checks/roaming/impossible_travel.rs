use cellwitness_track::roaming::Action;

use crate::categories::Category;
use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::timeline::Timeline;
use crate::{Finding, Outcome, Severity};

pub static CHECK: Check = Check {
    id: "impossible-travel",
    summary: "Category 3: a subscriber appears in a country that no aircraft could have reached since their last \
              accepted location, on any protocol. Distances run from border to border, and the limit is 1,000 km/h.",
    reference: "modelled on GSMA FS.11 and FS.19, category 3",
    look_alikes: &[
        "a cloned or multi-IMSI SIM",
        "a hub that the profile does not list",
        "probes whose clocks disagree",
    ],
    advice: "If it succeeded, calls and SMS now go to the sender: cancel the location, and warn services that send \
             this subscriber codes.",
    fight: Some("FGT5012.008"),
    needs: Needs::Nothing,
    protocols: ROAMING,
    run: &[Run::Subscriber(run)],
};

fn run(request: &Request, timeline: &mut Timeline) -> Option<Finding> {
    let (operation, networks) = (request.operation, request.networks);
    // Vectors for a visitor are fetched by the home network from theirs, and a bearer changes without a move.
    let says_where = request.category == Category::PlausibleMove
        && (operation.action != Action::Other || !operation.claims.is_empty());
    let journey = says_where.then(|| timeline.journey(request))?.filter(|journey| journey.is_impossible())?;
    let (from, last) = (networks.describe(journey.from), &timeline.fixes[journey.fix]);

    // Back where they were, too soon to have been away: the update in between was the false one.
    let before = timeline.fixes[..journey.fix].iter().rfind(|fix| !fix.suspect).filter(|_| last.is_update());
    if let Some(before) = before
        .filter(|before| networks.of(&before.place).is_same_place(request.place) && !timeline.is_confirmed(journey.fix))
    {
        let title = format!(
            "an update from {from} was false: the subscriber is back in {} {}",
            networks.describe(request.place),
            journey.in_words()
        );
        let origin = Finding::on(&last.cite(), operation.subscriber.as_ref(), &last.place);
        let finding = CHECK
            .raise(&origin, Severity::High, title)
            .about(last.place.network_key())
            .about(1)
            .with_outcome(Outcome::Succeeded);
        let finding = finding.citing([&before.cite(), &operation.cite]);
        timeline.discredit(journey.fix);
        return Some(Finding {
            path: timeline.path(request, false),
            ..operation.whereabouts().spot.iter().cloned().fold(finding, Finding::compare)
        });
    }

    let title = format!(
        "{} puts the subscriber in {}, {} from {from}",
        request.name(),
        networks.describe(request.place),
        journey.in_words()
    );
    // Vectors can be given out where an update is refused, so the two have an outcome each.
    let is_move = operation.action != Action::FetchVectors;
    let finding = request.raise(&CHECK, Severity::High, title).about(is_move.into()).citing([&last.cite()]);
    Some(Finding {
        path: timeline.path(request, true),
        ..finding.blame_claim(operation.whereabouts(), format!("an address in or near {from}"))
    })
}
