//! Model files.

use cellwitness_store::{Archive, Kind};

use super::{Folder, rows};

/// Written by the first release. They must keep opening, so never write them again.
#[test]
fn stored_models_still_open_and_score() {
    let folder = Folder::new();
    folder.write("auto", include_bytes!("fixtures/auto.model"));
    folder.write("evolved", include_bytes!("fixtures/evolved.model"));
    assert_eq!(["normal", "flood"].map(|kind| folder.class_of("auto", kind)), ["normal", "flood"]);
    assert_eq!(["normal", "flood", "scan"].map(|kind| folder.class_of("evolved", kind)), ["normal", "flood", "new-1"]);
}

#[test]
fn damaged_newer_and_foreign_files_are_refused() {
    let (folder, whole) = (Folder::new(), include_bytes!("fixtures/auto.model"));
    let changed = |at: usize| [&whole[..at], &[whole[at] ^ 2], &whole[at + 1..]].concat();
    for (bytes, cause) in [
        (changed(0), "model is not a cellwitness model"),
        (changed(9), "upgrade cellwitness"),
        (changed(500), "model is damaged"),
        (whole[..whole.len() / 2].to_vec(), "model is damaged"),
    ] {
        folder.write("model", bytes);
        for line in ["score model test.csv", "explain model test.csv", "model model"] {
            folder.refuses(line, cause);
        }
    }
}

#[test]
fn training_does_not_replace_a_model_that_it_cannot_carry_over() {
    let (folder, mut newer) = (Folder::new(), include_bytes!("fixtures/auto.model").to_vec());
    newer[9] = 1;
    folder.write("model", &newer);
    folder.refuses("train train.csv -o model", "would be lost");
    assert!(folder.read("model") == newer);
}

#[test]
fn other_sections_survive_every_command() {
    let (folder, mut archive) = (Folder::new(), Archive::new(Kind::Model));
    archive.put("other", &"kept").unwrap();
    archive.save(&folder.path("model")).unwrap();
    folder.refuses("score model test.csv", "holds no detector");
    folder.table("stream.csv", &[rows("scan", "", 80, 6)]);
    folder.run("train train.csv --detector evolving --set epochs=2 -o model");
    folder.run("evolve model stream.csv -o evolved");
    folder.run("model rename evolved new-1 scan");
    assert_eq!(
        Archive::open(&folder.path("evolved"), Kind::Model).unwrap().get("other").unwrap(),
        Some("kept".to_owned())
    );
}
