//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Who may read a new file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Whoever the umask allows.
    Shared,
    /// For files that hold subscriber identities or keys.
    OwnerOnly,
}

impl Access {
    /// For an output that holds subscribers' identities if `reveals`.
    pub fn revealing(reveals: bool) -> Self {
        if reveals { Self::OwnerOnly } else { Self::Shared }
    }
}

/// A buffered file that takes its name on [`commit`](Self::commit). Its errors name the file.
pub struct AtomicFile {
    writer: BufWriter<File>,
    /// Absent for a pipe or device such as `/dev/stdout`, which a rename would destroy.
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl AtomicFile {
    pub fn create(path: &Path, access: Access) -> io::Result<Self> {
        let open = || {
            if path.metadata().is_ok_and(|existing| !existing.is_file()) {
                return Ok((File::create(path)?, None, path.to_owned()));
            }
            // Write through a symbolic link rather than replace it.
            let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(match access {
                Access::Shared => 0o666,
                Access::OwnerOnly => 0o600,
            }));
            let (file, temporary) =
                builder.prefix(".cellwitness-").tempfile_in(target.parent().unwrap_or(&target))?.into_parts();
            Ok((file, Some(temporary), target))
        };
        let (file, temporary, path) = open().map_err(|error| naming(path, error))?;
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, file), temporary, path })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.flush()?;
        let Some(temporary) = self.temporary else { return Ok(()) };
        let synced = self.writer.get_ref().sync_all();
        synced.and_then(|()| Ok(temporary.persist(&self.path)?)).map_err(|error| naming(&self.path, error))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| naming(&self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| naming(&self.path, error))
    }
}

pub fn write_atomically(path: &Path, access: Access, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicFile::create(path, access)?;
    file.write_all(bytes)?;
    file.commit()
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {}", path.display(), error.kind()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write_atomically(&path, Access::Shared, b"old").unwrap();
        AtomicFile::create(&path, Access::Shared).unwrap().write_all(b"new").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
