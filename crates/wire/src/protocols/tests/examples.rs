//! Messages whose right reading is known from the specifications.

use super::arbitrary::tcap;
use super::{encoded_and_decoded, hex, values};
use crate::protocols::{Carrier, Decoder, EncodeError, Layer, Oddity, Protocol, Tree};
use crate::protocols::{decode_layer, encode, looks_like_plain_nas, open, try_open};
use crate::{Message, Privacy, key, tree};

const IMSI: &str = "001010123456789";

fn registration() -> Vec<u8> {
    let tree = tree! { "registration-request": {
        "nas-key-set-identifier": 7, "registration-type": "initial",
        "mobile-identity": { "type-of-identity": "SUCI", "plmn": "310-410", "routing-indicator": "0", "msin": "012345678" },
        "5gmm-capability": { "s1-mode": 1 }, "ue-security-capability": { "5g-ea0": 1, "128-5g-ia2": 1 },
        "requested-nssai": { "s-nssai": { "sst": 1 }, "s-nssai": { "sst": 2, "sd": 0x10203 } },
    } };
    encode(Layer::Nas5gmm, &tree).unwrap()
}

fn downlink(nas: Vec<u8>) -> Tree {
    tree! { "downlink-nas-transport": { "amf-ue-ngap-id": 1, "ran-ue-ngap-id": 2, "nas-pdu": nas } }
}

fn protected(nas: Vec<u8>) -> Vec<u8> {
    encode(Layer::Nas5gmm, &tree! { "security-header-type": 2, "mac": 7, "sequence-number": 3, "ciphered": nas })
        .unwrap()
}

fn update_location() -> Vec<u8> {
    let tree = tree! { "update-location": { "imsi": IMSI, "msc-number": { "digits": "336" }, "vlr-number": { "digits": "337" } } };
    encode(Layer::Tcap, &tcap("invoke", "opcode", 2, encode(Layer::Map, &tree).unwrap())).unwrap()
}

fn sccp(ssn: u8, data: &[u8], more: Tree) -> Vec<u8> {
    let party = |digits: &'static str| tree! { "ssn": ssn, "encoding-scheme": 1, "digits": digits };
    encode(
        Layer::Sccp,
        &tree! { "called-party": party("35269"), "calling-party": party("33699"), "data": data }.and(more),
    )
    .unwrap()
}

fn segment(data: &[u8], first: bool, remaining: u8) -> Vec<u8> {
    let options =
        tree! { "segmentation": { "first-segment": first, "remaining-segments": remaining, "local-reference": 9 } };
    sccp(6, data, options.with("message-type", 17))
}

/// One message of each protocol that has a layout.
pub fn laid_out() -> Vec<(Layer, Vec<u8>)> {
    let session = tree! { "pdu-session-id": 1, "pdu-session-establishment-accept": {
        "selected-pdu-session-type": "IPv4",
        "authorized-qos-rules": { "qos-rule": {
            "operation": 1, "number-of-packet-filters": 1, "packet-filter": { "component": { "component-type": 1 } }, "qfi": 1 } },
        "pdu-address": { "pdu-session-type": 1, "ipv4-address": "10.0.0.1" }, "dnn": "internet",
        "authorized-qos-flow-descriptions": { "qos-flow-description": {
            "number-of-parameters": 1, "parameter": { "parameter-identifier": 1, "5qi": 9 } } },
    } };
    let bearer = tree! { "pdn-connectivity-request": { "pdn-type": 1, "apn": "ims" } };
    let attach = tree! { "attach-request": {
        "mobile-identity": { "odd": 1, "type-of-identity": "IMSI", "imsi": IMSI }, "ue-network-capability": { "128-eia2": 1 },
        "esm-message-container": encode(Layer::NasEsm, &bearer).unwrap(), "old-lai": { "plmn": "001-01" }, "tmsi-status": 1,
    } };
    let diameter = tree! { "request": 1, "update-location-request": {
    "origin-host": "mme", "user-name": IMSI, "visited-plmn-id": "310-410", "terminal-information": { "imei": "1" } } };
    let gtpv2 = tree! { "create-session-request": {
    "imsi": IMSI, "instance": 1, "f-teid": { "v4": 1, "teid": 5, "ipv4-address": "192.0.2.1" },
    "bearer-context": { "eps-bearer-id": { "ebi": 5 } } } };
    let user = tree! { "e": 1, "teid": 7, "next-extension-header-type": 133, "pdu-session-container": { "qfi": 9 },
    "g-pdu": { "payload": [0x45, 0] } };
    let pfcp = tree! { "s": 1, "seid": 3, "session-establishment-request": {
    "create-pdr": { "pdr-id": 1, "pdi": { "ue-ip-address": { "v4": 1, "ipv4-address": "10.0.0.1" } } } } };
    let trees = [
        (Layer::Nas5gsm, session),
        (Layer::NasEsm, bearer),
        (Layer::NasEmm, attach),
        (Layer::Diameter, diameter),
        (Layer::Gtpv1, tree! { "s": 1, "create-pdp-context-request": { "imsi": IMSI, "nsapi": 5, "apn": "a.b" } }),
        (Layer::Gtpv1, user),
        (Layer::Gtpv2, gtpv2),
        (Layer::Pfcp, pfcp),
    ];
    trees
        .iter()
        .map(|(layer, tree)| (*layer, encode(*layer, tree).unwrap()))
        .chain([(Layer::Nas5gmm, registration())])
        .collect()
}

