use cellwitness_track::{Seen, roaming::Action};
use cellwitness_wire::Node;

use crate::categories::Category;
use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "forbidden-operation",
    summary: "Category 1: another network sends a request that is meant only for use inside a network, such as a \
              location query.",
    reference: "modelled on GSMA FS.11, FS.19 and FS.20, category 1",
    look_alikes: &[
        "a group or MVNO platform abroad",
        "number portability or optimal routing look-ups",
        "an agreed location service",
    ],
    advice: "Block the operation at the border. If it is agreed with this sender, add it to the sender's `allow` list \
             in the profile.",
    fight: Some("FGT5012.008"),
    needs: Needs::Profile,
    protocols: ROAMING,
    run: &[Run::Request(run)],
};

fn run(request: &Request, _: &Seen, _: Node) -> Option<Finding> {
    (request.is_foreign && request.category == Category::NeverFromOutside).then(|| {
        let operation = request.operation;
        let severity = if matches!(operation.action, Action::Locate | Action::FetchVectors) {
            Severity::High
        } else {
            Severity::Medium
        };
        let title = format!("{} from {}, which no other network may send", request.name(), request.sender_in_words());
        let finding = request.raise(&CHECK, severity, title).about(operation.code.into());
        finding
            .blame(operation.code_spot.clone(), "an operation that is allowed between networks")
            .blame_claim(&operation.sender, "a home address")
    })
}
