//! Adds labelled classes to a model, such as a baseline that was learned with no labels.

use rand::SeedableRng;

use super::Evolving;
use crate::detector::{Scorer, Trainer, check};
use crate::labels::{NORMAL, same_name};
use crate::nn::Tensor;
use crate::{Class, Detector, Error, Labels, Options, Progress, Random, Result, Table};

impl Detector {
    /// Trains an `evolving` model again, on the rows that it remembers and the labelled rows of `table`.
    /// It keeps its features, their scaling and the classes that evolved.
    pub fn extended(&self, table: &Table, labels: &Labels, options: &Options, progress: Progress) -> Result<Self> {
        let Scorer::Evolving(earlier) = &self.scorer else {
            return Err(Error::Setting(format!("only an evolving model can be extended, and this is {}", self.kind)));
        };
        let (trained, evolved) = self.classes.split_at(earlier.known.len());
        let (mut classes, mut of_row) = (trained.to_vec(), Vec::new());
        earlier.known.iter().enumerate().for_each(|(class, known)| of_row.resize(known.rows.end, Some(class)));
        for &label in &labels.of_row {
            of_row.push(label.map(|label| {
                let found = classes.iter().position(|class| same_name(&class.name, &labels.names[label]));
                let class = if label == NORMAL { Some(NORMAL) } else { found }.unwrap_or_else(|| {
                    classes.push(Class::new(labels.names[label].clone(), 0));
                    classes.len() - 1
                });
                (classes[class].rows, classes[class].dropped) = (classes[class].rows.saturating_add(1), false);
                class
            }));
        }
        if let Some(class) = evolved.iter().find(|old| classes.iter().any(|class| same_name(&class.name, &old.name))) {
            return Err(Error::Class(format!(
                "a class that evolved is named {:?}; rename or drop it first",
                class.name
            )));
        }

        let (layout, options) = (self.encoder.layout(), &Options { kind: self.kind, ..options.clone() });
        let (remembered, added) = (layout.narrowed(&earlier.memory.rows), self.encoder.encode(table)?);
        let rows = Tensor::from_rows(remembered.each_row().chain(added.each_row()), layout.features());
        let labels = Labels { names: classes.iter().map(|class| class.name.clone()).collect(), of_row, column: None };
        let (mut random, settings) =
            (Random::seed_from_u64(options.seed), self.settings.changed(self.kind, &options.settings)?);
        let groups = labels.groups(&mut random);
        check(&labels, &groups, options)?;
        let mut trainer = Trainer {
            rows,
            encoder: &self.encoder,
            layout,
            groups,
            settings,
            options,
            random,
            presumed: false,
            progress,
        };
        let (mut scorer, (_, calibration)) = Evolving::train(&mut trainer)?;
        if let Scorer::Evolving(evolving) = &mut scorer {
            evolving.rules.clone_from(&earlier.rules);
            let stands_for = &mut evolving.known[NORMAL].stands_for;
            *stands_for = earlier.known[NORMAL].stands_for.max(*stands_for);
        }
        classes.extend_from_slice(evolved);
        Ok(Self { scorer, classes, calibration, settings: trainer.settings, seed: options.seed, ..self.clone() })
    }
}
