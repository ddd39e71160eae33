//! Planned methods.

use crate::{Capture, Control, Error, Result, Shape, Stop, check};

/// A method planned for one camera. Planning checks, factorises and allocates; reconstruction does not.
///
/// | | Plain readings | A [`Capture`], with its noise and gaps |
/// |---|---|---|
/// | One | [`reconstruct`](Self::reconstruct), [`reconstruct_with`](Self::reconstruct_with) | [`solve`](Self::solve) |
/// | Several in a row | [`reconstruct_batch`](Self::reconstruct_batch), [`stream`](crate::stream) | [`solve_batch`](Self::solve_batch) |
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

    /// [`reconstruct_with`](Self::reconstruct_with), with what is known about the readings.
    ///
    /// Every built-in method uses all of it. Unless a solver overrides this, it ignores the noise
    /// and refuses missing readings with [`Error::Incomplete`].
    fn solve(
        &mut self,
        capture: Capture,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        match capture.missing() {
            0 => self.reconstruct_with(capture.readings, scene, control),
            missing => Err(Error::Incomplete { missing }),
        }
    }

    /// Reconstructs consecutive snapshots of one recording, or many captures, one for each of
    /// `reports`. A method may train on the batch, look ahead in it, or spread it over threads.
    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.check_captures(captures, scenes, reports.len())?;
        let captures = captures.chunks(self.reading_shape().len());
        let scenes = scenes.chunks_exact_mut(self.scene_shape().len());
        for ((capture, scene), report) in captures.zip(scenes).zip(reports) {
            *report = self.solve(capture, scene, control)?;
        }
        Ok(())
    }

    /// [`solve_batch`](Self::solve_batch) for plain readings.
    fn reconstruct_batch(
        &mut self,
        readings: &[f32],
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.solve_batch(readings.into(), scenes, reports, control)
    }

    /// How many snapshots or captures a batch should hold. It may grow with the number of threads.
    fn batch_len(&self) -> usize {
        1
    }

    /// How many of them are solved together. Cutting a batch at multiples of this changes no result.
    fn window_len(&self) -> usize {
        self.batch_len()
    }

    /// Forgets earlier snapshots. Only the online methods remember any.
    fn reset(&mut self) {}

    /// A second solver, for another thread, that shares what was planned; if the method has one.
    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        None
    }

    /// Checks that the slices hold `count` captures and scenes, and that the readings are usable;
    /// for implementations.
    fn check_captures(&self, captures: Capture, scenes: &[f32], count: usize) -> Result<()> {
        captures.check(self.reading_shape().checked("readings")?.len(), count)?;
        check::length("scene", scenes, self.scene_shape().checked("scene")?.len() * count)
    }

    /// [`check_captures`](Self::check_captures) for plain readings.
    fn check_batch(&self, readings: &[f32], scenes: &[f32], count: usize) -> Result<()> {
        self.check_captures(readings.into(), scenes, count)
    }
}

impl std::fmt::Debug for dyn Reconstructor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Reconstructor({} from {})", self.scene_shape(), self.reading_shape())
    }
}

/// Writes the items that every built-in [`Reconstructor`] has alike: `reconstruct_with` through
/// `solve` and, with `batched`, `solve` through `solve_batch`.
#[doc(hidden)]
#[macro_export]
macro_rules! takes_captures {
    () => {
        fn reconstruct_with(
            &mut self,
            readings: &[f32],
            scene: &mut [f32],
            control: &mut $crate::Control,
        ) -> $crate::Result<$crate::Report> {
            self.solve(readings.into(), scene, control)
        }
    };
    (batched) => {
        $crate::takes_captures!();

        fn solve(
            &mut self,
            capture: $crate::Capture,
            scene: &mut [f32],
            control: &mut $crate::Control,
        ) -> $crate::Result<$crate::Report> {
            let mut report = [$crate::Report::default()];
            self.solve_batch(capture, scene, &mut report, control).map(|()| report[0])
        }
    };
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
