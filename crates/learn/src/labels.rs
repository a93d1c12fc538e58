//! Each row's class, and the division of rows for training and testing.

use rand::seq::SliceRandom;

use crate::wording::listed;
use crate::{Error, Random, Result, Table, UNKNOWN};

/// The class of normal rows.
pub(crate) const NORMAL: usize = 0;
const USUAL_NORMAL_NAMES: [&str; 9] = ["normal", "benign", "0", "false", "no", "ok", "clean", "legitimate", "none"];
const MAX_CLASSES: usize = 64;

#[derive(Clone, Debug)]
pub struct Labels {
    /// The normal class comes first.
    pub(crate) names: Vec<String>,
    pub(crate) of_row: Vec<Option<usize>>,
    /// The column that they came from, which is no feature.
    pub(crate) column: Option<String>,
}

impl Labels {
    /// For a baseline learned from clean traffic.
    pub fn all_normal(rows: usize) -> Self {
        Self { names: vec!["normal".into()], of_row: vec![Some(NORMAL); rows], column: None }
    }

    /// An empty cell, or a file without the column, means unlabelled.
    pub fn read(table: &Table, column: &str, normal: Option<&str>) -> Result<Self> {
        let missing = || Error::MissingColumns { file: table.source(), names: vec![column.into()] };
        let column = table.find(column).ok_or_else(missing)?;
        let labels = Self::from_names(column.cells().map(|cell| cell.name()), normal)?;
        Ok(Self { column: Some(column.name.clone()), ..labels })
    }

    /// Letter case does not matter. Without `normal`, a usual name such as `normal`, `benign` or `0` is looked for.
    pub fn from_names(rows: impl IntoIterator<Item = Option<impl AsRef<str>>>, normal: Option<&str>) -> Result<Self> {
        let (mut names, mut of_row) = (Vec::<String>::new(), Vec::new());
        for name in rows {
            of_row.push(name.map(|name| {
                names.iter().position(|known| same_name(known, name.as_ref())).unwrap_or_else(|| {
                    names.push(name.as_ref().into());
                    names.len() - 1
                })
            }));
            if names.len() > MAX_CLASSES {
                return Err(Error::Labels(format!(
                    "the labels have more than {MAX_CLASSES} values: {}",
                    listed(&names)
                )));
            }
        }
        let at = place_normal(&mut names, normal, of_row.contains(&None))?;
        names[..=at].rotate_right(1);
        let moved = |class: usize| if class == at { NORMAL } else { class + usize::from(class < at) };
        Ok(Self { names, of_row: of_row.into_iter().map(|class| class.map(moved)).collect(), column: None })
    }

    pub fn unlabelled(&self) -> usize {
        self.of_row.iter().filter(|class| class.is_none()).count()
    }

    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        let of_row = rows.iter().map(|&row| self.of_row[row]).collect();
        Self { names: self.names.clone(), of_row, column: self.column.clone() }
    }

    /// Forgets the attack classes that no row has.
    pub(crate) fn without_empty_classes(mut self) -> Self {
        let kept: Vec<_> =
            (0..self.names.len()).filter(|&class| class == NORMAL || self.of_row.contains(&Some(class))).collect();
        self.of_row.iter_mut().for_each(|class| *class = class.and_then(|class| kept.binary_search(&class).ok()));
        Self { names: kept.iter().map(|&class| self.names[class].clone()).collect(), ..self }
    }

    /// The rows of each class, in random order.
    pub(crate) fn groups(&self, random: &mut Random) -> Groups {
        let mut groups = Groups { classes: vec![Vec::new(); self.names.len()], unlabelled: Vec::new() };
        let mut rows: Vec<_> = (0..self.of_row.len()).collect();
        rows.shuffle(random);
        for row in rows {
            self.of_row[row].map_or(&mut groups.unlabelled, |class| &mut groups.classes[class]).push(row);
        }
        groups
    }
}

pub(crate) fn same_name(first: &str, second: &str) -> bool {
    first.eq_ignore_ascii_case(second) || (!first.is_ascii() && first.to_lowercase() == second.to_lowercase())
}

/// The position of the normal class, which is added if only attacks are labelled.
fn place_normal(names: &mut Vec<String>, normal: Option<&str>, some_unlabelled: bool) -> Result<usize> {
    let normal =
        normal.map(|name| name.trim().parse::<f64>().map_or_else(|_| name.trim().into(), |number| number.to_string()));
    let find = |wanted: &str| names.iter().position(|name| same_name(name, wanted));
    let usual = USUAL_NORMAL_NAMES.into_iter().find_map(find);
    if names.is_empty() {
        return Err(Error::Labels("no row has a label".into()));
    }
    if find(UNKNOWN).is_some() {
        let cause = format!("{UNKNOWN:?} is kept for rows that fit no class; leave the label empty, or rename it");
        return Err(Error::Labels(cause));
    }
    match (normal.as_deref().map_or(usual, find), normal) {
        (Some(at), _) => Ok(at),
        (None, normal) if some_unlabelled && usual.is_none() && (normal.is_some() || names.len() == 1) => {
            names.push(normal.unwrap_or_else(|| if names[0] == "1" { "0" } else { "normal" }.into()));
            Ok(names.len() - 1)
        }
        (None, _) if names.len() == 1 => {
            Err(Error::Labels(format!("the labels have a single class, {}, and no row is normal", listed(names))))
        }
        (None, Some(normal)) => {
            Err(Error::Labels(format!("no row is labelled {normal:?}; the labels are {}", listed(names))))
        }
        (None, None) => Err(Error::Labels(format!("say with --normal which label is normal: {}", listed(names)))),
    }
}

/// Row numbers by class.
#[derive(Clone, Debug)]
pub(crate) struct Groups {
    pub classes: Vec<Vec<usize>>,
    pub unlabelled: Vec<usize>,
}

impl Groups {
    pub fn normal(&self) -> &[usize] {
        &self.classes[NORMAL]
    }

    pub fn attacks(&self) -> Vec<usize> {
        self.classes[1..].concat()
    }

    /// The rows that the semi-supervised detectors take to be mostly normal.
    pub fn background(&self) -> Vec<usize> {
        [self.normal(), &self.unlabelled].concat()
    }

    /// The rows outside and inside one of `folds` equal parts of each class. A class's only row is never held out.
    pub fn fold(&self, fold: usize, folds: usize) -> (Self, Self) {
        let divide = |rows: &Vec<usize>| {
            let part = |held| {
                let inside = move |at: &usize| (rows.len() > 1 && at % folds == fold) == held;
                (0..rows.len()).filter(inside).map(|at| rows[at]).collect::<Vec<_>>()
            };
            (part(false), part(true))
        };
        let (kept, held) = self.classes.iter().map(divide).unzip();
        let (kept_unlabelled, held_unlabelled) = divide(&self.unlabelled);
        (Self { classes: kept, unlabelled: kept_unlabelled }, Self { classes: held, unlabelled: held_unlabelled })
    }
}
