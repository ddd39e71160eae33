//! The snapshots of a recording, side by side on the threads.

use imaging_kernels::parallel;
use rayon::prelude::*;
use spi_core::{Capture, Control, Progress, Reconstructor, Report, Result, Shape, Stop};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

/// Steps of progress for each window.
const STEPS: usize = 100;

/// Cuts a batch into a method's windows, and gives each to a fork of the method.
pub(super) struct SideBySide {
    /// The method, and the forks that batches have needed so far.
    solvers: Vec<Box<dyn Reconstructor>>,
    most: usize,
}

/// One call's worth of snapshots for the method.
type Window<'a> = ((Capture<'a>, &'a mut [f32]), &'a mut [Report]);

impl SideBySide {
    /// It solves at `most` this many windows at once.
    pub fn new(method: Box<dyn Reconstructor>, most: usize) -> Self {
        Self { solvers: vec![method], most }
    }

    /// The windows to solve at once: enough for one snapshot on each thread.
    fn width(&self) -> usize {
        (parallel::threads() / self.window_len()).min(self.most).max(1)
    }

    /// Forks until there are `count` solvers, if the method can. Forks fork in turn, side by side.
    fn grow(&mut self, count: usize) {
        while self.solvers.len() < count.min(self.most) {
            let parents = self.solvers.len().min(count - self.solvers.len());
            let mut forks: Vec<_> = (0..parents).map(|_| None).collect();
            let pairs = self.solvers.par_iter_mut().zip(&mut forks);
            parallel::for_each(usize::MAX, pairs, |(solver, fork)| *fork = solver.fork());
            match forks.into_iter().collect::<Option<Vec<_>>>() {
                Some(forks) => self.solvers.extend(forks),
                None => self.most = self.solvers.len(),
            }
        }
    }

    /// Solves `windows` at once. Their progress adds up, and cancelling stops them all.
    fn solve_at_once(&mut self, windows: Vec<Window>, control: &mut Control) -> Result<()> {
        let (count, mut outcomes) = (windows.len(), vec![Ok(()); windows.len()]);
        let shared = Mutex::new((control, 0, ControlFlow::Continue(())));
        let jobs = windows.into_par_iter().zip(&mut self.solvers).zip(&mut outcomes);
        parallel::for_each(usize::MAX, jobs.with_max_len(1), |((window, solver), outcome)| {
            let mut reached = 0;
            let mut relay = |Progress { done, total, .. }| {
                let (control, steps, flow) =
                    &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
                let gained = (STEPS * done / total.max(1)).saturating_sub(reached);
                (reached, *steps) = (reached + gained, *steps + gained);
                if control.step(*steps, STEPS * count, None) == Some(Stop::Cancelled) {
                    *flow = ControlFlow::Break(());
                }
                *flow
            };
            let ((captures, scenes), reports) = window;
            let mut own = Control::default().with_progress(&mut relay);
            *outcome = solver.solve_batch(captures, scenes, reports, &mut own);
        });
        outcomes.into_iter().collect()
    }
}

impl Reconstructor for SideBySide {
    spi_core::takes_captures!(batched);

    fn scene_shape(&self) -> Shape {
        self.solvers[0].scene_shape()
    }

    fn reading_shape(&self) -> Shape {
        self.solvers[0].reading_shape()
    }

    fn batch_len(&self) -> usize {
        self.width() * self.window_len()
    }

    fn window_len(&self) -> usize {
        self.solvers[0].batch_len().max(1)
    }

    fn reset(&mut self) {
        self.solvers.iter_mut().for_each(|solver| solver.reset());
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        Some(Box::new(Self::new(self.solvers[0].fork()?, self.most)))
    }

    /// Under a deadline the windows go one after another, each with its share of the time.
    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.check_captures(captures, scenes, reports.len())?;
        let len = self.window_len();
        let mut windows = captures
            .chunks(len * self.reading_shape().len())
            .zip(scenes.chunks_mut(len * self.scene_shape().len()))
            .zip(reports.chunks_mut(len));
        let count = windows.len();
        let wanted = if control.deadline().is_some() { 1 } else { self.width().min(count).max(1) };
        self.grow(wanted);
        let width = wanted.min(self.solvers.len());
        if width == 1 {
            return windows.enumerate().try_for_each(|(number, ((captures, scenes), reports))| {
                control.share(number, count, |control| {
                    self.solvers[0].solve_batch(captures, scenes, reports, control)
                })
            });
        }
        (0..count).step_by(width).try_for_each(|first| {
            let windows: Vec<_> = windows.by_ref().take(width).collect();
            control.share_range(first..first + windows.len(), count, |control| {
                self.solve_at_once(windows, control)
            })
        })
    }
}