fn rrc_transfer(mac: [u8; 4]) -> Vec<u8> {
    let rrc = tree! { "ul-information-transfer": { "dedicated-nas-message": registration() } };
    let container = [&[0, 5], &encode(Layer::Rrc("ul-dcch-message"), &rrc).unwrap()[..], &mac].concat();
    let tree = tree! { "ul-rrc-message-transfer": { "srb-id": 1, "rrc-container": container } };
    encode(Layer::F1ap, &tree).unwrap()
}

/// Messages with several layers.
pub fn layered() -> Vec<(Layer, Vec<u8>)> {
    let m3ua = tree! { "data": { "protocol-data": { "payload": sccp(6, &update_location(), Tree::default()) } } };
    vec![
        (Layer::Ngap, encode(Layer::Ngap, &downlink(protected(registration()))).unwrap()),
        (Layer::F1ap, rrc_transfer([0; 4])),
        (Layer::F1ap, rrc_transfer([1; 4])),
        (Layer::M3ua, encode(Layer::M3ua, &m3ua).unwrap()),
        (Layer::Sccp, segment(&update_location(), true, 0)),
    ]
}

fn oddities(message: &Message) -> Vec<u64> {
    message.nodes().filter(|node| node.spec().key == key!("oddity")).map(|node| node.number()).collect()
}

#[test]
fn a_registration_is_laid_out_as_the_standard_says() {
    let bytes = registration();
    assert_eq!(bytes, hex("7e0041 71 000d 01 130014 f0ff 00 00 10325476f8 100101 2e028020 2f07 0101 0402010203"));
    let message = decode_layer(Layer::Nas5gmm, &bytes);
    let s1_mode = message.find(key!("s1-mode")).unwrap();
    assert_eq!(s1_mode.path(), "nas.registration-request.5gmm-capability.s1-mode");
    assert_eq!((s1_mode.field().offset, s1_mode.field().len, s1_mode.number()), (21 * 8 + 7, 1, 1));
    assert_eq!(message.find(key!("msin")).unwrap().spec().privacy, Privacy::Identity);
}

#[test]
fn a_three_digit_mnc_is_packed_one_way_in_nas_and_another_in_s1ap() {
    let nas = decode_layer(Layer::Nas5gmm, &registration());
    let s1ap = encoded_and_decoded(
        Layer::S1ap,
        &tree! { "uplink-nas-transport": { "tai": { "plmn-identity": "310-410", "tac": 1 } } },
    );
    let plmns = [nas.find(key!("plmn")).unwrap(), s1ap.find(key!("plmn-identity")).unwrap()];
    assert_eq!(plmns.map(|plmn| plmn.bytes().into_owned()), [hex("130014"), hex("134001")]);
    assert_eq!(plmns.map(|plmn| plmn.text()), ["310-410"; 2]);
}

#[test]
fn ngap_is_encoded_as_aligned_per() {
    let bytes = encode(Layer::Ngap, &downlink(hex("7e0043"))).unwrap();
    assert_eq!(bytes, hex("000440 17 000003 000a00020001 005500020002 0026000403 7e0043"));
    assert_eq!(decode_layer(Layer::Ngap, &bytes).name, "DownlinkNASTransport");
}

#[test]
fn an_unknown_element_is_counted_and_damage_spares_its_neighbours() {
    let message = decode_layer(Layer::Ngap, &hex("000440 17 000003 7fff00020001 00260003027e00 00550003400102"));
    assert_eq!(values(&message, "ngap.downlink-nas-transport.ran-ue-ngap-id"), ["258"]);
    assert_eq!((message.unknown_parts, message.damage), (1, Some("a part ends too soon")));
}

