use cellwitness_track::{Address, Seen, Spot};
use cellwitness_wire::{Node, key, protocols::Protocol};

use crate::checks::{Check, Needs, ROAMING, Request, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "address-mismatch",
    summary: "The addresses in one request belong to different networks: the calling global title and the VLR number, \
              the realm and the visited network, or a home address on a partner's link.",
    reference: "modelled on GSMA FS.11, FS.19 and FS.20; TS 29.002 8.1.2; TS 29.272 5.2.1.1",
    look_alikes: &[
        "a hub or SMS aggregator that the profile does not list",
        "a shared radio network",
        "topology hiding",
    ],
    advice: "One of the addresses is forged. Ask the carrier of that link which network really sent it.",
    fight: Some("FGT1599.505"),
    needs: Needs::Nothing,
    protocols: ROAMING,
    run: &[Run::Request(between_layers), Run::Request(home_from_outside)],
};

fn between_layers(request: &Request, _: &Seen, body: Node) -> Option<Finding> {
    let (operation, networks, sender) = (request.operation, request.networks, request.sender);
    if sender.is_home() {
        return None;
    }
    let title = |what: &str, named| {
        format!("{} comes from {} but {what} {}", request.name(), request.sender_in_words(), networks.describe(named))
    };
    let expected = || format!("an address of {}", request.sender_in_words());
    if operation.protocol == Protocol::Diameter && networks.of(&operation.node).differs_from(sender) {
        let finding = request.raise(&CHECK, Severity::High, title("its host is in", networks.of(&operation.node)));
        return Some(finding.blame(Spot::new(body.child(key!("origin-host"))?, operation.node.shown()), expected()));
    }
    let mut found = None;
    for (index, claim) in operation.claims.iter().enumerate() {
        let named = if index == 0 { request.place } else { networks.of(&claim.address) };
        let is_certain = named.differs_from(sender) || named.differs_from(request.place);
        // A gateway's own address is often a private one, and an operator has many ranges of numbers.
        let is_doubtful = || {
            !matches!(claim.address, Address::Ip(_))
                && named.is_listed() != sender.is_listed()
                && !(networks.may_belong(&claim.address, sender)
                    && networks.may_belong(&operation.sender.address, named))
        };
        let severity = match operation.protocol {
            _ if is_certain && !operation.action.is_sms() => Severity::High,
            _ if is_certain => Severity::Medium,
            _ if !is_doubtful() => continue,
            Protocol::Map => Severity::Low,
            _ => Severity::Medium,
        };
        let finding = found.take().filter(|first: &Finding| first.severity >= severity);
        found = Some(
            finding
                .unwrap_or_else(|| request.raise(&CHECK, severity, title("names", named)))
                .blame_claim(claim, expected()),
        );
    }
    let finding = operation.sender.spot.iter().cloned().fold(found?, Finding::compare);
    Some(if finding.severity.is_alert() { finding } else { finding.once_per_node() })
}

fn home_from_outside(request: &Request, _: &Seen, _: Node) -> Option<Finding> {
    let link = request.networks.of(&Address::Ip(request.operation.ends.source.ip()));
    (request.sender.is_home() && link.is_listed() && !link.is_home()).then(|| {
        let title =
            format!("{} has a home address but arrives from {}", request.name(), request.networks.describe(link));
        request
            .raise(&CHECK, Severity::High, title)
            .blame_claim(&request.operation.sender, "an address of the network that it arrived from")
    })
}
