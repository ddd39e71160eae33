//! Planned methods, and how a caller watches and stops them.

use crate::{Error, Result, Shape, check};
use std::ops::ControlFlow;
use std::time::Instant;

/// A method planned for one camera. Planning checks, factorises and allocates; reconstruction does not.
pub trait Reconstructor: Send {
    /// The shape of the result.
    fn scene_shape(&self) -> Shape;

    /// The shape of one snapshot or capture.
    fn reading_shape(&self) -> Shape;

    /// [`reconstruct`](Self::reconstruct), with a deadline or a progress callback.
    /// When stopped early, `scene` holds the best picture so far.
    fn reconstruct_with(
        &mut self,
        readings: &[f32],
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report>;

    /// Overwrites `scene` with the reconstruction of one snapshot or capture.
    fn reconstruct(&mut self, readings: &[f32], scene: &mut [f32]) -> Result<Report> {
        self.reconstruct_with(readings, scene, &mut Control::default())
    }

    /// Forgets earlier snapshots. Only the online methods remember any.
    fn reset(&mut self) {}

    /// How many snapshots or captures [`reconstruct_batch`](Self::reconstruct_batch) likes at once.
    fn batch_len(&self) -> usize {
        1
    }

    /// Reconstructs consecutive snapshots of one recording, or many captures, one for each of
    /// `reports`. A method may train on the batch, look ahead in it, or spread it over threads.
    fn reconstruct_batch(
        &mut self,
        readings: &[f32],
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.check_batch(readings, scenes, reports.len())?;
        let readings = readings.chunks_exact(self.reading_shape().len());
        let scenes = scenes.chunks_exact_mut(self.scene_shape().len());
        for ((readings, scene), report) in readings.zip(scenes).zip(reports) {
            *report = self.reconstruct_with(readings, scene, control)?;
        }
        Ok(())
    }

    /// Checks that the slices hold `count` snapshots and scenes, and that the readings are finite;
    /// for implementations.
    fn check_batch(&self, readings: &[f32], scenes: &[f32], count: usize) -> Result<()> {
        check::length(
            "readings",
            readings,
            self.reading_shape().checked("readings")?.len() * count,
        )?;
        check::length("scene", scenes, self.scene_shape().checked("scene")?.len() * count)?;
        check::finite("readings", readings)
    }
}

/// Reconstructs a recording of any length through a window of [`Reconstructor::batch_len`] snapshots,
/// after a [`reset`](Reconstructor::reset). Returns how many it reconstructed.
///
/// `next` fills in one snapshot and returns `false` at the end. `done` receives each result, in
/// order. Cancelling through `control` ends the recording after the current window.
pub fn stream<E: From<Error>>(
    method: &mut dyn Reconstructor,
    control: &mut Control,
    mut next: impl FnMut(&mut [f32]) -> Result<bool, E>,
    mut done: impl FnMut(&[f32], Report) -> Result<(), E>,
) -> Result<usize, E> {
    method.reset();
    let window = method.batch_len().max(1);
    let reading_len = method.reading_shape().checked("readings")?.len();
    let scene_len = method.scene_shape().checked("scene")?.len();
    let mut readings = vec![0.0; window * reading_len];
    let mut scenes = vec![0.0; window * scene_len];
    let mut reports = vec![Report::default(); window];
    let mut total = 0;
    loop {
        let mut count = 0;
        while count < window && next(&mut readings[count * reading_len..][..reading_len])? {
            count += 1;
        }
        let (scenes, reports) = (&mut scenes[..count * scene_len], &mut reports[..count]);
        if count > 0 {
            method.reconstruct_batch(&readings[..count * reading_len], scenes, reports, control)?;
        }
        for (scene, report) in scenes.chunks_exact(scene_len).zip(&*reports) {
            done(scene, *report)?;
        }
        total += count;
        if count < window || reports.iter().any(|report| report.stop == Stop::Cancelled) {
            return Ok(total);
        }
    }
}

/// Why a reconstruction ended. None of these is an error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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

/// What a reconstruction did.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Report {
    /// Why it ended.
    pub stop: Stop,
    /// Iterations run; 0 for a direct method.
    pub iterations: usize,
    /// The noise level that it worked with, given or estimated: a standard deviation in the
    /// readings' units. `None` if the method uses none.
    pub noise: Option<f32>,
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
