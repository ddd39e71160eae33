//! Several estimates of one picture, weighted by how well each predicts the readings.

mod held_out;
mod light;
mod points;
mod stein;

use super::Tv;
use super::field::Picture;
use super::tv::PrimalDual;
use super::variation::Variation;
use super::wiener::Belief;
use held_out::HeldOut;
use imaging_kernels::simd::Aligned;
use imaging_kernels::{parallel, pieces, vector};
use spi_core::{
    Capture, Control, LinearOperator, Noise, Reconstructor, Report, Result, Shape, Stop,
};
use std::sync::Arc;
use stein::Stein;

/// No prior suits every scene, so this runs several and lets the readings weigh them: the
/// [`Wiener`](super::Wiener) estimate for smooth scenes, [`Tv`], a sharper TV for flat patches and
/// points on black, and any method of your own.
///
/// - **With few readings**, or where the noise is not known, each candidate first makes a trial run without
///   some of the weakest readings. Its error on those gives its weight, and the sharper TV's
///   also gives the noise level where that predicts better than the Wiener prior does.
/// - **With about a whole basis** and a known noise level, the weights follow from Stein's (1981)
///   unbiased estimate of the risk, by one random probe (Ramani, Blu and Unser 2008). Bright details then
///   get back the light that the priors took.
/// - **Where the readings show nothing but noise**, the picture is flat.
///
/// ```
/// use cs_solvers::stills::Blend;
/// use spi_core::patterns::Hadamard;
/// use spi_core::{LinearOperator, Reconstructor, noise};
///
/// // A few bright points, whose spectrum is as white as that of the noise.
/// let scene: Vec<f32> = (0..1024).map(|pixel| f32::from(pixel % 149 == 70)).collect();
/// let camera = std::sync::Arc::new(Hadamard::scrambled(32, 32, 7)?.first(400)?);
/// let mut readings = camera.measure(&scene)?;
/// noise::add_gaussian(&mut readings, 0.5, 1)?;
/// let report = Blend::default().plan(camera)?.reconstruct(&readings, &mut [0.0; 1024])?;
/// assert!(report.noise.is_some_and(|sigma| (sigma - 0.5).abs() < 0.15));
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Blend {
    /// The noise on the readings.
    pub noise: Noise,
}

impl Blend {
    /// Plans for `operator`.
    pub fn plan(self, operator: Arc<dyn LinearOperator>) -> Result<BlendSolver> {
        let problem = Variation::new(operator, self.noise, None)?;
        let shape = problem.system.scene;
        let iteration = PrimalDual::new(Tv::default(), &problem.system);
        let (x, back) = (Picture::zeros(shape), Aligned::zeros(shape.len()));
        let (stein, mut solvers) =
            (Stein::new(&problem.system), Solvers { problem, iteration, x, back });
        Ok(BlendSolver {
            held_out: HeldOut::new(&mut solvers.problem.system)?,
            stein,
            solvers,
            refiners: None,
        })
    }
}

/// A planned [`Blend`].
#[derive(Debug)]
pub struct BlendSolver {
    solvers: Solvers,
    held_out: HeldOut,
    stein: Stein,
    refiners: Option<Refiners>,
}

/// A further candidate: a quick form for the trial run, and the method itself.
type Refiners = [Box<dyn Reconstructor>; 2];

/// The built-in candidates, each of which leaves its picture in `x`.
#[derive(Debug, Clone)]
struct Solvers {
    problem: Variation,
    iteration: PrimalDual,
    x: Picture,
    back: Aligned,
}

impl Solvers {
    /// Runs [`Tv`] from `start`.
    fn tv(
        &mut self,
        capture: Capture,
        noise: f32,
        start: &[f32],
        control: &mut Control,
    ) -> Result<()> {
        let Self { problem, iteration, x, back } = self;
        pieces::copy(start, x);
        if let Some(scales) = problem.scales(capture, x, noise) {
            iteration.run(problem, scales, x, back, control)?;
        }
        Ok(())
    }

    /// Readies the iteration for `capture`.
    fn begin(&mut self, capture: Capture) {
        self.problem.system.load(capture, &mut self.problem.target);
        self.iteration.reset(&mut self.back);
    }
}

impl BlendSolver {
    /// The same solver with one more candidate, for captures of less than nine tenths of a basis.
    /// `method` must improve the picture that it finds in `scene`. `quick` is a cheaper form of it,
    /// for the trial run.
    pub fn with_candidate(
        self,
        quick: Box<dyn Reconstructor>,
        method: Box<dyn Reconstructor>,
    ) -> Self {
        Self { refiners: Some([quick, method]), ..self }
    }

    fn run(
        &mut self,
        capture: Capture,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        let Self { solvers, held_out, stein, refiners } = self;
        let wiener = &mut solvers.problem.wiener;
        let belief = match wiener.belief(capture) {
            // The trial run checks the level, so it needs little proof.
            Belief::Unknown(_) => Belief::Unknown(1.0),
            stated => stated,
        };
        let start = wiener.run(capture, belief, scene, &mut control.silent())?;
        let exact = start.sure && start.report.noise == Some(0.0) && wiener.is_determined(capture);
        if exact || start.unit < f32::MIN_POSITIVE || start.report.stop == Stop::Deadline {
            return Ok(start.report);
        }
        let most = 10 * (capture.readings.len() - capture.missing()) >= 9 * scene.len();
        if most && start.sure && start.report.noise != Some(0.0) {
            return stein.run(solvers, capture, start, scene, control);
        }
        held_out.run(solvers, refiners.as_mut().filter(|_| !most), capture, start, scene, control)
    }
}

impl Reconstructor for BlendSolver {
    spi_core::takes_captures!();

    fn scene_shape(&self) -> Shape {
        self.solvers.problem.system.scene
    }

    fn reading_shape(&self) -> Shape {
        self.solvers.problem.wiener.reading_shape()
    }

    fn solve(
        &mut self,
        capture: Capture,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        self.check_captures(capture, scene, 1)?;
        parallel::enter(self.solvers.problem.system.work(), || self.run(capture, scene, control))
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        let refiners = match &self.refiners {
            Some([quick, method]) => Some([quick.fork()?, method.fork()?]),
            None => None,
        };
        let (solvers, held_out, stein) =
            (self.solvers.clone(), self.held_out.clone(), self.stein.clone());
        Some(Box::new(Self { solvers, held_out, stein, refiners }))
    }
}

/// A candidate's share of a blend, from 0 to 1: the posterior mean, for an `estimate` with this
/// `variance`, and a normal prior about `usual` that is as wide as the range.
fn share(estimate: f64, variance: f64, usual: f32) -> f32 {
    let prior = 0.25;
    let share = (estimate * prior + f64::from(usual) * variance) / (prior + variance);
    if share.is_finite() { share.clamp(0.0, 1.0) as f32 } else { usual }
}

/// Moves `blend` towards `other` by `share` of the way.
fn mix(blend: &mut [f32], other: &[f32], share: f32) {
    vector::combine(blend, 1.0 - share, other, share);
}

/// Whether no pixel of `scene` lies further than twice the noise `sigma` from `level`.
fn is_flat(scene: &[f32], level: f32, sigma: f32) -> bool {
    scene.iter().all(|pixel| (pixel - level).abs() <= 2.0 * sigma)
}
