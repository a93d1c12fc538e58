//! TCAP (Q.773), and MAP inside its components.

use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::protocols::Protocol;
use crate::protocols::asn1::ber::{Ber, Header};
use crate::protocols::asn1::{MAP, Member};
use crate::protocols::by_id::ById;
use crate::protocols::reader::{Damage, Decoded, Oddity, Reader};
use crate::{Field, Format, MINUTE, Message, Node, Privacy, Spec, Table, key};

static ROOT: Spec = Spec::new("tcap", Format::Root);
static MAP_ROOT: Spec = Spec::new("map", Format::Root);
/// An operation that we cannot read may carry keys or message text.
static PARAMETER: Spec = Spec::new("parameter", Format::Hex).privacy(Privacy::Secret);

struct Tables {
    message: &'static Member,
    /// Each code's forms, of which the first has its title.
    arguments: ById<&'static [Member]>,
    results: ById<&'static [Member]>,
    errors: ById<&'static [Member]>,
    /// These take the place of TCAP's own fields once the application is known to be MAP.
    opcode: Spec,
    error_code: Spec,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let [arguments, results, errors] = ["arguments", "results", "errors"].map(|name| MAP.keyed(MAP.root(name).ty));
    let labelled = |name, members: &[Member]| {
        Spec::new(name, Format::Number)
            .labels(members.iter().map(|member| (member.id, member.title)).collect::<Vec<_>>().leak())
    };
    let (opcode, error_code) = (labelled("opcode", arguments), labelled("error-code", errors));
    let [arguments, results, errors] = [arguments, results, errors]
        .map(|all| all.chunk_by(|a, b| a.id == b.id).map(|forms| (forms[0].id.into(), forms)).collect());
    Tables { message: MAP.root("tc-message"), arguments, results, errors, opcode, error_code }
});

const MAX_DIALOGUES: usize = 200_000;
/// CAMEL's dialogues last as long as their calls.
const DIALOGUE_LIFETIME: u64 = 120 * MINUTE;

/// The called and the calling party of the SCCP or SUA layer.
#[derive(Clone, Copy)]
pub struct Parties {
    groups: [Option<usize>; 2],
    pub ssns: [Option<u64>; 2],
}

impl Parties {
    pub fn of(message: &Message) -> Self {
        let (called, calling) = (message.find(key!("called-party")), message.find(key!("calling-party")));
        let (index, ssn) = (|group: Node| group.index, |group: Node| Some(group.find(key!("ssn"))?.number()));
        Self { groups: [called.map(index), calling.map(index)], ssns: [called.and_then(ssn), calling.and_then(ssn)] }
    }

    pub fn are_given(self) -> bool {
        self.groups.iter().all(Option::is_some)
    }

    pub fn has_ssn(self, ssn: u64) -> bool {
        self.ssns.contains(&Some(ssn))
    }

    /// The called subsystem is the one that reads the message, so it has the first word.
    fn application(self) -> Protocol {
        let known = self.ssns.into_iter().find_map(|ssn| match ssn? {
            5..=10 | 145 | 147..=150 | 248 => Some(Protocol::Map),
            146 => Some(Protocol::Camel),
            _ => None,
        });
        known.unwrap_or(Protocol::Tcap)
    }

    /// A transaction id is unique only at the node that chose it.
    fn transaction(self, party: usize, id: Node) -> u64 {
        let digits = self.groups[party].and_then(|group| id.message.node(group).find(key!("digits")));
        xxh3_64_with_seed(&digits.map(Node::bytes).unwrap_or_default(), id.number())
    }
}

/// The dialogues whose application is not the one that their subsystem numbers suggest.
pub struct Dialogues(pub Table<u64, Protocol>);

impl Default for Dialogues {
    fn default() -> Self {
        Self(Table::new(MAX_DIALOGUES))
    }
}

impl Dialogues {
    /// Only a dialogue's first two messages name its application context.
    pub fn application(&mut self, tcap: Node, parties: Parties, time: u64) -> Protocol {
        self.0.prune(time, DIALOGUE_LIFETIME);
        let usual = parties.application();
        let remembered = || {
            let id = if self.0.is_empty() { None } else { tcap.message.find(key!("dtid")) }?;
            self.0.get(&parties.transaction(0, id)).copied()
        };
        let context = tcap.message.fields[tcap.index..]
            .iter()
            .position(|field| field.spec.key == key!("application-context-name"));
        let named = context.and_then(|at| application_of(&tcap.message.node(tcap.index + at).bytes()));
        let application = named.or_else(remembered).unwrap_or(usual);
        if (application != usual || !self.0.is_empty())
            && let Some(id) = tcap.message.find(key!("otid"))
        {
            let key = parties.transaction(1, id);
            if application == usual {
                self.0.remove(&key);
            } else {
                self.0.insert(key, time, application);
            }
        }
        application
    }
}

