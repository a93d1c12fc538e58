//! A specification, to its graph, its pictures and its prover models. XML is first packed as a Word file.

#![no_main]

use std::io::{Cursor, Write};

use cellwitness_spec::{Document, Graph, Selection, draw, verify};
use zip::write::{SimpleFileOptions, ZipWriter};

fn packed(xml: &[u8]) -> Vec<u8> {
    let mut file = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    file.start_file("word/document.xml", stored).unwrap();
    file.write_all(xml).unwrap();
    file.finish().unwrap().into_inner()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = if input.starts_with(b"<") { packed(input) } else { input.into() };
    let Ok(document) = Document::from_bytes(&file, "38331.md".as_ref()) else { return };
    let graph = Graph::extract(&document, &Selection::default());
    _ = (draw::graph_svg(&graph), draw::graph_dot(&graph));
    _ = (draw::flow_text(&graph, &graph.flows), draw::flow_svg(&graph, &graph.flows));
    _ = verify::cases(&graph, None, &Selection::default());
});
