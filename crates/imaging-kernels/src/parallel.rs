//! Threads: the caller's rayon pool for large jobs, the calling thread for small ones.
//!
//! Work is cut into pieces that do not depend on the number of threads, and sums are taken in a
//! fixed order, so the thread count changes no bit of a result.

use crate::chain;
use rayon::prelude::*;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Values in one piece of an element-wise job.
pub const CHUNK: usize = 1 << 14;

/// The threads of the caller's pool.
#[inline]
pub fn threads() -> usize {
    chain::threads().unwrap_or_else(rayon::current_num_threads)
}

/// Whether one pass over `values` numbers repays waking a second thread.
#[inline]
pub fn worthwhile(values: usize) -> bool {
    values >= 4 * CHUNK && threads() > 1
}

/// Runs `job` on a pool thread if passes over `values` numbers are [`worthwhile`], so that its many
/// short parallel steps do not each pay for entering the pool.
pub fn enter<R: Send>(values: usize, job: impl FnOnce() -> R + Send) -> R {
    if worthwhile(values) { rayon::scope(|_| job()) } else { job() }
}

/// Calls `body` on each of `pieces`, which together touch `values` numbers: in parallel if that is
/// [`worthwhile`], otherwise in order on this thread.
pub fn for_each<P: IndexedParallelIterator>(
    values: usize,
    pieces: P,
    body: impl Fn(P::Item) + Sync + Send,
) {
    let (shared, measured) = (worthwhile(values), chain::threads().is_some());
    let chains = Mutex::new(Vec::new());
    let pieces = pieces.with_min_len(if shared { 1 } else { usize::MAX });
    pieces.for_each(|piece| {
        let watch = (shared && measured).then(chain::Watch::start);
        body(piece);
        if let Some(watch) = watch {
            chains.lock().unwrap_or_else(PoisonError::into_inner).push(watch.read().chain);
        }
    });
    if measured {
        chain::side_by_side(&chains.into_inner().unwrap_or_else(PoisonError::into_inner));
    }
}

/// Runs two jobs that together touch `values` numbers, side by side if that is [`worthwhile`].
pub fn join<A: Send, B: Send>(
    values: usize,
    left: impl FnOnce() -> A + Send,
    right: impl FnOnce() -> B + Send,
) -> (A, B) {
    if !worthwhile(values) {
        return (left(), right());
    }
    if chain::threads().is_none() {
        return rayon::join(left, right);
    }
    let (left, right) = (chain::timed(left), chain::timed(right));
    chain::side_by_side(&[left.1.chain, right.1.chain]);
    (left.0, right.0)
}

/// Σ `term(i)` for `i` in `range`, which together touch `values` numbers, added as a fixed tree.
pub fn sum(
    values: usize,
    range: std::ops::Range<usize>,
    term: &(impl Fn(usize) -> f64 + Sync),
) -> f64 {
    if range.len() <= 1 {
        return range.map(term).sum();
    }
    let middle = range.start + range.len() / 2;
    let left = || sum(values / 2, range.start..middle, term);
    let right = || sum(values / 2, middle..range.end, term);
    let (left, right) = join(values, left, right);
    left + right
}

/// What a short job on `values` counts for when threads are weighed: less from outside the pool,
/// whose threads may have to wake.
pub fn short_job(values: usize) -> usize {
    if rayon::current_thread_index().is_some() { values } else { values / 8 }
}

/// Scratch space: one `T` for each thread of the pool that planned. A larger pool takes turns.
#[derive(Debug)]
pub struct PerThread<T>(Vec<Mutex<T>>);

impl<T> PerThread<T> {
    /// Calls `make` once for each thread.
    pub fn new(mut make: impl FnMut() -> T) -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Mutex::new(make())).collect())
    }

    /// This thread's scratch. Start no parallel work while holding it.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let index = rayon::current_thread_index().unwrap_or(0) % self.0.len();
        self.0[index].lock().unwrap_or_else(PoisonError::into_inner)
    }
}
