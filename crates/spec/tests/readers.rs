use std::io::{Cursor, Write};

use cellwitness_spec::verify::cases;
use cellwitness_spec::{Document, Graph, Result, Selection, draw};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const MINIATURE: &str = include_str!("miniature.md");
const BODY: &str = "word/document.xml";
const XML: &str = r#"<w:document><w:body>
<w:p><w:pPr><w:pStyle w:val="TOC1"/></w:pPr><w:r><w:t>5.1 Keys 12</w:t></w:r></w:p>
<w:p><w:pPr><w:pStyle w:val="Heading2"/></w:pPr><w:r><w:t>5.1</w:t><w:tab/><w:t>Keys</w:t></w:r></w:p>
<w:p><w:r><w:t>1&gt;</w:t><w:tab/><w:t>derive the K</w:t></w:r><w:r><w:t>RRCint</w:t></w:r><w:r><w:t> from the KgNB;</w:t></w:r></w:p>
</w:body></w:document>"#;

fn zipped(name: &str, contents: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, SimpleFileOptions::default()).unwrap();
    archive.write_all(contents).unwrap();
    archive.finish().unwrap().into_inner()
}

fn read(bytes: &[u8]) -> Result<Graph> {
    Ok(Graph::extract(&Document::from_bytes(bytes, "spec".as_ref())?, &Selection::default()))
}

fn refusal(bytes: &[u8]) -> String {
    read(bytes).unwrap_err().to_string()
}

#[test]
fn every_format_and_encoding_gives_the_same_edge() {
    let (docx, export) =
        (zipped(BODY, XML.as_bytes()), "5.1\tKeys\t12\r\n5.1\tKeys\r\n1>\tderive the KRRCint from the KgNB;\r\n");
    let utf_16: Vec<u8> = "\u{feff}".encode_utf16().chain(export.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let markdown = "## 5.1 Keys\n\n1\\> derive the K~RRCint~ from the K<sub>gNB</sub>;";
    let old_mac = format!("Title\r{}", markdown.replace('\n', "\r"));
    for bytes in
        [&zipped("38331.docx", &docx), &docx, export.as_bytes(), &utf_16, markdown.as_bytes(), old_mac.as_bytes()]
    {
        let edges: Vec<_> =
            read(bytes).unwrap().edges.iter().map(|edge| format!("{edge} in {}", edge.clause)).collect();
        assert_eq!(edges, ["KgNB -generate-> KRRCint in 5.1"]);
    }
}

#[test]
fn nesting_is_limited() {
    assert!(refusal(&zipped(BODY, "<a>".repeat(257).as_bytes())).contains("nests more than 256 deep"));
    let twice = zipped("outer.docx", &zipped("inner.docx", &zipped(BODY, XML.as_bytes())));
    assert!(refusal(&twice).contains("no document body"));
    assert!(refusal(&zipped("38331.doc", b"")).contains("old Word .doc"));
}

#[test]
fn unpacked_size_is_limited_whatever_the_archive_declares() {
    let declaring = |name: &str, size: u32| {
        let mut archive = zipped(name, XML.as_bytes());
        let directory = archive.windows(4).position(|start| start == b"PK\x01\x02").unwrap();
        archive[directory + 24..][..4].copy_from_slice(&size.to_le_bytes());
        archive
    };
    for name in [BODY, "part.docx"] {
        assert!(refusal(&declaring(name, 257 << 20)).contains("more than 256 MB"));
        assert!(refusal(&declaring(name, 40)).contains("damaged"));
    }
    assert!(refusal(&vec![b'a'; (64 << 20) + 1]).contains("more than 64 MB of text"));
}

#[test]
fn lines_and_clauses_are_limited() {
    let breaks = format!("<w:p><w:r>{}</w:r></w:p>", "<w:br/>".repeat(2_000_001));
    for bytes in [zipped(BODY, breaks.as_bytes()), format!("# 1 A\n{}", "|".repeat(2_000_000)).into()] {
        assert!(refusal(&bytes).contains("more than 2000000 lines"));
    }
    assert!(refusal("# 1 A\n".repeat(100_001).as_bytes()).contains("more than 100000 clauses"));
}

#[test]
fn text_that_multiplies_is_cut_short() {
    let each = |count, text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
    let keys = |letter: char| each(24, &|at| format!("K{at:02}{letter}, "));
    let pairs = format!("Derive {} from {}\n", keys('F'), keys('P')).repeat(1000);
    let (fields, aliases) = (each(800, &|at| format!("f{at} NULL,")), each(800, &|at| format!("T{at} ::= Big\n")));
    let types = format!("-- ASN1START\nBig ::= SEQUENCE {{ {fields} }}\n{aliases}");
    for text in [pairs, types, each(501, &|at| format!("See the Same word{at} IE\n"))] {
        assert!(read(format!("# 1 A\n{text}").as_bytes()).unwrap().is_cut_short);
    }
    assert!(!read(MINIATURE.as_bytes()).unwrap().is_cut_short);
}

#[test]
fn long_names_and_hidden_characters_do_not_reach_the_graph() {
    let long = "A".repeat(70_000);
    let text = format!(
        "# 1 \u{202e}A\nDerive the KgNB from the KAMF\u{1b}\u{202e}\u{ffff}.\n-- ASN1START\nT ::= SET {{ {long} NULL }}"
    );
    let graph = read(text.as_bytes()).unwrap();
    assert_eq!(graph.edges.iter().map(|edge| &edge.evidence).collect::<Vec<_>>(), ["Derive the KgNB from the KAMF."]);
    assert_eq!(graph.unparsed_definitions, 1);
    let saved = String::from_utf8(saved_graph()).unwrap().replace("RRCSetupRequest", &long);
    let graph = Graph::from_json(saved.as_bytes(), "spec".as_ref()).unwrap();
    assert!(draw::flow_text(&graph, &graph.flows).contains(&long));
}

/// `original` with some stretches cut out and some troublesome text put in.
fn damaged(original: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let insert =
        "(::=|[{}(),|#*<>~\\\\.\t\n\x00é–’]|-- ASN1START|2>|5\\.1|KgNB|RRCSetup|Annex B|</w:p>|&#x110000;|\"){0,4}";
    prop::collection::vec((any::<prop::sample::Index>(), 0..30_usize, insert), 1..12).prop_map(move |edits| {
        let mut bytes = original.clone();
        for (at, cut, text) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + cut), text.bytes());
        }
        bytes
    })
}

