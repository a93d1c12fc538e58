//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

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
///
/// On Linux it has no name at all until then, so Ctrl-C or a crash leaves nothing behind.
pub struct AtomicFile {
    writer: BufWriter<File>,
    /// Absent for a pipe or device such as `/dev/stdout`, which a rename would destroy.
    pending: Option<AtomicWriteFile>,
    path: PathBuf,
}

impl AtomicFile {
    pub fn create(path: &Path, access: Access) -> io::Result<Self> {
        let open = || {
            if path.metadata().is_ok_and(|existing| !existing.is_file()) {
                return Ok((File::create(path)?, None));
            }
            let mut options = AtomicWriteFile::options();
            #[cfg(unix)]
            if access == Access::OwnerOnly {
                use atomic_write_file::unix::OpenOptionsExt;
                std::os::unix::fs::OpenOptionsExt::mode(options.preserve_mode(false), 0o600);
            }
            // Write through a symbolic link rather than replace it.
            let pending = options.open(path.canonicalize().or_else(|_| std::path::absolute(path))?)?;
            Ok((pending.as_file().try_clone()?, Some(pending)))
        };
        let (file, pending) = open().map_err(|error| naming(path, error))?;
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, file), pending, path: path.into() })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.flush()?;
        self.pending.map_or(Ok(()), AtomicWriteFile::commit).map_err(|error| naming(&self.path, error))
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
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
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
