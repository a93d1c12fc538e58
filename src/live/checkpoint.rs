//! Saves and restores everything that the stages remember.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cellwitness_engine::{Analysis, Frames};
use cellwitness_report::Sources;
use cellwitness_store::{Archive, Kind};
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use super::folder::Position;
use crate::files::unwritable;
use crate::secret::ensure_same_key;

pub struct Checkpoint {
    path: PathBuf,
    /// Held for as long as this process uses the folder.
    _lock: File,
}

pub struct State<'a> {
    pub frames: &'a mut Frames,
    pub analysis: &'a mut Analysis,
    pub sources: &'a mut Sources,
    pub position: &'a mut Position,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = std::fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join("lock")))
            .with_context(|| unwritable(folder))?;
        lock.try_lock().with_context(|| format!("another cellwitness is using {}", folder.display()))?;
        // A process that was killed while saving leaves its unfinished file, where files cannot be made without a name.
        for entry in
            folder.read_dir()?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(".checkpoint."))
        {
            std::fs::remove_file(entry.path())?;
        }
        Ok(Self { path: folder.join("checkpoint"), _lock: lock })
    }

    pub fn save(&self, state: State) -> Result<()> {
        let (mut archive, Analysis { tap, examiner, outlet, .. }) = (Archive::new(Kind::Checkpoint), &*state.analysis);
        archive.put("pseudonyms", &(tap.shared.pseudonyms.fingerprint(), tap.shared.pseudonyms.reveal))?;
        archive.put("position", state.position)?;
        archive.put("sources", state.sources)?;
        archive.put("transport", &state.frames.dissector)?;
        archive.put("tap", &tap.state)?;
        archive.put("coverage", &tap.shared.coverage)?;
        archive.put("examiner", &examiner.state)?;
        archive.put(
            "watchers",
            &examiner.watchers.iter().map(|watcher| ByteBuf::from(watcher.save())).collect::<Vec<_>>(),
        )?;
        archive.put("shard", &outlet.shard)?;
        archive.save(&self.path).context("the last checkpoint is unchanged")
    }

    pub fn restore(&self, state: State) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let (archive, Analysis { tap, examiner, outlet, .. }) =
            (Archive::open(&self.path, Kind::Checkpoint)?, state.analysis);
        let (fingerprint, revealed): (u64, bool) = self.section(&archive, "pseudonyms")?;
        ensure_same_key(fingerprint, &tap.shared.pseudonyms, &self.path, "start with an empty --state folder")?;
        ensure!(
            !revealed || tap.shared.pseudonyms.reveal,
            "{} was made with --reveal and holds identities; give that again, or another --state",
            self.path.display()
        );
        *state.position = self.section(&archive, "position")?;
        *state.sources = self.section(&archive, "sources")?;
        state.frames.dissector = self.section(&archive, "transport")?;
        tap.state = self.section(&archive, "tap")?;
        tap.shared.coverage = self.section(&archive, "coverage")?;
        examiner.state = self.section(&archive, "examiner")?;
        let saved = self.section::<Vec<ByteBuf>>(&archive, "watchers")?.into_iter().filter(|saved| !saved.is_empty());
        for (watcher, saved) in examiner.watchers.iter_mut().filter(|watcher| !watcher.save().is_empty()).zip(saved) {
            watcher
                .restore(&saved)
                .map_err(|cause| anyhow!("{} does not fit the models given: {cause}", self.path.display()))?;
        }
        let shard: Option<_> = self.section(&archive, "shard")?;
        outlet.shard = outlet.shard.take().map(|empty| shard.unwrap_or(empty));
        Ok(())
    }

    fn section<T: DeserializeOwned>(&self, archive: &Archive, name: &str) -> Result<T> {
        archive.get(name)?.with_context(|| format!("{} is damaged: it has no section {name}", self.path.display()))
    }
}
