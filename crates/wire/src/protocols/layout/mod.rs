//! Binary formats that have no ASN.1, described in the `.layout` tables. One description decodes and encodes.
//!
//! A statement starts in the first column and runs on over indented lines. A name is defined before it is used.
//!
//! ```text
//! labels NAME 0=text 1=more_text       layout NAME ITEM…       set NAME FRAMING ID=ITEM…
//! ```
//!
//! | Item | Meaning |
//! |---|---|
//! | `name`, `name:3`, `name:3/labels`, `name:8=126` | a number of one or more bits, its labels, and what the encoder writes if it is not given |
//! | `name:hex4`, `name:hex` | so many octets, or all that remain; also `text`, `apn`, `plmn`, `ip`, `uint`, `int` and `digits` |
//! | `name:digits-after-nibble`, `name:odd-digits` | digits that share their first octet, or end in a filler of any value |
//! | `?name…`, `!name…` | an identity, a secret |
//! | `_:4` | bits that another item covers |
//! | `name( … )`, `name:@layout`, `@name`, `+layout` | a group; a layout under a name, under its own, or under none |
//! | `len16( … )`, `len8*4+2( … )` | a length in octets; or one in units of 4 that also counts 2 octets outside (with `-`, leaves out 2 inside) |
//! | `if=a\|b=1,2( … )`, `unless=a=0( … )` | when any of these fields last had any of these values, or none did |
//! | `each( … )`, `times=a+1( … )`, `while=a( … )` | repeated to the end, counted, or until a field is zero |
//! | `more=3( … )`, `~` | only if so many octets remain; from here on, the value may end after any octet |
//! | `peek( … )` | read without moving on |
//! | `ies=set`, `ies( ID=ITEM… )` | information elements to the end; those written in place are framed as in NAS |
//! | `name:8>set`, `body` | a message type, and later the set's message of that type |
//! | `nas`, `payload` | all that remains is a NAS message, or is left to the caller |
//!
//! A layout whose one field is called `value` gives a field, not a group. A name with capitals is a message's title.
//! An ID is decimal, `x` and hex, or `vendor.code`; then `*` if no length follows it, or `m` for Diameter's M flag.
//! An element that is only a name is opaque.

mod decode;
mod encode;
mod parse;

use std::sync::{LazyLock, OnceLock};

pub use decode::decode;
pub use encode::encode;
use foldhash::HashMap;

use super::by_id::ById;
use crate::{Format, Spec};

macro_rules! table {
    ($($file:literal),+) => {
        LazyLock::new(|| parse::table(concat!($(include_str!(concat!("../tables/", $file, ".layout"))),+)))
    };
}

pub static NAS: LazyLock<Table> = table!("common", "nas-elements", "nas-5gs", "nas-eps");
pub static GTP: LazyLock<Table> = table!("common", "gtp");
pub static PFCP: LazyLock<Table> = table!("pfcp");
pub static DIAMETER: LazyLock<Table> = table!("diameter");
pub static SS7: LazyLock<Table> = table!("ss7");

/// Shown only before a GTPv2 element whose instance is not zero.
static INSTANCE: Spec = Spec::new("instance", Format::Number);

pub type Layout = &'static [Item];

/// The latest values of the fields that conditions and counts refer to.
type Variables = [u16; 64];
/// A slot that is written and never read, which spares a branch.
const NO_VARIABLE: u8 = 63;

pub struct Table(HashMap<&'static str, Layout>);

impl Table {
    pub fn get(&self, name: &str) -> Layout {
        self.0[name]
    }
}

#[derive(Clone, Copy)]
pub enum Item {
    Field(Leaf),
    /// Says that the items after it are these fields, so many bits in all, so that they can be read in one go.
    Word(u32, &'static [Part]),
    Skip(u32),
    Group(&'static Spec, Layout),
    Inline(Layout),
    Sized(Length, Layout),
    If(Condition, Layout),
    Each(Layout),
    Times {
        variable: usize,
        plus: u32,
        body: Layout,
    },
    While(usize, Layout),
    More(u32, Layout),
    MayEnd,
    Peek(Layout),
    Elements(&'static OnceLock<Set>),
    MessageType(Leaf, &'static OnceLock<Set>),
    Body,
    Nas,
    Payload,
}

#[derive(Clone, Copy)]
pub struct Leaf {
    spec: &'static Spec,
    /// In bits; `None` takes all that remain.
    len: Option<u32>,
    /// The default of a number, or how digits are laid out (see [`Format::Digits`]).
    preset: u64,
    variable: Option<u8>,
}

/// A field within an [`Item::Word`].
pub struct Part {
    spec: &'static Spec,
    offset: u32,
    len: u32,
    /// [`NO_VARIABLE`] if nothing refers to it.
    variable: u8,
}

#[derive(Clone, Copy)]
pub struct Length {
    bits: u32,
    unit: u32,
    outside: i32,
}

#[derive(Clone, Copy)]
pub struct Condition {
    variable: u8,
    others: &'static [u8],
    /// One bit for each value.
    values: &'static [u64; 4],
    is_negated: bool,
}

impl Condition {
    #[inline(always)]
    fn holds(&self, variables: &Variables) -> bool {
        let is_listed =
            |value: u16| self.values.get(usize::from(value / 64)).is_some_and(|bits| bits >> (value % 64) & 1 == 1);
        let holds = |variable: &u8| is_listed(variables[usize::from(variable & NO_VARIABLE)]);
        (holds(&self.variable) || self.others.iter().any(holds)) != self.is_negated
    }
}

/// How the type and length of an information element are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Nas,
    Gtpv1,
    Gtpv2,
    Pfcp,
    Diameter,
    Sigtran,
    /// SCCP's optional parameters.
    Sccp,
}

pub struct Set {
    framing: Framing,
    entries: &'static [Entry],
    by_id: ById<&'static Entry>,
    by_name: HashMap<&'static str, &'static Entry>,
}

struct Entry {
    id: u64,
    item: Item,
    title: &'static str,
    is_fixed: bool,
    is_mandatory: bool,
}

impl Set {
    fn of(cell: &'static OnceLock<Self>) -> &'static Self {
        cell.get().expect("a set is complete once its table is read")
    }

    #[inline(always)]
    fn with_id(&self, id: u64) -> Option<&Entry> {
        self.by_id.get(id)
    }

    fn with_name(&self, name: &str) -> Option<&Entry> {
        self.by_name.get(name).copied()
    }
}

/// TS 24.007 11.2.4: an identifier says how long its element's length is, even if the element is unknown.
fn nas_length_bits(id: u64) -> u32 {
    if id >> 4 == 7 { 16 } else { 8 }
}
