use cellwitness_track::{
    Shown, Spot,
    access::{Generation, NasStep, Question},
};
use cellwitness_wire::key;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "answer-mismatch",
    summary: "A device answers a question that the core did not ask, such as an Identity Response to an \
              Authentication Request. Someone nearer to the device replaced the question.",
    reference: "TS 24.501 5.4.1 to 5.4.3",
    look_alikes: &["the capture lost the question", "two procedures that crossed"],
    advice: "Treat the identity in the answer as disclosed, and look for an overshadowing transmitter in that cell.",
    fight: Some("FGT5019.002"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Nas(run)],
};

fn run(step: &NasStep) -> Option<Finding> {
    let (answered, connection) = (step.nas.kind.answers()?, step.connection);
    let asked = connection.last_question.as_ref().filter(|_| connection.is_whole() && !step.seen.envelope.late)?;
    if connection.unanswered[answered as usize] == 0 {
        let finding = CHECK
            .raise(&step.seen, Severity::High, format!("{} answers {}", step.nas.name, asked.cite.name))
            .citing([&asked.cite]);
        let message_type = step.nas.body?.parent()?.child(key!("message-type"))?;
        return Some(finding.blame(Spot::public(message_type), format!("an answer to {}", asked.cite.name)));
    }
    // With two requests open, the answer may be the first one's. 4G numbers identities differently in the two messages.
    let is_comparable = answered == Question::Identity
        && connection.unanswered[answered as usize] == 1
        && connection.generation == Generation::Five;
    let (wanted, given) = (
        asked.identity_type.filter(|_| is_comparable)?,
        step.nas.field(key!("mobile-identity"))?.child(key!("type-of-identity"))?,
    );
    (![0, wanted].contains(&given.number())).then(|| {
        let finding = CHECK.raise(
            &step.seen,
            Severity::Medium,
            "Identity Response gives another identity than the core asked for",
        );
        finding.blame(Spot::public(given), Shown::labelled(given, wanted)).citing([&asked.cite])
    })
}
