//! Generalised alternating projection, with any denoiser.

use crate::least_squares::LeastSquares;
use crate::problem::{Amplitudes, Problem, Start};
use crate::system::System;
use crate::{Chambolle, ChambolleDenoiser};
use imaging_kernels::conjugate::Limits;
use imaging_kernels::simd::Aligned;
use imaging_kernels::vectorized;
use imaging_kernels::{parallel, pieces, vector};
use spi_core::{
    Capture, Control, Denoiser, Error, LinearOperator, Noise, Reconstructor, Report, Result, Shape,
    Stop, check,
};
use std::sync::Arc;
use std::time::Instant;

/// The most conjugate-gradient steps in an inexact projection, and their tolerance.
const INNER_LIMITS: Limits = Limits { iterations: 12, tolerance: 1e-4 };
/// Chambolle iterations in a round, for [`Projection::smoothing`].
const SMOOTHING_ITERATIONS: usize = 5;
/// A start counts as having at least this contrast, over the scene's root mean square.
const LEAST_CONTRAST: f32 = 0.01;
/// Photographs seldom have a higher kurtosis.
const USUAL_KURTOSIS: f64 = 12.0;

/// Generalised alternating projection (GAP): steps onto the readings, then denoises, and repeats.
///
/// With b = 0 at first, each round does
///
/// 1. x ← x + `momentum`·(x − the previous x);
/// 2. r = y − Ax, and v = x + Aᵀ(AAᵀ + μI)⁻¹(r + `feedback`·(r + b));
/// 3. b = Av − y, and x ← denoise(v, σ), guided by x.
///
/// Each reading's μ is divided by its weight. Step 2 is exact where AAᵀ is diagonal, and a few conjugate-gradient steps elsewhere. With μ = 0
/// and full feedback this is the accelerated GAP of X. Yuan, *Generalized alternating projection
/// based total variation minimization for compressive sensing*, ICIP 2016.
///
/// Where a deadline leaves too little time for all rounds, σ falls with the clock instead.
///
/// ```
/// use cs_solvers::{Chambolle, Projection, Start};
/// use spi_core::{LinearOperator, Reconstructor, Shape, TemporalMask};
/// use std::sync::Arc;
///
/// let shape = Shape::video(4, 12, 16);
/// let camera = Arc::new(TemporalMask::bernoulli(shape, 1)?);
/// let snapshot = camera.measure(&vec![5.0; shape.len()])?;
/// let denoiser = Chambolle::default().plan(shape)?;
/// let mut solver = Projection::default().plan(camera, denoiser, Start::Zero)?;
/// let mut frames = vec![0.0; shape.len()];
/// solver.reconstruct(&snapshot, &mut frames)?;
/// assert!((frames.iter().sum::<f32>() / shape.len() as f32 - 5.0).abs() < 0.1);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Projection {
    /// Rounds to run.
    pub rounds: usize,
    /// σ in the first round, over the scene's root mean square, which is judged from the readings.
    pub first_sigma: f32,
    /// σ in the last round, likewise. It falls geometrically.
    pub last_sigma: f32,
    /// Whether to measure both against the start's standard deviation instead, so that a constant
    /// added to the scene changes nothing. It needs a start that resembles the scene.
    pub by_contrast: bool,
    /// With `by_contrast`, the planes of each frame, of which only the first sets the contrast: 3 for
    /// luma and two chromas.
    pub planes: usize,
    /// Neither falls below this many times the noise, in the scene's units.
    pub noise_floor: f32,
    /// From 0 to below 1.
    pub momentum: f32,
    /// From 0, plain projection, to 1, where what the denoiser took from the readings is added back.
    pub feedback: f32,
    /// μ = `damping`·(noise / σ)². With 0, the readings are trusted whatever their noise.
    pub damping: f32,
    /// `damping` is raised to `doubt`·n·min(n, 1), where n is the noise over σ's unit, because a
    /// denoiser that learns from the picture itself finds false detail in strong noise.
    pub doubt: f32,
    /// Above 0, each round ends with total-variation denoising, at this many times the noise in the
    /// scene's units. It checks stripes that the readings hardly see and the denoiser takes for detail.
    pub smoothing: f32,
    /// Whether to clip the picture at zero in each round, for a capture whose readings are not negative.
    pub non_negative: bool,
    /// Whether to end with one more step 2, without feedback.
    pub final_projection: bool,
    /// The noise on the readings. An estimate comes from the start, or from a coded-exposure
    /// snapshot itself; where there is neither, it is 0.
    pub noise: Noise,
    /// Consecutive snapshots that `reconstruct_batch` solves together. Above 1, the denoiser must
    /// take up to that many scenes end to end.
    pub window: usize,
}

