//! Layers carried in another's octet strings, and the opening of those that were protected.

use super::reader::{CONTENTS, Decoded, Reader};
use super::{nas, rrc};
use crate::{Message, key};

#[derive(Clone, Copy)]
pub enum Nested {
    Nas,
    /// A value of this root of the RRC table.
    Rrc(&'static str),
    /// The same, where the container may hold LTE's RRC.
    MaybeRrc(&'static str),
    /// An RRC message on the bearer that the F1AP message names.
    RrcContainer,
    /// Capabilities for the radio technology named just before.
    RatCapability,
    /// The parameter of a TCAP component.
    Parameter,
}

impl Nested {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "nas" => Self::Nas,
            "radio-capability" => Self::MaybeRrc("ue-radio-access-capability-information"),
            "setup-complete" => Self::Rrc("ul-dcch-message"),
            "capability-list" => Self::Rrc("ue-capability-rat-container-list"),
            "cell-group" => Self::MaybeRrc("cell-group-config"),
            "rrc-container" => Self::RrcContainer,
            "rat-capability" => Self::RatCapability,
            "map" => Self::Parameter,
            _ => return None,
        })
    }

    pub fn decode(self, reader: &mut Reader) -> Decoded {
        match self {
            Self::Nas => nas::decode(reader),
            Self::Rrc(root) => rrc::decode(reader, root),
            Self::MaybeRrc(root) if reader.attempt(|reader| rrc::decode_filling(reader, root)) => Ok(()),
            Self::RrcContainer => rrc::decode_container(reader),
            Self::RatCapability => match reader.message.fields.iter().rfind(|field| field.spec.key == key!("rat-type"))
            {
                Some(rat) if rat.value == 0 => rrc::decode(reader, "ue-nr-capability"),
                Some(rat) if rat.value == 1 => rrc::decode(reader, "ue-mrdc-capability"),
                _ => Self::Parameter.decode(reader),
            },
            Self::MaybeRrc(_) | Self::Parameter => reader.field(&CONTENTS, reader.left()).map(drop),
        }
    }
}

/// Decodes what the `ciphered` field at `index` hides: as it stands under null ciphering, or else from `deciphered`.
///
/// The `nas` or `rrc` root is appended, so its index is the number of fields before the call. It is kept even if it
/// is damaged. Returns whether it was sound. In PDCP the field ends with the MAC-I, and so must `deciphered`.
pub fn open(message: &mut Message, index: usize, deciphered: Option<&[u8]>) -> bool {
    open_with(message, index, deciphered, true)
}

/// Like [`open`] under null ciphering, for when that is a guess: unless the result is sound, nothing is changed.
pub fn try_open(message: &mut Message, index: usize) -> bool {
    open_with(message, index, None, false)
}

fn open_with(message: &mut Message, index: usize, deciphered: Option<&[u8]>, keeps_damaged: bool) -> bool {
    let field = message.fields[index];
    let is_pdcp = message.node(index).parent().is_some_and(|parent| parent.spec().key == key!("pdcp"));
    let range = match deciphered.map(|bytes| message.append_derived(bytes, field.offset)) {
        Some(bytes) => bytes.start as u32 * 8..bytes.end as u32 * 8,
        None => field.offset..field.offset + field.len,
    };
    let inside = |reader: &mut Reader| if is_pdcp { rrc::decode_protected(reader) } else { nas::decode(reader) };
    let earlier_damage = message.damage.take();
    let mut is_kept = true;
    Reader::new(message).visit(range, |reader| {
        if keeps_damaged {
            return inside(reader);
        }
        is_kept = reader.attempt(inside);
        Ok(())
    });
    let is_sound = is_kept && message.damage.is_none();
    message.damage = earlier_damage.or(message.damage);
    is_sound
}
