//! Checks that no simulated attack reaches, each on a few messages and their look-alikes.

use cellwitness_wire::capture::{ETHERNET, Frame};
use cellwitness_wire::protocols::{Layer, Tree, encode};
use cellwitness_wire::transport::Ends;
use cellwitness_wire::transport::build::{Data, sctp_frame, udp_frame};
use cellwitness_wire::{HOUR, SECOND, tree};

use crate::Bench;
use crate::learning::capture;

const PROFILE: &str = "[home]\nplmns = ['270-98']\nglobal_titles = ['35269']\naddresses = ['192.0.2.1']\n\
    [[partner]]\nname = 'france'\nplmns = ['208-97']\nglobal_titles = ['33699']\naddresses = ['192.0.2.2']\n\
    [[partner]]\nname = 'belgium'\nplmns = ['206-97']\nglobal_titles = ['32499']\naddresses = ['192.0.2.3']\n";
pub const FRANCE: &str = "epc.mnc097.mcc208.3gppnetwork.org";

#[derive(Default)]
pub struct Script {
    frames: Vec<Frame>,
    wait: u64,
    subscriber: u64,
    sent: std::collections::HashMap<Ends, u32>,
}

fn ends(from: u8, to: u8, port: u16) -> Ends {
    Ends { source: ([192, 0, 2, from], port).into(), destination: ([192, 0, 2, to], port).into() }
}

impl Script {
    fn push(mut self, bytes: Vec<u8>) -> Self {
        let time = self.frames.last().map_or(1_800_000_000 * SECOND, |last| last.time)
            + SECOND / 10
            + std::mem::take(&mut self.wait);
        self.frames.push(Frame { id: 0, time, link_type: ETHERNET, bytes });
        self
    }

    fn imsi(&self) -> String {
        format!("27098{:010}", self.subscriber)
    }

    pub fn next_subscriber(self) -> Self {
        Self { subscriber: self.subscriber + 1, ..self }
    }

    fn after(self, wait: u64) -> Self {
        Self { wait, ..self }
    }

    fn sctp(mut self, ends: Ends, ppid: u32, layer: Layer, tree: Tree) -> Self {
        let (payload, tsn) =
            (encode(layer, &tree).unwrap(), *self.sent.entry(ends).and_modify(|sent| *sent += 1).or_default());
        let data =
            Data { tsn, stream: 0, stream_sequence: tsn as u16, ppid, first: true, last: true, payload: &payload };
        self.push(sctp_frame(ends, 7, &[data]))
    }

    /// An accepted Update-Location from France, with these further AVPs.
    pub fn update(self, host: &str, more: Tree) -> Self {
        let session = tree! { "session-id": "s", "origin-host": host.to_owned(), "origin-realm": FRANCE };
        let request = session.with("user-name", self.imsi()).with("visited-plmn-id", "208-97").and(more);
        let header = |request: u8| tree! { "request": request, "application-id": 16_777_251 };
        self.sctp(ends(2, 1, 3868), 46, Layer::Diameter, header(1).with("update-location-request", request)).sctp(
            ends(1, 2, 3868),
            46,
            Layer::Diameter,
            header(0).with("update-location-answer", tree! { "session-id": "s", "result-code": 2001 }),
        )
    }

    fn session(self, from: u8, plmn: &'static str) -> Self {
        let request = tree! { "create-session-request": { "imsi": self.imsi(), "serving-network": plmn } };
        self.push(udp_frame(ends(from, 1, 2123), &encode(Layer::Gtpv2, &request).unwrap()))
    }

    /// provideSubscriberInfo about a French visitor.
    fn query(self, from: u8, title: &'static str) -> Self {
        let argument = tree! { "provide-subscriber-info": { "imsi": "208970000002002", "requested-info": {} } };
        let invoke = tree! { "invoke-id": 1, "opcode": 70, "map": encode(Layer::Map, &argument).unwrap() };
        let tcap = tree! { "begin": { "otid": [self.frames.len() as u8], "components": { "invoke": invoke } } };
        let party =
            |digits: &'static str| tree! { "ssn": 7, "numbering-plan": 1, "encoding-scheme": 2, "digits": digits };
        let sccp = tree! { "called-party": party("3526900007"), "calling-party": party(title), "data": encode(Layer::Tcap, &tcap).unwrap() };
        self.sctp(
            ends(from, 1, 2905),
            3,
            Layer::M3ua,
            tree! { "data": { "protocol-data": { "payload": encode(Layer::Sccp, &sccp).unwrap() } } },
        )
    }

    fn tunnelled(self, port: u16, payload: &[u8]) -> Self {
        let inner = udp_frame(ends(8, 9, port), payload).split_off(14);
        self.push(udp_frame(
            ends(2, 1, 2152),
            &encode(Layer::Gtpv1, &tree! { "teid": 7, "g-pdu": { "payload": inner } }).unwrap(),
        ))
    }

    fn rrc_setup(self, cause: u8) -> Self {
        let request = tree! { "rrc-setup-request": { "rrc-setup-request": { "ue-identity": { "random-value": 1 }, "establishment-cause": cause, "spare": 0 } } };
        let transfer =
            tree! { "gnb-du-ue-f1ap-id": 1, "rrc-container": encode(Layer::Rrc("ul-ccch-message"), &request).unwrap() };
        self.sctp(ends(2, 1, 38472), 62, Layer::F1ap, tree! { "initial-ul-rrc-message-transfer": transfer })
    }

