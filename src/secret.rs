//! The key behind pseudonyms.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use cellwitness_track::Pseudonyms;

const VARIABLE: &str = "CELLWITNESS_KEY";

pub fn pseudonyms(reveal: bool) -> Result<Pseudonyms> {
    let secret = match std::env::var(VARIABLE) {
        Ok(secret) if !secret.trim().is_empty() => secret,
        _ => {
            stored().with_context(|| format!("cannot use a pseudonym key; set {VARIABLE} to a long secret instead"))?
        }
    };
    Ok(Pseudonyms::new(secret.trim().as_bytes(), reveal))
}

/// Made on first use. Of two processes that start together, both end up with the first one's.
fn stored() -> Result<String> {
    let folder = dirs::config_dir().context("there is no configuration folder")?.join("cellwitness");
    let path = folder.join("key");
    let read = || {
        if !path.exists() {
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            writeln!(file, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
            file.as_file().sync_all()?;
            _ = file.persist_noclobber(&path);
        }
        let secret = std::fs::read_to_string(&path)?;
        ensure!(!secret.trim().is_empty(), "it is empty");
        Ok(secret)
    };
    read().with_context(|| path.display().to_string())
}

/// For a model or checkpoint that knows subscribers by their pseudonyms.
pub fn ensure_same_key(fingerprint: u64, pseudonyms: &Pseudonyms, path: &std::path::Path, remedy: &str) -> Result<()> {
    ensure!(
        fingerprint == pseudonyms.fingerprint(),
        "{} was made with another pseudonym key. Set {VARIABLE} to that key (the file `cellwitness/key` in its maker's \
         configuration folder), or {remedy}",
        path.display()
    );
    Ok(())
}
