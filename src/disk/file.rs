//! An output file. It replaces nothing unasked, and a failed run leaves what was there.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

#[cfg(target_os = "linux")]
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tempfile::TempPath;

use super::bgzip::Bgzip;
use super::ownership::{PARTIAL_PREFIX, PARTIAL_SUFFIX, refuse, refuse_existing};
use crate::error::{InFile, Result};
use crate::threads::lock;

const STDOUT: u32 = 1;
const STDERR: u32 = 2;
/// What stands for its path in an error.
pub const STANDARD_OUTPUT: &str = "standard output";

/// The temporary files of all outputs that are not whole yet.
static PARTIAL_FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes the temporary files, for a process that is about to exit without unwinding. No thread
/// can make another while the returned guard is held.
pub fn remove_partial_files() -> MutexGuard<'static, Vec<PathBuf>> {
    remove_all(lock(&PARTIAL_FILES))
}

/// The same, for a thread that may be in the middle of making a file, and must not wait for itself.
pub fn try_to_remove_partial_files() -> Option<MutexGuard<'static, Vec<PathBuf>>> {
    PARTIAL_FILES.try_lock().ok().map(remove_all)
}

fn remove_all(paths: MutexGuard<Vec<PathBuf>>) -> MutexGuard<Vec<PathBuf>> {
    // Errors are ignored, since a file may have just been renamed to its final name.
    paths.iter().for_each(|path| drop(fs::remove_file(path)));
    paths
}

/// Takes a path off [`PARTIAL_FILES`] when it is dropped.
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&PARTIAL_FILES).retain(|path| *path != self.0);
    }
}

