//! Recordings of any length, in bounded memory.

use crate::{Control, Error, Progress, Reconstructor, Report, Result, Stop};
use std::ops::ControlFlow;

/// Steps of progress for each snapshot.
const STEPS: usize = 100;

/// Reconstructs a recording of any length in batches of [`Reconstructor::batch_len`] snapshots,
/// after a [`reset`](Reconstructor::reset). Returns how many it reconstructed.
///
/// `next` fills in one snapshot and returns `false` at the end. `done` receives each result, in
/// order. Both run on the calling thread. Where a method solves snapshots side by side, they run
/// while it works, so a result comes up to two batches after its snapshot. For the least delay
/// behind a live camera, call [`reconstruct`](Reconstructor::reconstruct) instead.
///
/// Progress counts hundredths of a snapshot, and its total is the end of the current batch.
/// Cancelling through `control` ends the recording after that batch.
pub fn stream<E: From<Error>>(
    method: &mut dyn Reconstructor,
    control: &mut Control,
    mut next: impl FnMut(&mut [f32]) -> Result<bool, E>,
    mut done: impl FnMut(&[f32], Report) -> Result<(), E>,
) -> Result<usize, E> {
    method.reset();
    let overlaps = method.batch_len() > method.window_len();
    // While one batch is solved, the other hands over its results and takes the next snapshots.
    let (mut current, mut other) = (Batch::new(method)?, Batch::new(method)?);
    let mut total = 0;
    current.fill(&mut next)?;
    while current.count > 0 {
        let (is_full, mut solved) = (current.count == current.reports.len(), Ok(()));
        let mut solve = || solved = current.solve(method, total, control);
        if overlaps {
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| solve());
                other.drain(&mut done)?;
                if is_full { other.fill(&mut next) } else { Ok(()) }
            })?;
        } else {
            solve();
        }
        solved?;
        total += current.count;
        if !is_full || current.reports.iter().any(|report| report.stop == Stop::Cancelled) {
            return current.drain(&mut done).map(|()| total);
        }
        if overlaps {
            std::mem::swap(&mut current, &mut other);
        } else {
            current.drain(&mut done)?;
            current.fill(&mut next)?;
        }
    }
    other.drain(&mut done).map(|()| total)
}

/// Room for one batch, which holds `count` snapshots. It takes no memory until it is used.
struct Batch {
    readings: Vec<f32>,
    scenes: Vec<f32>,
    reports: Vec<Report>,
    count: usize,
}

impl Batch {
    fn new(method: &dyn Reconstructor) -> Result<Self> {
        let len = method.batch_len().max(1);
        Ok(Self {
            readings: vec![0.0; len * method.reading_shape().checked("readings")?.len()],
            scenes: vec![0.0; len * method.scene_shape().checked("scene")?.len()],
            reports: vec![Report::default(); len],
            count: 0,
        })
    }

    fn fill<E>(&mut self, next: &mut impl FnMut(&mut [f32]) -> Result<bool, E>) -> Result<(), E> {
        let len = self.readings.len() / self.reports.len();
        while self.count < self.reports.len()
            && next(&mut self.readings[self.count * len..][..len])?
        {
            self.count += 1;
        }
        Ok(())
    }

    /// Solves its snapshots, which come after `before` others.
    fn solve(
        &mut self,
        method: &mut dyn Reconstructor,
        before: usize,
        control: &mut Control,
    ) -> Result<()> {
        let (count, deadline) = (self.count, control.deadline());
        let mut relay = |Progress { done, total, objective }| {
            let steps = STEPS * before + STEPS * count * done / total.max(1);
            match control.step(steps, STEPS * (before + count), objective) {
                Some(Stop::Cancelled) => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        };
        method.reconstruct_batch(
            &self.readings[..count * method.reading_shape().len()],
            &mut self.scenes[..count * method.scene_shape().len()],
            &mut self.reports[..count],
            &mut Control::default().with_deadline(deadline).with_progress(&mut relay),
        )
    }

    fn drain<E>(
        &mut self,
        done: &mut impl FnMut(&[f32], Report) -> Result<(), E>,
    ) -> Result<(), E> {
        let scenes = self.scenes.chunks_exact(self.scenes.len() / self.reports.len());
        let reports = &self.reports[..std::mem::take(&mut self.count)];
        scenes.zip(reports).try_for_each(|(scene, &report)| done(scene, report))
    }
}
