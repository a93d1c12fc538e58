//! Message order, from the text: the figures that show it are pictures.

use std::collections::HashSet;

use super::permissions::is_mobility_management;
use super::{Kind, Reading};
use crate::clauses::{is_within, parent};
use crate::limits::MAX_STEPS;
use crate::{Clause, Flow, FlowStep, Protocol};

/// A procedure is a clause with a subclause on its initiation.
pub fn find(reading: &Reading) -> Vec<Flow> {
    let clauses = &reading.document.clauses;
    let initiations = clauses.iter().filter(|clause| regex!(r"(?i)\binitiation\b").is_match(&clause.title));
    let mut seen = HashSet::new();
    let procedures = initiations.filter_map(|clause| parent(&clause.number)).filter(|number| seen.insert(*number));
    procedures.filter_map(|procedure| flow(reading, procedure)).collect()
}

fn flow(reading: &Reading, procedure: &str) -> Option<Flow> {
    let start = reading.clause_place(procedure)?;
    let clauses = reading.document.clauses.iter().zip(&reading.sentences).skip(start);
    let is_main_line = |clause: &Clause| {
        parent(&clause.number) == Some(procedure) && !regex!("General|Abnormal").is_match(&clause.title)
    };
    let (mut steps, mut protocol) = (Vec::<FlowStep>::new(), None);
    for (clause, sentences) in clauses
        .take_while(|(clause, _)| is_within(&clause.number, procedure))
        .filter(|(clause, _)| is_main_line(clause))
    {
        let in_title =
            reading.lexicon.mentions(&clause.title).into_iter().find(|mention| mention.kind == Kind::Message);
        let sending = shape!(
            r"\b(?:submit|by sending|by transmitting|shall send|UE sends|shall return|respond with|shall reply with) (?:the |an? )(?:selected message )?(<M\d+>)"
        );
        let in_text = sentences
            .iter()
            .filter_map(|sentence| sentence.within(&sending.captures(&sentence.shape)?[1], &[Kind::Message]).pop());
        for message in
            in_title.iter().map(|mention| &*mention.name).chain(in_text).filter_map(|name| reading.message(name))
        {
            let Some(direction) = message.direction.filter(|_| steps.iter().all(|step| step.message != message.name))
            else {
                continue;
            };
            let is_refusal = regex!("(?i)(reject|failure)$").is_match(&message.name);
            let is_over =
                steps.iter().any(|step| step.alternative || step.message.to_lowercase().ends_with("complete"));
            let is_heading = in_title.as_ref().is_some_and(|mention| mention.name == message.name);
            let is_carried = message.protocol == Some(Protocol::Nas) && !is_mobility_management(reading, message);
            if steps.len() == MAX_STEPS || is_carried || is_over && !is_refusal && !is_heading {
                continue;
            }
            let alternative = is_over || is_refusal && !steps.is_empty();
            steps.push(FlowStep {
                message: message.name.clone(),
                direction,
                clause: clause.number.clone(),
                alternative,
            });
            protocol = message.protocol;
        }
    }
    let (document, title) = (reading.document.name.clone(), reading.document.clauses[start].title.clone());
    Some(Flow { document, clause: procedure.into(), title, protocol: protocol?, steps })
}