impl Default for Projection {
    fn default() -> Self {
        Self {
            rounds: 40,
            first_sigma: 0.5,
            last_sigma: 0.1,
            by_contrast: false,
            planes: 1,
            noise_floor: 0.0,
            momentum: 0.0,
            feedback: 1.0,
            damping: 1.0,
            doubt: 0.0,
            smoothing: 0.0,
            non_negative: false,
            final_projection: false,
            noise: Noise::Estimated,
            window: 1,
        }
    }
}

impl Projection {
    /// Plans for `operator`, with a denoiser planned for its scenes.
    pub fn plan<D: Denoiser>(
        self,
        operator: Arc<dyn LinearOperator>,
        denoiser: D,
        start: Start,
    ) -> Result<ProjectionSolver<D>> {
        self.plan_parts(Problem::new(operator, start, self.noise)?, denoiser)
    }

    /// Plans for `problem`, with a denoiser planned for its parts.
    pub(crate) fn plan_parts<D: Denoiser>(
        self,
        problem: Problem,
        denoiser: D,
    ) -> Result<ProjectionSolver<D>> {
        check::at_least_one("rounds", self.rounds)?;
        check::positive("first sigma", self.first_sigma)?;
        check::positive("last sigma", self.last_sigma)?;
        check::non_negative("noise floor", self.noise_floor)?;
        check::non_negative("damping", self.damping)?;
        check::non_negative("doubt", self.doubt)?;
        check::non_negative("smoothing", self.smoothing)?;
        check::at_least_one("planes", self.planes)?;
        check::at_least_one("window", self.window)?;
        check::at_most("window", self.window, Shape::MAX_LEN)?;
        check::that(
            (0.0..1.0).contains(&self.momentum),
            "momentum",
            "0 to below 1",
            self.momentum,
        )?;
        check::that((0.0..=1.0).contains(&self.feedback), "feedback", "0 to 1", self.feedback)?;
        let (shape, reading_len) = (problem.part().scene, problem.part().readings);
        if denoiser.shape() != shape {
            let problem =
                format!("it was planned for {}; plan it for the scene's {shape}", denoiser.shape());
            return Err(Error::mismatch("denoiser", problem));
        }
        let rounds = Rounds {
            settings: self,
            smoother: (self.smoothing > 0.0)
                .then(|| Chambolle::fixed(SMOOTHING_ITERATIONS).plan(shape))
                .transpose()?,
            projected: Aligned::zeros(shape.len()),
            previous: Aligned::zeros(if self.momentum > 0.0 { shape.len() } else { 0 }),
            residual: Aligned::zeros(reading_len),
            excess: Aligned::zeros(reading_len),
            inexact: LeastSquares::new(problem.part()),
        };
        Ok(ProjectionSolver { problem, rounds, denoiser })
    }
}

/// A planned [`Projection`].
pub struct ProjectionSolver<D> {
    problem: Problem,
    rounds: Rounds,
    denoiser: D,
}

impl<D> std::fmt::Debug for ProjectionSolver<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ProjectionSolver").field(&self.rounds.settings).finish()
    }
}

/// What the rounds need to know of the snapshots that are solved together.
#[derive(Clone, Copy)]
struct Scales {
    amplitudes: Amplitudes,
    /// The noise in the scene's units.
    scene_noise: f32,
}

/// The iteration's buffers.
#[derive(Clone)]
struct Rounds {
    settings: Projection,
    smoother: Option<ChambolleDenoiser>,
    /// v, and x before the last round.
    projected: Aligned,
    previous: Aligned,
    /// The residual y − Ax, and what the last projection added to the readings: Av − y.
    residual: Aligned,
    excess: Aligned,
    /// For an operator whose rows are not orthogonal.
    inexact: LeastSquares,
}

impl<D: Denoiser> ProjectionSolver<D> {
    /// Solves one snapshot for each of `reports`, together.
    fn run(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        let amplitudes = self.begin(captures, scenes, reports)?;
        let Self { problem, rounds, denoiser } = self;
        let scales = Scales { amplitudes, scene_noise: amplitudes.noise / problem.column_norm() };
        let Report { stop, iterations, .. } =
            problem.solve(captures, scenes, control, |system, captures, scenes, control| {
                rounds.run(system, denoiser, captures, scenes, scales, control)
            })?;
        reports.iter_mut().for_each(|report| *report = Report { stop, iterations, ..*report });
        Ok(())
    }

