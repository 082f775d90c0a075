//! Reading a pipe whose writer may keep us waiting.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use nix::poll::{PollFd, PollFlags, poll};

use crate::interrupt;

/// Opens any file for reading. A plain `open` of a named pipe waits for a writer, and no interrupt ends
/// that wait. On Linux `poll` waits for the first writer too, so the wait is left to [`Pipe`].
pub fn open(path: &Path) -> io::Result<File> {
    if cfg!(target_os = "linux") && path.metadata()?.file_type().is_fifo() {
        return File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path);
    }
    File::open(path)
}

/// A reader of any file that checks for an interrupt, such as Ctrl-C, while it waits for data.
pub struct Pipe(pub Arc<File>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const MILLISECONDS: u8 = 100;
        loop {
            while let Ok(0) | Err(nix::Error::EINTR) =
                poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], MILLISECONDS)
            {
                interrupt::check().map_err(io::Error::other)?;
            }
            match self.0.read(buffer) {
                // Another reader took the data, or a new writer came just as the last one left.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
    }
}
