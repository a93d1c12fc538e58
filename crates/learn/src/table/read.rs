//! Delimited text, plain or gzipped, with whatever stands above the header.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::numbers::Numbers;
use super::{Cell, Column, Table};
use crate::{Error, Result};

const MAX_COLUMNS: usize = 10_000;
/// The header and a few rows are looked for within these.
const OPENING_BYTES: u64 = 1 << 20;
const OPENING_RECORDS: usize = 50;

impl Table {
    /// Reads a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::read(io::stdin().lock(), "standard input");
        }
        let name = path.display().to_string();
        let file =
            std::fs::File::open(path).map_err(|error| Error::Read { file: name.clone(), cause: error.to_string() })?;
        Self::read(file, &name)
    }

    /// Reads from `source`; `name` is what notes and errors call it.
    pub fn read(source: impl Read, name: &str) -> Result<Self> {
        parse(source, name).map_err(|cause| Error::Read { file: name.into(), cause: cause.to_string() })
    }
}

fn parse(source: impl Read, name: &str) -> Result<Table, Box<dyn std::error::Error>> {
    let mut source = BufReader::new(source);
    let gzipped = source.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let source: Box<dyn Read> = if gzipped { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
    let mut source = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(source);
    let mut opening = Vec::new();
    source.by_ref().take(OPENING_BYTES).read_to_end(&mut opening)?;
    let Header { separator, position, cells: header } = Header::find(&opening)?;

    let mut columns: Vec<_> = header.iter().map(|name| Column::with_cells(name, [].into_iter())).collect();
    let (mut reader, mut record) = (records(opening.chain(source), separator), ByteRecord::new());
    let (mut numbers, mut rows) = (Numbers::default(), 0);
    let (mut blank, mut headers, mut short) = (0, 0, 0);
    for _ in 0..=position {
        reader.read_byte_record(&mut record)?;
    }
    while reader.read_byte_record(&mut record)? {
        let filled = (0..record.len()).rfind(|&at| !record[at].trim_ascii().is_empty()).map_or(0, |last| last + 1);
        if filled == 0 {
            blank += 1;
        } else if record.iter().map(<[u8]>::trim_ascii).take(filled).eq(header.iter().map(String::as_bytes)) {
            headers += 1;
        } else if filled > columns.len() || 2 * record.len() < columns.len() {
            let line = record.position().map_or(0, csv::Position::line);
            return Err(format!("line {line} has {} cells, and the header has {}", record.len(), columns.len()).into());
        } else {
            short += usize::from(record.len() < columns.len());
            for (at, column) in columns.iter_mut().enumerate() {
                let bytes = record.get(at).unwrap_or_default();
                let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
                column.push(numbers.read(text.trim(), at, rows));
            }
            rows += 1;
        }
    }
    numbers.settle(&mut columns, separator)?;
    columns.retain(|column| !column.name.is_empty() || column.cells().any(|cell| cell != Cell::Empty));

    let mut table = Table::from_columns(name, columns);
    let counts = [
        (position, "lines above the header, skipped"),
        (blank, "empty rows, skipped"),
        (headers, "repeats of the header, skipped"),
        (short, "rows that end early, whose last cells are read as empty"),
    ];
    table
        .notes
        .extend(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{name}: {what}: {count}")));
    Ok(table)
}

fn records<R: Read>(source: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(source)
}

struct Header {
    separator: u8,
    /// The number of records above it.
    position: usize,
    cells: Vec<String>,
}

impl Header {
    /// The right separator is the one that finds the most names.
    fn find(opening: &[u8]) -> Result<Self, String> {
        if opening.contains(&0) {
            return Err("it is not CSV or TSV text".into());
        }
        if opening.len() as u64 == OPENING_BYTES && !opening.iter().any(|byte| b"\r\n".contains(byte)) {
            return Err("its first line is longer than 1 MiB".into());
        }
        let candidates = b"|,;\t".iter().filter_map(|&separator| Self::with_separator(opening, separator));
        let header = candidates.max_by_key(|header| (header.names(), header.cells.len())).ok_or("it is empty")?;
        let is_number = |cell: &&String| cell.parse::<f64>().is_ok() && cell.contains('.');
        if header.names() == 0 || header.cells.iter().filter(is_number).count() > header.names() {
            return Err("it has no header row that names the columns".into());
        }
        if header.cells.len() > MAX_COLUMNS {
            return Err(format!("it has {} columns, and the limit is {MAX_COLUMNS}", header.cells.len()));
        }
        Ok(header)
    }

    /// The first record that is as wide as most, and mostly filled.
    fn with_separator(opening: &[u8], separator: u8) -> Option<Self> {
        let trimmed = |record: ByteRecord| {
            let mut cells: Vec<_> = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            cells
        };
        let lines: Vec<_> =
            records(opening, separator).byte_records().take(OPENING_RECORDS).flatten().map(trimmed).collect();
        let mut widths: Vec<_> = lines.iter().map(Vec::len).filter(|&width| width > 0).collect();
        widths.sort_unstable();
        let usual = *widths.get(widths.len() / 2)?;
        let is_full = |cells: &Vec<String>| 2 * cells.iter().filter(|cell| !cell.is_empty()).count() > cells.len();
        let position = lines.iter().position(|cells| cells.len() >= usual && is_full(cells))?;
        Some(Self { separator, position, cells: lines.into_iter().nth(position)? })
    }

    fn names(&self) -> usize {
        self.cells.iter().filter(|cell| cell.contains(char::is_alphabetic) && cell.parse::<f64>().is_err()).count()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn column(text: &str, name: &str) -> Result<Vec<f64>> {
        let table = Table::read(text.as_bytes(), "test.csv")?;
        table.numbers(table.require([name])?[0], 0..table.len())
    }

    #[test]
    fn every_way_of_saving_gives_the_same_numbers() {
        for text in [
            "a b,label\n1234.5,x\n2000,y\n",
            "\u{feff} A_B ;Label\r\n1234,5;x\r\n;\r\n\r\n2000;y",
            "Export of Monday,\n,\nA B,label\n\"1,234.5\",x\nA B,label\n\"2,000\",y\n",
            "sep=;\nlabel;a b;a b;\nx;1.234,5;1.234,5;\ny;2.000;2.000;\n",
            "label\ta b\nx\t1 234,5\ny\t2E3\n",
        ] {
            assert_eq!(column(text, "a b").unwrap(), [1234.5, 2000.0], "{text}");
        }
    }

    #[test]
    fn a_short_row_is_kept_and_counted() {
        let table = Table::read(&b"a,b,c\n1,2,x\n3,4\n"[..], "test.csv").unwrap();
        assert_eq!((table.len(), table.notes.len()), (2, 1));
    }

    #[test]
    fn doubt_and_damage_are_named() {
        for (text, cause) in [
            ("a,b\n\"1,234\",1\n", "decimals or thousands"),
            ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
            ("a,b\n1,2\nl2,3\n", "row 2: column \"a\" holds numbers"),
            ("1,2\n3,4\n", "no header"),
            ("b,c\n1,2\n", "no column \"a\""),
            ("", "empty"),
        ] {
            let error = column(text, "a").unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("test.csv"), "{error}");
        }
    }

    #[test]
    fn flow_columns_are_found_under_any_spelling() {
        let sizes = column("Init_Win_bytes_forward,x\n-1,0\n29200,0\n", "init_fwd_win_byts").unwrap();
        assert!(sizes[0].is_nan() && sizes[1] == 29200.0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_columns_of_one_length_or_an_error(text in "[ab01,;. \t\n\"'−é-]{0,80}") {
            if let Ok(table) = Table::read(text.as_bytes(), "test.csv") {
                prop_assert!(table.columns().iter().all(|column| column.cells().count() == table.len()));
            }
        }

        #[test]
        fn decimal_commas_read_as_points(values in prop::collection::vec(-1e6..1e6_f64, 1..20)) {
            let lines: String = values.iter().map(|value| format!("{value};x\n").replace('.', ",")).collect();
            prop_assert_eq!(column(&format!("a;b\n{lines}"), "a").unwrap(), values);
        }
    }
}