    /// Writes the starts. Returns the mean amplitudes, whose signal is σ's unit.
    fn begin(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
    ) -> Result<Amplitudes> {
        let (count, System { readings, scene, .. }) = (reports.len() as f32, &self.problem.system);
        let mut mean = Amplitudes { signal: 0.0, noise: 0.0 };
        for ((capture, scene), report) in
            captures.chunks(*readings).zip(scenes.chunks_mut(scene.len())).zip(reports)
        {
            let Amplitudes { mut signal, noise } = self.problem.begin(capture, scene)?;
            *report = Report { noise: Some(noise), ..Report::default() };
            if self.rounds.settings.by_contrast {
                let Projection { planes, non_negative, .. } = self.rounds.settings;
                let frames = scene.chunks(self.problem.system.scene.frame_len()).step_by(planes);
                signal = contrast(frames, non_negative).max(LEAST_CONTRAST * signal);
            }
            mean.signal += signal / count;
            mean.noise += noise / count;
        }
        Ok(mean)
    }
}

/// The standard deviation of `frames`. In a scene `of_light`, a few bright spots on a dark ground
/// have a high kurtosis, and are judged by their own size instead.
fn contrast<'a>(frames: impl Iterator<Item = &'a [f32]> + Clone, of_light: bool) -> f32 {
    let count = frames.clone().map(<[f32]>::len).sum::<usize>() as f64;
    let level = frames.clone().map(vector::sum).sum::<f64>() / count;
    let square = move |x: f64| (x - level) * (x - level);
    let sum = |frame| vector::sum_pairs(frame, frame, |x, _| square(x));
    let of_squares = |frame| vector::sum_pairs(frame, frame, |x, _| square(x) * square(x));
    let second: f64 = frames.clone().map(sum).sum();
    let fourth: f64 = if of_light { frames.map(of_squares).sum() } else { 0.0 };
    (second / count).max(fourth / (USUAL_KURTOSIS * second)).sqrt() as f32
}

impl Rounds {
    /// Runs every round from `scenes`, and leaves the result there.
    fn run(
        &mut self,
        system: &mut System,
        denoiser: &mut impl Denoiser,
        captures: Capture,
        scenes: &mut [f32],
        Scales { amplitudes: Amplitudes { signal, noise }, scene_noise }: Scales,
        control: &mut Control,
    ) -> Result<Report> {
        let Projection { rounds, momentum, feedback, damping, .. } = self.settings;
        if signal == 0.0 {
            return Ok(Report::default());
        }
        if scenes.len() > self.projected.len() {
            self.projected = Aligned::zeros(scenes.len());
            self.previous = self.projected.clone();
            self.excess = Aligned::zeros(captures.readings.len());
        }
        let clips = self.settings.non_negative
            && captures.chunks(system.readings).all(|capture| capture.is_light(noise));
        denoiser.reset();
        self.excess.fill(0.0);
        let noisiness = scene_noise / signal;
        let damping = damping.max(self.settings.doubt * noisiness * noisiness.min(1.0));
        let floor = self.settings.noise_floor * scene_noise;
        let [first, last] = [self.settings.first_sigma, self.settings.last_sigma]
            .map(|sigma| sigma.max(floor / signal));
        let began = Instant::now();
        let allowed = control.deadline().map(|end| end.saturating_duration_since(began));
        let (mut mu, mut stop, mut iterations) = (0.0, None, 0);
        while stop.is_none() && iterations < rounds {
            let mut along = iterations as f32 / (rounds - 1).max(1) as f32;
            if let Some(allowed) = allowed.filter(|_| iterations > 0) {
                along = along.max(began.elapsed().div_duration_f32(allowed)).min(1.0);
            }
            let sigma = signal * first * (last / first).powf(along);
            mu = (damping * (noise / sigma).powi(2)).min(f32::MAX);
            if momentum > 0.0 {
                extrapolate(scenes, &mut self.previous, (iterations > 0).then_some(momentum));
            }
            self.project(system, captures, scenes, feedback, mu)?;
            denoiser.denoise(&self.projected[..scenes.len()], sigma, scenes)?;
            self.smooth(scenes, self.settings.smoothing * scene_noise)?;
            if clips {
                pieces::each(scenes, |_, piece| {
                    vectorized!(piece.iter_mut().for_each(|value| *value = value.max(0.0)))
                });
            }
            iterations += 1;
            stop = control.step(iterations, rounds, None);
        }
        if self.settings.final_projection {
            self.project(system, captures, scenes, 0.0, mu)?;
            pieces::copy(&self.projected, scenes);
        }
        Ok(Report { stop: stop.unwrap_or(Stop::Iterations), iterations, noise: None })
    }

