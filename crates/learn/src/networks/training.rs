//! How rows are drawn into batches, stage by stage, for the shared training loop.

use rand::seq::IndexedRandom;

use super::{Architecture, Network};
use crate::labels::{Groups, NORMAL};
use crate::nn::{Adam, Objective, Pass, Schedule, Tensor, fit};
use crate::{Error, Progress, Random, Result};

/// The most held-out rows that judge an epoch.
const VALIDATION_ROWS: usize = 512;
/// On a tiny table an epoch is one step, and patience is counted as if it had this many.
const PATIENT_STEPS: usize = 4;

/// Which rows a stage of training sees. Attacks are rare, so where they take part they fill half of each batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Labelled,
    /// Attacks against all other rows, labelled or not.
    AgainstBackground,
    /// As that, in pairs: the first half of the batch with the second.
    Pairs,
    /// Every row, without its class.
    Unsupervised,
    NormalOnly,
}

pub struct Batch {
    pub stage: Stage,
    pub rows: Tensor,
    pub classes: Vec<usize>,
}

/// The rows of each class that a stage draws from.
struct Pools {
    stage: Stage,
    classes: Vec<Vec<usize>>,
}

impl Pools {
    fn new(stage: Stage, groups: &Groups, classes: usize) -> Self {
        let classes = match stage {
            Stage::Labelled if classes == groups.classes.len() => groups.classes.clone(),
            Stage::Labelled => vec![groups.normal().to_vec(), groups.attacks()],
            Stage::AgainstBackground | Stage::Pairs => vec![groups.background(), groups.attacks()],
            Stage::Unsupervised => vec![[groups.background(), groups.attacks()].concat()],
            Stage::NormalOnly => vec![groups.normal().to_vec()],
        };
        Self { stage, classes }
    }

    fn len(&self) -> usize {
        self.classes.iter().map(Vec::len).sum()
    }

    fn can_draw(&self) -> bool {
        !self.classes[NORMAL].is_empty() && (self.classes.len() == 1 || self.len() > self.classes[NORMAL].len())
    }

    /// About `size` rows, or pairs of them.
    fn draw(&self, size: usize, random: &mut Random) -> Vec<usize> {
        let attacks: Vec<_> = (1..self.classes.len()).filter(|&class| !self.classes[class].is_empty()).collect();
        let quarter = size.div_ceil(4);
        let shares = match self.stage {
            // Half the pairs are of two background rows, a quarter are mixed, and a quarter are of two attacks.
            Stage::Pairs => vec![(NORMAL, 3 * quarter), (1, quarter), (NORMAL, 2 * quarter), (1, 2 * quarter)],
            _ if attacks.is_empty() => vec![(NORMAL, size)],
            _ => {
                let each = size.div_ceil(2 * attacks.len());
                attacks.iter().map(|&class| (class, each)).chain([(NORMAL, size.div_ceil(2))]).collect()
            }
        };
        let mut rows = Vec::new();
        for (class, count) in shares {
            let end = rows.len() + count;
            while rows.len() < end {
                rows.extend(self.classes[class].choose_multiple(random, end - rows.len()));
            }
        }
        if self.stage != Stage::Pairs {
            // Ghost batch normalisation must not see the classes in runs.
            rand::seq::SliceRandom::shuffle(&mut rows[..], random);
        }
        rows
    }
}

struct Lesson<'a> {
    architecture: &'a dyn Architecture,
    rows: &'a Tensor,
    pools: Pools,
    class_of: Vec<usize>,
    batch: usize,
    batches: usize,
    /// Always the same rows and the same noise, so that epochs can be compared.
    validation: Option<(Vec<usize>, Random)>,
}

impl Lesson<'_> {
    fn batch(&self, rows: &[usize]) -> Batch {
        let classes = rows.iter().map(|&row| self.class_of[row]).collect();
        Batch { stage: self.pools.stage, rows: self.rows.pick_rows(rows.iter().copied()), classes }
    }
}

impl Objective for Lesson<'_> {
    fn batches(&self, random: &mut Random) -> Vec<Vec<usize>> {
        (0..self.batches).map(|_| self.pools.draw(self.batch, random)).collect()
    }

    fn loss(&self, pass: &Pass, batch: &[usize], random: &mut Random) -> Tensor {
        self.architecture.loss(pass, &self.batch(batch), random)
    }

    fn validation_loss(&self, pass: &Pass) -> Option<f32> {
        let (rows, random) = self.validation.as_ref()?;
        Some(self.loss(pass, rows, &mut random.clone()).values()[0])
    }
}

impl Network {
    /// Trains on the `kept` rows, and stops early by the `held` ones.
    pub(crate) fn fit(
        &mut self,
        rows: &Tensor,
        [kept, held]: [&Groups; 2],
        random: &mut Random,
        progress: Progress,
    ) -> Result<()> {
        let (architecture, settings) = (&*self.architecture, &self.plan.settings);
        for (number, &stage) in architecture.stages().iter().enumerate() {
            let [pools, held] = [kept, held].map(|groups| Pools::new(stage, groups, self.plan.classes));
            let mut class_of = vec![NORMAL; rows.rows()];
            for (class, members) in pools.classes.iter().enumerate().chain(held.classes.iter().enumerate()) {
                members.iter().for_each(|&row| class_of[row] = class);
            }
            let validation =
                held.can_draw().then(|| (held.draw(VALIDATION_ROWS.min(2 * held.len()), random), random.clone()));
            let batch = settings.count("batch").min(pools.len());
            let batches = pools.len().div_ceil(batch).min(settings.count("batches"));
            let lesson = Lesson { architecture, rows, pools, class_of, batch, batches, validation };
            let sample = lesson.batch(&lesson.pools.draw(1000.min(2 * lesson.pools.len()), random));
            if number == 0 {
                architecture.prepare(&mut self.weights, &sample, lesson.pools.len(), random);
            }
            let schedule = Schedule {
                epochs: settings.count("epochs"),
                rate: settings.number("rate"),
                decay: settings.number("decay"),
                patience: settings.count("patience") * PATIENT_STEPS.div_ceil(batches),
            };
            fit(&mut self.weights, &lesson, schedule, random, progress);
            architecture.finish(&mut self.weights, &sample);
        }
        let sound = self.weights.save().0.iter().flatten().all(|weight| weight.is_finite());
        if sound { Ok(()) } else { Err(Error::Diverged) }
    }

    /// The stages of training, in order.
    pub fn stages(&self) -> &'static [Stage] {
        self.architecture.stages()
    }

    /// One step of training on a batch of the caller's own. Returns the loss.
    pub fn step(&mut self, adam: &mut Adam, batch: &Batch, random: &mut Random) -> f32 {
        adam.step(&mut self.weights, |pass| self.architecture.loss(pass, batch, random))
    }
}
