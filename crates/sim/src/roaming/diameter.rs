//! S6a transactions (TS 29.272).

use cellwitness_wire::protocols::{Layer, Tree};
use cellwitness_wire::{SECOND, tree};

use super::networks::{HOME, HUB_REALM, Node, Role};
use super::{World, is_tapped};
use crate::stage::{START, encoded, ends};

/// The names of a command's request and answer.
pub type Command = [&'static str; 2];

pub const UPDATE_LOCATION: Command = ["update-location-request", "update-location-answer"];
pub const CANCEL_LOCATION: Command = ["cancel-location-request", "cancel-location-answer"];
pub const AUTHENTICATION: Command = ["authentication-information-request", "authentication-information-answer"];
pub const INSERT_SUBSCRIBER_DATA: Command = ["insert-subscriber-data-request", "insert-subscriber-data-answer"];
pub const PURGE: Command = ["purge-ue-request", "purge-ue-answer"];
pub const NOTIFY: Command = ["notify-request", "notify-answer"];

pub const USER_UNKNOWN: u32 = 5001;
pub const ROAMING_NOT_ALLOWED: u32 = 5004;

const S6A: u32 = 16_777_251;
const THREE_GPP: u32 = 10415;

fn origin(node: Node) -> Tree {
    tree! { "origin-host": node.host(), "origin-realm": node.operator().realm() }
}

fn edge_agent(node: Node) -> Tree {
    let realm = if node.operator().is_behind_hub { HUB_REALM.into() } else { node.operator().realm() };
    tree! { "origin-host": format!("dea.{realm}"), "origin-realm": realm }
}

impl World<'_> {
    /// `answer` holds the AVPs of a success, or an experimental result code.
    pub(super) fn transact(
        &mut self,
        command: Command,
        (from, to): (Node, Node),
        imsi: &str,
        avps: Tree,
        answer: Result<Tree, u32>,
    ) {
        if !is_tapped(from, to) {
            return;
        }
        let id = self.count(from.network);
        let session = tree! {
            "session-id": format!("{};{};{id}", from.host(), START / SECOND - 86_400 * from.network as u64),
            "vendor-specific-application-id": { "vendor-id": THREE_GPP, "auth-application-id": S6A },
        };
        let mut request = session.clone().with("auth-session-state", 1).and(origin(from));
        if from.role == Role::Hlr {
            request = request.with("destination-host", to.host());
        }
        request =
            request.and(tree! { "destination-realm": to.operator().realm(), "user-name": imsi.to_owned() }).and(avps);
        request = request.with("route-record", from.host());
        if from.operator().is_behind_hub {
            request = request.with("route-record", format!("dea.{}", from.operator().realm()));
        }
        let (result, avps) = match answer {
            Ok(avps) => (tree! { "result-code": 2001 }, avps),
            Err(code) => (
                tree! { "experimental-result": { "vendor-id": THREE_GPP, "experimental-result-code": code } },
                tree! {},
            ),
        };
        let answer = session.and(result).with("auth-session-state", 1).and(origin(to)).and(avps);
        self.is_updating = command == UPDATE_LOCATION;
        self.exchange_diameter(command, (from, to), tree! { "proxiable": 1, "application-id": S6A }, [request, answer]);
    }

    pub(super) fn watchdog(&mut self, partner: usize) {
        let [from, to] = [HOME, partner].map(|network| Node::new(network, Role::Hlr, 0));
        let bodies = [edge_agent(from), tree! { "result-code": 2001 }.and(edge_agent(to))];
        self.exchange_diameter(["device-watchdog-request", "device-watchdog-answer"], (from, to), tree! {}, bodies);
    }

    fn exchange_diameter(
        &mut self,
        command: Command,
        (from, to): (Node, Node),
        header: Tree,
        [request, answer]: [Tree; 2],
    ) {
        let id = self.count(from.network);
        let header = header.and(tree! { "hop-by-hop-id": id, "end-to-end-id": id.rotate_left(12) });
        for (from, to, body) in [
            (from, to, tree! { "request": 1 }.with(command[0], request)),
            (to, from, tree! {}.with(command[1], answer)),
        ] {
            self.await_message_from(from);
            let ends = ends((from.operator().edge(2), 3868), (to.operator().edge(2), 3868));
            self.stage.sctp(ends, (46, 0), encoded(Layer::Diameter, &body.and(header.clone())), from.network != HOME);
        }
    }
}
