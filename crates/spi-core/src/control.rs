//! How a caller watches and stops long work.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

/// Why a reconstruction ended. None of these is an error. They are ordered from the mildest to the most abrupt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// The stopping rule was met, or the method is direct.
    #[default]
    Converged,
    /// All iterations were run.
    Iterations,
    /// The deadline passed.
    Deadline,
    /// The progress callback asked to stop.
    Cancelled,
}

/// How far long work has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    /// Steps done.
    pub done: usize,
    /// The most steps that there will be.
    pub total: usize,
    /// The value being minimised, where the method computes one.
    pub objective: Option<f64>,
}

type Callback<'a> = &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send);

/// A deadline and a progress callback, both optional.
#[derive(Default)]
pub struct Control<'a> {
    deadline: Option<Instant>,
    callback: Option<Callback<'a>>,
}

impl<'a> Control<'a> {
    /// Stops at the first step that ends after `deadline`, if there is one.
    pub fn with_deadline(mut self, deadline: impl Into<Option<Instant>>) -> Self {
        self.deadline = deadline.into();
        self
    }

    /// Calls `callback` after each step. It cancels by returning `ControlFlow::Break`.
    pub fn with_progress(mut self, callback: Callback<'a>) -> Self {
        self.callback = Some(callback);
        self
    }

    /// The deadline, if there is one.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// The same deadline without the callback, for a step whose progress is of no interest.
    pub fn silent(&self) -> Control<'static> {
        Control { deadline: self.deadline, callback: None }
    }

    /// Runs `work` with this control, under `deadline` too if there is one.
    pub fn until<R>(&mut self, deadline: Option<Instant>, work: impl FnOnce(&mut Self) -> R) -> R {
        let usual = self.deadline;
        self.deadline = usual.into_iter().chain(deadline).min();
        let result = work(self);
        self.deadline = usual;
        result
    }

    /// Runs `work` as number `part` of `parts` equal parts of a job, which run in order. It gets
    /// its share of the time that is left, and its progress is passed on as that of the whole.
    pub fn share<R>(
        &mut self,
        part: usize,
        parts: usize,
        work: impl FnOnce(&mut Control) -> R,
    ) -> R {
        self.share_range(part..part + 1, parts, work)
    }

    /// [`share`](Self::share), for work that makes up several parts in a `range`.
    pub fn share_range<R>(
        &mut self,
        range: Range<usize>,
        parts: usize,
        work: impl FnOnce(&mut Control) -> R,
    ) -> R {
        if range.len() == parts {
            return work(self);
        }
        let deadline = self.deadline.map(|end| {
            let (now, left) = (Instant::now(), parts.saturating_sub(range.start).max(1));
            now + end.saturating_duration_since(now).mul_f64(range.len() as f64 / left as f64)
        });
        let mut relay = |Progress { done, total, .. }| {
            let done = range.start * total + range.len() * done;
            let whole = Progress { done, total: parts * total, objective: None };
            self.callback.as_mut().map_or(ControlFlow::Continue(()), |call| call(whole))
        };
        work(&mut Control { deadline, callback: Some(&mut relay) })
    }

    /// Reports a step, and says whether to stop; for implementations.
    pub fn step(&mut self, done: usize, total: usize, objective: Option<f64>) -> Option<Stop> {
        if self
            .callback
            .as_mut()
            .is_some_and(|call| call(Progress { done, total, objective }).is_break())
        {
            return Some(Stop::Cancelled);
        }
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline).then_some(Stop::Deadline)
    }
}

impl std::fmt::Debug for Control<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Control").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
