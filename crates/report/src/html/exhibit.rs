//! Decodes a finding's frames again, to learn who sent each and which of its bytes may be shown.

use std::collections::BTreeMap;
use std::ops::Range;

use cellwitness_detect::Finding;
use cellwitness_track::{Correlator, Pseudonyms, Shared, Shown, is_private};
use cellwitness_wire::transport::{Dissector, Ends, Envelope};
use cellwitness_wire::{Message, Node, Place, Privacy, Tally};

use crate::Evidence;

#[derive(Default)]
pub struct Exhibit {
    pub ends: BTreeMap<u64, Ends>,
    /// For each frame and byte of a message, whether it is safe to show. Headers below the message are left out.
    pub shown: BTreeMap<(u64, usize), bool>,
    /// Every field of the blamed frame.
    pub fields: Vec<Place>,
}

impl Exhibit {
    pub fn of(finding: &Finding, evidence: &Evidence, reveal: bool) -> Self {
        let (mut exhibit, mut dissector, mut correlator) =
            (Self::default(), Dissector::default(), Correlator::default());
        let mut shared = Shared { pseudonyms: Pseudonyms::new(&[], false), keyring: None, coverage: Tally::default() };
        let mut frames: Vec<_> = Evidence::wanted([finding]).into_iter().filter_map(|id| evidence.frame(id)).collect();
        frames.sort_by_key(|frame| (frame.time, frame.id));
        for frame in frames {
            dissector.frame(frame, &mut |envelope: &Envelope, message: &mut Message| {
                correlator.message(envelope, message, &mut shared, &mut ());
                exhibit.ends.insert(envelope.frame, envelope.ends);
                exhibit.sift(message, finding, reveal);
            });
        }
        exhibit
    }

    fn sift(&mut self, message: &Message, finding: &Finding, reveal: bool) {
        // Bytes between fields are tags and lengths, unless the decoder lost its way or stepped over something.
        let is_understood = message.damage.is_none() && message.unknown_parts == 0;
        let is_in_finding = |node: Node| {
            finding
                .fields
                .iter()
                .any(|blame| blame.spot.place == node.place() && blame.spot.value == Shown::clear(node))
        };
        let is_hidden =
            |node: Node| node.spec().privacy == Privacy::Secret || !reveal && is_private(node) && !is_in_finding(node);
        let places =
            message.nodes().filter(|node| !node.spec().is_group() && node.spec().name != "ciphered").map(Node::place);
        self.fields.extend(places.filter(|place| place.frame == finding.blamed.frame && place.bit_len > 0));
        // A layer that was opened comes after the field that hid it, and takes its place.
        for layer in message.nodes().filter(|node| node.parent().is_none()) {
            self.mark(message, bits_of(layer), is_understood);
            let leaves = || layer.descendants().filter(|node| !node.spec().is_group());
            leaves()
                .filter(|&node| !is_understood && !is_hidden(node))
                .for_each(|node| self.mark(message, bits_of(node), true));
            leaves().filter(|&node| is_hidden(node)).for_each(|node| self.mark(message, bits_of(node), false));
        }
    }

    fn mark(&mut self, message: &Message, bits: Range<u32>, is_shown: bool) {
        for bit in bits.clone().step_by(8).chain(bits.last()) {
            let place = message.place(bit, 1);
            self.shown.insert((place.frame, place.bit_offset as usize / 8), is_shown);
        }
    }
}

fn bits_of(node: Node) -> Range<u32> {
    node.field().offset..node.field().offset + node.field().len
}
