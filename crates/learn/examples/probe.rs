//! Runs one network for `bench/learning.py`, which sets it beside PyTorch. Each line of JSON gets one in reply.

use std::hint::black_box;
use std::io::{self, BufRead};

use cellwitness_learn::networks::{Batch, Network, Plan};
use cellwitness_learn::nn::{Adam, SavedWeights, Tensor};
use cellwitness_learn::shap::{Background, kernel_shap};
use cellwitness_learn::{Kind, Layout, Random, Settings};
use rand::SeedableRng;
use serde::Deserialize;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Request {
    /// Makes the network that later requests use, with the default settings, and gives its outputs for the rows.
    Build {
        kind: Kind,
        layout: Layout,
        weights: SavedWeights,
        rows: Tensor,
        /// Including normal.
        class_count: usize,
        classes: Vec<usize>,
    },
    /// Trains on the rows this many times, in the network's first stage.
    Train(usize),
    ScoreOne(usize),
    ScoreAll(usize),
    /// Runs the rows as one batch, for a network in which they attend to each other.
    ScoreTogether(usize),
    /// Explains every row.
    Explain {
        background: Background,
        samples: usize,
    },
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut built, mut adam, mut random) = (None, Adam::new(0.001), Random::seed_from_u64(0));
    for line in io::stdin().lock().lines() {
        let request = serde_json::from_str(&line?)?;
        if let Request::Build { kind, layout, weights, rows, class_count, classes } = request {
            let mut network =
                Network::new(Plan { kind, settings: Settings::new(kind, &[])?, layout, classes: class_count }, 0)?;
            network.weights.load(&weights)?;
            println!("{}", json!(network.outputs(&rows).values()));
            (adam, built) = (Adam::new(0.001), Some((Batch { stage: network.stages()[0], rows, classes }, network)));
            continue;
        }
        let (batch, network) = built.as_mut().ok_or("no network has been built")?;
        let mut reply = Value::Null;
        match request {
            Request::Build { .. } => unreachable!(),
            Request::Train(times) => (0..times).for_each(|_| _ = network.step(&mut adam, batch, &mut random)),
            Request::ScoreOne(times) => {
                (0..times).for_each(|_| _ = black_box(network.scores(&batch.rows.pick_rows([0]))))
            }
            Request::ScoreAll(times) => (0..times).for_each(|_| _ = black_box(network.scores(&batch.rows))),
            Request::ScoreTogether(times) => (0..times).for_each(|_| _ = black_box(network.outputs(&batch.rows))),
            Request::Explain { background, samples } => {
                let explain = |row| kernel_shap(&|rows| network.scores(rows), row, &background, samples, &mut random);
                reply = batch.rows.each_row().map(explain).map(|shapley| shapley.contributions).collect();
            }
        }
        println!("{reply}");
    }
    Ok(())
}
