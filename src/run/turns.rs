//! Steps that workers take in the order of their tickets.

use std::sync::{Condvar, Mutex, MutexGuard};

use crate::threads::lock;

/// Passing a turn wakes only those whose tickets are equal to the next modulo this.
const BELLS: usize = 64;

/// A value that the holders of tickets 0, 1, 2 and so on use in turn.
pub struct Turns<T> {
    /// The ticket whose turn it is; none after a failure.
    serving: Mutex<Option<u64>>,
    bells: [Condvar; BELLS],
    value: Mutex<T>,
}

impl<T> Turns<T> {
    pub fn new(value: T) -> Self {
        let bells = [const { Condvar::new() }; BELLS];
        Self { serving: Mutex::new(Some(0)), bells, value: Mutex::new(value) }
    }

    /// Waits for this ticket's turn, which lasts until [`pass`](Self::pass). Gives nothing once the
    /// turns are cancelled.
    pub fn wait(&self, ticket: u64) -> Option<MutexGuard<'_, T>> {
        let waiting = |serving: &mut Option<u64>| serving.is_some_and(|serving| serving != ticket);
        let serving = *self.bell(ticket).wait_while(lock(&self.serving), waiting).ok()?;
        serving.and_then(|_| self.value.lock().ok())
    }

    pub fn pass(&self) {
        let mut serving = lock(&self.serving);
        let Some(next) = serving.map(|ticket| ticket + 1) else { return };
        *serving = Some(next);
        drop(serving);
        self.bell(next).notify_all();
    }

    /// Releases all who wait, since some ticket will never come.
    pub fn cancel(&self) {
        *lock(&self.serving) = None;
        self.bells.iter().for_each(Condvar::notify_all);
    }

    fn bell(&self, ticket: u64) -> &Condvar {
        &self.bells[ticket as usize % BELLS]
    }
}
