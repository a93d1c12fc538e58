//! Models in ProVerif's typed pi calculus, and its answers in words.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use super::model::{Action, Goal, Model, Operation, Query, RUN, Term, symbol};
use super::procedure::Channel;
use super::{Answer, Answers, Outcome};

const THEORY: &str = "\
free air: channel.

fun mac(bitstring, bitstring): bitstring.
fun encrypt(bitstring, bitstring): bitstring.
reduc forall k: bitstring, m: bitstring; decrypt(k, encrypt(k, m)) = m.
fun noise(bitstring, bitstring): bitstring.
(* A stream cipher detects no forgery: it deciphers one to noise. *)
fun decrypt_unchecked(bitstring, bitstring): bitstring
  reduc forall k: bitstring, m: bitstring; decrypt_unchecked(k, encrypt(k, m)) = m
  otherwise forall k: bitstring, c: bitstring; decrypt_unchecked(k, c) = noise(k, c).
fun public(bitstring): bitstring.
fun sign(bitstring, bitstring): bitstring.
reduc forall k: bitstring, m: bitstring; verify(public(k), m, sign(k, m)) = true.
fun seal(bitstring, bitstring): bitstring.
reduc forall k: bitstring, m: bitstring; unseal(k, seal(public(k), m)) = m.
";

/// The goals are followed by one reachability query, that every party can finish the same run.
pub(super) fn write(model: &Model, goals: &[Goal]) -> String {
    let mut writer = Writer::default();
    let processes: Vec<String> = (0..model.parties.len()).map(|party| writer.process(model, party)).collect();
    let arity = |event: &str| {
        let found = model.actions.iter().find_map(|(_, action)| match action {
            Action::Event(name, arguments) if name == event => Some(arguments.len()),
            _ => None,
        });
        found.unwrap_or(0)
    };
    let most =
        goals.iter().map(|goal| if let Query::Agreement { sent, .. } = &goal.query { arity(sent) } else { 0 }).max();
    let variables = |count: usize| (0..=count).map(|at| format!("x{at}")).collect::<Vec<_>>();

    let mut text = String::from(THEORY);
    writer.declarations.iter().for_each(|declaration| _ = write!(text, "\n{declaration}"));
    _ = writeln!(text, "\n\nquery {}: bitstring;", variables(most.unwrap_or(0)).join(": bitstring, "));
    for goal in goals {
        _ = writeln!(text, "  (* {} of {} *)", goal.property, symbol(&goal.subject));
        _ = match &goal.query {
            Query::Secret(name) => writeln!(text, "  attacker(new {name});"),
            Query::Agreement { sent, accepted, injective, .. } => {
                let (event, arguments) =
                    (if *injective { "inj-event" } else { "event" }, variables(arity(sent)).join(", "));
                writeln!(text, "  {event}({accepted}({arguments})) ==> {event}({sent}({arguments}));")
            }
        };
    }
    let finished: Vec<String> = (0..model.parties.len()).map(|party| format!("event(finished{party}(x0))")).collect();
    _ = writeln!(text, "  (* reachability: this one must be false *)\n  {}.\n\nprocess", finished.join(" && "));
    let pairs: String =
        model.key_pairs.iter().map(|(key, _)| format!(" new {key}: bitstring; out(air, public({key}));")).collect();
    let [of_context, of_run] = [Channel::Unbound, Channel::Secure].map(|medium| {
        let transfers = model.transfers().filter(|(_, transfer)| transfer.medium == medium);
        transfers.map(|(_, transfer)| format!(" new c_{}: channel;", transfer.channel)).collect::<String>()
    });
    let secrets: String = model.secrets.iter().map(|(name, _)| format!(" new {name}: bitstring;")).collect();
    _ = writeln!(
        text,
        "  ! new context: bitstring;{secrets}{pairs}{of_context}\n  ! new {RUN}: bitstring; out(air, {RUN});{of_run}"
    );
    text + &format!("  ((\n{}  ))\n", processes.join("  ) | (\n"))
}

#[derive(Default)]
struct Writer {
    declarations: BTreeSet<String>,
}

impl Writer {
    fn process(&mut self, model: &Model, party: usize) -> String {
        let mut text = format!("    (* {} *)\n", symbol(&model.parties[party]));
        for (actor, action) in &model.actions {
            let line = match action {
                Action::Send(transfer) if *actor == party || transfer.to == party => {
                    self.declarations.extend(
                        (transfer.medium == Channel::Radio).then(|| format!("free c_{}: channel.", transfer.channel)),
                    );
                    let (verb, typed) = if *actor == party { ("out", "") } else { ("in", ": bitstring") };
                    let values: Vec<String> =
                        transfer.values.iter().map(|(name, _)| format!("{name}{typed}")).collect();
                    format!("{verb}(c_{}, ({}));", transfer.channel, values.join(", "))
                }
                Action::Send(_) => continue,
                _ if *actor != party => continue,
                Action::Fresh(name) => format!("new {name}: bitstring;"),
                Action::Let(name, term) => format!("let {name} = {} in", self.term(term)),
                Action::Check(left, right) => format!("if {} = {} then", self.term(left), self.term(right)),
                Action::Verify { key, message, signature } => {
                    format!("if verify(public({key}), {}, {signature}) then", self.term(message))
                }
                Action::Event(name, arguments) => {
                    self.declarations
                        .insert(format!("event {name}({}).", vec!["bitstring"; arguments.len() + 1].join(", ")));
                    let arguments: String =
                        arguments.iter().map(|argument| format!(", {}", self.term(argument))).collect();
                    format!("event {name}(context{arguments});")
                }
            };
            _ = writeln!(text, "    {line}");
        }
        self.declarations.insert(format!("event finished{party}(bitstring)."));
        text + &format!("    event finished{party}({RUN})\n")
    }

