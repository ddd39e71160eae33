//! Blending by Stein's unbiased estimate of the risk, where the readings cover the picture.
//!
//! For a fit f(y) and noise σ, the error ‖f − Ax‖² is on average ‖y − f‖² + 2σ²·div f, less a
//! constant. The divergence is ⟨s, f(y + δ·s) − f(y)⟩ / δ, for white noise s.

use super::super::tv::Sharpness;
use super::super::variation::Scales;
use super::super::wiener::{Belief, Estimate};
use super::light::Light;
use super::{Solvers, is_flat, mix, points, share};

use crate::system::{System, divide};
use imaging_kernels::simd::Aligned;
use imaging_kernels::{pieces, vector};
use spi_core::random::white_noise;
use spi_core::{Capture, Control, Report, Result, Stop};
use std::sync::Arc;

/// δ over σ.
const NUDGE: f32 = 0.3;
/// The sharp TV's weight over that of the plain one, which it needs as it spares large steps.
const WEIGHT: f32 = 1.9;
const ITERATIONS: usize = 100;
/// The sharp TV's usual share, and the variance of the share's estimate over σ² / ‖difference‖².
const USUAL_SHARE: f32 = 0.6;
const SHARE_VARIANCE: f64 = 6.0;

#[derive(Debug, Clone)]
pub struct Stein {
    /// s.
    probe: Arc<[f32]>,
    nudged: Aligned,
    /// The sharp picture, and the readings of its difference from the Wiener one.
    sharp: Aligned,
    difference: Aligned,
    light: Light,
}

impl Stein {
    pub fn new(system: &System) -> Self {
        let (readings, pixels) = (system.readings, system.scene.len());
        Self {
            probe: white_noise(readings, 6).into_iter().map(f32::signum).collect(),
            nudged: Aligned::zeros(readings),
            sharp: Aligned::zeros(pixels),
            difference: Aligned::zeros(readings),
            light: Light::new(system.scene),
        }
    }

    /// Improves `scene`, which holds the Wiener estimate that came with `start`.
    pub fn run(
        &mut self,
        solvers: &mut Solvers,
        capture: Capture,
        start: Estimate,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        let Solvers { problem, iteration, x, back } = solvers;
        let Self { probe, nudged, sharp, difference, .. } = self;
        let noise = start.report.noise.unwrap_or(0.0);
        pieces::copy(scene, x);
        let Some(scales) = problem.scales(capture, x, noise) else { return Ok(start.report) };
        let sigma = scales.sigma;
        let contrast = 0.5 * scales.contrast.max(sigma);
        let scales = Scales { weight: WEIGHT * scales.weight, contrast, sigma };
        // A step is an edge once it stands clear of the noise and of the usual gradient.
        let edge = 3.0 * sigma + 2.0 * scales.contrast;
        let sharpness = Some(Sharpness { edge, floor: f32::NEG_INFINITY });
        iteration.reset(back);
        let (stop, iterations) =
            iteration.resume(problem, scales, (sharpness, ITERATIONS), x, back, control)?;
        let report = Report { stop, iterations, ..start.report };
        if stop >= Stop::Deadline {
            scene.copy_from_slice(x);
            return Ok(report);
        }
        if start.blank && is_flat(x, start.mean, sigma) {
            scene.fill(start.mean);
            return self.restore_light(solvers, capture, sigma, scene).map(|()| report);
        }
        pieces::copy(x, sharp);

        // Both again, for the nudged readings.
        vector::update(nudged, capture.readings, probe, move |_, y, s| y + NUDGE * noise * s);
        let (again, control) = (Capture { readings: nudged, ..capture }, &mut Control::default());
        problem.wiener.run(again, Belief::Known(noise), x, control)?;
        problem.system.forward(x, difference)?;
        let mut divergence = -vector::dot(probe, difference);
        problem.system.load(again, &mut problem.target);
        iteration.reset(back);
        iteration.resume(problem, scales, (sharpness, iterations), x, back, control)?;
        let system = &mut problem.system;
        system.forward(x, difference)?;
        divergence += vector::dot(probe, difference);

        vector::update(x, sharp, scene, |_, sharp, wiener| sharp - wiener);
        system.forward(x, difference)?;
        divergence -= vector::dot(probe, difference);
        system.residual(capture.readings, scene, nudged)?;
        let (noise, size) = (f64::from(noise), vector::dot(difference, difference));
        let gain = vector::dot(nudged, difference) - noise * divergence / f64::from(NUDGE);
        mix(scene, sharp, share(gain / size, SHARE_VARIANCE * noise * noise / size, USUAL_SHARE));

        self.restore_light(solvers, capture, sigma, scene).map(|()| report)
    }

    /// Gives bright details of `scene` the light that the readings show them to have. `sigma` is the
    /// noise on a pixel of the plain inverse.
    fn restore_light(
        &mut self,
        solvers: &mut Solvers,
        capture: Capture,
        sigma: f32,
        scene: &mut [f32],
    ) -> Result<()> {
        let (Solvers { problem, back, .. }, residual, plain) =
            (solvers, &mut self.nudged, &mut self.sharp);
        let system = &mut problem.system;
        system.residual(capture.readings, scene, residual)?;
        match system.gram() {
            Some(gram) => vector::update(residual, &gram, &gram, |r, energy, _| divide(r, energy)),
            None => vector::scale(residual, problem.gain.recip()),
        }
        system.adjoint(residual, back)?;
        vector::update(plain, scene, back, |_, x, rest| x + rest);
        self.light.restore(scene, back, sigma);
        points::restore(scene, plain, system.scene.width, sigma, back);
        Ok(())
    }
}
