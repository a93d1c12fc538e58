use cellwitness_track::Attempt;
use cellwitness_wire::MINUTE;

use crate::checks::{Check, Needs, ROAMING, Run};
use crate::peers::Lookups;
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "subscriber-sweep",
    summary: "One outside sender looks up at least 20 subscribers or tunnels in a row within ten minutes, and does \
              nothing with the answers: no SMS after a look-up, no update after fetching vectors.",
    reference: "modelled on GSMA FS.11 and FS.20; behaviour",
    look_alikes: &["a number-check service", "SMS that is delivered over another link", "a gateway that restarted"],
    advice: "Block the sender. What it fetched (IMSIs, locations, authentication vectors) is disclosed.",
    fight: Some("FGT5019.005"),
    needs: Needs::Profile,
    protocols: ROAMING,
    run: &[Run::Lookup(run)],
};

const LEAST_SUBJECTS: f64 = 20.0;
/// How unlikely the run must be for a sender that usually does follow up.
const CHANCE: f64 = 1e-9;

fn run(attempt: &Attempt, recent: &mut Lookups) -> Option<Finding> {
    let subjects = recent.note(attempt, 10 * MINUTE)?;
    let needed =
        recent.follow_rate().map_or(LEAST_SUBJECTS, |rate| (CHANCE.ln() / (1.0 - rate).ln()).max(LEAST_SUBJECTS));
    (subjects as f64 >= needed).then(|| {
        let title = format!(
            "this sender used {} on {subjects} subscribers or more, and followed none of it up",
            attempt.cite.name
        );
        CHECK.raise(attempt, Severity::High, title).about(recent.since).citing(recent.run())
    })
}
