use cellwitness_track::{Seen, roaming::Action};
use cellwitness_wire::Node;

use crate::categories::Category;
use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "not-from-home-network",
    summary: "Category 2: a request that only a visitor's own network may send comes from a third network, or is \
              about a home subscriber.",
    reference: "modelled on GSMA FS.11, FS.19 and FS.20, category 2",
    look_alikes: &[
        "a roaming hub that the profile does not list",
        "a sponsor or multi-IMSI SIM",
        "a register hosted by another operator",
    ],
    advice: "Block it at the border. If the sender acts for that network, list it as a hub or add its addresses to \
             the partner.",
    fight: Some("FGT5012.008"),
    needs: Needs::Profile,
    protocols: ROAMING,
    run: &[Run::Request(run)],
};

fn run(request: &Request, _: &Seen, _: Node) -> Option<Finding> {
    let (operation, networks) = (request.operation, request.networks);
    let owner = request.owner.filter(|_| request.is_foreign && request.category == Category::FromVisitorsHome)?;
    let whose = if owner.is_home() {
        "a home subscriber".into()
    } else if networks.may_belong(&operation.sender.address, owner) {
        return None;
    } else {
        format!("a visitor from {}", networks.describe(owner))
    };
    let verb = if operation.action == Action::Locate { "asks for the location of" } else { "concerns" };
    let title = format!("{} from {} {verb} {whose}", request.name(), request.sender_in_words());
    let finding = request.raise(&CHECK, Severity::High, title).about(operation.code.into());
    let finding = finding.blame_claim(&operation.sender, format!("an address of {}", networks.describe(owner)));
    Some(operation.home.iter().filter_map(|home| home.spot.clone()).fold(finding, Finding::compare))
}
