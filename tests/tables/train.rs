//! `train`, `score` and `explain`.

use cellwitness_learn::Kind;

use super::{Folder, HEADER, rows};

fn brief(kind: Kind) -> &'static str {
    match kind {
        Kind::Auto | Kind::BoostedTrees | Kind::Hatt => "",
        _ => "--set epochs=25 --set rate=0.005",
    }
}

#[test]
fn every_detector_learns_scores_each_row_alone_and_explains() {
    let folder = Folder::new();
    let test = String::from_utf8(folder.read("test.csv")).unwrap();
    folder.table("last.csv", &[test.lines().last().unwrap().into()]);
    for &kind in Kind::ALL {
        folder.run(&format!("train train.csv --detector {kind} {} -o model", brief(kind)));
        let verdicts = folder.verdicts("model", "test.csv");
        let (normal, floods) = verdicts.split_at(50);
        let outscored: usize = floods.iter().map(|flood| normal.iter().filter(|row| row.0 < flood.0).count()).sum();
        assert!(outscored > 2400, "{kind} has an AUC of {outscored} / 2500");
        assert!(floods.iter().filter(|(_, class)| class == "flood").count() >= 45, "{kind}: {floods:?}");
        if kind != Kind::EvolvingPaper {
            assert_eq!(folder.verdicts("model", "last.csv")[0], floods[49], "{kind}");
        }

        let explanation = folder.json("explain model test.csv --row 100");
        let parts = explanation["contributions"].as_array().unwrap();
        let sum: f64 = parts.iter().map(|part| part["contribution"].as_f64().unwrap()).sum();
        let (score, base) = (explanation["score"].as_f64().unwrap(), explanation["base"].as_f64().unwrap());
        assert!(parts.len() == 6 && (base + sum - score).abs() < 1e-5 * score.max(1.0), "{kind}: {explanation}");
    }
}

#[test]
fn the_model_depends_on_the_seed_and_not_on_the_threads() {
    let folder = Folder::new();
    folder.table("stream.csv", &[rows("normal", "", 600, 5), rows("scan", "", 60, 6)]);
    let after = |lines: &[&str], threads| {
        for line in lines {
            assert!(folder.command(line).env("RAYON_NUM_THREADS", threads).output().unwrap().status.success());
        }
        folder.read("model")
    };
    let evolving = ["train train.csv --detector evolving --set epochs=3 -o model", "evolve model stream.csv -o model"];
    for lines in [&["train train.csv -o model"][..], &["train train.csv --detector node -o model"], &evolving] {
        assert!(after(lines, "1") == after(lines, "3"), "{lines:?}");
    }
    assert!(after(&["train train.csv -o model"], "1") != after(&["train train.csv --seed 1 -o model"], "1"));
}

#[test]
fn unlabelled_rows_identifiers_and_selection_are_reported() {
    let folder = Folder::new();
    folder.table("more.csv", &[rows("normal", "", 200, 5)]);
    let [_, notes] = folder.outputs("train train.csv more.csv --select 2 -o model", 0);
    for expected in ["remarks: \"Src IP\"", "selected 2 of 6", "300 normal, 40 flood, 200 unlabelled"] {
        assert!(notes.contains(expected), "{notes}");
    }
    assert_eq!(folder.class_of("model", "flood"), "flood");
}

#[test]
fn attacks_alone_can_be_labelled_and_several_kinds_are_told_apart() {
    let folder = Folder::new();
    folder.table("few.csv", &[rows("normal", "", 400, 1), rows("flood", "flood", 10, 2), rows("scan", "scan", 10, 3)]);
    folder.run("train few.csv --normal ok -o model");
    assert_eq!(["normal", "flood", "scan"].map(|kind| folder.class_of("model", kind)), ["ok", "flood", "scan"]);
}

#[test]
fn a_stated_rate_of_false_alarms_holds_on_fresh_rows() {
    let folder = Folder::new();
    folder.table("clean.csv", &[rows("normal", "normal", 3000, 1)]);
    folder.table("fresh.csv", &[rows("normal", "", 3000, 2)]);
    let scaled = "--set epochs=2 --false-alarms 0.05";
    folder.run(&format!("train clean.csv train.csv --detector devnet {scaled} -o model"));
    let flagged = folder.verdicts("model", "fresh.csv").iter().filter(|(_, class)| class != "normal").count();
    assert!((75..225).contains(&flagged), "{flagged} of 3000");
}

#[test]
fn a_long_table_is_scored_in_order_and_a_late_fault_leaves_no_output() {
    let folder = Folder::new();
    folder.run("train train.csv --set trees=20 -o model");
    let short = [rows("normal", "", 50, 3), rows("flood", "", 50, 4)].concat();
    folder.table("long.csv", &[short.repeat(700)]);
    let expected = folder.verdicts("model", "test.csv");
    let found = folder.verdicts("model", "long.csv test.csv");
    assert!(found.len() == 70_100 && found.chunks(100).all(|part| part == expected));

    folder.table("long.csv", &[short.repeat(700), "x,many,1,1,1,1,web,\n".into()]);
    folder.refuses("score model long.csv", "long.csv, row 70001: column \"packets\"");
}

#[test]
fn any_row_of_a_long_table_is_explained_as_it_is_alone() {
    let folder = Folder::new();
    folder.run("train train.csv --set trees=20 -o model");
    let (calm, flood) = (rows("normal", "", 100, 3).repeat(300), rows("flood", "", 1, 4));
    folder.table("long.csv", &[calm.clone(), flood.clone(), calm]);
    folder.table("one.csv", &[flood]);
    let mut expected = folder.json("explain model one.csv");
    expected["row"] = 30_001.into();
    assert_eq!(folder.json("explain model long.csv"), expected);
    assert_eq!(folder.json("explain model long.csv --row 30001"), expected);
}

#[test]
fn a_class_name_is_no_formula_and_no_terminal_command() {
    let folder = Folder::new();
    folder.table("odd.csv", &[rows("normal", "normal", 50, 1), rows("flood", "=A1\u{1b}[2J", 10, 2)]);
    folder.run("train odd.csv -o model");
    assert_eq!(folder.class_of("model", "flood"), "'=A1\\u{1b}[2J");
}

#[test]
fn mistakes_are_named() {
    let folder = Folder::new();
    folder.table("clean.csv", &[rows("normal", "normal", 50, 1)]);
    folder.write("narrow.csv", HEADER.replace("ports", "doors"));
    folder.run("train train.csv -o model");
    let before = folder.read("train.csv");
    for (line, cause) in [
        ("train clean.csv -o other", "single class"),
        ("train train.csv --label verdict -o other", "train.csv has no column \"verdict\""),
        ("train train.csv --normal benign -o other", "no row is labelled \"benign\""),
        ("train train.csv --set depth=3 -o other", "auto has no setting \"depth\""),
        ("train train.csv --set trees=0 -o other", "from 1 to"),
        ("train train.csv --false-alarms 5 -o other", "between 0 and 1"),
        ("train absent.csv -o other", "cannot read absent.csv"),
        ("train model -o other", "not CSV"),
        ("train train.csv -o ./train.csv", "would overwrite"),
        ("train train.csv -o absent/model", "cannot write absent/model"),
        ("score model narrow.csv", "narrow.csv has no column \"ports\""),
        ("explain model test.csv --row 101", "no row 101"),
        ("evolve model test.csv -o other", "cannot evolve"),
    ] {
        folder.refuses(line, cause);
    }
    assert!(folder.read("train.csv") == before && !folder.path("other").exists());
}
