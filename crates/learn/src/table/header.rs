//! Finds the separator and the header row.

use std::io::Read;

use csv::{ByteRecord, ReaderBuilder};

/// The header and a few rows are looked for within these.
pub const OPENING_BYTES: u64 = 1 << 20;
const OPENING_RECORDS: usize = 50;

pub fn records<R: Read>(source: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(source)
}

pub struct Header {
    pub separator: u8,
    /// The number of records above it.
    pub position: usize,
    pub cells: Vec<String>,
}

impl Header {
    /// The right separator is the one that finds the most names.
    pub fn find(opening: &[u8]) -> Result<Self, String> {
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
        super::check_size(0, header.cells.len(), 0).map(|()| header)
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

    /// Whether a quoted cell holds what looks like a whole row, as it does if its closing quote is missing.
    pub fn spans_rows(&self, cell: &[u8]) -> bool {
        let is_row = |line: &[u8]| line.split(|&byte| byte == self.separator).count() == self.cells.len();
        self.cells.len() > 2 && cell.split(|&byte| byte == b'\n').skip(1).any(is_row)
    }

    fn names(&self) -> usize {
        self.cells.iter().filter(|cell| cell.contains(char::is_alphabetic) && cell.parse::<f64>().is_err()).count()
    }
}