#[test]
fn a_value_sent_in_fragments_is_joined_and_still_points_into_the_frame() {
    let long: Vec<u8> = (0..40_000_u32).map(|at| (at % 251) as u8).collect();
    let tree = tree! { "downlink-nas-transport": { "nas-pdu": protected(long.clone()), "ran-ue-ngap-id": 0x77 } };
    let bytes = encode(Layer::Ngap, &tree).unwrap();
    let message = decode_layer(Layer::Ngap, &bytes);
    assert_eq!((bytes[3], message.damage), (0xc2, None));
    assert_eq!(message.find(key!("ciphered")).unwrap().bytes(), long);
    assert_eq!(message.find(key!("ran-ue-ngap-id")).unwrap().place().bit_offset as usize, (bytes.len() - 1) * 8);
}

#[test]
fn ciphered_nas_is_opened_from_deciphered_bytes_that_keep_their_places() {
    let (plain, hidden) = (registration(), registration().iter().map(|byte| !byte).collect::<Vec<_>>());
    assert!(looks_like_plain_nas(&plain, true) && !looks_like_plain_nas(&hidden, true));
    let mut message = encoded_and_decoded(Layer::Ngap, &downlink(protected(hidden)));
    let (index, count) = (message.find(key!("ciphered")).unwrap().index, message.fields.len());
    assert!(!try_open(&mut message, index));
    assert_eq!((message.fields.len(), message.damage), (count, None));
    assert!(open(&mut message, index, Some(&plain)));
    let place = message.node(count).find(key!("s1-mode")).unwrap().place();
    assert_eq!(place.bit_offset, message.fields[index].offset + 21 * 8 + 7);
}

#[test]
fn rrc_is_read_at_once_before_security_and_on_request_after() {
    let path = "nas.registration-request.mobile-identity.msin";
    assert_eq!(values(&decode_layer(Layer::F1ap, &rrc_transfer([0; 4])), path), ["012345678"]);
    let mut message = decode_layer(Layer::F1ap, &rrc_transfer([1; 4]));
    assert!(values(&message, path).is_empty());
    let index = message.find(key!("ciphered")).unwrap().index;
    assert!(try_open(&mut message, index));
    assert_eq!(values(&message, path), ["012345678"]);
}

#[test]
fn liberties_in_ber_give_the_same_values() {
    let imsi = "00010121436587f9";
    for (argument, oddity) in [
        (format!("3080 0408{imsi} 0000"), None),
        (format!("300b 1f0408{imsi}"), Some(Oddity::NonMinimalTag)),
        (format!("300b 048108{imsi}"), Some(Oddity::NonMinimalLength)),
        (format!("300e 240c 0404{} 0404{}", &imsi[..8], &imsi[8..]), Some(Oddity::ConstructedString)),
    ] {
        let message =
            decode_layer(Layer::Tcap, &hex(&format!("6280 480101 6c80 a180 020101 020102 {argument} 0000 0000 0000")));
        assert_eq!((message.name, message.damage), ("updateLocation", None));
        assert_eq!(values(&message, "map.update-location.imsi"), [IMSI]);
        assert_eq!(oddities(&message), Vec::from_iter(oddity.map(|oddity| oddity as u64)));
    }
}

#[test]
fn a_global_opcode_and_a_second_component_are_both_read() {
    let ask = |imsi: &'static str| encode(Layer::Map, &tree! { "send-authentication-info": { "imsi": imsi } }).unwrap();
    let message = encoded_and_decoded(
        Layer::Tcap,
        &tree! { "begin": { "otid": [1],
            "components": { "invoke": { "invoke-id": 1, "global-opcode": [4, 0, 56], "map": ask("00101") } },
            "components": { "invoke": { "invoke-id": 2, "opcode": 56, "map": ask("00102") } },
            "components": { "invoke": { "invoke-id": 3, "opcode": 2, "map": [2, 1, 0] } },
        } },
    );
    assert_eq!(values(&message, "map.send-authentication-info.imsi"), ["00101", "00102"]);
    assert_eq!(oddities(&message), [Oddity::UndecodableParameter as u64]);
}

fn decode_all(carrier: Carrier, payloads: &[Vec<u8>]) -> (Message, Decoder) {
    let (mut decoder, mut message) = (Decoder::default(), Message::default());
    for (frame, payload) in (1..).zip(payloads) {
        message.clear();
        message.append(payload, frame, 0);
        decoder.decode(carrier, 0, &mut message);
    }
    (message, decoder)
}

