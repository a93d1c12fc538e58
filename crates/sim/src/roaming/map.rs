//! MAP dialogues over TCAP, SCCP and M3UA.

use cellwitness_wire::protocols::{Layer, Tree, Value};
use cellwitness_wire::tree;

use super::networks::{HOME, Node};
use super::{World, is_tapped};
use crate::stage::{encoded, ends};

#[derive(Clone, Copy)]
pub struct Operation {
    code: u8,
    name: &'static str,
    result: &'static str,
    /// The last two arcs of its application context.
    context: [u8; 2],
}

macro_rules! operations {
    ($($constant:ident = $code:literal $name:literal $context:expr;)*) => {$(
        pub const $constant: Operation =
            Operation { code: $code, name: $name, result: concat!($name, "-result"), context: $context };
    )*};
}

operations! {
    UPDATE_LOCATION = 2 "update-location" [1, 3];
    CANCEL_LOCATION = 3 "cancel-location" [2, 3];
    PROVIDE_ROAMING_NUMBER = 4 "provide-roaming-number" [3, 3];
    INSERT_SUBSCRIBER_DATA = 7 "insert-subscriber-data" [16, 3];
    DELETE_SUBSCRIBER_DATA = 8 "delete-subscriber-data" [16, 3];
    REGISTER_SS = 10 "register-ss" [18, 2];
    UPDATE_GPRS_LOCATION = 23 "update-gprs-location" [32, 3];
    MT_FORWARD_SM = 44 "mt-forward-sm" [25, 3];
    SEND_ROUTING_INFO_FOR_SM = 45 "send-routing-info-for-sm" [20, 3];
    MO_FORWARD_SM = 46 "mo-forward-sm" [21, 3];
    REPORT_SM_DELIVERY_STATUS = 47 "report-sm-delivery-status" [20, 3];
    SEND_AUTHENTICATION_INFO = 56 "send-authentication-info" [14, 3];
    PROCESS_USSD = 59 "process-unstructured-ss-request" [19, 2];
    ALERT_SERVICE_CENTRE = 64 "alert-service-centre" [23, 2];
    PURGE_MS = 67 "purge-ms" [27, 3];
    PROVIDE_SUBSCRIBER_INFO = 70 "provide-subscriber-info" [28, 3];
    ANY_TIME_INTERROGATION = 71 "any-time-interrogation" [29, 3];
}

pub enum Answer {
    Result(Tree),
    /// A result with no parameter.
    Done,
    Error(u8),
    RoamingNotAllowed,
    /// The request or its answer went astray.
    Silence,
}

pub const UNKNOWN_SUBSCRIBER: Answer = Answer::Error(1);
pub const UNIDENTIFIED_SUBSCRIBER: Answer = Answer::Error(5);
pub const ABSENT_SUBSCRIBER_SM: Answer = Answer::Error(6);
pub const ABSENT_SUBSCRIBER: Answer = Answer::Error(27);
pub const SYSTEM_FAILURE: Answer = Answer::Error(34);
pub const UNEXPECTED_DATA_VALUE: Answer = Answer::Error(36);
pub const ATI_NOT_ALLOWED: Answer = Answer::Error(49);

/// A request, and how its first message finds the node that answers.
pub struct Request {
    operation: Operation,
    from: Node,
    to: Node,
    argument: Tree,
    /// A numbering plan and digits, if it is routed on the subscriber and not on the node.
    route: Option<(u8, String)>,
    /// The IMSI, for operations that name their subscriber only when the dialogue opens.
    reference: Option<String>,
}

impl Operation {
    pub fn request(self, from: Node, to: Node, argument: Tree) -> Request {
        Request { operation: self, from, to, argument, route: None, reference: None }
    }

    fn invoke(self, id: u8, argument: Tree) -> Tree {
        tree! { "invoke": { "invoke-id": id, "opcode": self.code, "map": parameter(self.name, argument) } }
    }

    fn answer(self, id: u8, answer: Answer) -> Option<Tree> {
        Some(match answer {
            Answer::Result(result) => tree! {
                "return-result-last": { "invoke-id": id, "opcode": self.code, "map": parameter(self.result, result) }
            },
            Answer::Done => tree! { "return-result-last": { "invoke-id": id } },
            Answer::Error(code) => tree! { "return-error": { "invoke-id": id, "error-code": code } },
            Answer::RoamingNotAllowed => {
                let cause = parameter("roaming-not-allowed", tree! { "roaming-not-allowed-cause": 0 });
                tree! { "return-error": { "invoke-id": id, "error-code": 8, "map": cause } }
            }
            Answer::Silence => return None,
        })
    }

