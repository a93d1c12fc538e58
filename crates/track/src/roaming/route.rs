//! Who sent a TCAP message to whom, as its SCCP and MTP layers say.

use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Key, Message, Node, Privacy, key};
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_64;

use super::source_of;
use crate::{Address, mix, short_text};

pub struct Route<'a> {
    /// `begin`, `continue`, `end`, `abort` or `unidirectional`.
    pub tcap: Node<'a>,
    pub calling: Node<'a>,
    pub called: Node<'a>,
    point_codes: [Option<u64>; 2],
}

impl<'a> Route<'a> {
    pub fn read(message: &'a Message) -> Option<Self> {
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
    pub fn node(&self, is_called: bool) -> u64 {
        let party = if is_called { self.called } else { self.calling };
        let point_code =
            || party.find(key!("point-code")).map(Node::number).or(self.point_codes[usize::from(is_called)]);
        digits_of(party).map_or_else(|| point_code().unwrap_or(0), |digits| xxh3_64(&digits.bytes()))
    }

    /// A transaction id is unique only at the node that chose it.
    pub fn transaction(&self, id: Key, is_called: bool) -> Option<u64> {
        Some(mix(self.node(is_called), xxh3_64(&self.tcap.child(id)?.bytes())))
    }

    pub fn title(&self) -> Option<(Node<'a>, SmolStr)> {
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

    pub fn link_sender(&self, envelope: &Envelope) -> Address {
        self.point_codes[0].map_or_else(|| source_of(envelope), |code| Address::PointCode(code as u32))
    }
}

/// They come last in an address, so the search starts there.
fn digits_of(party: Node<'_>) -> Option<Node<'_>> {
    party.inside().rev().map(|index| party.message.node(index)).find(|node| node.spec().key == key!("digits"))
}
