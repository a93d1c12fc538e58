//! Models and checkpoints whose checksum is right but whose contents are not.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cellwitness_learn::{Detector, EvolveOptions, Evolver, Kind, Table};
use serde_json::{Value, json};

use super::{COLUMNS, UDP_FLOOD, near, trained};

const SMALL: &str = "epochs=1 filters=2 units=2 width=4 hidden=2 layers=2";

/// The path of every part, but for those far down long lists.
fn places(value: &Value, path: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, part)| places(part, format!("{path}/{name}"), found)),
        Value::Array(parts) => {
            (0..parts.len().min(3)).for_each(|at| places(&parts[at], format!("{path}/{at}"), found));
        }
        _ => (),
    }
    found.push(path);
}

/// Gives `load_and_use` each copy of `whole` that has one part changed, and lists those that make it panic.
fn panics(whole: &Value, load_and_use: impl Fn(Value)) -> Vec<String> {
    let (mut paths, mut panics) = (Vec::new(), Vec::new());
    places(whole, String::new(), &mut paths);
    let numbers = [json!(0), json!(1), json!(-1), json!(70_000), json!(u64::MAX), json!(3e38)];
    for (path, number) in paths.iter().flat_map(|path| numbers.iter().map(move |number| (path, number))) {
        let mut changed = whole.clone();
        match (changed.pointer_mut(path).unwrap(), number.as_u64()) {
            (Value::Array(parts), Some(length @ ..2)) => parts.truncate(length as usize),
            (part @ Value::Number(_), _) => *part = number.clone(),
            _ => continue,
        }
        panics.extend(
            catch_unwind(AssertUnwindSafe(|| load_and_use(changed))).err().map(|_| format!("{path} = {number}")),
        );
    }
    panics
}

#[test]
fn a_model_with_any_one_part_changed_is_refused_or_works() {
    let stream = Table::from_rows(&COLUMNS, near(UDP_FLOOD, 20, 3));
    for (kind, settings) in [
        (Kind::Auto, "trees=2"),
        (Kind::Hatt, ""),
        (Kind::DevNet, "epochs=1"),
        (Kind::Gate, "epochs=1 stages=1 trees=1 depth=2"),
        (Kind::CnnBiLstm, "epochs=1 filters=2 units=2"),
        (Kind::Evolving, SMALL),
        (Kind::EvolvingPaper, SMALL),
    ] {
        let mut detector = trained(kind, settings);
        _ = detector.evolve(&stream, EvolveOptions::default());
        let panics = panics(&serde_json::to_value(&detector).unwrap(), |changed| {
            if let Ok(mut detector) = serde_json::from_value::<Detector>(changed) {
                _ = (detector.score(&stream), detector.explain(&stream, 0, 1));
                _ = detector.evolve(&stream, EvolveOptions::default());
            }
        });
        assert!(panics.is_empty(), "{kind}: {panics:#?}");
    }
}

#[test]
fn an_evolver_with_any_one_part_changed_is_refused_or_works() {
    let (mut evolver, rows) = (Evolver::new(trained(Kind::Evolving, SMALL), &COLUMNS).unwrap(), near(UDP_FLOOD, 20, 3));
    evolver.push_all(rows.iter().zip(0_u8..));
    let mut whole = serde_json::to_value(&evolver).unwrap();
    let detector = whole["detector"].take();
    let panics = panics(&whole, |mut changed| {
        changed["detector"] = detector.clone();
        if let Ok(mut evolver) = serde_json::from_value::<Evolver<u8>>(changed) {
            evolver.push_all(rows.iter().zip(0..));
            evolver.evolve();
        }
    });
    assert!(panics.is_empty(), "{panics:#?}");

    whole["detector"] = serde_json::to_value(trained(Kind::Auto, "trees=2")).unwrap();
    assert!(serde_json::from_value::<Evolver<u8>>(whole).is_err());
}

#[test]
fn what_would_hang_exhaust_memory_or_flag_nothing_is_refused() {
    const PLAN: &str = "/scorer/Binary/model/Network/plan";
    let forest = serde_json::to_value(trained(Kind::Auto, "trees=2")).unwrap();
    let network = serde_json::to_value(trained(Kind::CategoryEmbedding, "epochs=1")).unwrap();
    for (whole, path, value) in [
        (&forest, "/scorer/Binary/model/Forest/steps/1/2".into(), json!(0)),
        (&forest, "/scorer/Binary/model/Forest/roots".into(), json!([1, 1])),
        (&forest, "/kind".into(), json!("evolving")),
        (&forest, "/settings".into(), json!({"trees": [2], "leaf-share": [0.1], "heads": [], "width": []})),
        // As a 32-bit number it is infinite.
        (&forest, "/threshold".into(), json!(1e300)),
        (&forest, "/typical/0".into(), json!(1e300)),
        (&network, format!("{PLAN}/settings/layers"), json!(vec![2048; 16])),
        (&network, format!("{PLAN}/layout/numbers"), json!(1_u64 << 40)),
        (&network, format!("{PLAN}/layout/categories"), json!([u64::MAX, u64::MAX])),
        (&network, "/scorer/Binary/model/Network/weights/0/0".into(), json!(1e300)),
    ] {
        let mut changed = whole.clone();
        *changed.pointer_mut(&path).unwrap() = value;
        assert!(serde_json::from_value::<Detector>(changed).is_err(), "{path}");
    }
}
