//! A table that is read in pieces, while a thread makes the next.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Table;
use crate::error::{Error, InFile, Result};
use crate::interrupt;

/// How often a wait for the next piece looks for an interrupt.
const PATIENCE: Duration = Duration::from_millis(50);

/// The rows of a table in order, in pieces of bounded size. Dropping it stops the job.
///
/// Unless the job fails, there is at least one piece. The last may have no rows.
pub struct TablePieces {
    pieces: Receiver<Table>,
    /// It gives the last piece. It is taken when it has ended.
    maker: Option<JoinHandle<Result<Table>>>,
}

impl TablePieces {
    /// Runs `make` on a thread. It hands on each piece but the last, which it returns.
    pub(crate) fn start<Make>(make: Make) -> Result<Self>
    where
        Make: FnOnce(&mut (dyn FnMut(Table) -> Result<()> + Send)) -> Result<Table>,
        Make: Send + 'static,
    {
        let (sender, pieces) = mpsc::sync_channel(0);
        let work = move || make(&mut |piece| sender.send(piece).map_err(|_| Error::Interrupted));
        let maker = thread::Builder::new().spawn(work).in_file("starting threads")?;
        Ok(Self { pieces, maker: Some(maker) })
    }
}

impl Iterator for TablePieces {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.pieces.recv_timeout(PATIENCE) {
                Ok(piece) => return Some(Ok(piece)),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interrupted) = interrupt::check() {
                return Some(Err(interrupted));
            }
        }
        let ended = self.maker.take()?.join();
        Some(ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}
