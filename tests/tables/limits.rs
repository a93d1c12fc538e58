//! What lies past a limit is refused with its cause.

use super::Folder;

/// `names` and a label above `rows` rows of `cell`, which is given the row's number.
fn table(names: impl IntoIterator<Item = String>, rows: usize, cell: fn(usize) -> String) -> String {
    let names = Vec::from_iter(names);
    let row = |at| format!("{}{}\n", (cell(at) + ",").repeat(names.len()), at % 2);
    format!("{},label\n{}", names.join(","), (0..rows).map(row).collect::<String>())
}

fn numbers(prefix: &str, columns: usize) -> String {
    table((0..columns).map(|at| format!("{prefix}{at}")), 6, |row| row.to_string())
}

#[test]
fn wide_tables() {
    let folder = Folder::new();
    folder.write("10001.csv", numbers("a", 10_000));
    folder.write("a.csv", numbers("a", 6000));
    folder.write("b.csv", numbers("b", 6000));
    folder.write("1001.csv", numbers("a", 1001));
    folder.write("words.csv", table((0..4000).map(|at| format!("a{at}")), 6, |row| ["x", "y"][row % 2].into()));
    folder.run("train 1001.csv --set trees=2 -o wide");
    for (line, cause) in [
        ("train 10001.csv -o model", "10001.csv: it has 10001 columns"),
        ("train a.csv b.csv -o model", "b.csv: with the files before it, it has 12001 columns"),
        ("train words.csv -o model", "words.csv: the numbers and categories make more than 10000 inputs"),
        ("train 1001.csv --detector gate -o model", "at most 400 features"),
        ("train 1001.csv --detector evolving -o model", "at most 1000 inputs"),
        ("explain wide 1001.csv", "at most 1000 features can be explained"),
    ] {
        folder.refuses(line, cause);
    }
}

#[test]
fn thousands_of_columns_of_one_name_are_one_feature() {
    let folder = Folder::new();
    folder.write("same.csv", table(vec!["a".to_owned(); 9000], 6, |row| row.to_string()));
    let [_, notes] = folder.outputs("train same.csv --set trees=2 -o model", 0);
    assert!(notes.contains("on 1 features") && notes.lines().count() < 100, "{notes}");
}

#[test]
fn many_rows_of_many_categories() {
    let folder = Folder::new();
    folder.write("words.csv", table((0..98).map(|at| format!("a{at}")), 55_000, |row| format!("v{}", row % 100)));
    folder.refuses("train words.csv -o model", "55000 rows of 9898 inputs");
}

#[test]
fn large_settings_and_too_many_classes() {
    let folder = Folder::new();
    folder.refuses("train train.csv --detector node --set trees=2000 -o model", "more than 33554432 weights");
    folder.write("many.csv", format!("a,label\n{}", (0..65).map(|at| format!("1,{at}\n")).collect::<String>()));
    folder.refuses("train many.csv -o model", "more than 64 values");
    folder.write("200.csv", numbers("a", 200));
    folder.run("train 200.csv --set trees=2 -o model");
    folder.refuses("explain model 200.csv --samples 1000000", "at most 671088 samples");
}
