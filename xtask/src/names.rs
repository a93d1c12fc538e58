//! The standards' names, spelled as segments of a path.

/// Words whose capitals do not show where they start and end.
const WORDS: &[(&str, &str)] = &[
    ("QoS", "Qos"),
    ("QoE", "Qoe"),
    ("IoT", "Iot"),
    ("IEs", "Ies"),
    ("IDs", "Ids"),
    ("FiveG", "5G"),
    ("FiveQI", "5QI"),
    ("NRencryption", "NREncryption"),
    ("NRintegrity", "NRIntegrity"),
    ("EUTRAencryption", "EUTRAEncryption"),
    ("EUTRAintegrity", "EUTRAIntegrity"),
    ("PLMNidentity", "PLMNIdentity"),
    ("ENBname", "ENBName"),
    ("MMEname", "MMEName"),
    ("UEaggregate", "UEAggregate"),
    ("NGRAN", "NG-RAN"),
    ("NGAP", "-NGAP"),
    ("NRPPa", "Nrppa"),
    ("LPPa", "Lppa"),
    ("IPv", "Ipv"),
    ("RRC", "-RRC-"),
    ("SRBID", "SRB-ID"),
    ("DRBID", "DRB-ID"),
    ("RABs", "Rabs"),
    ("DRBs", "Drbs"),
    ("SRBs", "Srbs"),
    ("PLMNs", "Plmns"),
    ("GUMMEIs", "Gummeis"),
    ("TAs", "Tas"),
    ("ESIntegrity", "EsIntegrity"),
    ("GUAMIList", "GuamiList"),
    ("NGUUPTNL", "NGU-UP-TNL"),
    ("UPTNL", "UP-TNL"),
];

/// `pDUSessionID` becomes `pdu-session-id`.
pub fn path_segment(name: &str) -> String {
    let name = name.strip_prefix("id-").unwrap_or(name);
    // ASN.1 forces the first letter of a component into lower case, even in an acronym.
    let mut name = name[..1].to_uppercase() + &name[1..];
    for (word, spelling) in WORDS {
        name = name.replace(word, spelling);
    }
    let letters: Vec<char> = name.chars().collect();
    let mut segment = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let after_word = at > 0 && letters[at - 1].is_lowercase();
        let starts_word = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (after_word || starts_word) {
            segment.push('-');
        }
        segment.push(letter.to_ascii_lowercase());
    }
    segment.split('-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

#[test]
fn acronyms_stay_whole() {
    for (name, segment) in [
        ("pDUSessionID", "pdu-session-id"),
        ("id-RAN-UE-NGAP-ID", "ran-ue-ngap-id"),
        ("fiveG-TMSI", "5g-tmsi"),
        ("nRencryptionAlgorithms", "nr-encryption-algorithms"),
        ("vlr-Number", "vlr-number"),
        ("InitialULRRCMessageTransfer", "initial-ul-rrc-message-transfer"),
    ] {
        assert_eq!(path_segment(name), segment);
    }
}
