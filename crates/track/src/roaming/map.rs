//! MAP operations within their TCAP dialogues.

use std::sync::Arc;

use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Key, MINUTE, Message, Node, Privacy, Table, key};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_64;

use super::directory::{Directory, Entry, Party, by_number};
use super::{
    Action, Answer, Claim, MOST_PENDING, Operation, REPEATED, Roaming, UNANSWERED, UNASKED, refusal, source_of,
};
use crate::correlator::Shared;
use crate::{Address, Cite, Event, IdentityKind, Name, Observer, Pseudonyms, Seen, Spot, mix, short_text};

/// A USSD menu waits this long for a person.
const IDLE_LIFETIME: u64 = 10 * MINUTE;
const MOST_OPEN_OPERATIONS: usize = 64;
const TRAIL: usize = 8;
const SGSN_SUBSYSTEM: u8 = 149;

/// An operation, after the side that invoked it and its invoke id.
type Invoked = ((bool, u64), Arc<Operation>);

#[derive(Default, Serialize, Deserialize)]
struct Dialogue {
    handle: u64,
    /// Of its first TCAP message, which a probe on both sides of a transfer point sees twice.
    first_digest: u64,
    responder: Option<u64>,
    party: Option<Entry>,
    /// It began with an update, which the register answers with operations of its own.
    is_update: bool,
    open: SmallVec<[Invoked; 2]>,
    trail: SmallVec<[Cite; 3]>,
}

#[derive(Serialize, Deserialize)]
pub struct Dialogues {
    /// By the initiator's address and transaction id.
    live: Table<u64, Box<Dialogue>>,
    /// From the responder's to the initiator's.
    responders: Table<u64, u64>,
}

impl Default for Dialogues {
    fn default() -> Self {
        Self { live: Table::new(MOST_PENDING), responders: Table::new(MOST_PENDING) }
    }
}

impl Dialogues {
    /// Returns how many operations were left without an answer.
    pub fn expire(&mut self, now: u64) -> u64 {
        self.responders.prune(now, 3 * IDLE_LIFETIME);
        std::iter::from_fn(|| self.live.expire(now, IDLE_LIFETIME))
            .map(|(_, dialogue)| dialogue.open.len() as u64)
            .sum()
    }

    pub fn overflowed(&self) -> u64 {
        self.live.overflowed
    }

    /// Takes out the dialogue that a message goes on with: its key, and whether the responder is the sender.
    fn take(&mut self, destination: u64) -> Option<(u64, Box<Dialogue>, bool)> {
        if let Some(dialogue) = self.live.remove(&destination) {
            return Some((destination, dialogue, true));
        }
        let key = *self.responders.get(&destination)?;
        Some((key, self.live.remove(&key)?, false))
    }
}

/// The parts of a message that route it.
struct Route<'a> {
    /// `begin`, `continue`, `end`, `abort` or `unidirectional`.
    tcap: Node<'a>,
    calling: Node<'a>,
    called: Node<'a>,
    point_codes: [Option<u64>; 2],
}

impl<'a> Route<'a> {
    fn read(message: &'a Message) -> Option<Self> {
        let (mut point_codes, mut calling, mut called, mut index) = ([None; 2], None, None, 0);
        loop {
            let node = message.fields.get(index).map(|_| message.node(index))?;
            index += 1;
            match node.spec().key {
                key if key == key!("tcap") => {
                    let tcap = node.children().find(|child| child.spec().is_group())?;
                    return Some(Self { tcap, calling: calling?, called: called?, point_codes });
                }
                key if key == key!("calling-party") => (calling, index) = (calling.or(Some(node)), node.inside().end),
                key if key == key!("called-party") => (called, index) = (called.or(Some(node)), node.inside().end),
                key if key == key!("opc") => point_codes[0] = Some(node.number()),
                key if key == key!("dpc") => point_codes[1] = Some(node.number()),
                _ => {}
            }
        }
    }

    /// Stands for the calling or the called node.
    fn node(&self, is_called: bool) -> u64 {
        let party = if is_called { self.called } else { self.calling };
        let point_code =
            || party.find(key!("point-code")).map(Node::number).or(self.point_codes[usize::from(is_called)]);
        digits_of(party).map_or_else(|| point_code().unwrap_or(0), |digits| xxh3_64(&digits.bytes()))
    }

