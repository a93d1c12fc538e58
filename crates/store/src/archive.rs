//! One data-only file of named sections: 8 bytes of magic, a version, a CRC-32, then a MessagePack map.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::{Access, write_atomically};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Model,
    Checkpoint,
}

impl Kind {
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Model => b"CWMODEL\n",
            Self::Checkpoint => b"CWSTATE\n",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Checkpoint => "checkpoint",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0} is not a cellwitness {noun}", noun = .1.noun())]
    Foreign(PathBuf, Kind),
    #[error("{0} has format version {1}, and this cellwitness reads up to {VERSION}; upgrade cellwitness")]
    Newer(PathBuf, u32),
    #[error("{0} is damaged: {1}")]
    Damaged(PathBuf, String),
}

/// Sections that a command does not know are kept when it writes the file again.
#[derive(Debug)]
pub struct Archive {
    kind: Kind,
    path: PathBuf,
    sections: BTreeMap<String, ByteBuf>,
}

impl Archive {
    pub fn new(kind: Kind) -> Self {
        Self { kind, path: PathBuf::new(), sections: BTreeMap::new() }
    }

    pub fn open(path: &Path, kind: Kind) -> Result<Self, Error> {
        Self::read(File::open(path).map_err(|error| Error::Read(path.into(), error))?, path, kind)
    }

    /// Reads from `source`; `path` is the name that errors use.
    pub fn read(mut source: impl Read, path: &Path, kind: Kind) -> Result<Self, Error> {
        let unreadable = |error| Error::Read(path.into(), error);
        let damaged = |cause: &str| Error::Damaged(path.into(), cause.into());
        let (mut header, mut body) = (Vec::new(), Vec::new());
        source.by_ref().take(16).read_to_end(&mut header).map_err(unreadable)?;
        let rest = header.strip_prefix(kind.magic()).ok_or_else(|| Error::Foreign(path.into(), kind))?;
        let (&[version, checksum], _) = rest.as_chunks::<4>() else { return Err(damaged("it is cut short")) };
        let version = u32::from_le_bytes(version);
        if version > VERSION {
            return Err(Error::Newer(path.into(), version));
        }
        source.read_to_end(&mut body).map_err(unreadable)?;
        if crc32fast::hash(&body).to_le_bytes() != checksum {
            return Err(damaged("its checksum does not match"));
        }
        let sections = rmp_serde::from_slice(&body).map_err(|error| damaged(&error.to_string()))?;
        Ok(Self { kind, path: path.into(), sections })
    }

    pub fn get<T: DeserializeOwned>(&self, section: &str) -> Result<Option<T>, Error> {
        let decoded = self.sections.get(section).map(|bytes| rmp_serde::from_slice(bytes)).transpose();
        decoded.map_err(|error| Error::Damaged(self.path.clone(), format!("section {section}: {error}")))
    }

    pub fn put(&mut self, section: &str, value: &impl Serialize) -> io::Result<()> {
        self.sections.insert(section.into(), rmp_serde::to_vec_named(value).map_err(io::Error::other)?.into());
        Ok(())
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let body = rmp_serde::to_vec(&self.sections).map_err(io::Error::other)?;
        let checksum = crc32fast::hash(&body).to_le_bytes();
        let access = if self.kind == Kind::Checkpoint { Access::OwnerOnly } else { Access::Shared };
        write_atomically(path, access, &[self.kind.magic(), &VERSION.to_le_bytes()[..], &checksum, &body].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_survive_and_damage_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut archive = Archive::new(Kind::Model);
        archive.put("numbers", &[1, 2, 3]).unwrap();
        archive.save(file.path()).unwrap();
        assert_eq!(Archive::open(file.path(), Kind::Model).unwrap().get("numbers").unwrap(), Some([1, 2, 3]));

        let whole = std::fs::read(file.path()).unwrap();
        for (at, cause) in [(0, "not a cellwitness model"), (9, "upgrade"), (20, "checksum")] {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            assert!(Archive::read(&bytes[..], file.path(), Kind::Model).unwrap_err().to_string().contains(cause));
        }
    }
}