/// A reader either names the file in its error or gives a graph that the later stages can use.
fn survives(graph: Result<Graph>) -> bool {
    let used = graph.map(|graph| {
        _ = cases(&graph, None, &Selection::default());
        draw::graph_svg(&graph) + &draw::flow_svg(&graph, &graph.flows)
    });
    used.map_or_else(|error| error.to_string().contains("spec"), |pictures| pictures.ends_with("</svg>\n"))
}

fn saved_graph() -> Vec<u8> {
    let lines = read(MINIATURE.as_bytes())
        .unwrap()
        .records()
        .map(|record| serde_json::to_string(&record).unwrap())
        .collect::<Vec<_>>();
    lines.join("\n").into()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_markdown_and_text_never_panic(text in damaged(MINIATURE.into())) {
        let export = String::from_utf8_lossy(&text).replace("# ", "#").replace('#', "").replace("1 ", "1\t");
        prop_assert!(survives(read(&text)) && survives(read(export.as_bytes())));
    }

    #[test]
    fn damaged_word_files_never_panic(xml in damaged(XML.into()), archive in damaged(zipped(BODY, XML.as_bytes()))) {
        prop_assert!(survives(read(&zipped(BODY, &xml))) && survives(read(&archive)));
    }

    #[test]
    fn damaged_graphs_and_noise_never_panic(lines in damaged(saved_graph()), noise in any::<Vec<u8>>()) {
        prop_assert!(survives(Graph::from_json(&lines, "spec".as_ref())) && survives(read(&noise)));
    }
}
