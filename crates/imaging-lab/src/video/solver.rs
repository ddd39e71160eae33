//! A method planned for a calibrated camera.

use super::direction::Direction;
use super::levelling::Levelling;
use super::{Snapshots, VideoCamera};
use crate::Finding;
use imaging_kernels::{parallel, vectorized};
use imaging_methods::video::Camera;
use rayon::prelude::*;
use spi_core::{Capture, Control, Reconstructor, Report, Result, Shape, Stack, TemporalMask};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Snapshots from one check of the masks to the next, for methods that take one at a time.
const CHECK_EVERY: usize = 8;

pub(super) type Planner = Box<dyn Fn(Camera) -> Result<Box<dyn Reconstructor>> + Send>;

/// Reconstructs raw snapshots; made by [`VideoCamera::plan`].
///
/// It subtracts the dark frame, and hands bad, saturated and NaN pixels to the method as missing. It
/// counts snapshots to know which way the masks run; [`reset`](Reconstructor::reset) starts again.
///
/// Unless the masks are fixed, it checks them against the snapshots as they come. Where they have
/// moved, it fits them and plans the method again.
pub struct CalibratedSolver {
    camera: VideoCamera,
    planner: Planner,
    /// One, or two if the masks run backwards in every second snapshot.
    directions: Vec<Direction>,
    time_limit: Option<Duration>,
    /// Whether snapshots may come as they are taken, so that none should wait for a batch to fill.
    is_live: bool,
    /// The number of the first snapshot after a reset, and of the next one.
    first: usize,
    done: usize,
    /// The snapshots since the last reset that had saturated pixels.
    saturated: usize,
    /// Their pixels that were NaN.
    missing: usize,
    /// How often the masks were fitted again.
    refits: usize,
}

impl CalibratedSolver {
    pub(super) fn new(camera: VideoCamera, planner: Planner) -> Result<Self> {
        let direction = |backward: bool| {
            let levelling = camera
                .levels(backward)
                .map(|levels| Levelling::new(levels, camera.neighbour_correlation()));
            Direction::new(&camera, backward, levelling, &planner)
        };
        let directions = [false, true][..camera.directions()]
            .iter()
            .copied()
            .map(direction)
            .collect::<Result<_>>()?;
        Ok(Self {
            camera,
            planner,
            directions,
            time_limit: None,
            is_live: false,
            first: 0,
            done: 0,
            saturated: 0,
            missing: 0,
            refits: 0,
        })
    }

    /// The camera, with its masks as they were last fitted.
    pub fn camera(&self) -> &VideoCamera {
        &self.camera
    }

    /// The masks that the method is planned for, with the sensor's gain in them.
    pub fn masks(&self) -> &Arc<TemporalMask> {
        &self.directions[0].masks
    }

    /// Gives each snapshot this long, after which its best frames so far are kept. Snapshots are
    /// then taken one at a time.
    pub fn with_time_limit(self, time_limit: Option<Duration>) -> Self {
        Self { time_limit, ..self }
    }

    /// For these `snapshots`. The number of the first says which way the masks run, and a pipe is live.
    pub(super) fn reading(self, snapshots: &Snapshots) -> Self {
        let first = snapshots.range.start;
        Self { first, done: first, is_live: snapshots.shape().frames == 0, ..self }
    }

    /// Measures the light levels on raw `snapshots` of a still card, and keeps them whatever the
    /// recording shows. It does nothing unless the camera was told to [`level`](VideoCamera::level).
    pub fn fix_levels(&mut self, snapshots: &Stack) -> Result<()> {
        self.reset();
        let mut frames = vec![0.0; self.scene_shape().len()];
        for snapshot in snapshots.frames() {
            self.reconstruct(snapshot, &mut frames)?;
        }
        let forward = self.levels().unwrap_or_default().to_vec();
        self.directions
            .iter_mut()
            .flat_map(|own| &mut own.levelling)
            .for_each(|levelling| levelling.fix(&forward));
        self.reset();
        Ok(())
    }

    fn levels(&self) -> Option<&[f32]> {
        self.directions[0].levelling.as_ref().map(Levelling::levels)
    }

    /// What it has found and corrected since the last reset.
    pub fn findings(&self) -> Vec<Finding> {
        let findings = [
            (self.refits > 0).then_some(Finding::MasksDrifted(self.refits)),
            self.levels().map(|levels| Finding::Levelled(levels.to_vec())),
            (self.missing > 0).then_some(Finding::Missing(self.missing)),
            (self.saturated > 0).then_some(Finding::Saturated(self.saturated)),
        ];
        self.camera.findings().into_iter().chain(findings.into_iter().flatten()).collect()
    }
}

/// The weights of `captures`, with 0 for each NaN; `None` if there is none.
pub(super) fn without_nan(captures: Capture) -> Option<Vec<f32>> {
    let weight = |(at, value): (usize, &f32)| f32::from(!value.is_nan()) * captures.weight(at);
    vectorized!(captures.readings.iter().fold(false, |any, value| any | value.is_nan()))
        .then(|| captures.readings.iter().enumerate().map(weight).collect())
}

impl Reconstructor for CalibratedSolver {
    spi_core::takes_captures!(batched);

    fn scene_shape(&self) -> Shape {
        self.camera.scene_shape()
    }

    fn reading_shape(&self) -> Shape {
        self.camera.shape().frame()
    }

    fn reset(&mut self) {
        self.directions.iter_mut().for_each(Direction::reset);
        (self.done, self.saturated, self.missing) = (self.first, 0, 0);
    }

