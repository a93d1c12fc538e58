//! Finds a model's files: in a folder, in the Hugging Face cache, or on the hub.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cellwitness_store::{Access, AtomicFile};
use hf_hub::Cache;

use crate::{Error, Result};

/// A download that is silent for this long has failed.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn file_of(source: &str, name: &str) -> Result<PathBuf> {
    if Path::new(source).is_dir() {
        return Ok(Path::new(source).join(name));
    }
    let failed = |cause: String| {
        let advice = "give --gpt2 a folder with config.json and model.safetensors";
        Error::Request(format!("cannot get {name} of {source}: {cause}; {advice}"))
    };
    if !regex!(r"^\w[\w.-]*(/\w[\w.-]*)?$").is_match(source) {
        return Err(failed("there is no such folder".into()));
    }
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let cache = variable("HF_HUB_CACHE").map_or_else(Cache::from_env, |folder| Cache::new(folder.into()));
    let own = cache.path().join(format!("cellwitness--{}--{name}", source.replace('/', "--")));
    if let Some(path) = cache.model(source.into()).get(name).or_else(|| own.is_file().then(|| own.clone())) {
        return Ok(path);
    }
    if variable("HF_HUB_OFFLINE").is_some_and(|value| regex!("(?i)^(1|on|yes|true)$").is_match(&value)) {
        return Err(failed("it is not in the cache, and HF_HUB_OFFLINE is set".into()));
    }
    // A plain request, since hf-hub's own download needs headers that mirrors of the hub leave out.
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let url = format!("{}/{source}/resolve/main/{name}", endpoint.trim_end_matches('/'));
    let mut request = ureq::AgentBuilder::new().timeout_read(PATIENCE).try_proxy_from_env(true).build().get(&url);
    if let Some(token) = variable("HF_TOKEN").or_else(|| cache.token()) {
        request = request.set("Authorization", &format!("Bearer {token}"));
    }
    let mut body = request.call().map_err(|error| failed(error.to_string()))?.into_reader();
    let mut save = || {
        std::fs::create_dir_all(cache.path())?;
        let mut file = AtomicFile::create(&own, Access::Shared)?;
        std::io::copy(&mut body, &mut file)?;
        file.commit()
    };
    save().map_err(|error| failed(error.to_string()))?;
    Ok(own)
}
