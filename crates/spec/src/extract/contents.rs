//! `include` edges from sentences, for messages that have no ASN.1.

use super::sentence::is_denied;
use super::{Found, Ground, Kind, Reading, Sentence};
use crate::Relation;

const CARRIED: [Kind; 2] = [Kind::Field, Kind::Token];

pub fn add(reading: &Reading, clause: usize, sentences: &[Sentence], found: &mut Found) {
    if !reading.schema.types.is_empty() {
        return;
    }
    let patterns = [
        shape!(
            r"(?<holder><M\d+>)(?: message)?,? (?:that |which )?(?:shall |may |should |will |can )?(?:also |always |only )?(?:includ|contain|carr)(?:es?|s|ing|y|ies|ying)?\b(?<held>[^.;]*)"
        ),
        shape!(r"(?<holder><M\d+>)(?: message)?(?: to the \w+,?)? with (?<held>{list})"),
        shape!(
            r"(?<held>{list})(?:(?:is|are|was|shall be|may be) )?(?:received|included|contained|provided|sent|carried|present) (?:by the \w+ )?in (?:the |an? )?(?:NAS message )?(?<holder><M\d+>)"
        ),
        shape!(
            r"\b(?:[Ii]nclud|send|return|provid|set|insert)(?:es?|s|ing)? (?<held>{list})(?:,? (?:set to|to the|as received from|with|indicating|containing) [^<.;]{1,60}?)? ?in(?:to)? (?:the |an? )?(?:NAS message )?(?<holder><M\d+>)"
        ),
        shape!(r"(?<held><[FT]\d+>) (?:IE|information element) (?:in|of) the (?<holder><M\d+>)"),
    ];
    let mut topic = None;
    for sentence in sentences {
        let (shape, ground) = (&sentence.shape, Ground::sentence(clause, sentence, 0.9));
        let named = sentence.all(&[Kind::Message]);
        for pattern in patterns.iter().filter(|_| !named.is_empty()) {
            for stated in pattern.captures_iter(shape).filter(|stated| !is_denied(&shape[..stated.get_match().start()]))
            {
                let holder = sentence.within(&stated["holder"], &[Kind::Message]);
                found.add_all(&holder, Relation::Include, &carried(sentence, &stated["held"]), ground);
            }
        }
        if let Some(topic) = topic.filter(|_| named.is_empty() && !regex!(r"\bin(to)? (the|an?) ").is_match(shape))
            && let Some(stated) = shape!(
                r"^(?:(?:This|The) message|The (?:UE|AMF|network)) (?:shall|may) (?:also )?(?:include|contain)(.*)"
            )
            .captures(shape)
        {
            found.add_all(
                &[topic],
                Relation::Include,
                &carried(sentence, &stated[1]),
                Ground { confidence: 0.8, ..ground },
            );
        }
        for stated in shape!(r"(<[CFT]\d+>) (?:code )?\((?:supplied|included|carried)[^<()]* in the (<T\d+>)")
            .captures_iter(shape)
        {
            let held = sentence.within(&stated[1], &[Kind::Counter, Kind::Field, Kind::Token]);
            found.add_all(&sentence.within(&stated[2], &[Kind::Token]), Relation::Include, &held, ground);
        }
        // With two messages in a sentence, there is no telling which the next one means.
        topic = match named[..] {
            [] => topic,
            [first, ..] => Some(first).filter(|_| named.iter().all(|name| *name == first)),
        };
    }
}

/// An enumeration ends at another message, or at a word that begins a condition or a purpose.
fn carried<'a>(sentence: &'a Sentence, list: &str) -> Vec<&'a str> {
    let end = regex!(
        r"<M|\b(if|when|unless|then|that|which|to|for|in|of|from|with|without|no|not|is|are|was|shall|may|set|indicat\w+)\b|, the (UE|AMF|SMF|network)"
    );
    sentence.within(end.split(list).next().unwrap_or(list), &CARRIED)
}
