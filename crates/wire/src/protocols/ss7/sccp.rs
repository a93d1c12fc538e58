//! SCCP (Q.713): its pointers, its addresses, and which application its data belongs to.

use std::ops::Range;
use std::sync::LazyLock;

use super::{LARGEST_ITU_POINT_CODE, Ss7, tcap};
use crate::protocols::Protocol;
use crate::protocols::layout::{self, Layout};
use crate::protocols::reader::{Damage, Decoded, Reader};
use crate::protocols::tree::{EncodeError, Encoded, Entries, Tree};
use crate::{Format, Message, Privacy, Spec, key};

static ROOT: Spec = Spec::new("sccp", Format::Root);
static CALLED: Spec = Spec::new("called-party", Format::Group);
static CALLING: Spec = Spec::new("calling-party", Format::Group);
/// A segment, or another application's message: either may hold keys or the text of a short message.
static DATA: Spec = Spec::new("data", Format::Hex).privacy(Privacy::Secret);

struct Layouts {
    fixed: Layout,
    options: Layout,
    /// For ITU and then ANSI: with digits that may be a subscriber's, and with a node's.
    addresses: [[Layout; 2]; 2],
}

static LAYOUTS: LazyLock<Layouts> = LazyLock::new(|| Layouts {
    fixed: layout::SS7.get("sccp"),
    options: layout::SS7.get("sccp-options"),
    addresses: [["itu-hidden", "itu-shown"], ["ansi-hidden", "ansi-shown"]]
        .map(|names| names.map(|name| layout::SS7.get(name))),
});

const CONNECTION_REQUEST: u64 = 1;
const DATA_FORM_1: u64 = 6;
const UDT: u64 = 9;
const UDTS: u64 = 10;
const XUDT: u64 = 17;
const XUDTS: u64 = 18;
const LUDT: u64 = 19;
const LUDTS: u64 = 20;
const RANAP_SSN: u64 = 142;
const MANAGEMENT_SSN: u64 = 1;

pub fn looks_like_unit_data(bytes: &[u8]) -> bool {
    matches!(bytes, [9 | 10, _, 3, ..] | [17 | 18, _, 1..=15, 4, ..])
}

impl Ss7 {
    pub(super) fn sccp(&mut self, reader: &mut Reader) -> Decoded {
        (reader.message.protocol, reader.message.name) = (Protocol::Sccp, "");
        reader.layer(&ROOT, |reader| {
            let (kind, type_field) = (reader.peek(8)?, reader.message.fields.len());
            layout::decode(reader, LAYOUTS.fixed)?;
            reader.message.name = reader.message.fields[type_field].spec.label(kind).unwrap_or_default();
            let data = match kind {
                UDT | UDTS | XUDT..=LUDTS => Some(unit_data(reader, kind)?),
                CONNECTION_REQUEST => {
                    let called = variable_part(reader, 8, 8)?;
                    address(reader, &CALLED, called, LAYOUTS.addresses[0][0]);
                    optional_part(reader, 8)?
                }
                DATA_FORM_1 => Some(variable_part(reader, 8, 8)?),
                _ => None,
            };
            if let Some(data) = data {
                reader.visit(data, |reader| match kind {
                    // Only options can say that it is a segment.
                    UDT => self.application(reader),
                    _ => self.user_data(reader, matches!(kind, UDTS | XUDTS | LUDTS)),
                });
            }
            Ok(())
        })
    }

    /// A message that was returned never arrived, so it is shown, but not counted as its application's.
    pub(super) fn user_data(&mut self, reader: &mut Reader, is_returned: bool) -> Decoded {
        let is_segment = |message: &Message| {
            let segmentation = message.find(key!("segmentation"))?;
            let (is_first, remaining) =
                (segmentation.child(key!("first-segment"))?, segmentation.child(key!("remaining-segments"))?);
            Some((is_first.number() == 1, remaining.number())).filter(|segment| *segment != (true, 0))
        };
        let data = match is_segment(reader.message) {
            None => Some(reader.rest()),
            Some(_) if is_returned => None,
            Some((is_first, remaining)) => self.segments.add(reader, self.time, is_first, remaining),
        };
        let Some(data) = data else { return reader.field(&DATA, reader.left()).map(drop) };
        let name = reader.message.name;
        reader.visit(data, |reader| self.application(reader));
        if is_returned {
            (reader.message.protocol, reader.message.name) = (Protocol::Sccp, name);
        }
        Ok(())
    }

    fn application(&mut self, reader: &mut Reader) -> Decoded {
        let parties = tcap::Parties::of(reader.message);
        let other = match *reader.octets() {
            _ if parties.has_ssn(RANAP_SSN) => Some((Protocol::Ranap, "RANAP")),
            _ if parties.ssns == [Some(MANAGEMENT_SSN); 2] => None,
            // The first octet of TCAP, in its short form or padded out.
            [0x61..=0x67 | 0x7f, ..] if parties.are_given() => {
                return tcap::decode(reader, |message| self.dialogues.application(message, parties, self.time));
            }
            [first, ..] if is_ansi_tcap(first) && parties.are_given() => Some((Protocol::Ansi, "ANSI TCAP")),
            [0x00 | 0x20 | 0x40 | 0x60, _, 0x00 | 0x40 | 0x80, len, ref rest @ ..]
                if len >= 0x80 || rest.len() == len.into() =>
            {
                Some((Protocol::Ranap, "RANAP"))
            }
            _ => None,
        };
        if let Some(other) = other {
            (reader.message.protocol, reader.message.name) = other;
        }
        reader.field(&DATA, reader.left()).map(drop)
    }
}

