//! Runs GPT-2 once for each passage: the result is kept on disk.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cellwitness_learn::nn::Tensor;
use cellwitness_store::{Access, write_atomically};
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::gpt2::Gpt2;
use super::hub::file_of;
use crate::{Error, Result};

pub const DEFAULT_GPT2: &str = "openai-community/gpt2";
/// States are stored as one byte each, in steps of 1/16 of their inverse hyperbolic sine. That tames the few
/// dimensions in which GPT-2 reaches the thousands.
const STEPS: f32 = 16.0;
/// The largest GPT-2 has 1,600.
const MAX_WIDTH: usize = 4096;

#[derive(Deserialize)]
struct Config {
    n_embd: usize,
    n_head: usize,
    n_layer: usize,
}

pub struct Encoder {
    pub(super) source: String,
    pub(super) layers: usize,
    /// Tells these weights from others.
    pub(super) fingerprint: u64,
    config: Config,
    weights: PathBuf,
    cache: PathBuf,
    /// Not loaded at all if every passage is in the cache.
    network: OnceLock<std::result::Result<Gpt2, String>>,
}

/// GPT-2's view of one passage.
pub(super) struct Encoding(Vec<u8>);

impl Encoder {
    /// `source` is a folder, or else a model's name on the Hugging Face hub.
    pub fn open(source: &str, layers: usize, cache: Option<&Path>) -> Result<Self> {
        let [config_path, weights] = [file_of(source, "config.json")?, file_of(source, "model.safetensors")?];
        let config: Config = serde_json::from_slice(&crate::read_file(&config_path)?)
            .map_err(|error| Error::Damaged(config_path, format!("it is not the configuration of a GPT-2: {error}")))?;
        if !(1..=MAX_WIDTH).contains(&config.n_embd) {
            return Err(Error::Request(format!("{source} must have a width from 1 to {MAX_WIDTH}")));
        }
        if !(1..=config.n_layer).contains(&layers) {
            return Err(Error::Request(format!("{source} has {} layers, so {layers} cannot be used", config.n_layer)));
        }
        let fingerprint = || {
            let (file, mut start) = (File::open(&weights)?, Vec::new());
            (&file).take(4 << 20).read_to_end(&mut start)?;
            Ok(xxh3_64_with_seed(&start, file.metadata()?.len()))
        };
        let fingerprint = fingerprint().map_err(|error| Error::Read(weights.clone(), error))?;
        let cache = cache.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("cellwitness/encodings")));
        let cache = cache.ok_or_else(|| Error::Request("there is no cache folder; give one with --cache".into()))?;
        fs::create_dir_all(&cache)
            .map_err(|error| Error::Request(format!("cannot create {}: {error}", cache.display())))?;
        Ok(Self { source: source.into(), layers, fingerprint, config, weights, cache, network: OnceLock::new() })
    }

    pub(super) fn width(&self) -> usize {
        self.config.n_embd
    }

    /// GPT-2's state at each token of `text`, unrounded.
    pub fn states(&self, text: &str) -> Result<Vec<Vec<f32>>> {
        let tokens: Vec<u32> =
            super::passage::tokenise(text).take(super::passage::MAX_TOKENS).map(|(id, _)| id).collect();
        Ok(self.network()?.states(&tokens).each_row().map(Vec::from).collect())
    }

    pub(super) fn encode(&self, tokens: &[u32]) -> Result<Encoding> {
        let bytes: Vec<u8> = tokens.iter().flat_map(|token| token.to_le_bytes()).collect();
        let path = self.cache.join(format!("{:032x}-{}", xxh3_128_with_seed(&bytes, self.fingerprint), self.layers));
        if let Some(stored) = fs::read(&path).ok().filter(|stored| stored.len() == tokens.len() * self.width()) {
            return Ok(Encoding(stored));
        }
        let states = self.network()?.states(tokens);
        if states.columns() != self.width() {
            return Err(Error::Damaged(self.weights.clone(), "its width is not that of its configuration".into()));
        }
        let stored: Vec<u8> = states.values().iter().map(|state| (state.asinh() * STEPS).round() as i8 as u8).collect();
        write_atomically(&path, Access::Shared, &stored)?;
        Ok(Encoding(stored))
    }

    fn network(&self) -> Result<&Gpt2> {
        let load = || Gpt2::open(&self.weights, self.config.n_head, self.layers).map_err(|error| error.to_string());
        self.network.get_or_init(load).as_ref().map_err(|cause| Error::Damaged(self.weights.clone(), cause.clone()))
    }
}

impl Encoding {
    pub fn tensor(&self, tokens: usize) -> Tensor {
        Tensor::new(self.0.iter().map(|&step| f32::from(step as i8) / STEPS).collect(), tokens, self.0.len() / tokens)
    }
}
