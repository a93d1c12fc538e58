//! The key file: lab subscribers' secrets, for opening ciphered NAS.

use cellwitness_crypto::{Challenge, Usim, deconceal_suci};
use foldhash::HashMap;
use smol_str::SmolStr;

/// No error quotes a cell, since a cell may be a key.
#[derive(Debug, thiserror::Error)]
pub enum KeyFileError {
    #[error("no header line names the columns imsi, k, and opc or op")]
    NoHeader,
    #[error("it lists no keys")]
    Empty,
    #[error("line {line}: {column} must be {form}")]
    Cell { line: u64, column: &'static str, form: &'static str },
    #[error(transparent)]
    Csv(#[from] csv::Error),
}

#[derive(Default)]
pub struct Keyring {
    listed: HashMap<SmolStr, Vec<Usim>>,
    /// Tried for every subscriber.
    shared: Vec<Usim>,
    private_keys: Vec<[u8; 32]>,
}

impl Keyring {
    pub fn parse(text: &str) -> Result<Self, KeyFileError> {
        for separator in [b',', b';', b'\t', b'|', b' '] {
            let mut reader = csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .from_reader(text.as_bytes());
            let mut rows = reader.records();
            let names = |row: csv::StringRecord| row.iter().map(column_name).collect::<Vec<_>>();
            let Some(header) = rows
                .by_ref()
                .flatten()
                .map(names)
                .find(|names| ["imsi", "k"].iter().all(|name| names.iter().any(|have| have == name)))
            else {
                continue;
            };
            let mut keyring = Self::default();
            for row in rows {
                keyring.add(&Row { header: &header, cells: row? })?;
            }
            return if keyring.is_empty() { Err(KeyFileError::Empty) } else { Ok(keyring) };
        }
        Err(KeyFileError::NoHeader)
    }

    fn add(&mut self, row: &Row) -> Result<(), KeyFileError> {
        let private_key = row.key("privatekey", "64 hex digits")?;
        self.private_keys.extend(private_key.filter(|key| !self.private_keys.contains(key)));
        let is_comment = row.cells.get(0).is_some_and(|first| first.starts_with('#') && !is_error_cell(first));
        if is_comment
            || ["k", "opc", "op"].iter().all(|column| row.cell(column).is_empty())
                && (private_key.is_some() || row.cell("imsi").is_empty())
        {
            return Ok(());
        }
        let k = row.key("k", KEY_FORM)?.ok_or(row.fault("k", KEY_FORM))?;
        let usim = match (row.key("opc", KEY_FORM)?, row.key("op", KEY_FORM)?) {
            (Some(opc), _) => Usim::with_opc(&k, &opc),
            (None, Some(op)) => Usim::with_op(&k, &op),
            (None, None) => return Err(row.fault("opc or op", KEY_FORM)),
        };
        let imsi = row.cell("imsi").to_ascii_lowercase();
        match imsi.trim_start_matches("imsi-").trim_end_matches(".0") {
            "*" => self.shared.push(usim),
            // No mobile country code starts with 1, so such an IMSI is 001… after a spreadsheet took its zeros.
            digits if (12..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                let zeros = if digits.starts_with('1') { "00" } else { "" };
                self.listed.entry(format!("{zeros}{digits}").into()).or_default().push(usim);
            }
            _ => return Err(row.fault("imsi", "12 to 15 digits, or * (in a spreadsheet, format the column as text)")),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.shared.is_empty() && self.private_keys.is_empty()
    }

    pub fn deconceal(&self, identity: &[u8]) -> Option<SmolStr> {
        self.private_keys.iter().find_map(|key| deconceal_suci(identity, key)).map(Into::into)
    }

    /// The authentication that some key accepts, and the IMSIs that it may be for.
    pub fn accept(
        &self,
        imsi: Option<&SmolStr>,
        rand: &[u8; 16],
        autn: &[u8; 16],
    ) -> Option<(Challenge, Vec<SmolStr>)> {
        let first = |usims: &[Usim]| usims.iter().find_map(|usim| usim.accept(rand, autn));
        if let Some(imsi) = imsi {
            let own = self.listed.get(imsi).and_then(|usims| first(usims));
            return Some((own.or_else(|| first(&self.shared))?, vec![imsi.clone()]));
        }
        let (mut challenges, imsis): (Vec<_>, _) =
            self.listed.iter().filter_map(|(imsi, usims)| Some((first(usims)?, imsi.clone()))).unzip();
        Some((challenges.pop().or_else(|| first(&self.shared))?, imsis))
    }
}

const KEY_FORM: &str = "32 hex digits";

/// Such as `#N/A` or `#REF!`, which a spreadsheet writes for a value that it lost.
fn is_error_cell(cell: &str) -> bool {
    cell == "#N/A" || cell.ends_with(['!', '?']) && !cell.contains(|c: char| c.is_lowercase() || c == ' ')
}

fn column_name(cell: &str) -> String {
    let name: String = cell.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    match name.as_str() {
        "supi" => "imsi".into(),
        "key" | "ki" => "k".into(),
        _ => name,
    }
}

struct Row<'a> {
    header: &'a [String],
    cells: csv::StringRecord,
}

impl Row<'_> {
    fn cell(&self, column: &str) -> String {
        let cell = self.header.iter().position(|name| name == column).and_then(|index| self.cells.get(index));
        cell.unwrap_or_default().chars().filter(|&c| !c.is_whitespace() && !"'\"=:".contains(c)).collect()
    }

    fn key<const N: usize>(&self, column: &'static str, form: &'static str) -> Result<Option<[u8; N]>, KeyFileError> {
        let (cell, mut key) = (self.cell(column), [0; N]);
        if cell.is_empty() {
            return Ok(None);
        }
        hex::decode_to_slice(cell.trim_start_matches("0x"), &mut key).map_err(|_| self.fault(column, form))?;
        Ok(Some(key))
    }

    fn fault(&self, column: &'static str, form: &'static str) -> KeyFileError {
        KeyFileError::Cell { line: self.cells.position().map_or(0, csv::Position::line), column, form }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const K: &str = "000102030405060708090a0b0c0d0e0f";

    #[test]
    fn reads_a_file_as_a_spreadsheet_saves_it() {
        let keyring =
            Keyring::parse(&format!("\u{feff}Lab cards\r\n\r\nOPc; K ;IMSI\r\n;;\r\n{K};{K};1010000000001\r\n"))
                .unwrap();
        let key = std::array::from_fn(|index| index as u8);
        let challenge = Usim::with_opc(&key, &key).challenge(&[9; 16], 1, [0x80, 0]);
        assert_eq!(keyring.accept(None, &challenge.rand, &challenge.autn).unwrap().1, ["001010000000001"]);
    }

    #[test]
    fn a_comment_is_skipped_and_a_spreadsheets_lost_cell_is_not() {
        let with = |first: &str| Keyring::parse(&format!("imsi,k,opc\n270980000000001.0,{K},{K}\n{first},{K},{K}"));
        assert_eq!(with("#270980000000002").unwrap().listed.keys().collect::<Vec<_>>(), ["270980000000001"]);
        assert!(with("#N/A").is_err() && with("#DIV/0!").is_err());
    }

    #[test]
    fn an_error_names_the_line_and_never_the_key() {
        let error = Keyring::parse(&format!("imsi,k,opc\n*,{K},{K}00\n")).err().unwrap().to_string();
        assert_eq!(error, "line 2: opc must be 32 hex digits");
    }
}
