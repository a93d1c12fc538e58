mod arbitrary;
mod captures;
mod examples;
mod properties;

use super::{Layer, Tree, decode_layer, encode};
use crate::{Field, Format, Key, Message};

fn hex(text: &str) -> Vec<u8> {
    ::hex::decode(text.replace(' ', "")).unwrap()
}

/// The value of each field with this path.
fn values(message: &Message, path: &str) -> Vec<String> {
    message.nodes().filter(|node| node.path() == path).map(|node| node.text()).collect()
}

fn encoded_and_decoded(layer: Layer, tree: &Tree) -> Message {
    decode_layer(layer, &encode(layer, tree).unwrap())
}

/// What every consumer relies on, however damaged the input.
fn assert_well_formed(message: &Message) {
    for node in message.nodes() {
        let field = node.field();
        assert!((field.offset + field.len) as usize <= message.bytes.len() * 8, "{} lies outside", node.path());
        assert!(node.inside().end <= message.fields.len());
        assert!(field.parent == Field::TOP || node.parent().unwrap().inside().contains(&node.index));
        assert!(field.parent != Field::TOP || matches!(field.spec.format, Format::Root | Format::Hex));
        assert_eq!(field.spec.key, Key::of(field.spec.name));
        node.text();
    }
}