    fn rrc(self, downlink: bool, message: Tree) -> Self {
        let (root, name, ends) = match downlink {
            true => ("dl-dcch-message", "dl-rrc-message-transfer", ends(1, 2, 38472)),
            false => ("ul-dcch-message", "ul-rrc-message-transfer", ends(2, 1, 38472)),
        };
        let container = [&[0, 1], &encode(Layer::Rrc(root), &message).unwrap()[..], &[0; 4]].concat();
        self.sctp(
            ends,
            62,
            Layer::F1ap,
            Tree::default().with(name, tree! { "gnb-du-ue-f1ap-id": 1, "srb-id": 1, "rrc-container": container }),
        )
    }

    pub fn capture(&self) -> Vec<u8> {
        capture(&self.frames)
    }

    /// Each finding's severity and check.
    fn findings_with(&self, profile: &str, options: &str) -> Vec<String> {
        let bench = Bench::new();
        bench.write("script.pcapng", self.capture());
        bench.write("profile.toml", format!("{PROFILE}{profile}"));
        bench.write("rules.jsonl", r#"{"protocol":"rrc","message":"RRCRelease","direction":null,"before_security":false,"unprotected_after_security":false,"reference":"B.1"}"#);
        let mut records = bench.records(&format!("scan script.pcapng --profile profile.toml {options}"));
        assert_eq!(records.pop().unwrap()["damaged"], 0);
        records
            .iter()
            .map(|finding| format!("{} {}", finding["severity"].as_str().unwrap(), finding["check"].as_str().unwrap()))
            .collect()
    }

    fn findings(&self) -> Vec<String> {
        self.findings_with("", "")
    }
}

const NONE: [&str; 0] = [];

fn mme() -> String {
    format!("mme.{FRANCE}")
}

#[test]
fn a_session_must_come_from_the_network_of_the_registration() {
    let registered = || Script::default().update(&mme(), Tree::default());
    assert_eq!(registered().session(2, "208-97").findings(), NONE);
    assert_eq!(registered().session(3, "206-97").findings(), ["medium session-from-elsewhere"]);
    assert_eq!(registered().session(3, "208-97").findings(), ["high address-mismatch"]);
}

#[test]
fn diameter_with_two_subscribers_or_a_foreign_host_is_reported() {
    assert_eq!(
        Script::default().update(&mme(), tree! { "user-name": "270980000009999" }).findings(),
        ["high evasive-encoding"]
    );
    assert_eq!(
        Script::default().update("mme.epc.mnc001.mcc505.3gppnetwork.org", Tree::default()).findings(),
        ["high address-mismatch"]
    );
}

#[test]
fn queries_on_a_timer_are_polling_and_irregular_ones_are_not() {
    let asked = |waits: [u64; 6]| {
        waits.into_iter().fold(Script::default(), |script, wait| script.after(wait * HOUR).query(2, "3369900006"))
    };
    assert_eq!(asked([1; 6]).findings(), ["medium subscriber-polling"]);
    assert_eq!(asked([1, 3, 1, 2, 5, 1]).findings(), NONE);
}

#[test]
fn a_profile_can_allow_an_operation_list_a_hub_or_change_a_category() {
    let from_belgium = Script::default().query(3, "3249900006");
    assert_eq!(from_belgium.findings(), ["high not-from-home-network"]);
    assert_eq!(from_belgium.findings_with("allow = ['provideSubscriberInfo']", ""), NONE);
    assert_eq!(
        from_belgium.findings_with("[categories.map]\nprovideSubscriberInfo = '1'", ""),
        ["high forbidden-operation"]
    );
    assert_eq!(Script::default().query(9, "4479900006").findings_with("[[hub]]\nglobal_titles = ['44799']", ""), NONE);
    assert_eq!(Script::default().query(3, "3526900006").findings(), ["high address-mismatch"]);
}

#[test]
fn signalling_inside_a_users_tunnel_is_reported_and_a_chance_port_is_not() {
    let echo = encode(Layer::Gtpv2, &tree! { "echo-request": {} }).unwrap();
    assert_eq!(Script::default().tunnelled(2123, &echo).findings(), ["high tunnel-abuse"]);
    assert_eq!(Script::default().tunnelled(2123, b"an ordinary reply").findings(), NONE);
}

#[test]
fn the_radio_link_is_checked_except_in_an_emergency() {
    let message = |name, body: Tree| Tree::default().with(name, tree! { "rrc-transaction-identifier": 0 }.and(body));
    let command = |integrity: u8| {
        let algorithms =
            tree! { "security-algorithm-config": { "ciphering-algorithm": 2, "integrity-prot-algorithm": integrity } };
        message("security-mode-command", tree! { "security-config-smc": algorithms })
    };
    let ordinary = || Script::default().rrc_setup(3);
    assert_eq!(ordinary().rrc(true, command(2)).findings(), NONE);
    assert_eq!(ordinary().rrc(true, command(0)).findings(), ["high rrc-null-algorithm"]);
    assert_eq!(Script::default().rrc_setup(0).rrc(true, command(0)).findings(), NONE);

    let refused = ordinary().rrc(true, command(2)).rrc(false, message("security-mode-failure", Tree::default()));
    assert_eq!(
        refused.rrc(true, message("rrc-reconfiguration", Tree::default())).findings(),
        ["high service-after-security-failure"]
    );
    let enquiry = message("ue-capability-enquiry", tree! { "ue-capability-rat-request-list": { "rat-type": 0 } });
    assert_eq!(ordinary().rrc(true, enquiry).findings(), ["low capability-before-security"]);
    assert_eq!(
        ordinary().rrc(true, message("rrc-release", Tree::default())).findings_with("", "--rules rules.jsonl"),
        ["medium specification-rule"]
    );
}
