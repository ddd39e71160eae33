//! Total variation by a primal–dual iteration.

use super::field::{Field, Picture, median_gradient};
use super::variation::{Iteration, Scales, TvSolver, Variation};
use crate::system::{System, divide};
use imaging_kernels::simd::Aligned;
use imaging_kernels::{pieces, vector};
use spi_core::{Control, LinearOperator, Noise, Result, Stop, check};
use std::sync::Arc;

/// Iterations between looks at the stopping rule.
const CHECK_EVERY: usize = 2;
/// τ over the start's mean gradient.
const STEP: f32 = 0.1;
const RELAXATION: f32 = 1.8;

/// Minimises λ·TV(x) + ½‖A·x − y‖², with isotropic TV; without noise, TV(x) subject to A·x = y.
///
/// It runs Chambolle and Pock's (2011) iteration from the [`Wiener`](super::Wiener) estimate, which
/// also gives the noise level:
///
/// > p ← clip(p + ∇x / 8τ),  v = x + τ·div(2p − p_old),  x ← v + Aᵀ(A·Aᵀ + λ/τ)⁻¹(y − A·v).
///
/// For orthogonal patterns the last step is exact and the iteration is over-relaxed. For others it
/// is one warm-started gradient step on the operator with its largest singular value cut down. Either way an
/// iteration costs one forward and one adjoint. See the [module](super) for an example.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tv {
    /// λ. By default it is g·s·√(s / (s + d))·min(1, readings / pixels)^0.3, where g is a pattern's
    /// energy, s = σ/√g, and d is the start's mean gradient.
    pub weight: Option<f32>,
    /// The noise on the readings.
    pub noise: Noise,
    /// The most iterations.
    pub iterations: usize,
    /// It stops once a step's root mean square, over τ, is below this; or up to a hundred times
    /// lower for a noiseless picture that is mostly flat.
    pub tolerance: f32,
}

impl Default for Tv {
    fn default() -> Self {
        Self { weight: None, noise: Noise::Estimated, iterations: 500, tolerance: 0.1 }
    }
}

impl Tv {
    /// Plans for `operator`.
    pub fn plan(self, operator: Arc<dyn LinearOperator>) -> Result<TvSolver> {
        check::at_least_one("iterations", self.iterations)?;
        check::non_negative("tolerance", self.tolerance)?;
        let problem = Variation::new(operator, self.noise, self.weight)?;
        let state = PrimalDual::new(self, &problem.system);
        Ok(TvSolver::new(problem, Iteration::PrimalDual(Box::new(state))))
    }
}

/// The buffers of [`Tv`].
#[derive(Debug, Clone)]
pub struct PrimalDual {
    settings: Tv,
    /// p, and its divergence.
    dual: Field,
    divergence: Aligned,
    /// v.
    stepped: Aligned,
    /// The w of x = v + Aᵀw.
    multiplier: Aligned,
    /// (A·Aᵀ + λ/τ)⁻¹ if that is diagonal, otherwise A·x.
    fitted: Aligned,
}

/// A sharper penalty than TV, for scenes of flat patches, lines and points.
#[derive(Debug, Clone, Copy)]
pub struct Sharpness {
    /// ε in Σ ε·log(1 + |∇x|/ε), which is TV for small steps but leaves large ones their height
    /// (Candès, Wakin and Boyd 2008).
    pub edge: f32,
    /// Pixels below this are pulled up to it.
    pub floor: f32,
}

impl PrimalDual {
    pub fn new(settings: Tv, system: &System) -> Self {
        let (shape, count) = (system.scene, system.readings);
        Self {
            settings,
            dual: Field::zeros(shape),
            divergence: Aligned::zeros(shape.len()),
            stepped: Aligned::zeros(shape.len()),
            multiplier: Aligned::zeros(count),
            fitted: Aligned::zeros(count),
        }
    }