    /// A transaction id is unique only at the node that chose it.
    fn transaction(&self, id: Key, is_called: bool) -> Option<u64> {
        Some(mix(self.node(is_called), xxh3_64(&self.tcap.child(id)?.bytes())))
    }

    fn title(&self) -> Option<(Node<'a>, SmolStr)> {
        let digits = digits_of(self.calling)?;
        let text = short_text(digits);
        let text = match self.calling.find(key!("nature-of-address")).map(Node::number) {
            // Made from a subscriber's IMSI. Its start still names the network.
            _ if digits.spec().privacy != Privacy::Public => text.get(..5)?.into(),
            // No country code starts with a zero, so a national number is not taken for another country's.
            Some(1 | 3) => format_smolstr!("0{text}"),
            _ => text,
        };
        Some((digits, text))
    }

    fn link_sender(&self, envelope: &Envelope) -> Address {
        self.point_codes[0].map_or_else(|| source_of(envelope), |code| Address::PointCode(code as u32))
    }
}

impl Roaming {
    pub(super) fn map(
        &mut self,
        envelope: &Envelope,
        message: &Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) -> Option<()> {
        let (route, cite) = (Route::read(message)?, Cite::of(envelope, message));
        if message.protocol == Protocol::Sccp {
            let (_, dialogue, _) = self.dialogues.take(route.transaction(key!("otid"), true)?)?;
            refuse_all(dialogue.open, &cite, "returned undelivered", observer);
            return None;
        }
        let (origin, destination) = (route.transaction(key!("otid"), false), route.transaction(key!("dtid"), true));
        let (key, mut dialogue, downstream) = match destination.and_then(|destination| self.dialogues.take(destination))
        {
            Some(known) => known,
            None => {
                let (key, first_digest) = (origin.unwrap_or(cite.digest), xxh3_64(&route.tcap.bytes()));
                match self.dialogues.live.get(&key) {
                    Some(open) if open.first_digest == first_digest && open.trail.len() == 1 => {
                        shared.coverage.count(REPEATED);
                        return Some(());
                    }
                    Some(replaced) => shared.coverage.add(UNANSWERED, replaced.open.len() as u64),
                    None => {}
                }
                (
                    key,
                    Box::new(Dialogue { handle: mix(key, envelope.time), first_digest, ..Dialogue::default() }),
                    destination.is_some(),
                )
            }
        };

        // A register may answer from the number that it was asked about, so only an initiator's title is a node's.
        let title = (!downstream || route.tcap.find(key!("invoke")).is_some()).then(|| route.title()).flatten();
        let sender = title
            .as_ref()
            .filter(|_| !downstream)
            .map_or_else(|| route.link_sender(envelope), |(_, text)| Address::Title(text.clone()));
        for component in
            route.tcap.children().filter(|child| child.spec().key == key!("components")).flat_map(Node::children)
        {
            let Some(id) = component.child(key!("invoke-id")).map(Node::number) else { continue };
            if component.spec().key == key!("invoke") {
                let seen = Seen { downstream, ..shared.seen(envelope, message, &cite, &sender) };
                let Some(mut operation) = self.invocation(&seen, component, &route, title.as_ref(), &mut dialogue)
                else {
                    continue;
                };
                operation.roles = self.senders.note(&operation, route.node(true));
                let operation = self.lookups.announce(&seen, component, operation, observer);
                if dialogue.open.len() < MOST_OPEN_OPERATIONS {
                    dialogue.open.push(((downstream, id), operation));
                }
            } else if let Some(at) = dialogue.open.iter().position(|(invoked, _)| *invoked == (!downstream, id)) {
                self.reply(dialogue.open.remove(at).1, component, &cite, &shared.pseudonyms, observer);
            } else if dialogue.trail.is_empty() {
                shared.coverage.count(UNASKED);
            }
        }
        observer.message(&Seen {
            subscriber: dialogue.party.as_ref().map(|party| &party.subscriber),
            conversation: Some(dialogue.handle),
            is_last: origin.is_none(),
            downstream,
            trail: &dialogue.trail,
            ..shared.seen(envelope, message, &cite, &sender)
        });

        if let Some(origin) = origin {
            if origin != key && downstream && dialogue.responder.replace(origin) != Some(origin) {
                self.dialogues.responders.insert(origin, envelope.time, key);
            }
            if dialogue.trail.len() < TRAIL {
                dialogue.trail.push(cite);
            }
            self.dialogues.live.insert(key, envelope.time, dialogue);
            return Some(());
        }
        dialogue.responder.map(|responder| self.dialogues.responders.remove(&responder));
        if route.tcap.spec().key == key!("abort") {
            refuse_all(dialogue.open, &cite, "dialogue aborted", observer);
        } else {
            shared
                .coverage
                .add(UNANSWERED, dialogue.open.iter().filter(|((side, _), _)| *side != downstream).count() as u64);
        }
        Some(())
    }

