//! MAP operations within their TCAP dialogues.

use std::sync::Arc;

use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Key, Message, Node, Privacy, key};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use super::dialogues::{Dialogue, Invoked};
use super::directory::{Directory, Entry, Party, by_number};
use super::route::Route;
use super::{Action, Answer, Claim, Operation, REPEATED, Roaming, UNANSWERED, UNASKED, refusal};
use crate::correlator::Shared;
use crate::{Address, Cite, Event, IdentityKind, Name, Observer, Pseudonyms, Seen, Spot, mix, short_text};

/// Real messages have a few. Each costs a search of its message.
pub const MOST_COMPONENTS: usize = 64;
const TRAIL: usize = 8;
const SGSN_SUBSYSTEM: u8 = 149;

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
                match self.dialogues.get(key) {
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
        let mut components =
            route.tcap.children().filter(|child| child.spec().key == key!("components")).flat_map(Node::children);
        for component in components.by_ref().take(MOST_COMPONENTS) {
            let Some(id) = component.child(key!("invoke-id")).map(Node::number) else { continue };
            if component.spec().key == key!("invoke") {
                let seen = Seen { downstream, ..shared.seen(envelope, message, &cite, &sender) };
                let Some(mut operation) = self.invocation(&seen, component, &route, title.as_ref(), &mut dialogue)
                else {
                    continue;
                };
                operation.roles = self.senders.note(&operation, route.node(true));
                let operation = self.lookups.announce(&seen, component, operation, observer);
                self.dialogues.open(&mut dialogue, ((downstream, id), operation));
            } else if let Some(at) = dialogue.open.iter().position(|(invoked, _)| *invoked == (!downstream, id)) {
                self.reply(dialogue.open.remove(at).1, component, &cite, &shared.pseudonyms, observer);
            } else if dialogue.trail.is_empty() {
                shared.coverage.count(UNASKED);
            }
        }
        if components.next().is_some() {
            shared.coverage.add("TCAP components past the limit for one message", 1 + components.count() as u64);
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
            self.dialogues.put(key, envelope.time, dialogue);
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
        let answer = Answer { cite: *cite, refusal };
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

fn refuse_all(open: impl IntoIterator<Item = Invoked>, cite: &Cite, why: &'static str, observer: &mut impl Observer) {
    for (_, operation) in open {
        observer.event(Event::Answered(operation, Answer { cite: *cite, refusal: Some(SmolStr::new_static(why)) }));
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
