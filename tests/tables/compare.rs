//! `compare`.

use super::{Folder, rows};

#[test]
fn a_study_gives_every_metric_for_every_split_and_amount() {
    let folder = Folder::new();
    folder.table("more.csv", &[rows("normal", "", 400, 5)]);
    let study = folder.json("compare train.csv more.csv --detectors auto boosted-trees --splits 3 --unlabelled 0.5");
    let entries = study["entries"].as_array().unwrap();
    assert_eq!((entries.len(), &entries[0]["variant"]), (3, &"0.5x unlabelled".into()));
    for metric in entries.iter().flat_map(|entry| entry["metrics"].as_array().unwrap()) {
        assert!(metric["values"].as_array().unwrap().len() == 3 && metric["mean"].as_f64() > Some(0.9), "{metric}");
    }

    folder.write("splits.json", "[[0, 1, 339], [2, 338]]");
    assert!(folder.run("compare train.csv --detectors auto --test-rows splits.json").contains("over 2 splits"));
    folder.write("splits.json", "[[340]]");
    folder.refuses("compare train.csv --test-rows splits.json", "test row 340");
    folder.refuses("compare train.csv --report train.csv", "would overwrite");
}

#[test]
fn an_unseen_family_is_learned_and_its_name_stays_text_in_the_report() {
    let folder = Folder::new();
    let parts = [rows("normal", "normal", 800, 1), rows("flood", "flood", 200, 2), rows("scan", "<img>", 200, 3)];
    folder.table("all.csv", &parts);
    let trial =
        folder.json("compare all.csv --unseen <img> --detectors evolving hatt --report out.html --plot out.svg");
    let in_new_class = |entry: usize| trial["entries"][entry]["metrics"][4]["mean"].as_f64().unwrap();
    assert!(in_new_class(0) == 0.0 && in_new_class(1) > 0.95 && in_new_class(4) == 0.0, "{trial}");

    let page = String::from_utf8(folder.read("out.html")).unwrap();
    assert!(page.contains("&lt;img&gt;") && !page.contains("<img") && page.contains("<b>100.0</b>"), "{page}");
    assert!(page.matches("<svg").count() == 2 && folder.read("out.svg").starts_with(b"<svg"));
}
