//! Reading a pipe whose writer may keep us waiting.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};

use crate::interrupt;

/// A reader that checks for an interrupt, such as Ctrl-C, while it waits for data.
pub struct Pipe(pub File);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const MILLISECONDS: u8 = 100;
        while let Ok(0) | Err(nix::Error::EINTR) =
            poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], MILLISECONDS)
        {
            interrupt::check().map_err(io::Error::other)?;
        }
        self.0.read(buffer)
    }
}
