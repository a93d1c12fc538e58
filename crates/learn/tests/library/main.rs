//! The library on rows in memory, as `scan` uses it.

mod damage;

use cellwitness_learn::{Detector, Evolver, Kind, Labels, Options, Random, RowScorer, Table};
use rand::{Rng, SeedableRng};

const COLUMNS: [&str; 5] = ["Protocol", "packets", "bytes", "seconds", "FWD Init Win Bytes"];
const NORMAL: [f64; 5] = [6.0, 20.0, 9000.0, 30.0, 500.0];
const TCP_FLOOD: [f64; 5] = [6.0, 9000.0, 4e6, 30.0, 500.0];
const UDP_FLOOD: [f64; 5] = [17.0, 9000.0, 4e6, 3000.0, 500.0];

fn near(centre: [f64; 5], count: usize, seed: u64) -> Vec<[f64; 5]> {
    let mut random = Random::seed_from_u64(seed);
    let mut value = |at: usize| if at == 0 { centre[0] } else { centre[at] * random.random_range(0.5..1.5) };
    (0..count).map(|_| std::array::from_fn(&mut value)).collect()
}

fn trained(kind: Kind, settings: &str) -> Detector {
    let table = Table::from_rows(&COLUMNS, [near(NORMAL, 40, 1), near(TCP_FLOOD, 10, 2)].concat());
    let labels = Labels::from_names((0..50).map(|at| Some(if at < 40 { "normal" } else { "flood" })), None).unwrap();
    let options =
        Options { kind, settings: settings.split_whitespace().map(String::from).collect(), ..Options::default() };
    Detector::train(&table, &labels, &options, &|_| ()).unwrap()
}

fn evolver() -> Evolver<usize> {
    let baseline = Detector::baseline(&Table::from_rows(&COLUMNS, near(NORMAL, 2000, 1)), 0, &|_| ());
    Evolver::new(baseline.unwrap(), &COLUMNS).unwrap()
}

#[test]
fn a_row_in_memory_scores_as_it_does_in_a_table() {
    fn is_shareable(_: &(impl Send + Sync)) {}
    let (detector, rows) = (trained(Kind::Auto, ""), [TCP_FLOOD, NORMAL, [6.0, f64::NAN, f64::INFINITY, 0.0, -1.0]]);
    let names = ["Init_Win_bytes_forward", "Seconds", "extra", "BYTES", "packets", "protocol"];
    let scorer = RowScorer::new(detector.clone(), &names).unwrap();
    is_shareable(&scorer);
    for (row, expected) in rows.iter().zip(detector.score(&Table::from_rows(&COLUMNS, rows)).unwrap()) {
        let shuffled = [row[4], row[3], 7.0, row[2], row[1], row[0]];
        assert_eq!((scorer.score(&shuffled), scorer.explain(&shuffled).score), (expected, expected.score));
    }
    assert!(detector.accepts(&names) && !detector.accepts(&names[1..]));
}

#[test]
fn bursts_of_normal_rows_make_no_class_and_each_flood_makes_one() {
    let mut evolver = evolver();
    let burst = [6.0, 45.0, 9000.0, 70.0, 500.0];
    assert!(evolver.push_all(near(burst, 500, 2).into_iter().zip(0..)).iter().all(|verdict| !verdict.flagged));
    assert!(evolver.evolve().is_empty());

    for (flood, name) in [(TCP_FLOOD, "new-1"), (UDP_FLOOD, "new-2")] {
        evolver.push_all(near(NORMAL, 100, 3).into_iter().chain(near(flood, 60, 4)).zip(0..));
        let formed = evolver.evolve();
        assert_eq!((formed.len(), &*formed[0].name, &formed[0].members), (1, name, &(100..160).collect()));
        assert_eq!(evolver.push(&flood, 0).class, name);
    }
    assert_eq!(evolver.push(&NORMAL, 0).class, "normal");
}

#[test]
fn a_flood_that_drifts_widens_its_class() {
    let mut evolver = evolver();
    let mut formed = Vec::new();
    for step in 0..4 {
        let flood = [6.0, 9000.0 * 30_f64.powi(step), 4e6, 30.0, 500.0];
        evolver.push_all(near(flood, 60, step as u64).into_iter().zip(0..));
        formed.extend(evolver.evolve().into_iter().map(|class| (class.name, class.widened)));
    }
    assert!(formed.len() > 1 && formed[1..].iter().all(|(name, widened)| name == "new-1" && *widened), "{formed:?}");
}

#[test]
fn floods_past_the_limit_of_classes_are_counted_and_stay_unknown() {
    let mut evolver = evolver();
    let flood = |at: i32| {
        [
            f64::from(20 + at),
            9e3 * 1e2_f64.powi(at % 5),
            4e6 * 1e2_f64.powi(at / 5 % 4),
            3e3 * 1e2_f64.powi(at / 20),
            500.0,
        ]
    };
    for at in 0..65 {
        evolver.push_all(near(flood(at), 30, 1).into_iter().zip(0..));
        evolver.evolve();
    }
    assert_eq!((evolver.detector().classes().len(), evolver.over_limit()), (1 + 64, 1));
    assert_eq!(evolver.push(&flood(64), 0).class, "unknown");
}

#[test]
fn an_evolver_goes_on_the_same_after_a_checkpoint() {
    let (mut first, rows) = (evolver(), near(TCP_FLOOD, 50, 2));
    first.push_all(rows[..10].iter().zip(0..));
    let mut second: Evolver<usize> = serde_json::from_value(serde_json::to_value(&first).unwrap()).unwrap();
    first.push_all(rows[10..].iter().zip(10..));
    rows[10..].iter().zip(10..).for_each(|(row, tag)| _ = second.push(row, tag));
    assert_eq!([&mut first, &mut second].map(|evolver| evolver.evolve()[0].members.len()), [50, 50]);
    assert!(serde_json::to_value(&first).unwrap() == serde_json::to_value(&second).unwrap());
}