#[test]
fn segments_are_joined_and_their_fields_cite_their_own_frames() {
    let whole = update_location();
    let (first, second) = whole.split_at(whole.len() - 4);
    let (message, decoder) = decode_all(Carrier::Sccp, &[segment(first, true, 1), segment(second, false, 0)]);
    let frame = |key| message.find(key).unwrap().place().frame;
    assert_eq!((frame(key!("imsi")), frame(key!("vlr-number")), decoder.unjoined_segments()), (1, 2, 0));
    let (message, decoder) = decode_all(Carrier::Sccp, &[segment(first, true, 2), segment(second, false, 0)]);
    assert_eq!((message.protocol, decoder.unjoined_segments()), (Protocol::Sccp, 2));
}

#[test]
fn other_applications_are_never_read_as_map() {
    let protocol = |payloads: &[Vec<u8>]| decode_all(Carrier::Sccp, payloads).0.protocol;
    let plain = |ssn, data: &[u8]| sccp(ssn, data, Tree::default());
    assert_eq!(
        [6, 146, 142, 200].map(|ssn| protocol(&[plain(ssn, &update_location())])),
        [Protocol::Map, Protocol::Camel, Protocol::Ranap, Protocol::Tcap]
    );
    assert_eq!(protocol(&[plain(6, &hex("e206c70400000001"))]), Protocol::Ansi);
    let begin = tree! { "begin": { "otid": [5], "dialogue": { "dialogue-request": { "application-context-name": [4, 0, 0, 1, 0, 50, 1] } } } };
    let end = encode(Layer::Tcap, &tree! { "end": { "dtid": [5] } }).unwrap();
    let party = |digits: &'static str| tree! { "ssn": 8, "encoding-scheme": 1, "digits": digits };
    let answer =
        encode(Layer::Sccp, &tree! { "called-party": party("33699"), "calling-party": party("35269"), "data": end })
            .unwrap();
    assert_eq!(protocol(&[plain(8, &encode(Layer::Tcap, &begin).unwrap()), answer]), Protocol::Camel);
}

#[test]
fn m2pa_carries_a_little_endian_routing_label() {
    let mtp3 = [hex("83 02400090"), sccp(6, &update_location(), Tree::default())].concat();
    let m2pa = encode(Layer::M3ua, &tree! { "user-data": { "priority": 0, "payload": mtp3 } }).unwrap();
    let (message, _) = decode_all(Carrier::M2pa, &[m2pa]);
    assert_eq!(["mtp3.dpc", "mtp3.opc", "mtp3.sls"].map(|path| values(&message, path).concat()), ["2", "1", "9"]);
    assert_eq!(message.name, "updateLocation");
}

#[test]
fn a_user_packet_keeps_its_tunnel_and_flow_and_an_empty_extension_is_refused() {
    let message = decode_layer(Layer::Gtpv1, &hex("34ff000a 00000007 000000 85 01100900 4500"));
    assert_eq!(
        ["gtpu.teid", "gtpu.pdu-session-container.qfi", "gtpu.g-pdu.payload"]
            .map(|path| values(&message, path).concat()),
        ["7", "9", "4500"]
    );
    assert!(decode_layer(Layer::Gtpv1, &hex("34ff000a 00000007 000000 85 00100900 4500")).damage.is_some());
}

#[test]
fn gtp_elements_of_the_wrong_length_or_order_are_oddities() {
    assert_eq!(oddities(&decode_layer(Layer::Gtpv2, &hex("40010008 00000100 03000000"))), [Oddity::WrongLength as u64]);
    assert_eq!(oddities(&decode_layer(Layer::Gtpv1, &hex("30110004 00000001 0e01 0180"))), [Oddity::OutOfOrder as u64]);
}

#[test]
fn endless_nesting_is_refused() {
    let nested = (0..500).fold(tree! { "pdr-id": 1 }, |inner, _| tree! { "create-pdr": inner });
    let message = encoded_and_decoded(Layer::Pfcp, &tree! { "session-establishment-request": nested });
    assert_eq!(message.damage, Some("it is nested too deeply"));
    assert_eq!(decode_layer(Layer::Tcap, &hex(&"6280".repeat(5000))).damage, Some("it is nested too deeply"));
}

#[test]
fn the_encoder_names_what_is_wrong() {
    let error = |inside: Tree| encode(Layer::Ngap, &tree! { "uplink-nas-transport": inside }).unwrap_err();
    assert_eq!(error(tree! { "ran-id": 1 }), EncodeError::Unexpected("ran-id"));
    assert_eq!(error(tree! { "ran-ue-ngap-id": 1_u64 << 32 }), EncodeError::BadValue("ran-ue-ngap-id"));
    assert_eq!(
        error(tree! { "user-location-information": { "user-location-information-nr": {} } }),
        EncodeError::Missing("nr-cgi")
    );
}
