//! NAS, for 5G (TS 24.501) and 4G (TS 24.301).

use std::sync::LazyLock;

use super::layout::{self, Layout};
use super::reader::{Damage, Decoded, Reader};
use crate::{Format, Spec};

pub static ROOT: Spec = Spec::new("nas", Format::Root);

static LAYOUTS: LazyLock<[Layout; 4]> =
    LazyLock::new(|| ["5gmm", "5gsm", "emm", "esm"].map(|name| layout::NAS.get(name)));

#[derive(Clone, Copy)]
pub enum Family {
    Mobility5g,
    Session5g,
    MobilityEps,
    SessionEps,
}

impl Family {
    fn of(first_octet: u8) -> Option<Self> {
        match (first_octet, first_octet & 15) {
            (0x7e, _) => Some(Self::Mobility5g),
            (0x2e, _) => Some(Self::Session5g),
            (_, 7) => Some(Self::MobilityEps),
            (_, 2) => Some(Self::SessionEps),
            _ => None,
        }
    }

    pub fn layout(self) -> Layout {
        LAYOUTS[self as usize]
    }
}

pub fn decode(reader: &mut Reader) -> Decoded {
    reader.layer(&ROOT, |reader| {
        let family = Family::of(reader.peek(8)? as u8).ok_or(Damage::UnknownMessage)?;
        layout::decode(reader, family.layout()).map(drop)
    })
}

/// Whether bytes start as a plain NAS message does, so that a `ciphered` field may be under null ciphering.
///
/// Random bytes pass once in 300,000 times as 5G, and once in 130 times as 4G, whose headers are shorter.
pub fn looks_like_plain_nas(bytes: &[u8], is_5g: bool) -> bool {
    match *bytes {
        [0x7e, 0, 0x41..=0x6d, ..] => is_5g,
        [0x07, 0x41..=0x69, ..] => !is_5g,
        [first, _, 0xc1..=0xdc | 0xe8..=0xeb, ..] => !is_5g && first & 15 == 2,
        _ => false,
    }
}
