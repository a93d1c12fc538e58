//! Delimited text, plain or gzipped, with whatever stands above the header.

use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::header::{Header, OPENING_BYTES, records};
use super::numbers::Numbers;
use super::{Cell, Column, Table};
use crate::{Error, Result};

const MAX_ROW_BYTES: u64 = 16 << 20;
/// The most cells held at once, at 8 bytes each.
const MAX_CELLS: usize = 1 << 29;

type Cause = Box<dyn std::error::Error>;

impl Table {
    /// Reads a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        TableReader::open(path)?.part(usize::MAX)
    }

    /// Reads from `source`; `name` is what notes and errors call it.
    pub fn read(source: impl Read, name: &str) -> Result<Self> {
        TableReader::new(source, name)?.part(usize::MAX)
    }
}

/// Reads a table a part at a time, so that its size does not matter.
pub struct TableReader<'a> {
    name: String,
    header: Header,
    records: csv::Reader<Take<Box<dyn Read + 'a>>>,
    numbers: Numbers,
    rows: usize,
    blank: usize,
    headers: usize,
    short: usize,
}

impl<'a> TableReader<'a> {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::new(io::stdin().lock(), "standard input");
        }
        let name = path.display().to_string();
        Self::new(std::fs::File::open(path).map_err(|error| unreadable(&name, error.into()))?, &name)
    }

    fn new(source: impl Read + 'a, name: &str) -> Result<Self> {
        Self::past_header(source, name).map_err(|cause| unreadable(name, cause))
    }

    fn past_header(source: impl Read + 'a, name: &str) -> Result<Self, Cause> {
        let mut source = BufReader::new(source);
        let gzipped = source.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let source: Box<dyn Read> = if gzipped { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
        let mut source = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(source);
        let mut opening = Vec::new();
        source.by_ref().take(OPENING_BYTES).read_to_end(&mut opening)?;
        let header = Header::find(&opening)?;
        let whole: Box<dyn Read> = Box::new(io::Cursor::new(opening).chain(source));
        let mut records = records(whole.take(MAX_ROW_BYTES), header.separator);
        records.byte_records().take(header.position + 1).try_for_each(|record| record.map(drop))?;
        let (name, numbers) = (name.into(), Numbers::default());
        Ok(Self { name, header, records, numbers, rows: 0, blank: 0, headers: 0, short: 0 })
    }

    pub fn is_done(&self) -> bool {
        self.records.is_done()
    }

    /// The next rows, about `cells` in all, or more while the decimal mark is in doubt. The last part has the notes.
    pub fn part(&mut self, cells: usize) -> Result<Table> {
        let first_row = self.rows;
        let mut columns = self.columns(cells).map_err(|cause| unreadable(&self.name, cause))?;
        columns.retain(|column| !column.name.is_empty() || column.cells().any(|cell| cell != Cell::Empty));
        let mut table = Table { rows_above: first_row, ..Table::from_columns(&self.name, columns) };
        let counts = [
            (self.header.position, "lines above the header, skipped"),
            (self.blank, "empty rows, skipped"),
            (self.headers, "repeats of the header, skipped"),
            (self.short, "rows that end early, whose last cells are read as empty"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        table.notes.extend(counts.map(|(count, what)| format!("{}: {what}: {count}", self.name)));
        table.notes.retain(|_| self.is_done());
        Ok(table)
    }

    fn columns(&mut self, cells: usize) -> Result<Vec<Column>, Cause> {
        let mut columns: Vec<_> =
            self.header.cells.iter().map(|name| Column::with_cells(name, [].into_iter())).collect();
        let (mut record, mut rows) = (ByteRecord::new(), 0);
        while (rows * columns.len() < cells || self.numbers.is_in_doubt()) && self.next_row(&mut record)? {
            let mut cells = record.iter();
            for (at, column) in columns.iter_mut().enumerate() {
                let bytes = cells.next().unwrap_or_default();
                match self.numbers.read_plain(bytes) {
                    Some(number) => column.numbers.push(number),
                    None if self.header.spans_rows(bytes) => {
                        return Err(format!("line {} opens a quote that takes in the rows below", line(&record)).into());
                    }
                    None => column.push(self.numbers.read(String::from_utf8_lossy(bytes).trim(), at, rows)),
                }
            }
            rows += 1;
            if rows * columns.len() > MAX_CELLS {
                return Err(format!("it has more than {MAX_CELLS} cells; use a sample of its rows").into());
            }
        }
        self.numbers.settle(&mut columns, self.header.separator, self.rows)?;
        self.rows += rows;
        Ok(columns)
    }

    /// Reads the next record that holds data, if there is one.
    fn next_row(&mut self, record: &mut ByteRecord) -> Result<bool, Cause> {
        let header = &self.header.cells;
        loop {
            self.records.get_mut().set_limit(MAX_ROW_BYTES);
            if !self.records.read_byte_record(record)? && self.records.get_ref().limit() > 0 {
                return Ok(false);
            }
            let filled = (0..record.len()).rfind(|&at| !record[at].trim_ascii().is_empty()).map_or(0, |last| last + 1);
            if self.records.get_ref().limit() == 0 {
                return Err(format!("line {} is longer than 16 MiB, or leaves a quote open", line(record)).into());
            } else if filled == 0 {
                self.blank += 1;
            } else if record.iter().map(<[u8]>::trim_ascii).take(filled).eq(header.iter().map(String::as_bytes)) {
                self.headers += 1;
            } else if filled > header.len() || 2 * record.len() < header.len() {
                let (line, cells) = (line(record), record.len());
                return Err(format!("line {line} has {cells} cells, and the header has {}", header.len()).into());
            } else {
                self.short += usize::from(record.len() < header.len());
                return Ok(true);
            }
        }
    }
}

fn unreadable(file: &str, cause: Cause) -> Error {
    Error::Read { file: file.into(), cause: cause.to_string() }
}

fn line(record: &ByteRecord) -> u64 {
    record.position().map_or(0, csv::Position::line)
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
    fn parts_wait_for_the_decimal_mark_and_count_rows_through_the_file() {
        let mut reader = TableReader::new(&b"a;b\n1.500;1\n7;2\n0,5;3\n2.000;4\nx;5\n"[..], "test.csv").unwrap();
        let mut next = || reader.part(1).and_then(|part| part.numbers(part.require(["a"])?[0], 0..part.len()));
        assert_eq!((next().unwrap(), next().unwrap()), (vec![1500.0, 7.0, 0.5], vec![2000.0]));
        assert!(next().unwrap_err().to_string().contains("row 5"));
    }

    #[test]
    fn an_endless_row_is_refused() {
        let error = Table::read(b"a,b\n1,2\n3,".chain(io::repeat(b'4')), "test.csv").unwrap_err();
        assert!(error.to_string().contains("line 3 is longer"), "{error}");
    }

    #[test]
    fn doubt_and_damage_are_named() {
        for (text, cause) in [
            ("a,b\n\"1,234\",1\n", "decimals or thousands"),
            ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
            ("a,b\n1,2\nl2,3\n", "row 2: column \"a\" holds numbers"),
            ("a,b,c\n1,2,x\n1,2,\"x\n3,4,y\n", "line 3 opens a quote"),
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
