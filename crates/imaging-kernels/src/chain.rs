//! How many cores a job could use: its total work over its longest chain of dependent tasks.
//!
//! [`measure`] runs the job on one thread and times each task that [`parallel`](crate::parallel)
//! would hand to the pool. A parallel step adds its slowest task to the chain. Everything else,
//! including work given to rayon directly, counts as serial, so the ratio errs low.
//! See Blumofe and Leiserson 1999, who call the two times work and span.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// What the job is told about its pool, and the time that running side by side would have saved so far.
#[derive(Clone, Copy)]
struct Tally {
    threads: usize,
    saved: Duration,
}

thread_local! {
    static TALLY: Cell<Option<Tally>> = const { Cell::new(None) };
}

/// The two times of a job.
#[derive(Debug, Clone, Copy)]
pub struct Times {
    /// On one core.
    pub work: Duration,
    /// On as many cores as there are tasks.
    pub chain: Duration,
}

/// Runs `job` as if its pool had `threads` threads, and times it.
pub fn measure<R: Send>(
    threads: usize,
    job: impl FnOnce() -> R + Send,
) -> Result<(R, Times), rayon::ThreadPoolBuildError> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
        TALLY.set(Some(Tally { threads, saved: Duration::ZERO }));
        timed(job)
    }))
}

/// Times a part of a job that is being [`measure`]d, such as its solving without its planning.
pub fn timed<R>(task: impl FnOnce() -> R) -> (R, Times) {
    let watch = Watch::start();
    (task(), watch.read())
}

pub(crate) struct Watch {
    began: Instant,
    saved: Duration,
}

impl Watch {
    pub fn start() -> Self {
        let saved = TALLY.get().map_or(Duration::ZERO, |tally| tally.saved);
        Self { began: Instant::now(), saved }
    }

    pub fn read(self) -> Times {
        let now = Self::start();
        let work = now.began - self.began;
        Times { work, chain: work.saturating_sub(now.saved - self.saved) }
    }
}

/// The pretended number of threads, while a job is measured.
#[inline]
pub(crate) fn threads() -> Option<usize> {
    TALLY.get().map(|tally| tally.threads)
}

/// Records that tasks with these `chains` depend on none of each other.
pub(crate) fn side_by_side(chains: &[Duration]) {
    let saved = chains.iter().sum::<Duration>() - chains.iter().copied().max().unwrap_or_default();
    TALLY.set(TALLY.get().map(|tally| Tally { saved: tally.saved + saved, ..tally }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_slowest_task_of_a_step_joins_the_chain() {
        let steps = || {
            side_by_side(&[1, 5, 2].map(Duration::from_secs));
            side_by_side(&[4, 4].map(Duration::from_secs));
            TALLY.get().unwrap()
        };
        let tally = measure(64, steps).unwrap().0;
        assert_eq!((tally.threads, tally.saved), (64, Duration::from_secs(7)));
        assert_eq!(threads(), None);
    }
}
