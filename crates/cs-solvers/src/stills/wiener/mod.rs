//! The linear estimate under a stationary prior, and the noise level that comes with it.

mod blocks;
mod closed_form;
mod factorised;
mod iterative;
mod likelihood;
mod pool;
pub(super) mod prior;
mod quiet;

use super::DirectSolver;
use crate::system::{Flat, System};
use closed_form::ClosedForm;
use factorised::Factorised;
use imaging_kernels::simd::Aligned;
use imaging_kernels::statistics::median;
use imaging_kernels::{parallel, pieces, vector};
use iterative::Iterative;
use likelihood::{Level, Likelihood};
use quiet::{Grain, grain, share_of_noise};
use spi_core::{
    Capture, Control, LinearOperator, Noise, Reconstructor, Report, Result, Shape, Stop,
};
use std::sync::Arc;

/// Readings beyond the pixel count from which the residual tells the noise level.
const ENOUGH_SPARE: usize = 16;
/// The log-likelihood by which noise must win. The fine detail of a clean photograph seldom gains as much.
const PROOF: f32 = 10.0;

/// The Wiener estimate x = C·Aᵀ·(A·C·Aᵀ + σ²/c·I)⁻¹·y.
///
/// The prior c·C is diagonal in the DCT basis, with the mean power spectrum of natural pictures;
/// the mean is free, and the contrast c is fitted to each capture. A·C·Aᵀ is decomposed once if it
/// is small or falls into small blocks, so that the noise may change from frame to frame. Otherwise,
/// and where readings are missing or weighted, each capture is solved by preconditioned conjugate gradients. Noiseless captures of the
/// low-frequency corner of a Hadamard, cosine or Fourier basis take a closed form instead, under the
/// nearest prior that is a product of one down and one across.
///
/// Unless it is given, σ is the first of these that applies, and [`Report::noise`] states it:
///
/// 1. the least-squares residual, where there are more readings than pixels;
/// 2. the [`Capture`]'s level, unless the readings themselves are too quiet for it;
/// 3. for a whole orthogonal basis, the white noise in the quietest places of its plain inverse;
/// 4. the posterior mean under this prior and smoother and sharper ones, if noise makes the
///    readings e¹⁰ times likelier than any of them does alone;
/// 5. zero, and the picture reproduces the readings.
///
/// ```
/// use cs_solvers::stills::Wiener;
/// use spi_core::patterns::{Hadamard, Order};
/// use spi_core::{LinearOperator, Reconstructor, noise, scenes};
/// use std::sync::Arc;
///
/// let camera = Arc::new(Hadamard::new(Order::ZigZag, 64, 64)?.first(1024)?);
/// let mut readings = camera.measure(scenes::still(64, 64, 1)?.data())?;
/// noise::add_gaussian(&mut readings, 12.0, 1)?;
/// let report = Wiener::default().plan(camera)?.reconstruct(&readings, &mut [0.0; 4096])?;
/// assert!(report.noise.is_some_and(|sigma| (sigma - 12.0).abs() < 2.0));
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Wiener {
    /// The noise on the readings.
    pub noise: Noise,
}

impl Wiener {
    /// Plans for `operator`.
    pub fn plan(self, operator: Arc<dyn LinearOperator>) -> Result<WienerSolver> {
        let given = self.noise.given()?;
        let mut system = System::of_still(operator)?;
        parallel::enter(system.work(), || {
            let (count, variances) = (system.readings, prior::variances(system.scene));
            let (clean, iterative) = parallel::join(
                system.work(),
                || Clean::new(&system, &variances),
                || Iterative::new(&system, &variances),
            );
            let (mut clean, mut iterative) = (clean?, iterative?);
            let factorised = match clean {
                // For a whole orthogonal basis the DCT's diagonal is as good as a factorisation.
                Some(Clean::Exact(_)) if system.is_orthogonal() => None,
                // With a closed form, a long factorisation would serve noisy captures alone.
                Some(Clean::ClosedForm(_)) if count * system.scene.len() > 1 << 23 => None,
                _ => Factorised::new(&mut system, &variances)?,
            };
            let (factorised, likelihood) = match factorised {
                Some((factorised, likelihood)) => (Some(factorised), likelihood),
                None => (None, iterative.calibrate(&variances, clean.as_mut())?),
            };
            Ok(WienerSolver {
                flat: Flat::new(&system)?,
                row_norm: median(system.gram().iter().flat_map(|gram| gram.iter().copied())).sqrt(),
                centred: Aligned::zeros(count),
                fitted: Aligned::zeros(count),
                left: Aligned::zeros(system.scene.len()),
                likelihood: Arc::new(likelihood),
                given,
                system,
                clean,
                factorised,
                iterative,
            })
        })
    }
}

