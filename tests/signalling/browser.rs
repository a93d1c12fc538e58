//! The report in a real browser.

use cellwitness_wire::protocols::Tree;

use crate::outputs::with_hostile_text;
use crate::script::Script;
use crate::{Bench, everything_in, passes};

/// The page after its own script has run, and then `script`.
fn rendered(bench: &Bench, script: &str) -> String {
    bench.write("page.html", [bench.read("report.html"), format!("<script>{script}</script>").into()].concat());
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let is_root = std::os::unix::fs::MetadataExt::uid(&bench.path("page.html").metadata().unwrap()) == 0;
    let mut chromium = bench.program("chromium");
    chromium
        .args(quiet.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", bench.path("profile").display()));
    passes(chromium.arg("--dump-dom").arg(format!("file://{}", bench.path("page.html").display())))
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_on_a_tile_filters_the_findings_and_the_worst_is_open() {
    let bench = Bench::new();
    bench.run("simulate roaming --subscribers 100 -o net");
    let mut findings = bench.records(&format!("scan {} --report report.html", everything_in("net")));
    findings.pop();
    let blocked = findings.iter().filter(|finding| finding["outcome"] == "blocked").count();
    let page = rendered(&bench, "document.querySelector('.tile.blocked').click()");
    assert!(blocked > 0 && page.contains(&format!(">{blocked} of {}<", findings.len())));
    assert!(page.contains(" open=\"\"") && page.contains("class=\"ladder\"") && page.contains("<mark"));
}

#[test]
#[ignore = "needs Chromium"]
fn markup_in_a_capture_is_not_run() {
    let bench = with_hostile_text();
    bench.run("scan hostile.pcapng --report report.html");
    let page = rendered(&bench, "document.body.dataset.images = document.images.length");
    assert!(page.contains("data-images=\"0\"") && page.contains("<title>1 alert"));
}

#[test]
fn with_a_hundred_thousand_findings_the_page_is_small_and_says_what_it_left_out() {
    let bench = Bench::new();
    let hostile = |script: Script, index| {
        script.subscriber(index).update("mme.epc.mnc001.mcc505.3gppnetwork.org", Tree::default())
    };
    bench.write("many.pcapng", (0..100_000).fold(Script::default(), hostile).capture());
    assert!(bench.run("scan many.pcapng --report report.html").contains("100,000 alerts"));
    let page = String::from_utf8(bench.read("report.html")).unwrap();
    assert!(page.len() < 10_000_000 && page.contains("Of 100,000 findings, this page lists the worst"));
}
