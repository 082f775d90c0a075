//! Steps that workers take in the order of their tickets.

use std::sync::{Condvar, Mutex, MutexGuard};

use crate::threads::lock;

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

    /// Waits for this ticket's turn, which lasts until [`pass`](Self::pass). Gives nothing once the
    /// turns are cancelled.
    pub fn wait(&self, ticket: u64) -> Option<MutexGuard<'_, T>> {
        let is_early = |line: &mut Line| line.serving.is_some_and(|serving| serving != ticket);
        let mut line = lock(&self.line);
        line.waiting += 1;
        line = self.bell(ticket).wait_while(line, is_early).ok()?;
        line.waiting -= 1;
        let serving = line.serving;
        drop(line);
        serving.and_then(|_| self.value.lock().ok())
    }

    pub fn pass(&self) {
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