    /// The dialogue portion: `kind` is that of a first message or of the first answer, and `rest` follows the context.
    fn dialogue(self, kind: &'static str, rest: Tree) -> Tree {
        let [name, version] = self.context;
        let context = tree! { "protocol-version": Value::Bits(vec![0x80], 1), "application-context-name": [4, 0, 0, 1, 0, name, version] };
        tree! { "dialogue": tree! { "syntax": [0, 0x11, 0x86, 5, 1, 1, 1] }.with(kind, context.and(rest)) }
    }
}

impl Request {
    pub fn by_imsi(self, imsi: &str) -> Self {
        Self { route: Some((7, self.to.operator().mobile_title(imsi))), ..self }
    }

    pub fn on_behalf_of(self, imsi: &str) -> Self {
        Self { reference: Some(imsi.into()), ..self }
    }

    pub fn by_msisdn(self, msisdn: &str) -> Self {
        Self { route: Some((1, msisdn.into())), ..self }
    }
}

fn parameter(name: &'static str, value: Tree) -> Vec<u8> {
    encoded(Layer::Map, &Tree::default().with(name, value))
}

pub fn number(digits: impl Into<Value>) -> Tree {
    tree! { "digits": digits }
}

fn party(node: Node, route: Option<(u8, String)>) -> Tree {
    let (plan, digits) = route.unwrap_or_else(|| (1, node.title()));
    tree! { "ssn": node.subsystem(), "numbering-plan": plan, "encoding-scheme": 2 - digits.len() as u8 % 2, "digits": digits }
}

impl World<'_> {
    pub(super) fn ask(&mut self, request: Request, answer: Answer) {
        self.ask_and_insert(request, Vec::new(), answer);
    }

    /// Before it answers, the HLR sends each of `insertions` inside the same dialogue.
    pub(super) fn ask_and_insert(&mut self, request: Request, insertions: Vec<Tree>, answer: Answer) {
        let Request { operation, from, to, argument, route, reference } = request;
        if !is_tapped(from, to) {
            return;
        }
        self.is_updating = [UPDATE_LOCATION.code, UPDATE_GPRS_LOCATION.code].contains(&operation.code);
        let (asker, answerer) = (self.count(from.network), self.count(to.network));
        let [asker_id, answerer_id] = [asker, answerer].map(u32::to_be_bytes);
        // Stacks differ in the id that they give a dialogue's first operation.
        let (invoke_id, link) = ([1, 0, 1, 127][from.network % 4], asker as u8 & 15);
        let opening = reference.map(|imsi| tree! { "user-information": { "syntax": [4, 0, 0, 1, 1, 1, 1], "map-open": {
            "destination-reference": { "numbering-plan": 6, "digits": imsi }, "origination-reference": number(from.title()),
        } } });
        let begin = tree! { "otid": asker_id }.and(operation.dialogue("dialogue-request", opening.unwrap_or_default()));
        self.send_tcap(
            from,
            to,
            route,
            link,
            tree! { "begin": begin.with("components", operation.invoke(invoke_id, argument)) },
        );

        let mut acceptance = operation
            .dialogue("dialogue-response", tree! { "result": 0, "result-source-diagnostic": { "service-user": 0 } });
        for (id, data) in (2..).zip(insertions) {
            let insert =
                tree! { "otid": answerer_id, "dtid": asker_id, "components": INSERT_SUBSCRIBER_DATA.invoke(id, data) };
            self.send_tcap(to, from, None, link, tree! { "continue": insert.and(std::mem::take(&mut acceptance)) });
            let done = tree! { "otid": asker_id, "dtid": answerer_id, "components": { "return-result-last": { "invoke-id": id } } };
            self.send_tcap(from, to, None, link, tree! { "continue": done });
        }
        if let Some(component) = operation.answer(invoke_id, answer) {
            self.send_tcap(
                to,
                from,
                None,
                link,
                tree! { "end": tree! { "dtid": asker_id, "components": component }.and(acceptance) },
            );
        }
    }

    fn send_tcap(&mut self, from: Node, to: Node, route: Option<(u8, String)>, link: u8, tcap: Tree) {
        self.await_message_from(from);
        let sccp = tree! {
            "message-type": if from.network % 3 == 2 { 17 } else { 9 }, "message-handling": 8, "protocol-class": 1,
            "called-party": party(to, route), "calling-party": party(from, None), "data": encoded(Layer::Tcap, &tcap),
        };
        let (source, destination) = (from.operator(), to.operator());
        let m3ua = tree! { "data": { "protocol-data": {
            "opc": source.point_code(), "dpc": destination.point_code(), "sls": link, "payload": encoded(Layer::Sccp, &sccp),
        } } };
        let ends = ends((source.edge(1), 2905), (destination.edge(1), 2905));
        self.stage.sctp(ends, (3, 1), encoded(Layer::M3ua, &m3ua), from.network != HOME);
    }
}
