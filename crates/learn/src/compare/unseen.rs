//! Leaves one family of attacks out of training, shows it unlabelled among normal rows, and tests on fresh rows.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::{Comparison, Confusion, Done, Entry, Outcome, options_for_each, run_all, share, timed};
use crate::encoding::{Encoder, Scaling};
use crate::labels::{Groups, same_name};
use crate::wording::listed;
use crate::{Detector, Error, EvolveOptions, Kind, Labels, Options, Random, Result, Reweighting, Table};

const LEAST_FAMILY: usize = 100;
const MOST_NORMAL: usize = 8000;
const MOST_KNOWN: usize = 1000;
const MOST_SHOWN: usize = 400;

/// Row numbers for one trial.
struct Trial {
    training: Vec<usize>,
    stream: Vec<usize>,
    attacks: Vec<usize>,
    normal: Vec<usize>,
    known: Vec<usize>,
}

/// A family is a label, or a word that labels share. With none given, each label with enough rows is one.
pub fn unseen(
    table: &Table,
    labels: &Labels,
    kinds: &[Kind],
    options: &Options,
    families: &[String],
    done: Done,
) -> Result<Comparison> {
    let (mut random, mut notes) = (Random::seed_from_u64(options.seed), Vec::new());
    let groups = distinct_rows(table, labels, options, &mut random, &mut notes)?;
    let large = (1..labels.names.len()).filter(|&class| groups.classes[class].len() >= LEAST_FAMILY);
    let families =
        if families.is_empty() { large.map(|class| labels.names[class].clone()).collect() } else { families.to_vec() };
    let trials: Vec<_> =
        families.iter().map(|family| Trial::new(labels, &groups, family, &mut random)).collect::<Result<_>>()?;
    if trials.is_empty() {
        return Err(Error::Labels(format!("no attack has {LEAST_FAMILY} distinct rows")));
    }

    let entrants = options_for_each(kinds, options)?;
    let jobs: Vec<_> = entrants.iter().flat_map(|options| trials.iter().map(move |trial| (options, trial))).collect();
    let results = run_all(&jobs, done, |(options, trial)| trial.run(table, labels, options))?;
    let mut entries = Vec::new();
    for (options, results) in entrants.iter().zip(results.chunks(trials.len())) {
        let entry = |(at, &(name, _)): (usize, &Variant)| {
            Entry::new(options.kind, name.map(String::from), results.iter().map(|outcomes| &outcomes[at]))
        };
        entries.extend(variants(options.kind).iter().enumerate().map(entry));
    }
    Ok(Comparison { trials: families, entries, notes })
}

/// Its name, and how it evolves if it does.
type Variant = (Option<&'static str>, Option<Reweighting>);

fn variants(kind: Kind) -> &'static [Variant] {
    match kind {
        Kind::Evolving | Kind::EvolvingPaper => &[
            (Some("not evolved"), None),
            (Some("growing weights"), Some(Reweighting::Growing)),
            (Some("equation 3"), Some(Reweighting::Paper)),
            (Some("no reweighting"), Some(Reweighting::None)),
        ],
        _ => &[(None, None)],
    }
}

/// Flow tables repeat rows, and a test row that is also a training row would flatter every detector.
fn distinct_rows(
    table: &Table,
    labels: &Labels,
    options: &Options,
    random: &mut Random,
    notes: &mut Vec<String>,
) -> Result<Groups> {
    let rows =
        Encoder::fit(table, labels.column.as_deref(), &options.columns, Scaling::Logarithmic, notes)?.encode(table)?;
    let (mut groups, mut seen, mut repeats) = (labels.groups(random), foldhash::HashSet::default(), 0);
    for members in &mut groups.classes {
        let is_repeat =
            |row: &mut usize| !seen.insert(rows.row(*row).iter().map(|value| value.to_bits()).collect::<Vec<_>>());
        repeats += members.extract_if(.., is_repeat).count();
    }
    notes.push(format!("rows that repeat another, left out: {repeats}"));
    Ok(groups)
}

impl Trial {
    fn new(labels: &Labels, groups: &Groups, family: &str, random: &mut Random) -> Result<Self> {
        let exact = labels.names.iter().any(|name| same_name(name, family));
        let has_word =
            |name: &str| name.split(|letter: char| !letter.is_alphanumeric()).any(|word| same_name(word, family));
        let normal = &groups.normal()[..groups.normal().len().min(MOST_NORMAL)];
        let (half, quarter) = (normal.len() / 2, normal.len() / 4);
        let (mut training, mut known, mut left_out) = (normal[..half].to_vec(), Vec::new(), Vec::new());
        for (name, rows) in labels.names.iter().zip(&groups.classes).skip(1) {
            if if exact { same_name(name, family) } else { has_word(name) } {
                left_out.extend(rows);
            } else if rows.len() >= LEAST_FAMILY {
                let (trained, rest) = rows.split_at(MOST_KNOWN.min(rows.len() / 2));
                training.extend(trained);
                known.extend(rest.iter().take(MOST_KNOWN / 2));
            }
        }
        if left_out.len().min(normal.len()) < LEAST_FAMILY {
            let counts = format!("{family:?} has {} distinct rows and normal has {}", left_out.len(), normal.len());
            return Err(Error::Labels(format!(
                "{counts}, and each needs {LEAST_FAMILY}; the labels are {}",
                listed(&labels.names)
            )));
        }
        left_out.shuffle(random);
        let (shown, rest) = left_out.split_at(MOST_SHOWN.min(left_out.len() / 2));
        let mut stream = [&normal[half..half + quarter], shown].concat();
        stream.shuffle(random);
        Ok(Self {
            training,
            stream,
            attacks: rest[..rest.len().min(quarter)].to_vec(),
            normal: normal[half + quarter..].to_vec(),
            known,
        })
    }

    fn run(&self, table: &Table, labels: &Labels, options: &Options) -> Result<Vec<Outcome>> {
        let [training, stream, attacks, normal, known] =
            [&self.training, &self.stream, &self.attacks, &self.normal, &self.known].map(|rows| table.pick(rows));
        let (trained, training_seconds) =
            timed(|| Detector::train(&training, &labels.pick(&self.training), options, &|_| ()))?;
        let test = |&(_, reweighting): &Variant| {
            let mut detector = trained.clone();
            if reweighting.is_some() {
                detector.evolve(&stream, EvolveOptions { reweighting, seed: options.seed })?;
            }
            let ((attacks, normal), seconds) = timed(|| Ok((detector.score(&attacks)?, detector.score(&normal)?)))?;
            let is_new = |name| detector.class(name).is_some_and(|class| class.fingerprint.is_some());
            let truth = self.known.iter().filter_map(|&row| labels.of_row[row]).map(|class| &labels.names[class]);
            let right =
                detector.score(&known)?.iter().zip(truth).filter(|(verdict, name)| verdict.class == *name).count();
            let confusion = Confusion::of(&attacks, &normal);
            let others = [
                ("false alarms", share(confusion.false_alarms, normal.len())),
                ("in new class", share(attacks.iter().filter(|verdict| is_new(verdict.class)).count(), attacks.len())),
                ("known right", share(right, known.len())),
            ];
            let seconds_per_row = seconds / (attacks.len() + normal.len()) as f64;
            Ok(Outcome { metrics: [confusion.metrics(), others].concat(), training_seconds, seconds_per_row })
        };
        variants(options.kind).iter().map(test).collect()
    }
}
