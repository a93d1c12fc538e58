//! Clause numbers, and selections of them such as `5.3.1-5.3.5,33.501:6.2`.

use std::str::FromStr;

/// Sorts as clauses do: `5.3.1a` after `5.3.1`, and annexes after the numbered clauses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Number(Vec<(u32, String)>);

impl Number {
    fn new(text: &str) -> Self {
        let part = |part: &str| {
            let (digits, letters) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
            (digits.parse().unwrap_or(u32::MAX), letters.to_ascii_lowercase())
        };
        Self(text.split('.').map(part).collect())
    }
}

#[derive(Clone, Debug)]
struct Range {
    document: Option<String>,
    first: Number,
    last: Number,
}

/// The empty selection, which is the default, holds every clause.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<Range>);

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, document: &str, clause: &str) -> bool {
        self.is_everything() || {
            let clause = Number::new(clause);
            self.0.iter().any(|Range { document: only, first, last }| {
                only.as_ref().is_none_or(|only| document.ends_with(only))
                    && *first <= clause
                    && (clause <= *last || clause.0.starts_with(&last.0))
            })
        }
    }
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |item: &str| {
            let (document, range) = item.split_once(':').map_or((None, item), |(only, rest)| (Some(only.trim()), rest));
            let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
            let [first, last] = [first, last].map(|end| end.trim().trim_end_matches('.'));
            if let Some(wrong) =
                [first, last].iter().find(|end| !regex!(r"^(\d+|[A-Za-z])(\.\d+[A-Za-z]*)*$").is_match(end))
            {
                return Err(format!("{wrong:?} is not a clause number; write 5.3.4, 5.3.1-5.3.5 or 33.501:6.2"));
            }
            let (first, last) = (Number::new(first), Number::new(last));
            if last < first && !first.0.starts_with(&last.0) {
                return Err(format!("the range {} runs backwards", range.trim()));
            }
            Ok(Range { document: document.map(String::from), first, last })
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Self)
    }
}

/// Whether `clause` is `ancestor` or lies under it.
pub(crate) fn is_within(clause: &str, ancestor: &str) -> bool {
    clause.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub(crate) fn parent(clause: &str) -> Option<&str> {
    clause.rsplit_once('.').map(|(parent, _)| parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_the_subclauses_of_its_end_and_sorts_by_number() {
        let selection: Selection = "5.3.1-5.3.5, 33.501:A".parse().unwrap();
        for (clause, held) in
            [("5.3.1a", true), ("5.3.5.13.2", true), ("5.3.13", false), ("5.3", false), ("A.2", false)]
        {
            assert_eq!(selection.contains("TS 38.331", clause), held, "{clause}");
        }
        assert!(selection.contains("TS 33.501", "A.2"));
        assert!("5.4-5.3".parse::<Selection>().unwrap_err().contains("backwards"));
        assert!("five".parse::<Selection>().is_err());
    }
}