    fn invocation(
        &mut self,
        seen: &Seen,
        invoke: Node,
        route: &Route,
        title: Option<&(Node, SmolStr)>,
        dialogue: &mut Dialogue,
    ) -> Option<Operation> {
        let code_node = invoke.child(key!("opcode")).or_else(|| invoke.child(key!("global-opcode")))?;
        let is_local = code_node.spec().key == key!("opcode");
        // Nodes that accept an object identifier take its last arc for the local code.
        let code = if is_local { code_node.number() as u32 } else { code_node.bytes().last().copied()?.into() };
        let argument = invoke.child(key!("map")).and_then(|root| root.children().next());
        let is_delivery =
            code == 44 || code == 46 && argument.is_some_and(|it| it.find(key!("service-centre-address-oa")).is_some());
        let solicited = seen.downstream && dialogue.is_update;

        let named = argument
            .filter(|_| !solicited)
            .and_then(|argument| party(argument, is_delivery, &self.directory, seen.pseudonyms));
        let party = named
            .or_else(|| dialogue.party.as_ref().map(Entry::party))
            .or_else(|| referenced_party(route.tcap, seen.pseudonyms));
        if let Some(party) = party.as_ref().filter(|_| dialogue.party.is_none()) {
            dialogue.party = Some(Entry::of(&party.subscriber, party.home.as_ref()));
        }
        if let Some((number, owner)) =
            argument.filter(|_| solicited).and_then(|it| it.child(key!("msisdn"))).zip(dialogue.party.clone())
        {
            self.directory.link(&by_number(number, seen.pseudonyms), owner, true, seen.envelope.time);
        }

        let sender = match title {
            Some((digits, text)) if !seen.downstream => Claim::at(*digits, Address::Title(text.clone())),
            Some((_, text)) => Claim { address: Address::Title(text.get(..5).unwrap_or(text).into()), spot: None },
            None => Claim { address: seen.sender.clone(), spot: None },
        };
        let ticket = mix(mix(dialogue.handle, seen.cite.digest), invoke.index as u64);
        let mut operation = Operation::new(seen, ticket, code_node, sender, party);
        operation.code = if is_delivery { 44 } else { code };
        operation.cite.name = code_node.spec().label(code.into()).map_or(operation.cite.name, Name);
        operation.subsystem = route.calling.find(key!("ssn")).map(|ssn| ssn.number() as u8);
        (operation.action, operation.solicited) = (action(operation.code), solicited);
        if let Action::Update { packet } = &mut operation.action {
            *packet |= operation.subsystem == Some(SGSN_SUBSYSTEM);
        }
        dialogue.is_update |= !seen.downstream && matches!(code, 2 | 23 | 57);
        operation.claims =
            claimed_fields(operation.code).iter().filter_map(|&field| international(argument?.find(field)?)).collect();
        operation.receiver = route
            .called
            .find(key!("digits"))
            .filter(|_| is_delivery)
            .map(|digits| Address::Title(short_text(digits).chars().take(7).collect()));
        Some(operation)
    }

