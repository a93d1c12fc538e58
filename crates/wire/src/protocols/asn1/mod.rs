//! ASN.1 types, read from the tables that `cargo xtask tables` writes, and the walkers over them.
//!
//! Each line of a table is a type, and others refer to it by its line number. The last line names the roots.
//!
//! ```text
//! null | boolean | oid | any STYLE | integer BOUNDS STYLE | bits BOUNDS STYLE | octets BOUNDS STYLE
//! enumerated NAME[=NUMBER]… | sequence MEMBER… | choice MEMBER… | keyed MEMBER… | list BOUNDS MEMBER
//! BOUNDS  low..high, either left out if there is none, and then + if it is extensible
//! MEMBER  name,type,flags,tag,id,title, or ... where the extensions start
//! flags   ? optional, x explicitly tagged, and r, i or n for the criticality
//! ```

pub mod ber;
pub mod ber_encode;
pub mod per;
pub mod per_encode;

use std::sync::LazyLock;

use super::layout::{self, Layout};
use super::nested::Nested;
use super::tree::Entries;
use crate::{Format, Privacy, Spec};

pub static NGAP: LazyLock<Schema> = LazyLock::new(|| Schema::load(include_str!("../tables/ngap.table")));
pub static S1AP: LazyLock<Schema> = LazyLock::new(|| Schema::load(include_str!("../tables/s1ap.table")));
pub static F1AP: LazyLock<Schema> = LazyLock::new(|| Schema::load(include_str!("../tables/f1ap.table")));
pub static RRC: LazyLock<Schema> = LazyLock::new(|| Schema::load(include_str!("../tables/nr-rrc.table")));
pub static MAP: LazyLock<Schema> = LazyLock::new(|| Schema::load(include_str!("../tables/map.table")));

/// Stands for the name of a member that has none.
static UNNAMED: Spec = Spec::new("value", Format::Group);
const GENERATED: &str = "the table is as xtask wrote it";

pub struct Schema {
    types: Vec<Type>,
}

pub enum Type {
    Null,
    Boolean,
    Oid,
    /// An open type: whatever is there.
    Any(Content),
    Integer(Bounds),
    Bits(Bounds),
    Octets(Bounds, Content),
    Enumerated {
        root: u64,
        is_extensible: bool,
    },
    Sequence(Members),
    Choice(Members),
    /// One of these, chosen by an id: a protocol IE, a message or an operation.
    Keyed(Vec<Member>),
    List(Bounds, Box<Member>),
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: i64,
    /// How far the highest value is from the lowest.
    pub span: Option<u64>,
    pub is_extensible: bool,
}

#[derive(Clone, Copy)]
pub enum Content {
    Plain,
    /// A value of another type in the same table.
    Holds(usize),
    /// The same, but other radio technologies put their own types here.
    Guess(usize),
    Layout(Layout),
    Nested(Nested),
}

pub struct Members {
    pub all: Vec<Member>,
    /// How many come before the extensions.
    pub root: usize,
    /// How many of those are optional.
    pub optionals: u32,
    pub is_extensible: bool,
}

pub struct Member {
    /// `None` if its fields belong to the enclosing group.
    pub spec: Option<&'static Spec>,
    pub ty: usize,
    pub is_optional: bool,
    pub is_explicit: bool,
    /// The class in the top two bits, then the number. Choices and open types have none.
    pub tag: Option<u32>,
    pub id: u32,
    pub criticality: u8,
    pub title: &'static str,
}

/// How the fields of one type are shown.
#[derive(Clone, Copy)]
struct Style {
    format: Format,
    privacy: Privacy,
    labels: &'static [(u32, &'static str)],
}

impl Schema {
    fn load(text: &'static str) -> Self {
        let mut styles = Vec::new();
        text.lines().for_each(|line| styles.push(Style::of(line, &styles)));
        Self { types: text.lines().map(|line| Type::parse(line, &styles)).collect() }
    }

    #[inline]
    pub fn get(&self, ty: usize) -> &Type {
        &self.types[ty]
    }

    pub fn roots(&self) -> &[Member] {
        self.keyed(self.types.len() - 1)
    }

    pub fn root(&self, name: &str) -> &Member {
        self.roots().iter().find(|root| root.name() == name).expect(GENERATED)
    }

    pub fn keyed(&self, ty: usize) -> &[Member] {
        if let Type::Keyed(members) = self.get(ty) { members } else { &[] }
    }

    /// Whether a tree has anything for this member.
    fn is_given(&self, member: &Member, entries: &Entries) -> bool {
        if let Some(spec) = member.spec {
            return entries.has(spec.name);
        }
        match self.get(member.ty) {
            Type::Sequence(Members { all, .. }) | Type::Choice(Members { all, .. }) | Type::Keyed(all) => {
                all.iter().any(|member| self.is_given(member, entries))
            }
            Type::List(_, item) => self.is_given(item, entries),
            _ => false,
        }
    }

    /// The alternative that a tree gives, or else the first that needs no name.
    fn chosen(&self, alternatives: &[Member], entries: &Entries) -> Option<usize> {
        let given = alternatives.iter().position(|member| self.is_given(member, entries));
        given.or_else(|| alternatives.iter().position(|member| member.spec.is_none()))
    }
}

