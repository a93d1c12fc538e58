use cellwitness_track::roaming::MOST_COMPONENTS;
use cellwitness_track::{Seen, Spot};
use cellwitness_wire::{
    Node, key,
    protocols::{Oddity, Protocol},
};

use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "evasive-encoding",
    summary: "A request is encoded in a way that a firewall and the node behind it may read differently: an operation \
              code written as an object identifier, padded tags, a repeated identity, or an operation hidden behind \
              another.",
    reference: "ITU-T Q.773; TS 29.002 17.1; RFC 6733 4.1",
    look_alikes: &["an old or careless stack (harmless forms are reported as low)"],
    advice: "Check that the border firewall decodes this form, or drops it.",
    fight: Some("FGT1599.505"),
    needs: Needs::Nothing,
    protocols: ROAMING,
    run: &[
        Run::Request(global_code),
        Run::Request(oddities),
        Run::Request(second_operation),
        Run::Request(crowd),
        Run::Request(diameter),
    ],
};

const S6A: u64 = 16_777_251;

fn global_code(request: &Request, _: &Seen, body: Node) -> Option<Finding> {
    let code = body.child(key!("global-opcode")).filter(|_| request.operation.protocol == Protocol::Map)?;
    let title = format!("{} has its operation code written as an object identifier", request.name());
    Some(
        request
            .raise(&CHECK, Severity::High, title)
            .blame(Spot::public(code), format!("the integer {}", request.operation.code)),
    )
}

fn oddities(request: &Request, seen: &Seen, body: Node) -> Option<Finding> {
    let is_harmful = |oddity: &Node| {
        let harmful =
            [Oddity::NonMinimalTag, Oddity::UnknownTcapTag, Oddity::RepeatedElement, Oddity::ConstructedString];
        harmful.iter().any(|&kind| kind as u64 == oddity.number())
    };
    let is_long_id = |node: &Node| node.spec().key == key!("otid") && node.field().len > 32;
    let id = body.parent().and_then(Node::parent).and_then(|tcap| tcap.child(key!("otid"))).filter(is_long_id);
    let marked =
        seen.message.nodes().take_while(|_| seen.message.may_be_odd).filter(|node| node.spec().key == key!("oddity"));
    let odd = id.into_iter().chain(marked);
    let oddity = odd.max_by_key(|node| is_long_id(node) || is_harmful(node)).filter(|_| !request.sender.is_home())?;
    let what = if is_long_id(&oddity) {
        "over-long transaction id"
    } else {
        oddity.spec().label(oddity.number()).unwrap_or("oddity")
    };
    let title = format!("{} has an unusual encoding: {what}", request.name());
    let finding = if (is_long_id(&oddity) || is_harmful(&oddity)) && request.operation.protocol == Protocol::Map {
        request.raise(&CHECK, Severity::Medium, title)
    } else {
        request.raise(&CHECK, Severity::Low, title).once_per_node()
    };
    Some(finding.about(oddity.number()).blame(Spot::new(oddity, what.into()), "the shortest form, once, in order"))
}

fn second_operation(request: &Request, seen: &Seen, body: Node) -> Option<Finding> {
    let tcap = body
        .parent()?
        .parent()
        .filter(|_| request.operation.protocol == Protocol::Map && !seen.downstream && !request.sender.is_home())?;
    let first = tcap.find(key!("invoke"))?.child(key!("opcode"))?;
    // Version 1 opens with beginSubscriberActivity, and tracing is activated together with subscriber data.
    let belongs = |code| first.number() == code || first.number() == 54 || [first.number(), code].contains(&50);
    (!belongs(body.child(key!("opcode"))?.number())).then(|| {
        let title = format!("{} travels behind {} in one message", request.name(), seen.message.name);
        let finding = request.raise(&CHECK, Severity::Medium, title).about(u64::MAX);
        finding.blame(request.operation.code_spot.clone(), first.number()).compare(Spot::public(first))
    })
}

/// Components past the limit are not followed, so they must not go unreported.
fn crowd(request: &Request, _: &Seen, body: Node) -> Option<Finding> {
    let tcap = body.parent()?.parent().filter(|_| request.operation.protocol == Protocol::Map)?;
    let surplus = tcap.children().filter(|child| child.spec().key == key!("components")).nth(MOST_COMPONENTS)?;
    let title = format!("{} comes with over {MOST_COMPONENTS} components in one message", request.name());
    let finding = request.raise(&CHECK, Severity::Medium, title).about(u64::MAX - 1).once_per_node();
    Some(finding.blame(Spot::new(surplus, "present".into()), "absent"))
}

fn diameter(request: &Request, seen: &Seen, body: Node) -> Option<Finding> {
    let root =
        body.parent().filter(|_| request.operation.protocol == Protocol::Diameter && !request.sender.is_home())?;
    let single = [
        key!("user-name"),
        key!("origin-host"),
        key!("origin-realm"),
        key!("destination-realm"),
        key!("visited-plmn-id"),
    ];
    let mut firsts = [None::<Node>; 5];
    for avp in body.children() {
        let Some(first) = single.iter().position(|&key| key == avp.spec().key).and_then(|at| firsts[at].replace(avp))
        else {
            continue;
        };
        if first.bytes() != avp.bytes() {
            let title = format!("{} has two different {} values", request.name(), avp.spec().name);
            return Some(
                request.raise(&CHECK, Severity::High, title).blame(seen.spot(avp), "absent").compare(seen.spot(first)),
            );
        }
    }
    // S7a shares these commands.
    let application = root.child(key!("application-id")).filter(|id| ![S6A, 16_777_308].contains(&id.number()))?;
    (316..=323).contains(&request.operation.code).then(|| {
        let title = format!("{} is sent under another application's id", request.name());
        request.raise(&CHECK, Severity::Medium, title).blame(Spot::public(application), S6A)
    })
}
