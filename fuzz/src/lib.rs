//! What the fuzz targets share. An input's first byte picks one of the target's layers.

pub mod network;

use cellwitness_wire::protocols::{Layer, decode_layer, open};
use cellwitness_wire::{Message, key};

pub const PER: &[Layer] = &[Layer::Ngap, Layer::S1ap, Layer::F1ap];
pub const BER: &[Layer] = &[Layer::Tcap, Layer::Sccp, Layer::M3ua];
/// Its first octet says which of the four kinds a NAS message is.
pub const NAS: &[Layer] = &[Layer::Nas5gmm];
pub const DIAMETER: &[Layer] = &[Layer::Diameter];
/// And the same for the version of GTP.
pub const GTP: &[Layer] = &[Layer::Gtpv2];
pub const PFCP: &[Layer] = &[Layer::Pfcp];

pub fn decode(layers: &[Layer], input: &[u8]) {
    if let Some((&choice, bytes)) = input.split_first() {
        check(&mut decode_layer(layers[usize::from(choice) % layers.len()], bytes));
    }
}

/// Opens what is protected, and then uses every field as a consumer would.
pub fn check(message: &mut Message) {
    let mut index = 0;
    while let Some(field) = message.fields.get(index) {
        if field.spec.key == key!("ciphered") {
            open(message, index, None);
        }
        index += 1;
    }
    let mut text = String::new();
    for node in message.nodes() {
        assert!((node.field().offset + node.field().len) as usize <= message.bytes.len() * 8, "{}", node.path());
        assert!(node.parent().is_none_or(|parent| parent.inside().contains(&node.index)));
        node.place();
        if !node.spec().is_group() {
            node.write_text(&mut text);
            text.clear();
        }
    }
}
