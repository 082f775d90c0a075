//! Steps that workers take in the order of their tickets.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A value that the holders of tickets 0, 1, 2 and so on use in turn.
pub struct Turns<T> {
    /// The ticket whose turn it is; none after a failure.
    serving: Mutex<Option<u64>>,
    changed: Condvar,
    value: Mutex<T>,
}

impl<T> Turns<T> {
    pub fn new(value: T) -> Self {
        Self { serving: Mutex::new(Some(0)), changed: Condvar::new(), value: Mutex::new(value) }
    }

    /// Waits for this ticket's turn, which lasts until [`pass`](Self::pass). Gives nothing once the
    /// turns are cancelled.
    pub fn wait(&self, ticket: u64) -> Option<MutexGuard<'_, T>> {
        let waiting = |serving: &mut Option<u64>| serving.is_some_and(|serving| serving != ticket);
        let serving = *self.changed.wait_while(lock(&self.serving), waiting).ok()?;
        serving.and_then(|_| self.value.lock().ok())
    }

    pub fn pass(&self) {
        lock(&self.serving).iter_mut().for_each(|serving| *serving += 1);
        self.changed.notify_all();
    }

    /// Releases all who wait, since some ticket will never come.
    pub fn cancel(&self) {
        *lock(&self.serving) = None;
        self.changed.notify_all();
    }
}

/// Locks a value that a panic cannot leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