/// A planned [`Wiener`]. Clones share the factorisation.
#[derive(Debug, Clone)]
pub struct WienerSolver {
    system: System,
    given: Option<f32>,
    /// The length of a typical pattern, if they are orthogonal.
    row_norm: f32,
    likelihood: Arc<Likelihood>,
    /// Three ways to the estimate, from the quickest to the one that serves every capture.
    clean: Option<Clean>,
    factorised: Option<Factorised>,
    iterative: Iterative,
    flat: Flat,
    /// The readings less those of the mean, with a root mean square of 1.
    centred: Aligned,
    fitted: Aligned,
    /// The picture of what the estimate leaves of the readings.
    left: Aligned,
}

/// A short way to the estimate for no noise.
#[derive(Debug, Clone)]
enum Clean {
    /// Least squares, where the readings determine the picture.
    Exact(Box<DirectSolver>),
    ClosedForm(ClosedForm),
}

impl Clean {
    fn new(system: &System, variances: &[f32]) -> Result<Option<Self>> {
        if system.readings >= system.scene.len() {
            let mut direct = Box::new(DirectSolver::new(system.clone())?);
            if direct.is_exact()? {
                return Ok(Some(Self::Exact(direct)));
            }
        }
        let closed = |grid| ClosedForm::new(&grid, system.scene, system.readings, variances);
        Ok(system.operator.grid().and_then(closed).map(Self::ClosedForm))
    }

    fn solve(&mut self, capture: Capture, scene: &mut [f32]) -> Result<Report> {
        match self {
            Self::Exact(exact) => exact.solve(capture, scene, &mut Control::default()),
            Self::ClosedForm(closed) => {
                closed.whiten(capture.readings);
                closed.paint(scene);
                Ok(Report::default())
            }
        }
    }
}

impl WienerSolver {
    /// The balanced equations, and a bound on their norm.
    pub(super) fn balanced(&self) -> (System, f32) {
        (self.iterative.system.clone(), self.iterative.norm)
    }

    /// Whether `capture`, if it is noiseless, leaves a prior nothing to do.
    pub(super) fn is_determined(&self, capture: Capture) -> bool {
        // A few spare readings make sure that those that are left still span the picture.
        let needed = self.system.scene.len() + ENOUGH_SPARE;
        matches!(self.clean, Some(Clean::Exact(_)))
            && (capture.weights.is_empty() || self.system.readings - capture.missing() >= needed)
    }

    /// Whether the patterns are a whole orthogonal basis, and `capture` lacks at most one reading
    /// in fifty. Its plain inverse is then the scene plus white noise.
    pub(super) fn is_whole(&self, capture: Capture) -> bool {
        self.system.is_orthogonal()
            && matches!(self.clean, Some(Clean::Exact(_)))
            && 50 * capture.missing() <= self.system.readings
    }

    /// What this plan and `capture` say of the noise.
    pub(super) fn belief(&self, capture: Capture) -> Belief {
        match (self.given, capture.noise) {
            (Some(planned), stated) => Belief::Known(stated.unwrap_or(planned)),
            (None, Some(stated)) => Belief::Measured(stated),
            (None, None) => Belief::Unknown(PROOF),
        }
    }