    fn reply(
        &mut self,
        operation: Arc<Operation>,
        component: Node,
        cite: &Cite,
        pseudonyms: &Pseudonyms,
        observer: &mut impl Observer,
    ) {
        let is_result = component.spec().name.starts_with("return-result");
        let refusal =
            (!is_result).then(|| component.child(key!("error-code")).map_or(SmolStr::new_static("rejected"), refusal));
        let answer = Answer { cite: cite.clone(), refusal };
        let number =
            operation.subscriber.as_ref().filter(|subscriber| subscriber.kind == IdentityKind::Msisdn && is_result);
        if let Some((number, owner)) =
            number.and_then(|number| Some((number, Party::of_imsi(component.find(key!("imsi"))?, pseudonyms)?)))
        {
            self.directory.link(number, Entry::of(&owner.subscriber, owner.home.as_ref()), false, cite.time);
            let renamed = Operation { subscriber: Some(owner.subscriber), ..Operation::clone(&operation) };
            self.lookups.rename(&operation, &renamed);
            observer.event(Event::Answered(operation, answer.clone()));
            return observer.event(Event::Answered(renamed.into(), answer));
        }
        observer.event(Event::Answered(operation, answer));
    }
}

/// They come last in an address, so the search starts there.
fn digits_of(party: Node<'_>) -> Option<Node<'_>> {
    party.inside().rev().map(|index| party.message.node(index)).find(|node| node.spec().key == key!("digits"))
}

fn refuse_all(open: impl IntoIterator<Item = Invoked>, cite: &Cite, why: &'static str, observer: &mut impl Observer) {
    for (_, operation) in open {
        observer
            .event(Event::Answered(operation, Answer { cite: cite.clone(), refusal: Some(SmolStr::new_static(why)) }));
    }
}

fn party(argument: Node, is_delivery: bool, directory: &Directory, pseudonyms: &Pseudonyms) -> Option<Party> {
    // Some operations' whole argument is the identity.
    if !argument.spec().is_group() {
        return Party::of_imsi(argument, pseudonyms)
            .filter(|_| argument.spec().privacy == Privacy::Identity && argument.field().len <= 64);
    }
    if let Some(imsi) = argument.find(key!("imsi")) {
        return Party::of_imsi(imsi, pseudonyms);
    }
    let number = argument.find(key!("msisdn")).or_else(|| argument.child(key!("digits")));
    Some(directory.party(number.filter(|_| !is_delivery)?, pseudonyms))
}

/// Supplementary services name the subscriber when the dialogue opens.
fn referenced_party(tcap: Node, pseudonyms: &Pseudonyms) -> Option<Party> {
    let reference = tcap.child(key!("dialogue"))?.find(key!("destination-reference"))?;
    Party::of_imsi(reference.child(key!("digits")).filter(|digits| digits.digits().count() >= 14)?, pseudonyms)
}

fn action(code: u32) -> Action {
    match code {
        2 => Action::Update { packet: false },
        23 => Action::Update { packet: true },
        9 | 56 => Action::FetchVectors,
        22 | 24 | 58 | 70 | 71 | 83 | 85 => Action::Locate,
        44 => Action::SmsDelivery,
        45 => Action::SmsLookup,
        67 => Action::Leave,
        _ => Action::Other,
    }
}

/// The fields in which an operation names its own sender.
fn claimed_fields(code: u32) -> &'static [Key] {
    match code {
        2 => &[key!("vlr-number"), key!("msc-number")],
        23 => &[key!("sgsn-number")],
        37 => &[key!("hlr-number")],
        44 => &[key!("service-centre-address-oa")],
        45 | 47 => &[key!("service-centre-address")],
        62 | 65 | 71 => &[key!("gsm-scf-address")],
        67 => &[key!("vlr-number"), key!("sgsn-number")],
        _ => &[],
    }
}

fn international(address: Node) -> Option<Claim> {
    let digits = address.child(key!("digits"))?;
    (address.child(key!("nature-of-address"))?.number() <= 1)
        .then(|| Claim::at(digits, Address::Title(short_text(digits))))
}

impl Claim {
    pub(super) fn at(node: Node, address: Address) -> Self {
        Self { spot: Some(Spot::new(node, address.shown())), address }
    }
}
