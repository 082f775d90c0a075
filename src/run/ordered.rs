//! Workers that each carry a batch all the way, and keep the input's order where it matters. The jobs
//! on sequences and on alleles both run this way.
//!
//! A worker claims a batch, and gets its ticket from [`Tickets`]. With the ticket it takes its turn at
//! each of the job's [`Turns`]. A worker that fails never takes its turns, so [`run_workers`] then
//! cancels them.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

use crate::error::{Error, InFile, Result};
use crate::interrupt;
use crate::threads::lock;

/// Starts the workers that a job still lacks. An engine asks for more when GPUs join it, so a worker
/// calls this for each batch.
pub type StartOthers<'a> = dyn FnMut() -> Result<()> + 'a;

/// Does `work` on this thread, and on others until there are as many workers as are `wanted`. The
/// error is that of the first worker to fail, after which `cancel` must cancel all the job's [`Turns`].
pub fn run_workers<T: Send>(
    wanted: impl Fn() -> usize,
    cancel: impl Fn() + Sync,
    work: impl Fn(&mut StartOthers) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    /// Cancels after a panic too.
    struct CancelOnDrop<'a>(&'a dyn Fn());
    impl Drop for CancelOnDrop<'_> {
        fn drop(&mut self) {
            self.0();
        }
    }
    let first_error = Mutex::new(None);
    let work_or_cancel = |start_others: &mut StartOthers| {
        let guard = CancelOnDrop(&cancel);
        match work(start_others) {
            Ok(done) => {
                std::mem::forget(guard);
                Some(done)
            }
            Err(error) => {
                lock(&first_error).get_or_insert(error);
                None
            }
        }
    };
    let done = thread::scope(|scope| {
        let mut others = Vec::new();
        let mut done = Vec::from_iter(work_or_cancel(&mut || {
            while 1 + others.len() < wanted() {
                let work = interrupt::inheriting(|| work_or_cancel(&mut || Ok(())));
                let other = thread::Builder::new().spawn_scoped(scope, work);
                others.push(other.in_file("starting threads")?);
            }
            Ok(())
        }));
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    lock(&first_error).take().map_or(Ok(done), Err)
}

/// A reader that one worker uses at a time, and the ticket for its next batch. There is no ticket
/// once the input has ended or reading has failed, so that no later batch is read.
pub struct Tickets<R>(Mutex<(R, Option<u64>)>);

impl<R> Tickets<R> {
    pub fn new(reader: R) -> Self {
        Self(Mutex::new((reader, Some(0))))
    }

    /// `read` claims a batch, and says whether another may follow. Returns the ticket, and that answer.
    pub fn claim(&self, read: impl FnOnce(&mut R) -> Result<bool>) -> Option<(u64, Result<bool>)> {
        let (reader, next_ticket) = &mut *lock(&self.0);
        let ticket = next_ticket.take()?;
        let goes_on = read(reader);
        *next_ticket = matches!(goes_on, Ok(true)).then_some(ticket + 1);
        Some((ticket, goes_on))
    }
}

/// Passing a turn wakes only those whose tickets are equal to the next modulo this.
const BELLS: usize = 64;

/// A value that the holders of tickets 0, 1, 2 and so on use in turn.
pub struct Turns<T> {
    line: Mutex<Line>,
    bells: [Condvar; BELLS],
    value: Mutex<T>,
}

struct Line {
    /// The ticket whose turn it is; none after a failure.
    serving: Option<u64>,
    /// How many threads wait. Ringing a bell is a system call, which a short job should be spared.
    waiting: usize,
}

impl<T> Turns<T> {
    pub fn new(value: T) -> Self {
        let bells = [const { Condvar::new() }; BELLS];
        let line = Mutex::new(Line { serving: Some(0), waiting: 0 });
        Self { line, bells, value: Mutex::new(value) }
    }

    /// Does `step` in this ticket's turn. A ticket keeps its turn until its last step has succeeded.
    /// Once the turns are cancelled, the error is [`Error::Interrupted`].
    pub fn take<R>(
        &self,
        ticket: u64,
        is_last: bool,
        step: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let result = step(&mut *self.wait(ticket).ok_or(Error::Interrupted)?)?;
        if is_last {
            self.pass();
        }
        Ok(result)
    }

    fn wait(&self, ticket: u64) -> Option<MutexGuard<'_, T>> {
        let is_early = |line: &mut Line| line.serving.is_some_and(|serving| serving != ticket);
        let mut line = lock(&self.line);
        line.waiting += 1;
        line = self.bell(ticket).wait_while(line, is_early).ok()?;
        line.waiting -= 1;
        let serving = line.serving;
        drop(line);
        serving.and_then(|_| self.value.lock().ok())
    }

    fn pass(&self) {
        let mut line = lock(&self.line);
        let Some(next) = line.serving.map(|ticket| ticket + 1) else { return };
        line.serving = Some(next);
        let anyone_waits = line.waiting > 0;
        drop(line);
        if anyone_waits {
            self.bell(next).notify_all();
        }
    }

    /// Releases all who wait, since some ticket will never come.
    pub fn cancel(&self) {
        lock(&self.line).serving = None;
        self.bells.iter().for_each(Condvar::notify_all);
    }

    fn bell(&self, ticket: u64) -> &Condvar {
        &self.bells[ticket as usize % BELLS]
    }
}