/// Whether `path` is `-`, a pipe, a device or an open descriptor: something to write through, not
/// to replace.
pub fn is_stream(path: &Path) -> bool {
    descriptor(path).is_some()
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// The descriptor that `-`, `/dev/stdout`, `/dev/fd/3` or a link to such a path stands for.
fn descriptor(path: &Path) -> Option<u32> {
    const MOST_LINKS: usize = 8;
    if path == Path::new("-") {
        return Some(STDOUT);
    }
    let follow = |path: &PathBuf| Some(parent(path).join(path.read_link().ok()?));
    let links = std::iter::successors(Some(path.to_path_buf()), follow).take(MOST_LINKS);
    let descriptors = Path::new("/dev/fd").canonicalize().ok()?;
    let mut links =
        links.filter(|link| parent(link).canonicalize().is_ok_and(|at| at == descriptors));
    links.next()?.file_name()?.to_str()?.parse().ok().filter(|&number| number > 0)
}

/// Closes a file. Network file systems report a full disk only here, and dropping the file would
/// hide that error.
pub fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

/// Has the system begin to write a file to the disk, and does not wait. A later [`sync`] then finds
/// little left to do.
pub fn start_write_back(file: &File) {
    // Linux takes this advice by writing the changed pages, which stay in its cache. It is only advice,
    // so a refusal does no harm.
    #[cfg(target_os = "linux")]
    let _ = posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
}

/// Waits until a file's content, or a folder's names, would outlast a power cut.
pub fn sync(path: &Path) -> Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // Some file systems cannot do it, and go without.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        outcome => outcome.in_file(path.display()),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A stream, or a file that gets its name only when it is whole.
pub struct OutputFile {
    file: File,
    label: String,
    staged: Option<Staged>,
    bgzip: Option<Bgzip>,
    /// What is to come before the first bytes that are written.
    header: Vec<u8>,
}

/// A temporary file, and the name that it gets when it is whole.
struct Staged {
    temporary: TempPath,
    /// The final name, and whether a file of that name may be replaced.
    path: PathBuf,
    replace: bool,
    _listed: Listed,
}

impl OutputFile {
    /// Refuses a path at which something is in the way. It changes nothing.
    pub fn check(path: &Path, replace: bool) -> Result<()> {
        if is_stream(path) {
            Ok(())
        } else if path.is_dir() {
            refuse(path, "the output is a folder, but this format needs a file")
        } else if !replace && path.symlink_metadata().is_ok() {
            refuse_existing(path)
        } else {
            Ok(())
        }
    }

    /// `-` is standard output.
    pub fn create(path: &Path, replace: bool) -> Result<Self> {
        if is_stream(path) {
            let label = match descriptor(path) {
                Some(STDOUT) => STANDARD_OUTPUT.to_string(),
                _ => path.display().to_string(),
            };
            let file = match descriptor(path) {
                Some(STDOUT) => io::stdout().as_fd().try_clone_to_owned().map(File::from),
                Some(STDERR) => io::stderr().as_fd().try_clone_to_owned().map(File::from),
                _ => File::options().append(true).open(path),
            };
            return Ok(Self::new(file.in_file(&label)?, label, None));
        }
        let label = path.display().to_string();
        Self::check(path, replace)?;
        // If the path is a symbolic link, replace the file that it points to, as a plain write
        // would.
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        fs::create_dir_all(parent(&path)).in_file(&label)?;
        let replaced_mode = path.metadata().ok().map(|replaced| replaced.permissions());
        let mode = replaced_mode.clone().unwrap_or(Permissions::from_mode(0o666));
        let mut builder = tempfile::Builder::new();
        builder.prefix(PARTIAL_PREFIX).suffix(PARTIAL_SUFFIX).permissions(mode);

        let mut partial_files = lock(&PARTIAL_FILES);
        let (file, temporary) = builder.tempfile_in(parent(&path)).in_file(&label)?.into_parts();
        partial_files.push(temporary.to_path_buf());
        drop(partial_files);
        let _listed = Listed(temporary.to_path_buf());
        // The umask may have cleared bits of the replaced file's mode, so set it again. That fails
        // on a file system without modes, where it does not matter.
        if let Some(mode) = replaced_mode {
            let _ = file.set_permissions(mode);
        }
        Ok(Self::new(file, label, Some(Staged { temporary, path, replace, _listed })))
    }

    fn new(file: File, label: String, staged: Option<Staged>) -> Self {
        Self { file, label, staged, bgzip: None, header: Vec::new() }
    }

    /// The header is held back until more is written or the file is finished, so that a run that fails
    /// at once prints nothing.
    pub fn with_header(self, header: impl Into<Vec<u8>>) -> Self {
        Self { header: header.into(), ..self }
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).in_file(&self.label)
    }

    fn write_header(&mut self) -> io::Result<()> {
        let header = std::mem::take(&mut self.header);
        self.write_all(&header)
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    /// What is written from now on becomes bgzip.
    pub fn compressing(self, threads: usize) -> Result<Self> {
        Ok(Self { bgzip: Some(Bgzip::new(threads)?), ..self })
    }

    /// Replaces the file's first bytes, which were written as they are.
    pub fn rewrite_start(&self, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, 0).in_file(&self.label)
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_header().in_file(&self.label)?;
        if let Some(bgzip) = self.bgzip {
            bgzip.finish(&mut self.file).in_file(&self.label)?;
        }
        close(self.file).in_file(&self.label)?;
        let Some(Staged { temporary, path, replace, _listed }) = self.staged else { return Ok(()) };
        let persisted =
            if replace { temporary.persist(path) } else { temporary.persist_noclobber(path) };
        persisted.map_err(io::Error::from).in_file(&self.label)
    }
}

/// Writes a small file in one step.
pub fn write_file(path: &Path, bytes: &[u8], replace: bool) -> Result<()> {
    let mut file = OutputFile::create(path, replace)?;
    file.put(bytes)?;
    file.finish()
}

/// Replaces a small file in one step, which a power cut can neither split nor undo.
pub fn write_synced(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = OutputFile::create(path, true)?;
    file.put(bytes)?;
    file.staged.iter().try_for_each(|staged| sync(&staged.temporary))?;
    file.finish()?;
    sync(parent(path))
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_header()?;
        match &mut self.bgzip {
            Some(bgzip) => bgzip.add(bytes, &mut self.file).map(|()| bytes.len()),
            None => self.file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
