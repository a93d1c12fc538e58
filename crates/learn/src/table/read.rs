//! Delimited text, plain or gzipped, with whatever stands above the header.

use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::header::{Header, OPENING_BYTES, records};
use super::numbers::Numbers;
use super::{CELL_BYTES, Cell, Column, Table, check_size};
use crate::{Error, Result};

const MAX_ROW_BYTES: u64 = 16 << 20;
/// A part is small enough to stay in cache, but has enough rows that finding its columns costs little.
const PART_BYTES: usize = 1 << 20;
const PART_ROWS: usize = 500;
/// How a spreadsheet's row of sums begins.
const TOTALS: [&str; 5] = ["total", "totals", "grand total", "sum", "average"];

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

/// Gives a table a part at a time, so that its size does not matter. The last part has the notes.
pub struct TableReader<'a> {
    name: String,
    header: Header,
    records: csv::Reader<Take<Box<dyn Read + 'a>>>,
    numbers: Numbers,
    rows: usize,
    blank: usize,
    headers: usize,
    short: usize,
    /// The latest row looks like the sums of the others.
    is_at_totals: bool,
    has_ended: bool,
}

impl Iterator for TableReader<'_> {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Self::Item> {
        let part =
            (!self.has_ended).then(|| self.part(PART_BYTES.max(PART_ROWS * CELL_BYTES * self.header.cells.len())))?;
        self.has_ended = part.is_err() || self.records.is_done();
        Some(part)
    }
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
        Ok(Self {
            name,
            header,
            records,
            numbers,
            rows: 0,
            blank: 0,
            headers: 0,
            short: 0,
            is_at_totals: false,
            has_ended: false,
        })
    }

    /// The next rows, which take about `bytes` of memory, or more while the decimal mark is in doubt.
    fn part(&mut self, bytes: usize) -> Result<Table> {
        let first_row = self.rows;
        let mut columns = self.columns(bytes).map_err(|cause| unreadable(&self.name, cause))?;
        columns.retain(|column| !column.name.is_empty() || column.cells().any(|cell| cell != Cell::Empty));
        let mut table = Table { rows_above: first_row, ..Table::from_columns(&self.name, columns) };
        let counts = [
            (self.header.position, "lines above the header, skipped"),
            (self.blank, "empty rows, skipped"),
            (self.headers, "repeats of the header, skipped"),
            (self.short, "rows that end early, whose last cells are read as empty"),
            (usize::from(self.is_at_totals), "last rows that look like totals, and are read as data"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        table.notes.extend(counts.map(|(count, what)| format!("{}: {what}: {count}", self.name)));
        table.notes.retain(|_| self.records.is_done());
        Ok(table)
    }

    fn columns(&mut self, bytes: usize) -> Result<Vec<Column>, Cause> {
        let mut columns: Vec<_> = self.header.cells.iter().map(|name| Column::named(name)).collect();
        let (mut record, mut rows, mut text_bytes) = (ByteRecord::new(), 0, 0);
        while (rows * columns.len() * CELL_BYTES + text_bytes < bytes || self.numbers.is_in_doubt())
            && self.next_row(&mut record)?
        {
            make_room(&mut columns)?;
            text_bytes += self.add_row(&record, &mut columns, rows)?;
            rows += 1;
            check_size(rows, columns.len(), text_bytes)?;
        }
        self.numbers.settle(&mut columns, self.header.separator, self.rows)?;
        self.rows += rows;
        Ok(columns)
    }

    /// Returns the memory that the row's new texts take.
    fn add_row(&mut self, record: &ByteRecord, columns: &mut [Column], row: usize) -> Result<usize, Cause> {
        let (mut cells, mut text_bytes) = (record.iter(), 0);
        for (at, column) in columns.iter_mut().enumerate() {
            let bytes = cells.next().unwrap_or_default();
            if let Some(number) = self.numbers.read_plain(bytes) {
                column.numbers.push(number);
            } else if self.header.spans_rows(bytes) {
                return Err(format!("line {} opens a quote that takes in the rows below", line(record)).into());
            } else {
                let before = column.text_bytes;
                column.push(self.numbers.read(String::from_utf8_lossy(bytes).trim(), at, row));
                text_bytes += column.text_bytes - before;
            }
        }
        Ok(text_bytes)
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
            } else if record.as_slice().iter().all(|&byte| byte == b'-' || byte.is_ascii_whitespace()) {
                self.blank += 1;
            } else if record.iter().map(<[u8]>::trim_ascii).take(filled).eq(header.iter().map(String::as_bytes)) {
                self.headers += 1;
            } else if filled > header.len() || 2 * record.len() < header.len() {
                let (line, cells) = (line(record), record.len());
                return Err(format!("line {line} has {cells} cells, and the header has {}", header.len()).into());
            } else {
                self.short += usize::from(record.len() < header.len());
                self.is_at_totals = TOTALS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(&record[0]));
                return Ok(true);
            }
        }
    }
}

/// Grows full columns by a half. Under a cap on memory that is an error, where a plain push would abort.
fn make_room(columns: &mut [Column]) -> Result<(), Cause> {
    let Some(first) = columns.first().filter(|first| first.numbers.len() == first.numbers.capacity()) else {
        return Ok(());
    };
    let more = PART_ROWS.max(first.numbers.len() / 2);
    let grown = columns.iter_mut().try_for_each(|column| column.numbers.try_reserve_exact(more));
    grown.map_err(|_| "there is not enough memory for it; use a sample of its rows".into())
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
        numbers(&table, name)
    }

    fn numbers(table: &Table, name: &str) -> Result<Vec<f64>> {
        Ok(table.numbers(table.require([name])?[0], 0..table.len())?.into())
    }

    #[test]
    fn every_way_of_saving_gives_the_same_numbers() {
        for text in [
            "a b,label\n1234.5,x\n2000,y\n",
            "\u{feff} A_B ;Label\r\n1234,5;x\r\n;\r\n\r\n2000;y",
            "Export of Monday,\n,\nA B,label\n\"1,234.5\",x\nA B,label\n\"2,000\",y\n",
            "sep=;\nlabel;a b;a b;\nx;1.234,5;1.234,5;\ny;2.000;2.000;\n",
            "label\ta b\nx\t1 234,5\ny\t2E3\n",
            "label,a b\n,-\nx,1234.5\n---,---\ny,2000\n",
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
    fn a_last_row_of_totals_is_pointed_out() {
        let notes = |text: &str| Table::read(text.as_bytes(), "test.csv").unwrap().notes.concat();
        assert!(notes("kind,a\nx,1\ny,2\nTotal,3\n").contains("look like totals"));
        assert_eq!(notes("kind,a\ntotal,1\npartial,2\n"), "");
    }

    #[test]
    fn a_part_counts_long_texts_in_its_size() {
        let rows: String = (0..100).map(|at| format!("{at},{at}{}\n", "x".repeat(50_000))).collect();
        let text = format!("a,b\n{rows}");
        let sizes: Vec<_> =
            TableReader::new(text.as_bytes(), "test.csv").unwrap().map(|part| part.unwrap().len()).collect();
        assert!(sizes.iter().sum::<usize>() == 100 && sizes.iter().all(|&rows| rows < 20), "{sizes:?}");
    }

    #[test]
    fn parts_wait_for_the_decimal_mark_and_count_rows_through_the_file() {
        let mut reader = TableReader::new(&b"a;b\n1.500;1\n7;2\n0,5;3\n2.000;4\nx;5\n"[..], "test.csv").unwrap();
        let mut next = || reader.part(1).and_then(|part| numbers(&part, "a"));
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
