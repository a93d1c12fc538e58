//! `generate` edges: what is computed from what.

use super::sentence::is_denied;
use super::{Found, Ground, Kind, Reading, Sentence};
use crate::Relation;
use crate::limits::MAX_STEPS;

const OUTPUTS: [Kind; 2] = [Kind::Key, Kind::Token];
const INPUTS: [Kind; 4] = [Kind::Key, Kind::Token, Kind::Counter, Kind::Field];

pub fn add(reading: &Reading, clause: usize, sentences: &[Sentence], found: &mut Found) {
    // The outputs of the derivation function whose parameters the clause is listing.
    let mut function: Vec<&str> = Vec::new();
    for (at, sentence) in sentences.iter().enumerate().filter(|(_, sentence)| !sentence.mentions.is_empty()) {
        let ground = Ground::sentence(clause, sentence, 0.95);
        let previous = at.checked_sub(1).map(|before| &sentences[before]);
        let stated = [after_verbs(sentence, previous), in_fixed_phrases(sentence)].concat();
        for (inputs, outputs) in &stated {
            found.add_all(inputs, Relation::Generate, outputs, ground);
        }
        if sentence.shape.contains("to form the input S") {
            function = stated.into_iter().flat_map(|(_, outputs)| outputs).collect();
        } else if let Some(parameter) =
            shape!(r"^(?:P\d ?=|The input key KEY (?:shall be|is)(?: equal to)?(?: the concatenation)?)({list})")
                .captures(&sentence.shape)
            && !parameter[1].contains(" or ")
        {
            found.add_all(&sentence.within(&parameter[1], &INPUTS), Relation::Generate, &function, ground);
        }
        if let Some(token) = shape!(r"^set the (<T\d+>) to .* calculated:$").captures(&sentence.shape) {
            let steps = reading.document.clauses[clause].substeps(sentence.paragraph).take(MAX_STEPS).count();
            for step in sentences[at + 1..]
                .iter()
                .take(MAX_STEPS)
                .take_while(|step| step.paragraph <= sentence.paragraph + steps)
            {
                let input = shape!(r"^over .*(<F\d+>)|^with the (<K\d+>)").captures(&step.shape);
                let inputs = input.map_or(Vec::new(), |input| step.within(input.extract::<1>().1[0], &INPUTS));
                found.add_all(
                    &inputs,
                    Relation::Generate,
                    &sentence.within(&token[1], &OUTPUTS),
                    Ground::sentence(clause, step, 0.95),
                );
            }
        }
    }
}

type Derivation<'a> = (Vec<&'a str>, Vec<&'a str>);

/// "derive X from Y" and "X is derived from Y". A verb's inputs end where the next verb with outputs begins.
fn after_verbs<'a>(sentence: &'a Sentence, previous: Option<&'a Sentence>) -> Vec<Derivation<'a>> {
    // In "derive X from A and Y from B" the second verb is left out.
    let elided = shape!(r"(\bfrom (?:the |a |new )*<[KT]\d+>),?(?:,| and) (?:the |a |new )*(<[KT]\d+>) from");
    let shape = &(0..3).fold(sentence.shape.clone(), |shape, _| elided.replace(&shape, "$1 derive $2 from").into());
    let verbs =
        regex!(r"\b(?:re-)?(?:[Dd]eriv|[Gg]enerat|[Cc]omput|[Cc]alculat|[Uu]pdat)(?:es?|ed|ing|ation of|ion of)\b");
    let outputs_of = |verb: regex::Match| {
        let (before, after) = (&shape[..verb.start()], &shape[verb.end()..]);
        let outputs = if !verb.as_str().ends_with("ed") {
            sentence.within(shape!("^{list}").find(after)?.as_str(), &OUTPUTS)
        } else if regex!(r"^(All|These|Both) [\w ]*keys are $").is_match(before) {
            previous?.all(&[Kind::Key])
        } else {
            let subject = shape!(
                r"({list})(?:(?:which |that )?(?:is|are|was|be|been|shall|can|may|has|then|an?|anchor|key|that|further|newly|always) )*$"
            );
            sentence.within(&subject.captures(before)?[1], &OUTPUTS)
        };
        (!outputs.is_empty() && !is_denied(before)).then_some((verb.range(), outputs))
    };
    let verbs: Vec<_> = verbs.find_iter(shape).take(32).filter_map(outputs_of).collect();
    let derivation = |(index, (verb, outputs)): (usize, &(std::ops::Range<usize>, Vec<&'a str>))| {
        let tail = &shape[verb.end..verbs.get(index + 1).map_or(shape.len(), |(next, _)| next.start)];
        let tail = regex!(r";|, which\b|\b(when|if|in case|and (then|shall|\w+ it)|received|is|are|shall)\b [^<]")
            .split(tail)
            .next()
            .unwrap_or(tail);
        let cues = shape!(r"\b(?:from|based on|using|associated with)({list})").captures_iter(tail);
        let inputs = cues.flat_map(|cue| sentence.within(cue.extract::<1>().1[0], &INPUTS));
        (inputs.filter(|input| !outputs.contains(input)).collect(), outputs.clone())
    };
    verbs.iter().enumerate().map(derivation).collect()
}

fn in_fixed_phrases(sentence: &Sentence) -> Vec<Derivation<'_>> {
    let patterns = [
        shape!(r"(?<outputs><K\d+>)(?: keys?)? (?:is |are )?based on(?<inputs>{list})"),
        shape!(
            r"(?<inputs>{list})(?:is|are|shall be) (?:then )?used [^<.;]{0,40}to (?:compute|derive|generate|calculate)(?<outputs>{list})"
        ),
        shape!(r"\buses?(?<inputs>{list})(?:as \w+ )?to (?:compute|derive|generate|calculate)(?<outputs>{list})"),
        shape!(r"^From(?<inputs>{list}),(?<outputs>{list})(?:is|are) (?:then )?(?:generated|derived|computed)"),
    ];
    let stated = patterns.iter().flat_map(|pattern| pattern.captures_iter(&sentence.shape));
    stated
        .filter(|stated| !is_denied(&sentence.shape[..stated.get_match().start()]))
        .map(|stated| (sentence.within(&stated["inputs"], &INPUTS), sentence.within(&stated["outputs"], &OUTPUTS)))
        .collect()
}
