use cellwitness_track::{Spot, access::IdMismatch};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "id-mismatch",
    summary: "The two ids in an NGAP or S1AP message belong to different connections. Many stacks do this, so it is low, unless a model has learned that this network never does.",
    reference: "TS 38.413 10.6; TS 36.413 10.6",
    look_alikes: &["a node that restarted and reuses ids", "messages that the capture lost"],
    advice: "The receiver should answer with an Error Indication. Check that the sender is the node that it claims to \
             be.",
    fight: None,
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Ids(run)],
};

fn run(mismatch: &IdMismatch) -> Option<Finding> {
    Some(report(&CHECK, Severity::Low, mismatch).once_per_node())
}

pub fn report(check: &Check, severity: Severity, mismatch: &IdMismatch) -> Finding {
    let finding = check.raise(
        &mismatch.seen,
        severity,
        format!("the ids in {} do not name one connection", mismatch.seen.message.name),
    );
    mismatch
        .suspects
        .iter()
        .fold(finding.citing(mismatch.seen.trail), |finding, &(id, expected)| finding.blame(Spot::public(id), expected))
}