    /// Minimises from `x`. `back` is room for Aᵀw.
    pub fn run(
        &mut self,
        problem: &mut Variation,
        scales: Scales,
        x: &mut Picture,
        back: &mut [f32],
        control: &mut Control,
    ) -> Result<(Stop, usize)> {
        self.reset(back);
        self.resume(problem, scales, (None, self.settings.iterations), x, back, control)
    }

    /// Forgets p and w.
    pub fn reset(&mut self, back: &mut [f32]) {
        [&mut *self.divergence, &mut *self.multiplier, back].into_iter().for_each(pieces::clear);
        self.dual.clear();
    }

    /// Goes on from where the last call ended, with this penalty for at most so many iterations.
    pub fn resume(
        &mut self,
        problem: &mut Variation,
        scales: Scales,
        (sharpness, iterations): (Option<Sharpness>, usize),
        x: &mut Picture,
        back: &mut [f32],
        control: &mut Control,
    ) -> Result<(Stop, usize)> {
        let Self { dual, divergence, stepped, multiplier, fitted, settings } = self;
        let (gram, norm) = (problem.system.gram(), problem.norm);
        let tau = STEP * scales.contrast;
        let (ascent, damping) = (0.125 / tau, scales.weight / tau);
        let rho = if gram.is_some() { RELAXATION } else { 1.0 };
        let lead = 2.0 / rho;
        let floor = sharpness.map_or(f32::NEG_INFINITY, |sharpness| sharpness.floor);
        // Steps p along the gradient, and keeps it within a disc whose radius is 1 / `shrink`.
        let ascend = move |[p, q]: [f32; 2], [down, across]: [f32; 2], shrink: f32| {
            let (u, v) = (p + ascent * down, q + ascent * across);
            let square = (u * u + v * v) * (shrink * shrink);
            let gain = rho / if square > 1.0 { square } else { 1.0 }.sqrt();
            [(1.0 - rho) * p + gain * u, (1.0 - rho) * q + gain * v]
        };
        if let Some(gram) = &gram {
            vector::update(fitted, gram, gram, move |_, g, _| divide(1.0, g + damping));
        }
        for iteration in 1..=iterations {
            match sharpness.map(|sharpness| sharpness.edge.recip()) {
                None => dual.update(x, move |p, gradient| ascend(p, gradient, 1.0)),
                Some(unit) => dual.update(x, move |p, [down, across]| {
                    let length = ((unit * down).powi(2) + (unit * across).powi(2)).sqrt();
                    ascend(p, [down, across], 1.0 + length)
                }),
            }
            dual.diverge([stepped, divergence], x, move |[_, old], x, new| {
                let v = x + tau * (old + lead * (new - old));
                [if v < floor { floor } else { v }, new]
            });
            if gram.is_some() {
                problem.system.forward(stepped, multiplier)?;
                vector::update(multiplier, &problem.target, fitted, |av, y, gain| (y - av) * gain);
            } else {
                vector::update(back, stepped, stepped, |back, v, _| v + back);
                problem.system.forward(back, fitted)?;
                vector::update(multiplier, &problem.target, fitted, move |w, y, ax| {
                    (norm * w + (y - ax)) / (norm + damping)
                });
            }
            problem.system.adjoint(multiplier, back)?;
            if iteration % CHECK_EVERY != 0 {
                vector::update(x, stepped, back, move |x, v, back| x + rho * ((v - x) + back));
            } else {
                vector::update(stepped, x, back, |v, x, back| (v - x) + back);
                vector::update(x, stepped, stepped, move |x, step, _| x + rho * step);
                // Flat patches can be recovered exactly, which takes a tighter rule.
                let texture = || {
                    8.0 * (median_gradient(x, problem.system.scene) + scales.sigma)
                        / scales.contrast
                };
                let step = vector::rms(stepped) / (settings.tolerance * tau);
                if step < 1.0 && step < texture().max(0.01) {
                    return Ok((Stop::Converged, iteration));
                }
            }
            if let Some(stop) = control.step(iteration, iterations, None) {
                return Ok((stop, iteration));
            }
        }
        Ok((Stop::Iterations, iterations))
    }
}
