//! Numbers as spreadsheets write them: with decimal commas, grouped thousands and words for missing values.

use super::{Cell, Column};

/// The value of a word in a column of numbers, NaN if it means "missing".
pub fn word_value(text: &str) -> Option<f64> {
    const MISSING: [&str; 11] = ["na", "n/a", "#n/a", "null", "none", "nil", "?", "-", "--", "\\n", "#div/0!"];
    let among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    [(&MISSING[..], f64::NAN), (&["true", "yes"], 1.0), (&["false", "no"], 0.0)]
        .into_iter()
        .find_map(|(words, value)| among(words).then_some(value))
}

/// Whether `text` is a number but for an accountant's sign, a currency or a percent sign.
pub fn is_decorated(text: &str) -> bool {
    text.trim_matches(['(', ')', '-', '%', '$', '€', '£', '¥', ' ']).replace(',', "").parse::<f64>().is_ok()
        && !text.contains(char::is_alphabetic)
}

const POINT: usize = 0;
const COMMA: usize = 1;

/// Reads one file's cells. `1,234` and `1.234` are settled at the end, by how the file writes its other numbers.
#[derive(Default)]
pub struct Numbers {
    /// Whether a point, and whether a comma, has been seen where it can only be a decimal mark.
    certain: [bool; 2],
    /// The column and row of each cell whose point, or comma, may group thousands.
    doubtful: [Vec<(u32, u32)>; 2],
}

impl Numbers {
    /// A number that needs no second look, as nearly all are.
    #[inline]
    pub fn read_plain(&self, bytes: &[u8]) -> Option<f64> {
        match *bytes {
            [digit @ b'0'..=b'9'] => Some((digit - b'0').into()),
            _ => fast_float2::parse(bytes).ok().filter(|_| self.certain[POINT] || !bytes.contains(&b'.')),
        }
    }

    /// Whether cells have been read that only later ones can settle.
    pub fn is_in_doubt(&self) -> bool {
        self.certain == [false; 2] && self.doubtful.iter().any(|cells| !cells.is_empty())
    }

    pub fn read<'a>(&mut self, text: &'a str, column: usize, row: usize) -> Cell<'a> {
        let number = match text.parse::<f64>() {
            _ if text.is_empty() => return Cell::Empty,
            Ok(number) if self.certain[POINT] || !text.contains('.') => Some(number),
            Ok(number) => Some(number).inspect(|_| self.witness(text, POINT, column, row)),
            Err(_) => self.read_formatted(text, column, row),
        };
        number.map_or(Cell::Text(text), Cell::Number)
    }

    fn witness(&mut self, text: &str, mark: usize, column: usize, row: usize) {
        if is_grouped(text, ['.', ','][mark]) {
            self.doubtful[mark].push((column as u32, row as u32));
        } else {
            self.certain[mark] = true;
        }
    }

    fn read_formatted(&mut self, text: &str, column: usize, row: usize) -> Option<f64> {
        const GROUP_MARKS: [char; 7] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        if let Some(magnitude) = text.strip_prefix('−').filter(|rest| rest.starts_with(char::is_numeric)) {
            return self.read(magnitude, column, row).number().map(|magnitude| -magnitude);
        }
        if !text.bytes().next_back()?.is_ascii_digit() || text.len() > 64 {
            return None;
        }
        if text.contains(',')
            && let Ok(number) = text.replacen(',', ".", 1).parse()
        {
            self.witness(text, COMMA, column, row);
            return Some(number);
        }
        let group = text.chars().find(|letter| GROUP_MARKS.contains(letter))?;
        let (whole, fraction) = text.split_once(|mark| mark != group && ".,".contains(mark)).unwrap_or((text, ""));
        let is_address = group == '.' && fraction.is_empty() && whole.split('.').count() == 4;
        if !is_grouped(whole, group) || (is_address && whole.split('.').all(|part| part.parse::<u8>().is_ok())) {
            return None;
        }
        let number = format!("{}.{fraction}", whole.replace(group, "")).parse().ok()?;
        self.certain[POINT] |= group == ',';
        self.certain[COMMA] |= group == '.' || text[whole.len()..].starts_with(',');
        Some(number)
    }

    /// Rereads the doubtful cells that turn out to group thousands, or says why the file does not show.
    pub fn settle(&mut self, columns: &mut [Column], separator: u8, rows_above: usize) -> Result<(), String> {
        let doubtful = std::mem::take(&mut self.doubtful);
        let grouping = match self.certain {
            [true, false] => COMMA,
            [false, true] => POINT,
            // Semicolons separate cells where commas are decimal marks.
            [false, false] if separator == b';' && doubtful[POINT].is_empty() => return Ok(()),
            _ => {
                let Some(&(column, row)) = doubtful[COMMA].first() else { return Ok(()) };
                let (column, row) = (&columns[column as usize], row as usize);
                let text = format!("{:.3}", column.numbers[row]).replace('.', ",");
                return Err(format!(
                    "row {}, column {:?}: the comma in {text} may mark decimals or thousands; save the table with \
                     decimal points and no grouping",
                    rows_above + row + 1,
                    column.name
                ));
            }
        };
        for &(column, row) in &doubtful[grouping] {
            let number = &mut columns[column as usize].numbers[row as usize];
            *number = (*number * 1000.0).round();
        }
        Ok(())
    }
}

/// Whether `text` is digits in groups of three.
fn is_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+']).split(mark);
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let leads =
        groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0'));
    leads && groups.all(|group| group.len() == 3 && digits(group))
}
