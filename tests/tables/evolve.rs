//! `evolve`, and what `model` does with classes.

use super::{Folder, rows};

#[test]
fn two_attacks_make_two_classes_and_normal_rows_none() {
    let folder = Folder::new();
    folder.run("train train.csv --detector evolving -o before");
    assert_eq!(folder.class_of("before", "scan"), "unknown");
    folder.table("calm.csv", &[rows("normal", "", 2000, 5), rows("flood", "", 500, 6)]);
    assert!(folder.run("evolve before calm.csv -o calm").contains("new classes: 0"));

    folder.table("stream.csv", &[rows("normal", "", 300, 5), rows("scan", "", 80, 6), rows("leak", "", 60, 7)]);
    let words = folder.run("evolve before stream.csv -o after");
    assert!(words.contains("new classes: 2") && words.contains("new-1, from 80 rows: high ports ("), "{words}");
    let classes = || ["normal", "flood", "scan", "leak"].map(|kind| folder.class_of("after", kind));
    assert_eq!(classes(), ["normal", "flood", "new-1", "new-2"]);
    assert!(folder.run("evolve after stream.csv -o after").contains("new classes: 0"));

    folder.refuses("model rename after new-1 flood", "taken");
    folder.refuses("model drop after normal", "cannot be dropped");
    folder.run("model rename after new-2 leak");
    folder.run("model drop after new-1");
    folder.run("model drop after flood");
    assert_eq!(classes(), ["normal", "unknown", "unknown", "leak"]);
    assert!(folder.run("model after").contains("class leak, evolved from 60 rows"));
}

#[test]
fn a_huge_attack_does_not_hide_a_small_one() {
    let folder = Folder::new();
    folder.run("train train.csv --detector evolving --set epochs=3 -o model");
    folder.table("stream.csv", &[rows("scan", "", 20_000, 6), rows("leak", "", 40, 7)]);
    folder.run("evolve model stream.csv -o model");
    assert_eq!(["scan", "leak"].map(|kind| folder.class_of("model", kind)), ["new-1", "new-2"]);
}

#[test]
fn a_baseline_gains_trained_classes_and_keeps_those_that_evolved() {
    let folder = Folder::new();
    folder.table("clean.csv", &[rows("normal", "normal", 500, 1)]);
    folder.table("scan.csv", &[rows("scan", "", 80, 6)]);
    folder.table("floods.csv", &[rows("flood", "flood", 80, 6), rows("normal", "normal", 2, 7)]);
    folder.run("train clean.csv --detector evolving -o model");
    folder.run("evolve model scan.csv -o model");
    folder.run("train floods.csv --extend model -o model");
    assert_eq!(["normal", "flood", "scan"].map(|kind| folder.class_of("model", kind)), ["normal", "flood", "new-1"]);
}

#[test]
fn the_papers_method_reweights_and_adds_no_class() {
    let folder = Folder::new();
    folder.table("stream.csv", &[rows("scan", "", 100, 6)]);
    folder.run("train train.csv --detector evolving-paper -o model");
    let evolution = folder.json("evolve model stream.csv -o model");
    assert!(evolution["classes"] == serde_json::json!([]) && evolution["reweighted_by"]["marks"].is_array());
}
