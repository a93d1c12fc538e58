use cellwitness_track::{Spot, access::IdMismatch};

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "id-mismatch",
    summary: "The two ids in an NGAP or S1AP message belong to different connections.",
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
    let finding = CHECK.raise(&mismatch.seen, Severity::Medium, format!("the ids in {} do not name one connection", mismatch.seen.message.name));
    Some(mismatch.suspects.iter().fold(finding.citing(mismatch.seen.trail.last()), |finding, &(id, expected)| finding.blame(Spot::public(id), expected)))
}