fn is_ansi_tcap(first_octet: u8) -> bool {
    matches!(first_octet, 0xe1..=0xe6 | 0xf6)
}

/// Decodes the addresses and options of a connectionless message, and returns where its data lies.
fn unit_data(reader: &mut Reader, kind: u64) -> Decoded<Range<u32>> {
    let width = if kind >= LUDT { 16 } else { 8 };
    let (called, calling) = (variable_part(reader, width, 8)?, variable_part(reader, width, 8)?);
    let data = variable_part(reader, width, width)?;
    let is_national = |address: &Range<u32>| !address.is_empty() && reader.value_at(address.start, 1) == 1;
    let is_ansi = (is_national(&called) || is_national(&calling))
        && (is_ansi_tcap(reader.value_at(data.start, 8) as u8)
            || reader.message.find(key!("opc")).is_some_and(|opc| opc.number() > LARGEST_ITU_POINT_CODE));
    let layouts = [&called, &calling].map(|address| LAYOUTS.addresses[usize::from(is_ansi && is_national(address))]);
    address(reader, &CALLED, called, layouts[0][0]);
    // A returned message comes from the address that it was sent to.
    address(reader, &CALLING, calling, layouts[1][usize::from(matches!(kind, UDT | XUDT | LUDT))]);
    if kind >= XUDT {
        optional_part(reader, width)?;
    }
    Ok(data)
}

fn address(reader: &mut Reader, spec: &'static Spec, range: Range<u32>, layout: Layout) {
    let first = reader.message.fields.len();
    reader.visit(range, |reader| reader.group(spec, |reader| layout::decode(reader, layout).map(drop)));
    for field in reader.message.fields[first..].iter_mut().filter(|field| field.spec.key == key!("point-code")) {
        field.value = little_endian(field.value, field.len);
    }
}

fn little_endian(value: u64, len: u32) -> u64 {
    (value << (64 - len)).swap_bytes()
}

/// Reads a pointer, which counts from its own last octet. Returns all from there on, unless it is zero.
fn pointer(reader: &mut Reader, width: u32) -> Decoded<Option<Range<u32>>> {
    match little_endian(reader.bits(width)?, width) as u32 {
        0 => Ok(None),
        distance if (distance - 1) * 8 < reader.left() => Ok(Some(reader.at() + (distance - 1) * 8..reader.rest().end)),
        _ => Err(Damage::BadLength),
    }
}

fn variable_part(reader: &mut Reader, pointer_width: u32, length_width: u32) -> Decoded<Range<u32>> {
    let rest = pointer(reader, pointer_width)?.ok_or(Damage::BadLength)?;
    let start = (rest.start + length_width).min(rest.end);
    let end = start + little_endian(reader.value_at(rest.start, length_width), length_width) as u32 * 8;
    if end > rest.end {
        reader.damage(Damage::Truncated);
    }
    Ok(start..end.min(rest.end))
}

/// Returns where the data lies, if it is among the options.
fn optional_part(reader: &mut Reader, width: u32) -> Decoded<Option<Range<u32>>> {
    let mut data = None;
    if let Some(options) = pointer(reader, width)? {
        reader.visit(options, |reader| layout::decode(reader, LAYOUTS.options).map(|payload| data = payload));
    }
    Ok(data)
}

/// A UDT, or an XUDT if `message-type` says so. What is neither a party nor `data` is a fixed field or an option.
pub fn encode_unit_data(tree: &Tree) -> Encoded<Vec<u8>> {
    let mut entries = Entries::new(tree);
    let mut party = |spec| layout::encode(LAYOUTS.addresses[0][0], entries.require(spec)?.tree(spec)?);
    let parts = [party(&CALLED)?, party(&CALLING)?, entries.require(&DATA)?.octets(&DATA, None)?];
    let mut number = |name, default| entries.take(name).map_or(Ok(default), |value| value.number(&ROOT));
    let (kind, handling, class) =
        (number("message-type", UDT)?, number("message-handling", 0)?, number("protocol-class", 0)?);
    let mut bytes = vec![kind as u8, (handling << 4 | class) as u8];
    if kind == XUDT {
        bytes.push(number("hop-counter", 15)? as u8);
    }
    let options = Tree(tree.0.iter().filter(|(name, _)| entries.has(name)).cloned().collect());
    let (pointers, too_long) = (bytes.len(), |_| EncodeError::BadValue(DATA.name));
    bytes.resize(pointers + if kind == XUDT { 4 } else { 3 }, 0);
    for (pointer, part) in (pointers..).zip(parts) {
        bytes[pointer] = (bytes.len() - pointer).try_into().map_err(too_long)?;
        bytes.push(part.len().try_into().map_err(too_long)?);
        bytes.extend(part);
    }
    match options.0.first() {
        Some((name, _)) if kind != XUDT => return Err(EncodeError::Unexpected(name)),
        Some(_) => {
            bytes[pointers + 3] = (bytes.len() - pointers - 3).try_into().map_err(too_long)?;
            bytes.extend(layout::encode(LAYOUTS.options, &options.with("end-of-options", Tree::default()))?);
        }
        None => {}
    }
    Ok(bytes)
}