    pub(super) fn run(
        &mut self,
        capture: Capture,
        belief: Belief,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Estimate> {
        let mean = self.flat.remove_from(capture, &mut self.centred);
        let unit = vector::rms(&self.centred);
        let given = if let Belief::Known(sigma) = belief { Some(sigma) } else { None };
        if unit < f32::MIN_POSITIVE {
            scene.fill(mean);
            let report = Report { noise: given.or(Some(0.0)), ..Report::default() };
            return Ok(Estimate { report, sure: true, blank: true, mean, unit });
        }
        vector::scale(&mut self.centred, unit.recip());
        let mut belief = match belief {
            Belief::Known(sigma) => Belief::Known(sigma / unit),
            Belief::Measured(sigma) => Belief::Measured(sigma / unit),
            unknown => unknown,
        };
        let (determined, whole) = (self.is_determined(capture), self.is_whole(capture));
        let (report, Level { sigma, blank, .. }) =
            self.estimate(capture.weights, &mut belief, [determined, whole], scene, control)?;
        pieces::each(scene, |_, piece| restore(piece, mean, unit));
        let report = Report { noise: given.or(Some(sigma * unit)), ..report };
        Ok(Estimate { report, sure: !matches!(belief, Belief::Unknown(_)), blank, mean, unit })
    }

    /// The picture of the centred readings. It leaves `belief` unknown only if the level comes
    /// from their spectrum.
    fn estimate(
        &mut self,
        weights: &[f32],
        belief: &mut Belief,
        [determined, whole]: [bool; 2],
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<(Report, Level)> {
        let Self { system, clean, factorised, iterative, likelihood, centred, fitted, .. } = self;
        let (capture, even) = (Capture::new(centred).with_weights(weights), weights.is_empty());
        let mut clean = clean.as_mut().filter(|_| even || determined);
        // The estimate for no noise, unless the factorisation is to give it.
        let mut report = match &mut clean {
            Some(clean) => clean.solve(capture, scene)?,
            None if even && factorised.is_some() => Report::default(),
            None => iterative.solve(capture, 0.0, scene, control)?,
        };
        let spare = (centred.len() - capture.missing()).saturating_sub(scene.len());
        match *belief {
            Belief::Known(_) | Belief::Measured(0.0) => {}
            _ if determined && spare >= ENOUGH_SPARE => {
                system.weigh(weights);
                system.residual(centred, scene, fitted)?;
                system.weigh(&[]);
                let sigma = (vector::dot(fitted, fitted) / spare as f64).sqrt() as f32;
                // Less than this is rounding.
                *belief = Belief::Known(if sigma < 1e-4 { 0.0 } else { sigma });
            }
            stated if whole => {
                let (Grain { level, most }, gain) = (grain(scene, system.scene), self.row_norm);
                *belief = match stated {
                    Belief::Measured(sigma) if sigma <= 1.15 * gain * most => stated,
                    _ => Belief::Known(gain * level),
                };
            }
            _ => {}
        }
        let quiet = match (*belief, &clean) {
            (Belief::Known(sigma) | Belief::Measured(sigma), Some(_)) => sigma == 0.0,
            // This prior is a cruder one, so half of the proof is reason to ask the full one.
            (Belief::Unknown(proof), Some(Clean::ClosedForm(closed))) => {
                !closed.suspects_noise(proof / 2.0)
            }
            _ => false,
        };
        if quiet {
            return Ok((report, Level::default()));
        }
        let energies = match factorised {
            Some(factorised) if even => factorised.survey(centred),
            Some(factorised) => {
                // A missing reading adds no evidence: it is what the others predict.
                system.measure(scene, fitted)?;
                vector::update(fitted, centred, weights, |fit, y, w| if w > 0.0 { y } else { fit });
                factorised.survey(fitted)
            }
            None => iterative.survey(scene)?,
        };
        if matches!(*belief, Belief::Measured(sigma) if !likelihood.allows(&energies, sigma)) {
            *belief = Belief::Unknown(PROOF);
        }
        let sigma = match *belief {
            Belief::Known(sigma) | Belief::Measured(sigma) => sigma,
            Belief::Unknown(proof) => likelihood.estimate(&energies, proof),
        };
        let mut level = likelihood.given(&energies, sigma);
        let mut factorised = factorised.as_mut().filter(|_| even);
        // A level from the spectrum is checked against what its picture leaves, and may be tried again.
        for last in [!matches!(belief, Belief::Unknown(_)), true] {
            match &mut factorised {
                Some(factorised) if level.ratio > 0.0 || clean.is_none() || sigma > 0.0 => {
                    factorised.solve(system, level.ratio, scene)?;
                }
                None if (level.ratio > 0.0 || level.sigma < sigma)
                    && report.stop < Stop::Deadline =>
                {
                    let earlier = report.iterations;
                    report = iterative.solve(capture, level.ratio, scene, control)?;
                    report.iterations += earlier;
                }
                _ => {}
            }
            if last || level.ratio == 0.0 {
                break;
            }
            // Noise is the same everywhere. What is left of points and edges gathers around them.
            system.measure(scene, fitted)?;
            vector::combine(fitted, -1.0, centred, 1.0);
            vector::multiply(fitted, weights);
            system.adjoint(fitted, &mut self.left)?;
            let share = share_of_noise(&self.left, centred.len());
            if share > 0.9 {
                break;
            }
            level = likelihood.given(&energies, sigma * share.sqrt());
        }
        Ok((report, level))
    }
}

/// What is known of a capture's noise level.
#[derive(Debug, Clone, Copy)]
pub(super) enum Belief {
    Known(f32),
    /// From redundant readings, which other faults disturb too: it holds unless the rest are too quiet.
    Measured(f32),
    /// It is taken to be 0 unless noise makes the spectrum likelier by e to this power.
    Unknown(f32),
}

/// What comes with the picture.
#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    pub report: Report,
    /// Whether the noise level rests on more than the prior's spectrum.
    pub sure: bool,
    /// Whether the spectrum shows nothing but noise.
    pub blank: bool,
    /// The level of the best flat scene, and the root mean square of what that leaves of the readings.
    pub mean: f32,
    pub unit: f32,
}

/// Turns the picture of the centred readings into that of the readings.
#[pulp::with_simd(restore = imaging_kernels::simd::arch())]
#[inline(always)]
fn restore_with<S: pulp::Simd>(_simd: S, scene: &mut [f32], mean: f32, unit: f32) {
    for value in scene {
        *value = mean + unit * *value;
    }
}

impl Reconstructor for WienerSolver {
    spi_core::takes_captures!();

    fn scene_shape(&self) -> Shape {
        self.system.scene
    }

    fn reading_shape(&self) -> Shape {
        self.system.operator.reading_shape()
    }

    fn solve(
        &mut self,
        capture: Capture,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        self.check_captures(capture, scene, 1)?;
        let belief = self.belief(capture);
        parallel::enter(self.system.work(), || {
            Ok(self.run(capture, belief, scene, control)?.report)
        })
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        Some(Box::new(self.clone()))
    }
}
