//! A table that is read in pieces, while a thread makes the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
    /// Stops the maker at its next batch, which may come long before its next piece.
    cancelled: Arc<AtomicBool>,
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
        let cancelled = Arc::<AtomicBool>::default();
        let flag = cancelled.clone();
        let work = move || interrupt::cancellable(flag, work);
        let maker = thread::Builder::new().spawn(work).in_file("starting threads")?;
        Ok(Self { pieces, maker: Some(maker), cancelled })
    }
}

impl Drop for TablePieces {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_stops_a_job_that_has_no_piece_to_give() {
        let (stopped, has_stopped) = mpsc::channel();
        let pieces = TablePieces::start(move |_| {
            while interrupt::check().is_ok() {
                thread::sleep(Duration::from_millis(1));
            }
            stopped.send(()).unwrap();
            Err(Error::Interrupted)
        });
        drop(pieces.unwrap());
        has_stopped.recv_timeout(Duration::from_secs(60)).unwrap();
    }
}
