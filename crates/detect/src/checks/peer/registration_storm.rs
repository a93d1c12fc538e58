use cellwitness_track::Attempt;
use cellwitness_wire::MINUTE;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::peers::Registrations;
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "registration-storm",
    summary: "Many registrations from one base station are started and never completed: at least 30 in a minute, and \
              more than a third of all.",
    reference: "TS 24.501 5.5.1; behaviour",
    look_alikes: &["a core or subscriber database that is down", "many devices with dead SIMs"],
    advice: "Check the core's health first. If it is well, find the cell and rate-limit it.",
    fight: Some("FGT1498.501"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Registration(run)],
};

const LEAST_FAILURES: usize = 30;

fn run(attempt: &Attempt, recent: &mut Registrations) -> Option<Finding> {
    let completed = recent.note(attempt, MINUTE, LEAST_FAILURES)?;
    let failed = recent.failed_count();
    (failed >= LEAST_FAILURES && failed * 2 > completed).then(|| {
        let title =
            format!("{failed} registrations from this node in a minute were not completed, and {completed} were");
        CHECK.raise(attempt, Severity::High, title).about(recent.since).citing(recent.failures())
    })
}
