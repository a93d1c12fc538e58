//! Encodes the basic encoding rules (X.690), with minimal tags and definite lengths.

use super::per_encode::signed_width;
use super::{Content, MAP, Member, Type, UNNAMED};
use crate::Spec;
use crate::protocols::layout;
use crate::protocols::tree::{EncodeError, Encoded, Entries, Value};

/// Appends `member`, taken from `entries` by the name `spec` if there is one.
pub fn encode(out: &mut Vec<u8>, spec: Option<&'static Spec>, member: &Member, entries: &mut Entries) -> Encoded {
    let ty = MAP.get(member.ty);
    let mut inside = |out: &mut Vec<u8>| match (ty, spec) {
        (Type::List(_, item), Some(name)) => {
            while entries.has(name.name) {
                encode(out, spec, item, entries)?;
            }
            Ok(())
        }
        (_, Some(spec)) => contents(out, spec, ty, entries.require(spec)?),
        (_, None) => constructed(out, ty, entries),
    };
    let is_constructed = matches!(ty, Type::Sequence(_) | Type::List(..));
    match (member.tag, universal_tag(ty).filter(|_| member.is_explicit)) {
        (Some(outer), Some(inner)) => element(out, outer, true, |out| element(out, inner, is_constructed, inside)),
        (Some(tag), None) => element(out, tag, is_constructed || member.is_explicit, inside),
        (None, _) => inside(out),
    }
}

/// The only types that the tables tag explicitly, apart from choices and open types, are TCAP's.
fn universal_tag(ty: &Type) -> Option<u32> {
    match ty {
        Type::Integer(_) | Type::Enumerated { .. } => Some(2),
        Type::Oid => Some(6),
        _ => None,
    }
}

fn constructed(out: &mut Vec<u8>, ty: &Type, entries: &mut Entries) -> Encoded {
    match ty {
        Type::Sequence(members) => members.all.iter().try_for_each(|member| {
            let is_present = !member.is_optional || MAP.is_given(member, entries);
            if is_present { encode(out, member.spec, member, entries) } else { Ok(()) }
        }),
        Type::Choice(members) => {
            let missing =
                || entries.next_name().map_or(EncodeError::Missing(members.all[0].name()), EncodeError::Unexpected);
            let member = &members.all[MAP.chosen(&members.all, entries).ok_or_else(missing)?];
            encode(out, member.spec, member, entries)
        }
        _ => Err(EncodeError::Missing(UNNAMED.name)),
    }
}

fn contents(out: &mut Vec<u8>, spec: &'static Spec, ty: &Type, value: &Value) -> Encoded {
    match (ty, value) {
        (Type::Null, _) => {}
        (Type::Boolean, _) => out.push(if value.number(spec)? == 0 { 0 } else { 0xff }),
        (Type::Integer(_) | Type::Enumerated { .. }, _) => {
            let number = value.number(spec)?;
            out.extend(&number.to_be_bytes()[8 - signed_width(number).div_ceil(8) as usize..]);
        }
        (Type::Bits(size), _) => {
            let (bytes, len) = value.bits(spec, size.fixed())?;
            out.push((len.next_multiple_of(8) - len) as u8);
            out.extend(&bytes[..len.div_ceil(8)]);
        }
        (Type::Octets(_, Content::Layout(items)), Value::Group(tree)) => out.extend(layout::encode(items, tree)?),
        (Type::Octets(size, _), _) => out.extend(value.octets(spec, size.fixed())?),
        (Type::Oid | Type::Any(_), _) => out.extend(value.octets(spec, None)?),
        _ => Entries::all(value.tree(spec)?, |entries| constructed(out, ty, entries))?,
    }
    Ok(())
}

fn element(out: &mut Vec<u8>, tag: u32, is_constructed: bool, inside: impl FnOnce(&mut Vec<u8>) -> Encoded) -> Encoded {
    let first = (tag >> 24) as u8 | u8::from(is_constructed) << 5;
    // The tables' highest tag number is below 128.
    match tag as u8 {
        number @ ..0x1f => out.push(first | number),
        number => out.extend([first | 0x1f, number]),
    }
    out.push(0);
    let start = out.len();
    inside(out)?;
    let len = out.len() - start;
    if len < 0x80 {
        out[start - 1] = len as u8;
    } else {
        let count = len.ilog2() as usize / 8 + 1;
        out[start - 1] = 0x80 | count as u8;
        out.splice(start..start, (len as u64).to_be_bytes()[8 - count..].iter().copied());
    }
    Ok(())
}
