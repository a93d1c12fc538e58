//! What subscribers do between moves: messages, calls, USSD and changes to their subscription.

use cellwitness_wire::protocols::Tree;
use cellwitness_wire::{MINUTE, SECOND, tree};

use super::map::{self, Answer, number};
use super::networks::{HOME, NEIGHBOURS, Node, PARTNERS, Role};
use super::{World, diameter, study};

pub type Service<'w> = fn(&mut World<'w>, usize);

/// `*100#` in the GSM alphabet.
const BALANCE_CODE: [u8; 5] = [0xaa, 0x18, 0x0c, 0x36, 0x02];

impl<'w> World<'w> {
    pub(super) fn use_a_service(&mut self, who: usize) {
        let services: [(u64, Service<'w>); 16] = [
            (220, Self::receive_message),
            (120, Self::send_message),
            (140, Self::receive_call),
            (130, Self::reauthenticate),
            (70, Self::renew_session),
            (90, Self::modify_session),
            (60, Self::change_area),
            (35, Self::ask_balance),
            (30, Self::report_state),
            (25, Self::miss_message),
            (15, Self::check_number),
            (15, Self::insert_data),
            (5, Self::delete_data),
            (10, Self::forward_calls),
            (15, Self::notify),
            (10, Self::switch_off),
        ];
        self.stage.weighted(&services)(self, who);
    }

    pub(super) fn change_area(&mut self, who: usize) {
        let vlr = self.some_vlr(self.subscribers[who].vlr.network);
        self.arrive(who, vlr);
    }

    pub(super) fn reauthenticate(&mut self, who: usize) {
        let over_diameter = self.subscribers[who].has_lte && self.stage.chance(0.8);
        self.fetch_vectors(who, self.subscribers[who].vlr, over_diameter, true);
    }

    pub(super) fn switch_off(&mut self, who: usize) {
        self.delete_session(who);
        self.stage.wait(if self.is_study { MINUTE..5 * MINUTE } else { 30 * MINUTE..90 * MINUTE });
        self.purge_from(self.subscribers[who].vlr, who, false, true);
        if self.subscribers[who].has_lte {
            self.purge_from(self.subscribers[who].vlr, who, true, true);
        }
        self.subscribers[who].is_attached = false;
    }

    fn some_smsc(&mut self, who: usize) -> Node {
        let networks = match self.stage.between(0..10) {
            0..4 => return self.subscribers[who].smsc(),
            _ if self.is_study => study::PARTNER..study::PARTNER + 1,
            4..8 => HOME..NEIGHBOURS.end,
            _ => PARTNERS,
        };
        Node::new(self.stage.between(networks.start as u64..networks.end as u64) as usize, Role::Smsc, 0)
    }

    pub(super) fn look_up(&mut self, who: usize, smsc: Node, is_answered: bool) {
        let subscriber = &self.subscribers[who];
        let argument = tree! { "msisdn": number(&subscriber.msisdn), "sm-rp-pri": true, "service-centre-address": number(smsc.title()) };
        let result = tree! {
            "imsi": &subscriber.imsi, "location-info-with-lmsi": { "network-node-number": number(subscriber.msc().title()) },
        };
        let request =
            map::SEND_ROUTING_INFO_FOR_SM.request(smsc, subscriber.hlr(), argument).by_msisdn(&subscriber.msisdn);
        self.ask(request, if is_answered { Answer::Result(result) } else { map::UNKNOWN_SUBSCRIBER });
    }

    /// A look-up that no message follows, as services that verify numbers make.
    pub(super) fn check_number(&mut self, who: usize) {
        let smsc = self.some_smsc(who);
        self.look_up(who, smsc, true);
    }

    pub(super) fn deliver(&mut self, who: usize, smsc: Node, answer: Answer) {
        // An SMS-DELIVER: its sender, 8-bit data, and when it was sent.
        let text = self.short_message(&[0x04], &[0x62, 0x10, 0x50, 0x21, 0x43, 0x00, 0x00]);
        let subscriber = &self.subscribers[who];
        let argument = tree! {
            "sm-rp-da": { "imsi": &subscriber.imsi }, "sm-rp-oa": { "service-centre-address-oa": number(smsc.title()) }, "sm-rp-ui": text,
        };
        self.ask(map::MT_FORWARD_SM.request(smsc, subscriber.msc(), argument), answer);
    }

    pub(super) fn receive_message(&mut self, who: usize) {
        let smsc = self.some_smsc(who);
        self.look_up(who, smsc, true);
        for _ in 0..self.stage.weighted(&[(8, 1), (2, 2), (1, 3)]) {
            self.deliver(who, smsc, Answer::Done);
            self.stage.wait(SECOND..3 * SECOND);
        }
    }

    /// The device is out of coverage, so the message waits until the HLR hears of it again.
    pub(super) fn miss_message(&mut self, who: usize) {
        let (smsc, hlr, msisdn) =
            (self.some_smsc(who), self.subscribers[who].hlr(), self.subscribers[who].msisdn.clone());
        self.look_up(who, smsc, true);
        self.deliver(who, smsc, map::ABSENT_SUBSCRIBER_SM);
        let parties = tree! { "msisdn": number(&msisdn), "service-centre-address": number(smsc.title()) };
        let report = map::REPORT_SM_DELIVERY_STATUS.request(smsc, hlr, parties.clone().with("sm-delivery-outcome", 1));
        self.ask(report.by_msisdn(&msisdn), Answer::Done);
        self.stage.wait(MINUTE..8 * MINUTE);
        self.ask(map::ALERT_SERVICE_CENTRE.request(hlr, smsc, parties), Answer::Done);
        self.look_up(who, smsc, true);
        self.deliver(who, smsc, Answer::Done);
    }

    pub(super) fn send_message(&mut self, who: usize) {
        let reference = self.stage.between(0..256) as u8;
        let text = self.short_message(&[0x01, reference], &[]);
        let subscriber = &self.subscribers[who];
        let argument = tree! {
            "sm-rp-da": { "service-centre-address-da": number(subscriber.smsc().title()) },
            "sm-rp-oa": { "msisdn": number(&subscriber.msisdn) }, "sm-rp-ui": text, "imsi": &subscriber.imsi,
        };
        self.ask(map::MO_FORWARD_SM.request(subscriber.msc(), subscriber.smsc(), argument), Answer::Done);
    }

    /// A TPDU of TS 23.040 9.2.2.
    fn short_message(&mut self, header: &[u8], time: &[u8]) -> Vec<u8> {
        let mut digits = || (self.stage.between(0..10) << 4 | self.stage.between(0..10)) as u8;
        let other_party = [12, 0x91, 0x53, 0x62, 0x19, digits(), digits(), digits()];
        let text = self.stage.bytes(4..120);
        [header, &other_party, &[0, 4], time, &[text.len() as u8], &text].concat()
    }

    pub(super) fn receive_call(&mut self, who: usize) {
        let subscriber = &self.subscribers[who];
        let argument = tree! {
            "imsi": &subscriber.imsi, "msc-number": number(subscriber.msc().title()), "msisdn": number(&subscriber.msisdn),
            "gmsc-address": number(subscriber.hlr().acting_as(Role::Msc).title()),
        };
        let roaming_number = format!("{}09{:04}", subscriber.vlr.operator().prefix, self.stage.between(0..10_000));
        let answer = match self.stage.chance(0.93) {
            true => Answer::Result(tree! { "roaming-number": number(roaming_number) }),
            false => map::ABSENT_SUBSCRIBER,
        };
        self.ask(map::PROVIDE_ROAMING_NUMBER.request(subscriber.hlr(), subscriber.vlr, argument), answer);
    }

    pub(super) fn ask_balance(&mut self, who: usize) {
        let (reply, subscriber) = (self.stage.bytes(10..90), &self.subscribers[who]);
        let argument = tree! { "ussd-data-coding-scheme": [15], "ussd-string": BALANCE_CODE, "msisdn": number(&subscriber.msisdn) };
        let request = map::PROCESS_USSD.request(subscriber.vlr, subscriber.hlr(), argument);
        self.ask(
            request.on_behalf_of(&subscriber.imsi),
            Answer::Result(tree! { "ussd-data-coding-scheme": [15], "ussd-string": reply }),
        );
    }

    pub(super) fn forward_calls(&mut self, who: usize) {
        let subscriber = &self.subscribers[who];
        let voicemail = number(format!("{}0099", subscriber.hlr().operator().prefix));
        let argument =
            tree! { "ss-code": [self.stage.pick(&[0x21, 0x29, 0x2a, 0x2b])], "forwarded-to-number": voicemail };
        self.ask(
            map::REGISTER_SS.request(subscriber.vlr, subscriber.hlr(), argument).on_behalf_of(&subscriber.imsi),
            Answer::Done,
        );
    }

    /// The home network asks where its own subscriber is, as prepaid charging and VoLTE do.
    pub(super) fn report_state(&mut self, who: usize) {
        let over_diameter = self.subscribers[who].has_lte && self.stage.chance(0.5);
        self.ask_location(self.subscribers[who].hlr(), who, over_diameter, true);
    }

    pub(super) fn ask_location(&mut self, hlr: Node, who: usize, over_diameter: bool, is_answered: bool) {
        let (imsi, vlr) = (self.subscribers[who].imsi.clone(), self.subscribers[who].vlr);
        if over_diameter {
            let cell = [&vlr.operator().packed_plmn()[..], &[0], &self.stage.bytes(3..4)].concat();
            let location = tree! { "eps-location-information": { "mme-location-information": {
                "e-utran-cell-global-identity": cell, "age-of-location-information": self.stage.between(0..30),
            } } };
            let (request, answer) = (
                tree! { "subscription-data": { "subscriber-status": 0 }, "idr-flags": 0x08 },
                is_answered.then_some(location),
            );
            return self.transact(
                diameter::INSERT_SUBSCRIBER_DATA,
                (hlr, vlr),
                &imsi,
                request,
                answer.ok_or(diameter::USER_UNKNOWN),
            );
        }
        let answer = if is_answered { self.whereabouts(who) } else { map::UNEXPECTED_DATA_VALUE };
        self.ask(map::PROVIDE_SUBSCRIBER_INFO.request(hlr, vlr, tree! { "imsi": imsi }.and(location_wanted())), answer);
    }

    pub(super) fn whereabouts(&mut self, who: usize) -> Answer {
        let vlr = self.subscribers[who].vlr;
        let cell = [&vlr.operator().packed_plmn()[..], &[1, vlr.unit], &self.stage.bytes(2..3)].concat();
        Answer::Result(tree! { "subscriber-info": {
            "location-information": {
                "age-of-location-information": self.stage.between(0..30), "vlr-number": number(vlr.title()),
                "cell-global-id-or-service-area-id-or-lai": { "cell-global-id-or-service-area-id-fixed-length": cell },
            },
            "subscriber-state": { "assumed-idle": 1 },
        } })
    }

    pub(super) fn insert_data(&mut self, who: usize) {
        let subscriber = &self.subscribers[who];
        let (nodes, imsi) = ((subscriber.hlr(), subscriber.vlr), subscriber.imsi.clone());
        if subscriber.has_lte {
            let data = tree! { "subscription-data": self.subscription(who) };
            return self.transact(diameter::INSERT_SUBSCRIBER_DATA, nodes, &imsi, data, Ok(tree! {}));
        }
        self.ask(
            map::INSERT_SUBSCRIBER_DATA.request(nodes.0, nodes.1, tree! { "imsi": imsi, "teleservice-list": [0x62] }),
            Answer::Done,
        );
    }

    pub(super) fn delete_data(&mut self, who: usize) {
        self.withdraw_service(self.subscribers[who].hlr(), who, 0x62, Answer::Done);
    }

    pub(super) fn withdraw_service(&mut self, hlr: Node, who: usize, teleservice: u8, answer: Answer) {
        let subscriber = &self.subscribers[who];
        let argument = tree! { "imsi": &subscriber.imsi, "basic-service-list": { "ext-teleservice": [teleservice] } };
        self.ask(map::DELETE_SUBSCRIBER_DATA.request(hlr, subscriber.vlr, argument), answer);
    }

    fn notify(&mut self, who: usize) {
        let subscriber = &self.subscribers[who];
        if subscriber.has_lte {
            let (nodes, imsi) = ((subscriber.vlr, subscriber.hlr()), subscriber.imsi.clone());
            self.transact(diameter::NOTIFY, nodes, &imsi, tree! { "nor-flags": 0x08 }, Ok(tree! {}));
        }
    }
}

pub fn location_wanted() -> Tree {
    tree! { "requested-info": { "location-information": 1, "subscriber-state": 1 } }
}