fn application_of(context: &[u8]) -> Option<Protocol> {
    match context {
        [4, 0, 0, 1, 0, 50..=52, _] | [4, 0, 0, 1, 20..=23, 3, _] => Some(Protocol::Camel),
        [4, 0, 0, 1, 0, ..] => Some(Protocol::Map),
        _ => None,
    }
}

/// `identify` names the application from the fields that come before the first parameter.
pub fn decode(reader: &mut Reader, mut identify: impl FnMut(Node) -> Protocol) -> Decoded {
    let (root, mut known) = (reader.message.fields.len(), None);
    let mut application = |message: &Message| *known.get_or_insert_with(|| identify(message.node(root)));
    let result = reader.layer(&ROOT, |reader| {
        let mut parameter = |reader: &mut Reader| match application(reader.message) {
            Protocol::Map => map_parameter(reader),
            _ => reader.field(&PARAMETER, reader.left()).map(drop),
        };
        Ber::tcap(&mut parameter).decode(reader, None, TABLES.message)
    });
    if reader.message.fields.len() > root {
        reader.message.protocol = application(reader.message);
        name(reader.message, root);
    }
    result
}

fn map_parameter(reader: &mut Reader) -> Decoded {
    let (tables, header) = (&*TABLES, Header::parse(reader.octets())?);
    let fields = &reader.message.fields;
    // The last field that is not an oddity is the component's code.
    let code = fields.iter().rfind(|field| field.spec.key != key!("oddity")).ok_or(Damage::BadTag)?;
    let forms = match (code.spec.key, fields.get(code.parent as usize).map(|component| component.spec.key)) {
        (key, _) if key == key!("error-code") => Some(&tables.errors),
        (key, _) if key != key!("opcode") && key != key!("global-opcode") => None,
        (_, component) if component == Some(key!("invoke")) => Some(&tables.arguments),
        _ => Some(&tables.results),
    };
    // Nodes that accept a global code take its last arc for the local one.
    let id = if code.spec.key == key!("global-opcode") {
        reader.value_at((code.offset + code.len).saturating_sub(8), 8)
    } else {
        code.value
    };
    let forms = forms.and_then(|forms| forms.get(id)).unwrap_or_default();
    let (mut ber, whole) = (Ber::map(), reader.rest());
    let is_sound = match forms.iter().find(|form| ber.accepts(form, header.tag)) {
        Some(form) => {
            let earlier = reader.message.damage.take();
            reader.layer(&MAP_ROOT, |reader| ber.decode(reader, form.spec, form))?;
            let is_sound = reader.message.damage.is_none();
            reader.message.damage = earlier.or(reader.message.damage);
            is_sound
        }
        None => {
            reader.field_of_rest(&PARAMETER);
            reader.message.unknown_parts += 1;
            forms.is_empty()
        }
    };
    if !is_sound {
        reader.oddity(Oddity::UndecodableParameter, whole.start..whole.start + 8);
    }
    Ok(())
}

/// A MAP message is named for its first operation or error, and any other for its kind of TCAP message.
fn name(message: &mut Message, root: usize) {
    let mut name = None;
    let (is_map, fields, tables) = (message.protocol == Protocol::Map, &mut message.fields[root..], &*TABLES);
    let title = |all: &ById<&'static [Member]>, code| Some(all.get(code)?[0].title);
    let mut index = if is_map { 0 } else { fields.len() };
    while let Some(field) = fields.get_mut(index) {
        index += 1;
        match field.spec.key {
            key if key == key!("map") || key == key!("dialogue") => index += field.holds as usize,
            key if key == key!("opcode") => {
                (field.spec, name) = (&tables.opcode, name.or_else(|| title(&tables.arguments, field.value)));
            }
            key if key == key!("error-code") => {
                (field.spec, name) = (&tables.error_code, name.or_else(|| title(&tables.errors, field.value)));
            }
            key if key == key!("global-opcode") => name = name.or_else(|| title(&tables.arguments, field.value & 0xff)),
            _ => {}
        }
    }
    let kind = fields.get(1).map(|field: &Field| field.spec.name);
    message.name = name.or(kind).unwrap_or_default();
}