    fn term(&mut self, term: &Term) -> String {
        match term {
            Term::Name(name) => name.clone(),
            Term::Hash(function, arguments) => {
                self.declarations
                    .insert(format!("fun {function}({}): bitstring.", vec!["bitstring"; arguments.len()].join(", ")));
                format!(
                    "{function}({})",
                    arguments.iter().map(|argument| self.term(argument)).collect::<Vec<_>>().join(", ")
                )
            }
            Term::Keyed(operation, operands) => {
                let [key, message] = operands.each_ref().map(|operand| self.term(operand));
                match operation {
                    Operation::Mac => format!("mac({key}, {message})"),
                    Operation::Encrypt => format!("encrypt({key}, {message})"),
                    Operation::Decrypt => format!("decrypt({key}, {message})"),
                    Operation::DecryptUnchecked => format!("decrypt_unchecked({key}, {message})"),
                    Operation::Sign => format!("sign({key}, {message})"),
                    Operation::Seal => format!("seal(public({key}), {message})"),
                    Operation::Unseal => format!("unseal({key}, {message})"),
                }
            }
        }
    }
}

/// Nothing if the output does not hold one result for each query.
pub(super) fn read(model: &Model, goals: &[Goal], output: &str) -> Option<Answers> {
    // A second result, in brackets, reports on the non-injective form of the query.
    let results = regex!(r"(?m)^RESULT .*(?:\nRESULT \((?:but|even) .*)?");
    let answer = |(result, working): (regex::Match, &str)| match result.as_str() {
        result if result.contains(" is false.") => {
            Answer { outcome: Outcome::Violated, trace: narrate(model, working) }
        }
        result if result.trim_end().ends_with(" is true.") => Answer { outcome: Outcome::Holds, trace: Vec::new() },
        _ => Answer::default(),
    };
    let mut answers: Vec<Answer> = results.find_iter(output).zip(results.split(output)).map(answer).collect();
    let reachable = answers.pop()?.outcome == Outcome::Violated;
    (answers.len() == goals.len()).then_some(Answers { answers, reachable })
}

/// The transfers of the trace, and what the attacker did to each.
fn narrate(model: &Model, section: &str) -> Vec<String> {
    let trace = section.split("A trace has been found").next().unwrap_or(section);
    let (mut recorded, mut delivered) = (HashMap::<&str, Vec<Vec<&str>>>::new(), BTreeSet::new());
    let mut words = Vec::new();
    for line in regex!(r"(?m)^(in|out)\(c_(\w+), (.*?)\) (?:with|at) ").captures_iter(trace) {
        let (_, [verb, channel, tuple]) = line.extract();
        let Some((from, transfer)) = model.transfers().find(|(_, transfer)| transfer.channel == channel) else {
            continue;
        };
        let values = if transfer.values.len() > 1 { components(tuple) } else { vec![tuple] };
        let (sender, receiver, message) = (&model.parties[from], &model.parties[transfer.to], &transfer.message);
        let copies = recorded.entry(channel).or_default();
        if verb == "out" {
            words.push(format!("{sender} sends {message}."));
            copies.push(values);
            continue;
        }
        let changed = |copy: &Vec<&str>| {
            let differing =
                transfer.values.iter().zip(copy.iter().zip(&values)).filter(|(_, (sent, given))| sent != given);
            differing.map(|((_, label), _)| label.as_str()).collect::<Vec<_>>()
        };
        words.push(match copies.iter().map(changed).min_by_key(Vec::len) {
            Some(labels) if labels.is_empty() && delivered.insert(tuple) => format!("It reaches {receiver} unchanged."),
            Some(labels) if labels.is_empty() => format!("The attacker replays {message} to {receiver}."),
            Some(labels) => {
                format!("The attacker replaces {} in {message} and passes it to {receiver}.", labels.join(" and "))
            }
            None => format!("The attacker makes up {message} and sends it to {receiver}."),
        });
    }
    words
}

/// The parts of `(a,f(b,c))`.
fn components(tuple: &str) -> Vec<&str> {
    let mut depth = 0;
    let at_top_comma = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    };
    tuple.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(tuple).split(at_top_comma).collect()
}
