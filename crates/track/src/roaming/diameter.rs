//! Diameter requests and answers.

use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Message, Node, key};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use super::directory::{Entry, Party, by_number};
use super::{Action, Answer, Claim, Operation, Pending, REPEATED, Roaming, UNASKED, body_of, refusal, source_of};
use crate::correlator::Shared;
use crate::{Address, Cite, Event, Observer, Pseudonyms, Seen, mix, short_text};

const UPDATE_LOCATION: u32 = 316;
/// The IDR-Flags that ask for the user's state, the last location or the current one.
const LOCATION_FLAGS: u64 = 0b1_1100;

impl Roaming {
    pub(super) fn diameter(
        &mut self,
        envelope: &Envelope,
        message: &Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) -> Option<()> {
        let root = message.nodes().next()?;
        let (body, cite) = (body_of(root)?, Cite::of(envelope, message));
        // The session and the end-to-end id survive relays, so a request that is seen on both sides of one is one request.
        let session = body.child(key!("session-id")).map_or(envelope.link, |id| xxh3_64(&id.bytes()));
        let ticket = mix(session, root.child(key!("end-to-end-id"))?.number());
        let host =
            body.child(key!("origin-host")).map(|host| self.domain_name(host)).unwrap_or_else(|| source_of(envelope));
        let seen = Seen { conversation: Some(ticket), ..shared.seen(envelope, message, &cite, &host) };

        if root.child(key!("request"))?.number() == 0 {
            let Some(Pending { operation, .. }) = self.pending.remove(&ticket) else {
                observer.message(&Seen { downstream: true, conversation: None, ..seen });
                shared.coverage.count(UNASKED);
                return Some(());
            };
            let trail = std::slice::from_ref(&operation.cite);
            let subscriber = operation.subscriber.as_ref();
            observer.message(&Seen { downstream: true, is_last: true, subscriber, trail, ..seen });
            if operation.code == UPDATE_LOCATION
                && let Some((number, owner)) = body.find(key!("msisdn")).zip(operation.subscriber.as_ref())
            {
                self.directory.link(
                    &by_number(number, seen.pseudonyms),
                    Entry::of(owner, operation.home.as_ref()),
                    true,
                    envelope.time,
                );
            }
            let code = body
                .child(key!("result-code"))
                .or_else(|| body.child(key!("experimental-result"))?.child(key!("experimental-result-code")));
            let refusal = code.filter(|code| code.number() >= 3000).map(refusal);
            observer.event(Event::Answered(operation, Answer { cite, refusal }));
            return Some(());
        }

        let realm = body.child(key!("origin-realm")).map(|realm| Claim::at(realm, self.domain_name(realm)));
        let sender = realm.unwrap_or(Claim { address: host.clone(), spot: None });
        let mut operation = Operation::new(
            &seen,
            ticket,
            root.child(key!("command-code"))?,
            sender,
            self.diameter_party(body, seen.pseudonyms),
        );
        (operation.node, operation.action) = (host.clone(), action(operation.code, body));
        operation.claims.extend(
            body.child(key!("visited-plmn-id"))
                .filter(|_| matches!(operation.code, 316 | 318))
                .map(|plmn| Claim::at(plmn, Address::Plmn(short_text(plmn)))),
        );
        operation.receiver = body
            .child(key!("destination-realm"))
            .filter(|_| operation.action == Action::SmsDelivery)
            .map(|realm| self.domain_name(realm));
        if self.repeats(&operation) {
            shared.coverage.count(REPEATED);
            return Some(());
        }
        operation.roles = self
            .senders
            .note(&operation, body.child(key!("destination-host")).map_or(0, |host| xxh3_64(&host.bytes())));
        let operation = self.lookups.announce(&seen, body, operation, observer);
        observer.message(&Seen { subscriber: operation.subscriber.as_ref(), ..seen });
        self.pending.insert(ticket, envelope.time, Pending { operation, change: None });
        Some(())
    }

    fn diameter_party(&self, body: Node, pseudonyms: &Pseudonyms) -> Option<Party> {
        let subscription = |kind| {
            let mut ids = body.children().filter(|child| child.spec().key == key!("subscription-id"));
            ids.find(|id| id.child(key!("subscription-id-type")).is_some_and(|it| it.number() == kind))?
                .child(key!("subscription-id-data"))
        };
        let by_imsi =
            body.child(key!("user-name")).or_else(|| subscription(1)).and_then(|imsi| Party::of_imsi(imsi, pseudonyms));
        by_imsi
            .or_else(|| Some(self.directory.party(body.find(key!("msisdn")).or_else(|| subscription(0))?, pseudonyms)))
    }

    /// A host or realm. The same few recur in every message, so they share their text.
    fn domain_name(&mut self, name: Node) -> Address {
        let bytes = name.bytes();
        let spell = || {
            SmolStr::from(String::from_utf8_lossy(&bytes[..bytes.len().min(255)]).trim_end_matches('.').to_lowercase())
        };
        Address::Realm(self.names.entry(xxh3_64(&bytes), 0, spell).clone())
    }
}

fn action(code: u32, body: Node) -> Action {
    match code {
        UPDATE_LOCATION => Action::Update { packet: true },
        318 => Action::FetchVectors,
        319 if body.child(key!("idr-flags")).is_some_and(|flags| flags.number() & LOCATION_FLAGS != 0) => {
            Action::Locate
        }
        321 => Action::Leave,
        8_388_620 | 8_388_622 => Action::Locate,
        8_388_646 => Action::SmsDelivery,
        8_388_647 => Action::SmsLookup,
        _ => Action::Other,
    }
}