impl Type {
    fn parse(line: &'static str, styles: &[Style]) -> Self {
        let mut words = line.split(' ');
        let kind = words.next().expect(GENERATED);
        let mut next = || words.next().expect(GENERATED);
        match kind {
            "null" => Self::Null,
            "boolean" => Self::Boolean,
            "oid" => Self::Oid,
            "any" => Self::Any(Content::parse(next())),
            "integer" => Self::Integer(Bounds::parse(next())),
            "bits" => Self::Bits(Bounds::parse(next())),
            "octets" => Self::Octets(Bounds::parse(next()), Content::parse(next())),
            "list" => Self::List(Bounds::parse(next()), Member::parse(next(), styles).into()),
            "enumerated" => {
                let root = words.take_while(|word| *word != "...").count() as u64;
                Self::Enumerated { root, is_extensible: line.contains("...") }
            }
            "sequence" => Self::Sequence(Members::parse(words, styles)),
            "choice" => Self::Choice(Members::parse(words, styles)),
            _ => Self::Keyed(Members::parse(words, styles).all),
        }
    }
}

impl Bounds {
    fn parse(text: &str) -> Self {
        let (low, high) = text.trim_end_matches('+').split_once("..").expect(GENERATED);
        let low = low.parse().unwrap_or(0);
        let span = high.parse::<i128>().ok().map(|high| (high - i128::from(low)) as u64);
        Self { low, span, is_extensible: text.ends_with('+') }
    }

    /// The size of a string that has only one.
    pub fn fixed(self) -> Option<usize> {
        (self.span == Some(0)).then_some(self.low as usize)
    }

    /// The span, if PER writes a size as a bounded number.
    #[inline]
    fn short_span(self) -> Option<u64> {
        self.span.filter(|span| self.low as u64 + span < 1 << 16)
    }
}

impl Content {
    fn parse(style: &str) -> Self {
        match style.split_once('=') {
            Some(("holds", ty)) => Self::Holds(ty.parse().expect(GENERATED)),
            Some(("guess", ty)) => Self::Guess(ty.parse().expect(GENERATED)),
            Some(("layout", name)) => Self::Layout(layout::SS7.get(name)),
            Some((_, name)) => Self::Nested(Nested::named(name).expect(GENERATED)),
            None => Self::Plain,
        }
    }
}

impl Members {
    fn parse(words: impl Iterator<Item = &'static str>, styles: &[Style]) -> Self {
        let (mut all, mut extensions) = (Vec::new(), None);
        for word in words {
            match word {
                "..." => _ = extensions.get_or_insert(all.len()),
                _ => all.push(Member::parse(word, styles)),
            }
        }
        let root = extensions.unwrap_or(all.len());
        let optionals = all[..root].iter().filter(|member| member.is_optional).count() as u32;
        Self { all, root, optionals, is_extensible: extensions.is_some() }
    }
}

impl Member {
    fn parse(text: &'static str, styles: &[Style]) -> Self {
        let mut columns = text.split(',');
        let [name, ty, flags, tag, id, title] = std::array::from_fn(|_| columns.next().unwrap_or_default());
        let ty: usize = ty.parse().expect(GENERATED);
        let Style { format, privacy, labels } = styles[ty];
        let spec =
            (!name.is_empty()).then(|| &*Box::leak(Spec::new(name, format).privacy(privacy).labels(labels).into()));
        let tag = tag
            .split_at_checked(1)
            .and_then(|(class, number)| Some(("uac".find(class)? as u32) << 30 | number.parse::<u32>().ok()?));
        Self {
            spec,
            ty,
            is_optional: flags.contains('?'),
            is_explicit: flags.contains('x'),
            tag,
            id: id.parse().unwrap_or(0),
            criticality: u8::from(flags.contains('i')) + 2 * u8::from(flags.contains('n')),
            title,
        }
    }

    pub fn name(&self) -> &'static str {
        self.spec.unwrap_or(&UNNAMED).name
    }
}

impl Style {
    const GROUP: Self = Self { format: Format::Group, privacy: Privacy::Public, labels: &[] };

    /// `earlier` holds the styles of the lines above. A line refers to one below only if that is a sequence.
    fn of(line: &'static str, earlier: &[Self]) -> Self {
        let (kind, rest) = line.split_once(' ').unwrap_or((line, ""));
        let inherited = |ty: Option<&str>| ty.and_then(|ty| earlier.get(ty.parse::<usize>().ok()?).copied());
        let format = match kind {
            "sequence" | "choice" | "keyed" => return Self::GROUP,
            "list" => return inherited(rest.split(',').nth(1)).unwrap_or(Self::GROUP),
            "enumerated" => return Self { format: Format::Number, labels: labels(rest), ..Self::GROUP },
            "integer" if rest.starts_with(['-', '.']) => Format::Signed,
            "integer" | "null" | "boolean" => Format::Number,
            "bits" => match Bounds::parse(rest.split(' ').next().expect(GENERATED)) {
                Bounds { low: len @ ..64, span: Some(0), is_extensible: false } if len % 8 != 0 => Format::Number,
                _ => Format::Hex,
            },
            _ => Format::Hex,
        };
        let (format, privacy) = match rest.rsplit(' ').next().unwrap_or_default() {
            "identity" => (format, Privacy::Identity),
            "secret" => (format, Privacy::Secret),
            "imsi" => (Format::Digits, Privacy::Identity),
            "plmn" => (Format::Plmn, Privacy::Public),
            "plmn-in-order" => (Format::PlmnInOrder, Privacy::Public),
            "labels" => (Format::Labels, Privacy::Public),
            "text" => (Format::Text, Privacy::Public),
            "ip" => (Format::Ip, Privacy::Public),
            style if style.contains('=') => return inherited(style.strip_prefix("holds=")).unwrap_or(Self::GROUP),
            _ => (format, Privacy::Public),
        };
        Self { format, privacy, labels: &[] }
    }
}

fn labels(words: &'static str) -> &'static [(u32, &'static str)] {
    let label = |(index, word): (u32, &'static str)| match word.split_once('=') {
        Some((name, number)) => (number.parse().expect(GENERATED), name),
        None => (index, word),
    };
    (0..).zip(words.split(' ').filter(|word| *word != "...")).map(label).collect::<Vec<_>>().leak()
}
