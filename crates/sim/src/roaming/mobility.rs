//! Authentication, location updates, cancellations and purges, over MAP and S6a.

use cellwitness_wire::protocols::Tree;
use cellwitness_wire::{SECOND, tree};
use rand::Rng;

use super::map::{self, Answer, number};
use super::networks::{Node, Role};
use super::{World, diameter};

impl World<'_> {
    /// The device registers at `vlr`, in both domains.
    pub(super) fn arrive(&mut self, who: usize, vlr: Node) {
        let (old, has_lte) = (self.subscribers[who].vlr, self.subscribers[who].has_lte);
        let is_new_network = old.network != vlr.network;
        if is_new_network && self.stage.chance(0.06) {
            // The home network steers its subscribers by refusing their first attempts.
            for _ in 0..self.stage.between(1..4) {
                self.update(who, vlr, has_lte, false);
                self.stage.wait(5 * SECOND..30 * SECOND);
            }
        }
        if is_new_network || self.stage.chance(0.5) {
            self.fetch_vectors(who, vlr, has_lte, true);
            self.stage.wait(SECOND / 5..SECOND);
        }
        if self.stage.chance(0.01) {
            let failure = if self.stage.chance(0.5) { map::SYSTEM_FAILURE } else { Answer::Silence };
            self.ask(self.update_request(who, vlr), failure);
            self.stage.wait(10 * SECOND..25 * SECOND);
        }
        self.update(who, vlr, has_lte, true);
        if !self.is_study {
            self.stage.wait(SECOND / 10..2 * SECOND);
            if has_lte { self.update(who, vlr, false, true) } else { self.update_gprs(who, vlr) }
        }
        if old != vlr && self.subscribers[who].is_attached {
            self.cancel(who, old, false);
            if !self.is_study {
                self.cancel(who, if has_lte { old } else { old.acting_as(Role::Sgsn) }, has_lte);
            }
        }
        let subscriber = &mut self.subscribers[who];
        (subscriber.vlr, subscriber.is_attached, subscriber.updated_at) = (vlr, true, self.stage.now);
        self.seen.insert(who);
        self.renew_session(who);
    }

    pub(super) fn renew_session(&mut self, who: usize) {
        self.delete_session(who);
        if !self.is_study {
            self.stage.wait(SECOND / 10..5 * SECOND);
            let is_granted = self.stage.chance(0.97);
            self.subscribers[who].session = self.create_session(who, self.subscribers[who].vlr, is_granted);
        }
    }

    pub(super) fn fetch_vectors(&mut self, who: usize, from: Node, over_diameter: bool, is_known: bool) {
        let (imsi, hlr, count) =
            (self.subscribers[who].imsi.clone(), self.subscribers[who].hlr(), self.stage.between(1..3));
        let mut vectors = Tree::default();
        for item in 1..=count {
            let ([rand, autn, ck, ik], xres): ([[u8; 16]; 4], [u8; 8]) = self.stage.rng.random();
            vectors = vectors.and(match over_diameter {
                true => tree! { "e-utran-vector": { "item-number": item, "rand": rand, "xres": xres, "autn": autn, "kasme": [ck, ik].concat() } },
                false => tree! { "quintuplet-list": { "rand": rand, "xres": xres, "ck": ck, "ik": ik, "autn": autn } },
            });
        }
        if over_diameter {
            let request = tree! {
                "requested-eutran-authentication-info": { "number-of-requested-vectors": count, "immediate-response-preferred": 1 },
                "visited-plmn-id": from.operator().plmn(),
            };
            let answer =
                if is_known { Ok(tree! { "authentication-info": vectors }) } else { Err(diameter::USER_UNKNOWN) };
            return self.transact(diameter::AUTHENTICATION, (from, hlr), &imsi, request, answer);
        }
        let argument = tree! { "imsi": &imsi, "number-of-requested-vectors": count, "requesting-node-type": 0 };
        let answer = if is_known {
            Answer::Result(tree! { "authentication-set-list": vectors })
        } else {
            map::UNKNOWN_SUBSCRIBER
        };
        self.ask(map::SEND_AUTHENTICATION_INFO.request(from, hlr, argument).by_imsi(&imsi), answer);
    }

    pub(super) fn update(&mut self, who: usize, vlr: Node, over_diameter: bool, is_accepted: bool) {
        let subscriber = &self.subscribers[who];
        if over_diameter {
            let (imei, version) = subscriber.imeisv.split_at(14);
            let request = tree! {
                "terminal-information": { "imei": imei.to_owned(), "software-version": version.to_owned() }, "rat-type": 1004,
                "ulr-flags": if subscriber.vlr.network == vlr.network { 0x02 } else { 0x22 }, "visited-plmn-id": vlr.operator().plmn(),
            };
            let answer = is_accepted.then(|| tree! { "ula-flags": 1, "subscription-data": self.subscription(who) });
            let (nodes, imsi) = ((vlr, subscriber.hlr()), subscriber.imsi.clone());
            return self.transact(
                diameter::UPDATE_LOCATION,
                nodes,
                &imsi,
                request,
                answer.ok_or(diameter::ROAMING_NOT_ALLOWED),
            );
        }
        if !is_accepted {
            return self.ask(self.update_request(who, vlr), Answer::RoamingNotAllowed);
        }
        let services = tree! {
            "msisdn": number(&subscriber.msisdn), "category": [10], "subscriber-status": 0,
            "teleservice-list": [0x11], "teleservice-list": [0x21], "teleservice-list": [0x22],
        };
        let result = Answer::Result(tree! { "hlr-number": number(subscriber.hlr().title()) });
        self.ask_and_insert(self.update_request(who, vlr), vec![services], result);
    }

    fn update_request(&self, who: usize, vlr: Node) -> map::Request {
        let subscriber = &self.subscribers[who];
        let argument = tree! {
            "imsi": &subscriber.imsi, "msc-number": number(vlr.acting_as(Role::Msc).title()), "vlr-number": number(vlr.title()),
        };
        map::UPDATE_LOCATION.request(vlr, subscriber.hlr(), argument).by_imsi(&subscriber.imsi)
    }

    fn update_gprs(&mut self, who: usize, vlr: Node) {
        let (subscriber, sgsn) = (&self.subscribers[who], vlr.acting_as(Role::Sgsn));
        let argument = tree! { "imsi": &subscriber.imsi, "sgsn-number": number(sgsn.title()), "sgsn-address": { "address": sgsn.gateway() } };
        let request = map::UPDATE_GPRS_LOCATION.request(sgsn, subscriber.hlr(), argument).by_imsi(&subscriber.imsi);
        let data = tree! { "msisdn": number(&subscriber.msisdn), "subscriber-status": 0, "network-access-mode": 0 };
        self.ask_and_insert(
            request,
            vec![data],
            Answer::Result(tree! { "hlr-number": number(subscriber.hlr().title()) }),
        );
    }

    pub(super) fn subscription(&self, who: usize) -> Tree {
        let subscriber = &self.subscribers[who];
        let rates = tree! { "max-requested-bandwidth-ul": subscriber.kilobits() * 500, "max-requested-bandwidth-dl": subscriber.kilobits() * 1000 };
        tree! {
            "subscriber-status": 0, "msisdn": &subscriber.msisdn, "network-access-mode": 0, "ambr": rates.clone(),
            "apn-configuration-profile": {
                "context-identifier": 1, "all-apn-configurations-included-indicator": 0,
                "apn-configuration": {
                    "context-identifier": 1, "pdn-type": 0, "service-selection": subscriber.apn(),
                    "eps-subscribed-qos-profile": { "qos-class-identifier": 9, "allocation-retention-priority": { "priority-level": 9 } },
                    "ambr": rates,
                },
            },
        }
    }

    /// The home network tells a node that the subscriber has left it.
    pub(super) fn cancel(&mut self, who: usize, old: Node, over_diameter: bool) {
        self.cancel_from(self.subscribers[who].hlr(), who, old, over_diameter, true);
    }

    pub(super) fn cancel_from(&mut self, hlr: Node, who: usize, old: Node, over_diameter: bool, is_obeyed: bool) {
        let imsi = self.subscribers[who].imsi.clone();
        if over_diameter {
            let answer = is_obeyed.then(Tree::default).ok_or(diameter::USER_UNKNOWN);
            return self.transact(
                diameter::CANCEL_LOCATION,
                (hlr, old),
                &imsi,
                tree! { "cancellation-type": 0 },
                answer,
            );
        }
        let request =
            map::CANCEL_LOCATION.request(hlr, old, tree! { "identity": { "imsi": imsi }, "cancellation-type": 0 });
        self.ask(request, if is_obeyed { Answer::Done } else { map::UNEXPECTED_DATA_VALUE });
    }

    pub(super) fn purge_from(&mut self, vlr: Node, who: usize, over_diameter: bool, is_obeyed: bool) {
        let (imsi, hlr) = (self.subscribers[who].imsi.clone(), self.subscribers[who].hlr());
        if over_diameter {
            let answer = is_obeyed.then(|| tree! { "pua-flags": 1 }).ok_or(diameter::USER_UNKNOWN);
            return self.transact(diameter::PURGE, (vlr, hlr), &imsi, tree! {}, answer);
        }
        let request = map::PURGE_MS.request(vlr, hlr, tree! { "imsi": imsi, "vlr-number": number(vlr.title()) });
        self.ask(
            request,
            if is_obeyed { Answer::Result(tree! { "freeze-tmsi": 1 }) } else { map::UNEXPECTED_DATA_VALUE },
        );
    }
}