    fn smooth(&mut self, scenes: &mut [f32], weight: f32) -> Result<()> {
        let Some(smoother) = self.smoother.as_mut().filter(|_| weight > 0.0) else { return Ok(()) };
        let rough = &mut self.projected[..smoother.shape().len()];
        scenes.chunks_mut(rough.len()).try_for_each(|scene| {
            rough.copy_from_slice(scene);
            smoother.reset();
            smoother.denoise(rough, weight, scene)
        })
    }

    /// Step 2, and the new b, for each snapshot.
    fn project(
        &mut self,
        system: &mut System,
        captures: Capture,
        scenes: &[f32],
        feedback: f32,
        mu: f32,
    ) -> Result<()> {
        let (residual, pixels) = (&mut *self.residual, system.scene.len());
        let outputs = self.projected.chunks_mut(pixels).zip(self.excess.chunks_mut(residual.len()));
        for ((capture, scene), (projected, excess)) in
            captures.chunks(residual.len()).zip(scenes.chunks(pixels)).zip(outputs)
        {
            system.weigh(if system.is_orthogonal() { &[] } else { capture.weights });
            if let Some(gram) = system.gram() {
                system.measure(scene, residual)?;
                let (readings, settings) = (capture.readings, [feedback, mu]);
                vectorized!(match capture.weights {
                    [] => exact_step(
                        residual,
                        excess,
                        readings,
                        &gram,
                        std::iter::repeat(1.0),
                        settings
                    ),
                    weights => exact_step(
                        residual,
                        excess,
                        readings,
                        &gram,
                        weights.iter().copied(),
                        settings
                    ),
                });
                system.add_adjoint(scene, residual, projected)?;
                continue;
            }
            // The step d aims at t = r + feedback·(r + b), and then b = A·d − r.
            system.residual(capture.readings, scene, residual)?;
            vector::combine(excess, feedback, residual, 1.0 + feedback);
            self.inexact.solve(system, excess, mu, INNER_LIMITS, projected)?;
            system.forward(projected, excess)?;
            vector::combine(excess, 1.0, residual, -1.0);
            vector::combine(projected, 1.0, scene, 1.0);
        }
        Ok(())
    }
}

/// Step 2 for orthogonal rows: turns `fitted` from Ax into the vector that Aᵀ takes, and updates b.
#[inline(always)]
fn exact_step(
    fitted: &mut [f32],
    excess: &mut [f32],
    readings: &[f32],
    gram: &[f32],
    weights: impl Iterator<Item = f32>,
    [feedback, mu]: [f32; 2],
) {
    for ((((slot, b), &y), &s), w) in
        fitted.iter_mut().zip(excess).zip(readings).zip(gram).zip(weights)
    {
        let (r, seen) = (y - *slot, s * w > 0.0);
        *slot = if seen { w * (r + feedback * (r + *b)) / (w * s + mu) } else { 0.0 };
        *b = if seen { s * *slot - r } else { 0.0 };
    }
}

/// Step 1. `previous` becomes x as it was.
fn extrapolate(scene: &mut [f32], previous: &mut [f32], momentum: Option<f32>) {
    use rayon::prelude::*;
    let values = scene.len();
    let Some(momentum) = momentum else { return pieces::copy(scene, &mut previous[..values]) };
    let pairs = scene.par_chunks_mut(parallel::CHUNK).zip(previous.par_chunks_mut(parallel::CHUNK));
    parallel::for_each(values, pairs, |(scene, previous)| {
        imaging_kernels::vectorized!(for (x, before) in scene.iter_mut().zip(previous) {
            *x += momentum * (*x - std::mem::replace(before, *x));
        })
    });
}

impl<D: Denoiser + 'static> Reconstructor for ProjectionSolver<D> {
    spi_core::takes_captures!(batched);

    fn scene_shape(&self) -> Shape {
        self.problem.system.scene
    }

    fn reading_shape(&self) -> Shape {
        self.problem.system.operator.reading_shape()
    }

    fn batch_len(&self) -> usize {
        self.rounds.settings.window
    }

    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.check_captures(captures, scenes, reports.len())?;
        let (scene_len, window) = (self.scene_shape().len(), self.batch_len());
        let captures = captures.chunks(window * self.reading_shape().len());
        let count = captures.len();
        let jobs =
            captures.zip(scenes.chunks_mut(window * scene_len)).zip(reports.chunks_mut(window));
        parallel::enter(scene_len, || {
            jobs.enumerate().try_for_each(|(job, ((captures, scenes), reports))| {
                control.share(job, count, |control| self.run(captures, scenes, reports, control))
            })
        })
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        let (problem, denoiser) = (self.problem.fork()?, self.denoiser.fork()?);
        Some(Box::new(Self { problem, rounds: self.rounds.clone(), denoiser }))
    }

    fn reset(&mut self) {
        self.problem.reset();
    }
}
