//! Tables as spreadsheets and flow tools write them.

use super::{Folder, rows};

#[test]
fn a_table_saved_by_a_spreadsheet_scores_the_same() {
    let folder = Folder::new();
    folder.run("train train.csv -o model");
    let test = String::from_utf8(folder.read("test.csv")).unwrap();
    let reversed =
        |line: &str| line.rsplit(',').collect::<Vec<_>>().join(";").replace('.', ",").to_uppercase() + "\r\n";
    folder.write(
        "saved.csv",
        format!("\u{feff}Flows of Monday;;\r\n;;\r\n{}", test.lines().map(reversed).collect::<String>()),
    );
    assert_eq!(folder.run("score model saved.csv"), folder.run("score model test.csv"));

    folder.table("odd.csv", &["x,NaN,Infinity,,-inf,1e300,gopher,\n".into()]);
    assert!(matches!(folder.verdicts("model", "odd.csv")[..], [(0.0..=1.0, _)]));
}

/// Flows under `header`: a time, a mean gap, the forward header length twice, a window size and a label.
fn flows(header: &str, no_window: &str) -> String {
    let row = |at: usize| {
        let time = ["5/7/2017 2:42", "05/07/2017 09:10:11"][at % 2];
        let (window, label) = if at.is_multiple_of(4) { (no_window, "DoS") } else { ("29200", "BENIGN") };
        format!("{time},{},{length},{length},{window},{label}\n", at * 37 % 101, length = 20 + at % 3)
    };
    format!("{header}\n{}", (0..80).map(row).collect::<String>())
}

const ORIGINAL: &str = " Timestamp, Flow IAT Mean, Fwd Header Length, Fwd Header Length, Init_Win_bytes_forward, Label";

#[test]
fn a_raw_flow_table_is_repaired_and_its_times_are_not_guessed() {
    let folder = Folder::new();
    folder.write("raw.csv", flows(ORIGINAL, "-1"));
    let [_, notes] = folder.outputs("train raw.csv -o model", 0);
    assert!(notes.contains("\"Fwd Header Length\" is repeated") && notes.contains("remarks: \"Timestamp\""), "{notes}");
    let features = serde_json::json!(["Flow IAT Mean", "Fwd Header Length", "FWD Init Win Bytes"]);
    assert_eq!(folder.json("model model")["features"], features);
    assert!(folder.run("explain model raw.csv --row 1").contains("FWD Init Win Bytes is missing"));

    folder.write("short.csv", flows("time,flow_iat_mean,fwd_header_len,other,init_fwd_win_byts,label", ""));
    assert_eq!(folder.run("score model short.csv"), folder.run("score model raw.csv"));
}

#[test]
fn a_model_records_whose_flow_features_it_knows() {
    let folder = Folder::new();
    folder.write("raw.csv", flows(ORIGINAL, "-1"));
    folder.write(
        "corrected.csv",
        flows("Timestamp,Flow IAT Mean,Fwd Header Length,ICMP Type,FWD Init Win Bytes,Label", ""),
    );
    folder.run("train raw.csv -o model");
    assert_eq!(folder.json("model model")["definitions"], "original");
    let notes = |table: &str| folder.outputs(&format!("score model {table}"), 0)[1].contains("has the corrected ones");
    assert!(notes("corrected.csv") && !notes("raw.csv"));
}

#[test]
fn an_unknown_category_is_pointed_out_once() {
    let folder = Folder::new();
    folder.run("train train.csv --set trees=5 -o model");
    folder.table("long.csv", &[rows("normal", "", 100, 3).replace("mail", "gopher").repeat(400)]);
    let notes = |table: &str| folder.outputs(&format!("score model {table}"), 0)[1].matches("such as gopher").count();
    assert_eq!([notes("long.csv"), notes("test.csv")], [1, 0]);
}

#[test]
fn numbers_with_signs_or_units_are_not_taken_for_identifiers() {
    let folder = Folder::new();
    for form in ["(#)", "#-", "#%", "$#"] {
        let row = |at: usize| format!("{at},{},{}\n", form.replace('#', &at.to_string()), at % 2);
        folder.write("odd.csv", format!("calls,balance,label\n{}", (0..40).map(row).collect::<String>()));
        folder.refuses("train odd.csv -o model", "odd.csv, row 1: column \"balance\" holds numbers");
    }
}