    fn batch_len(&self) -> usize {
        match self.is_live {
            true => self.window_len(),
            false => self.in_all_directions(self.directions[0].method.batch_len()),
        }
    }

    fn window_len(&self) -> usize {
        self.in_all_directions(self.directions[0].method.window_len())
    }

    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        let weights = without_nan(captures);
        self.missing += weights.iter().flatten().filter(|&&weight| weight == 0.0).count();
        let captures = weights.as_ref().map_or(captures, |weights| captures.with_weights(weights));
        self.check_captures(captures, scenes, reports.len())?;
        let (pixels, scene_len) = (self.reading_shape().len(), self.scene_shape().len());
        let (count, mut start, mut checked) = (reports.len(), 0, 0);
        let before = self.done;
        while start < count {
            let end = self.end_of_run(start).min(count);
            let moved = self.first_move(captures, checked..end, before)?;
            let end = moved.as_ref().map_or(end, |moved| moved.0);
            control.share_range(start..end, count, |control| {
                self.solve_run(
                    captures.slice(start * pixels, (end - start) * pixels),
                    &mut scenes[start * scene_len..end * scene_len],
                    &mut reports[start..end],
                    control,
                )
            })?;
            (start, checked) = (end, end + usize::from(moved.is_some()));
            moved.map_or(Ok(()), |(_, camera)| self.plan_again(camera))?;
        }
        Ok(())
    }
}

impl CalibratedSolver {
    /// The snapshots in a row that give each direction `len`; one where that is all a method needs.
    fn in_all_directions(&self, len: usize) -> usize {
        if len > 1 && self.time_limit.is_none() { len * self.directions.len() } else { 1 }
    }

    /// Where the run that begins at snapshot `start` of a batch ends, unless the masks move. The
    /// results must not depend on how many windows a batch holds, which grows with the threads.
    fn end_of_run(&self, start: usize) -> usize {
        let window = self.window_len();
        // A first snapshot looks ahead to the next, which it may do only within its window.
        let is_first = window == 1 && self.directions.iter().any(Direction::is_fresh);
        if is_first || !start.is_multiple_of(window) {
            return (start + 1).next_multiple_of(window);
        }
        start + self.in_all_directions(self.directions[0].method.batch_len())
    }

    /// The first snapshot in a `range` of `captures` by which the masks have moved, and the camera
    /// as fitted to it. `before` is the number of the first capture.
    fn first_move(
        &self,
        captures: Capture,
        range: Range<usize>,
        before: usize,
    ) -> Result<Option<(usize, VideoCamera)>> {
        let (camera, pixels) = (&self.camera, self.reading_shape().len());
        let raw = |at: usize| captures.slice(at * pixels, pixels);
        // A check costs a tenth of the quickest methods' time, so those get one now and then.
        let every = if self.directions[0].method.window_len() > 1 { 1 } else { CHECK_EVERY };
        let due = range.filter(|at| (before + at).is_multiple_of(every));
        let mut checks: Vec<_> = due.map(|at| (at, false)).collect();
        parallel::for_each(usize::MAX, checks.par_iter_mut(), |(at, has_drifted)| {
            *has_drifted = camera.has_drifted(raw(*at), before + *at);
        });
        for (at, _) in checks.into_iter().filter(|check| check.1) {
            if let Some(moved) = camera.follow(raw(at))? {
                return Ok(Some((at, moved)));
            }
        }
        Ok(None)
    }

    fn plan_again(&mut self, camera: VideoCamera) -> Result<()> {
        (self.camera, self.refits) = (camera, self.refits + usize::from(self.done > self.first));
        for (way, direction) in self.directions.iter_mut().enumerate() {
            let levelling = direction.levelling.take();
            *direction = Direction::new(&self.camera, way == 1, levelling, &self.planner)?;
        }
        Ok(())
    }

    /// Reconstructs consecutive snapshots, for which the masks stay as they are.
    fn solve_run(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        let (pixels, scene_len, ways) =
            (self.reading_shape().len(), self.scene_shape().len(), self.directions.len());
        let Self { camera, planner, directions, .. } = self;
        let limit = self
            .time_limit
            .and_then(|limit| Instant::now().checked_add(limit.checked_mul(reports.len() as u32)?));
        let parts = ways.min(reports.len());
        for first in 0..parts {
            let direction = &mut directions[(self.done + first) % ways];
            let count = (reports.len() - first).div_ceil(ways);
            let raw = |number: usize| captures.slice((first + number * ways) * pixels, pixels);
            self.saturated += direction.load(camera, count, raw);
            // Snapshots that all run one way need no copy of their frames.
            let mut frames = std::mem::take(&mut direction.frames);
            frames.resize(if parts > 1 { count * scene_len } else { 0 }, 0.0);
            let target = if parts > 1 { &mut frames[..] } else { &mut *scenes };
            control.until(limit, |control| {
                control.share(first, parts, |control| {
                    direction.solve(captures.noise, target, camera, planner, control)
                })
            })?;
            let outputs =
                scenes.chunks_exact_mut(scene_len).zip(&mut *reports).skip(first).step_by(ways);
            for (index, (scene, report)) in outputs.enumerate() {
                if parts > 1 {
                    scene.copy_from_slice(&frames[index * scene_len..][..scene_len]);
                }
                *report = direction.reports[index];
                direction.levelling.iter_mut().for_each(|levelling| levelling.apply(scene));
            }
            direction.frames = frames;
        }
        self.done += reports.len();
        Ok(())
    }
}

impl std::fmt::Debug for CalibratedSolver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CalibratedSolver({})", self.scene_shape())
    }
}
