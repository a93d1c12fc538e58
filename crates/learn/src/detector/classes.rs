//! A detector's classes, which the user may rename or drop.

use serde::{Deserialize, Serialize};

use super::{Detector, Scorer, UNKNOWN};
use crate::labels::{NORMAL, same_name};
use crate::wording::listed;
use crate::{Error, Fingerprint, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    /// The number of rows that it was learned from.
    pub rows: usize,
    /// Only a class that evolved has one.
    pub fingerprint: Option<Fingerprint>,
    /// A trained class cannot be taken out of a network, so its rows are called unknown instead.
    pub dropped: bool,
}

impl Class {
    pub(crate) fn new(name: String, rows: usize) -> Self {
        Self { name, rows, fingerprint: None, dropped: false }
    }
}

impl Detector {
    /// Normal comes first.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    pub fn class(&self, name: &str) -> Option<&Class> {
        self.classes.iter().find(|class| same_name(&class.name, name))
    }

    pub fn rename_class(&mut self, name: &str, new_name: &str) -> Result<()> {
        let (at, new_name) = (self.position(name)?, new_name.trim());
        if new_name.is_empty() || same_name(new_name, UNKNOWN) || self.position(new_name).is_ok_and(|other| other != at)
        {
            return Err(Error::Class(format!("the name {new_name:?} is empty or taken")));
        }
        self.classes[at].name = new_name.into();
        Ok(())
    }

    /// Forgets a class that evolved. Rows of a trained class become unknown.
    pub fn drop_class(&mut self, name: &str) -> Result<()> {
        let at = self.position(name)?;
        if at == NORMAL {
            return Err(Error::Class("the normal class cannot be dropped".into()));
        }
        if let Scorer::Evolving(evolving) = &mut self.scorer
            && evolving.forget(at)
        {
            self.classes.remove(at);
        } else {
            self.classes[at].dropped = true;
        }
        Ok(())
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.classes.iter().position(|class| same_name(&class.name, name)).ok_or_else(|| {
            let names: Vec<_> = self.classes.iter().map(|class| &class.name).collect();
            Error::Class(format!("the model has no class {name:?}; it has {}", listed(&names)))
        })
    }
}
