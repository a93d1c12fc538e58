//! Names the fields of a message in a way that holds from one message to the next, for any protocol.

use cellwitness_track::{IdentityKind, Seen, mix};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::{Format, Key, Node, Privacy, key};
use foldhash::HashMap;

/// How many fields the arrangements that are kept worked out may have in all. Most messages have under a hundred.
const MOST_FIELDS: usize = 1 << 19;

/// One field's position among those of its message.
#[derive(Clone, Copy)]
pub struct Slot {
    pub index: usize,
    /// The kind of message, the path, and which repeat of that path it is.
    pub id: u64,
    /// The path and the repeat, whatever the kind of message.
    pub place: u64,
    /// The field's name with its group's: the same element, wherever it occurs.
    pub element: u64,
    pub name: u64,
}

pub struct Layout {
    /// The message's name and direction, with the names of the messages nested in it.
    pub kind: u64,
    /// Every field that holds a value, other than secrets.
    pub slots: Vec<Slot>,
    /// For every field and group, its path.
    pub paths: Vec<u64>,
}

impl Layout {
    pub fn of(seen: &Seen) -> Self {
        let kind = nested_messages(seen)
            .fold(mix(Key::of(seen.message.name).0, seen.downstream.into()), |kind, node| mix(kind, node.spec().key.0));
        // What could not be opened would have made it another kind.
        let layers = seen.message.nodes().filter(|node| node.parent().is_none()).count();
        let is_sealed = seen.message.nodes().filter(|node| node.spec().key == key!("ciphered")).count() >= layers;
        let kind = mix(kind, is_sealed.into());
        let (mut paths, mut slots, mut repeats) = (Vec::<u64>::new(), Vec::new(), HashMap::<u64, u64>::default());
        for node in seen.message.nodes() {
            let name = node.spec().key.0;
            let path = mix(node.parent().map_or(0, |parent| paths[parent.index]), name);
            paths.push(path);
            // Ciphered bytes are noise, and once they are opened their own fields stand for them.
            if node.spec().is_group() || node.spec().privacy == Privacy::Secret || node.spec().key == key!("ciphered") {
                continue;
            }
            let repeat = repeats.entry(path).and_modify(|repeat| *repeat += 1).or_default();
            let (place, element) =
                (mix(path, *repeat), mix(node.parent().map_or(0, |parent| parent.spec().key.0), name));
            slots.push(Slot { index: node.index, id: mix(kind, place), place, element, name });
        }
        Self { kind, slots, paths }
    }
}

/// The first group of each layer, which is named for the layer's message.
fn nested_messages<'a>(seen: &Seen<'a>) -> impl Iterator<Item = Node<'a>> {
    let layers = seen.message.nodes().filter(|node| node.spec().format == Format::Root);
    layers.filter_map(|layer| layer.children().find(|child| child.spec().is_group()))
}

/// Whatever is worked out from a layout, kept for the next message with the same fields.
pub struct Shapes<T> {
    known: HashMap<u64, T>,
    fields: usize,
}

impl<T> Default for Shapes<T> {
    fn default() -> Self {
        Self { known: HashMap::default(), fields: 0 }
    }
}

impl<T> Shapes<T> {
    pub fn get(&mut self, seen: &Seen, work_out: impl FnOnce(Layout) -> T) -> &T {
        let start = seen.message.name.as_ptr().addr() as u64 ^ u64::from(seen.downstream);
        // A spec's address stands for it, and the multiplication stays off the chain from field to field.
        let shape = seen.message.fields.iter().fold(start, |shape, field| {
            let identity = std::ptr::from_ref(field.spec).addr() as u64 ^ u64::from(field.parent) << 40;
            shape.rotate_left(7).wrapping_add(identity.wrapping_mul(0x9e37_79b9_7f4a_7c15))
        });
        if self.fields >= MOST_FIELDS {
            *self = Self::default();
        }
        self.known.entry(shape).or_insert_with(|| {
            self.fields += seen.message.fields.len().max(16);
            work_out(Layout::of(seen))
        })
    }
}

/// The scopes within which a message's fields are compared with earlier ones.
#[derive(Clone, Copy)]
pub struct Scope {
    /// The device, where it is known for more than one connection.
    pub device: Option<u64>,
    pub node: u64,
    /// Echoes stay within a conversation.
    pub echoes: Option<u64>,
    /// A counter runs on from one connection of a device to the next, and each direction has its own.
    pub counters: Option<u64>,
    /// Messages with the same witness are not independent evidence.
    pub witness: u64,
}

impl Scope {
    pub fn counters(party: u64, protocol: Protocol, downstream: bool) -> u64 {
        mix(party, mix(protocol as u64, downstream.into()))
    }

    pub fn of(seen: &Seen) -> Self {
        let device = seen
            .subscriber
            .filter(|subscriber| subscriber.kind != IdentityKind::Device)
            .map(|subscriber| subscriber.key);
        let party = seen.subscriber.map(|subscriber| subscriber.key).or(seen.conversation);
        Self {
            device,
            node: seen.sender.key(),
            echoes: seen.conversation,
            counters: party.map(|party| Self::counters(party, seen.message.protocol, seen.downstream)),
            witness: party.unwrap_or(mix(seen.envelope.link, seen.envelope.time)),
        }
    }
}

/// The low `len` bits.
pub fn wrap(value: u64, len: u32) -> u64 {
    value & u64::MAX.checked_shr(64 - len.min(64)).unwrap_or(0)
}

/// A clock, a key set id or a key chain's count, which can stand still for a whole training capture.
pub fn drifts(node: Node) -> bool {
    let is_drifting = |name: &str| {
        name.contains("key-set")
            || name.split('-').any(|word| ["time", "timestamp", "date", "ksi", "ngksi", "chaining"].contains(&word))
    };
    std::iter::successors(Some(node), |node| node.parent()).take(3).any(|node| is_drifting(node.spec().name))
}
