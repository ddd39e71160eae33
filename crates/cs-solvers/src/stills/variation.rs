//! What the total-variation solvers share: the Wiener start, the scales that follow from it, and the run.

use super::alm::Lagrangian;
use super::field::{Picture, mean_gradient};
use super::tv::PrimalDual;
use super::{Wiener, WienerSolver};
use crate::system::System;
use imaging_kernels::simd::Aligned;
use imaging_kernels::{parallel, pieces, vector};
use spi_core::{
    Capture, Control, LinearOperator, Noise, Reconstructor, Report, Result, Shape, Stop, check,
};
use std::sync::Arc;

/// A planned [`Tv`](super::Tv) or [`TvAlm`](super::TvAlm). Clones share what was planned.
#[derive(Debug, Clone)]
pub struct TvSolver {
    problem: Variation,
    x: Picture,
    iteration: Iteration,
}

#[derive(Debug, Clone)]
pub enum Iteration {
    PrimalDual(Box<PrimalDual>),
    Lagrangian(Box<Lagrangian>),
}

impl TvSolver {
    pub(super) fn new(problem: Variation, iteration: Iteration) -> Self {
        Self { x: Picture::zeros(problem.system.scene), problem, iteration }
    }
}

impl Reconstructor for TvSolver {
    spi_core::takes_captures!();

    fn scene_shape(&self) -> Shape {
        self.problem.system.scene
    }

    fn reading_shape(&self) -> Shape {
        self.problem.wiener.reading_shape()
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        Some(Box::new(self.clone()))
    }

    fn solve(
        &mut self,
        capture: Capture,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        self.check_captures(capture, scene, 1)?;
        let Self { problem, x, iteration } = self;
        parallel::enter(problem.system.work(), || {
            let belief = problem.wiener.belief(capture);
            let start = problem.wiener.run(capture, belief, x, &mut control.silent())?.report;
            let mut report = Report { iterations: 0, ..start };
            if start.stop != Stop::Deadline
                && let Some(scales) = problem.scales(capture, x, start.noise.unwrap_or(0.0))
            {
                (report.stop, report.iterations) = match iteration {
                    Iteration::PrimalDual(state) => state.run(problem, scales, x, scene, control),
                    Iteration::Lagrangian(state) => state.run(problem, scales, x, scene, control),
                }?;
            }
            pieces::copy(x, scene);
            Ok(report)
        })
    }
}

/// The problem min TV(x) + ‖A·x − y‖² / 2λ, for a balanced A.
#[derive(Debug, Clone)]
pub struct Variation {
    pub wiener: WienerSolver,
    pub system: System,
    /// y, as the system conditions it.
    pub target: Aligned,
    /// A bound on ‖A‖².
    pub norm: f32,
    /// The typical diagonal entry of A·Aᵀ or of Aᵀ·A, whichever is larger.
    pub gain: f32,
    weight: Option<f32>,
}

/// The scales of one capture.
#[derive(Debug, Clone, Copy)]
pub struct Scales {
    /// The start's mean gradient.
    pub contrast: f32,
    /// The noise as it would stand on pixels.
    pub sigma: f32,
    /// λ.
    pub weight: f32,
}

impl Variation {
    pub fn new(
        operator: Arc<dyn LinearOperator>,
        noise: Noise,
        weight: Option<f32>,
    ) -> Result<Self> {
        weight.map_or(Ok(()), |weight| check::non_negative("TV weight", weight))?;
        let wiener = Wiener { noise }.plan(operator)?;
        let (mut system, norm) = wiener.balanced();
        let (count, pixels) = (system.readings, system.scene.len());
        let gain = (system.energy()? / count.min(pixels) as f64) as f32;
        check::positive("the patterns' energy", gain)?;
        Ok(Self { wiener, system, target: Aligned::zeros(count), norm: norm * norm, gain, weight })
    }

    /// Loads `capture`, and gives its scales for the start `x` and this `noise`; or none if nothing
    /// is left to do.
    pub fn scales(&mut self, capture: Capture, x: &[f32], noise: f32) -> Option<Scales> {
        self.system.load(capture, &mut self.target);
        let contrast = mean_gradient(x, self.system.scene);
        let sigma = noise / self.gain.sqrt();
        let share = (self.target.len() as f32 / x.len() as f32).min(1.0);
        let weight = self
            .weight
            .unwrap_or(self.gain * sigma * (sigma / (contrast + sigma)).sqrt() * share.powf(0.3));
        let settled = contrast <= 1e-7 * vector::rms(x)
            || (weight == 0.0 && self.wiener.is_determined(capture));
        (!settled).then_some(Scales { contrast, sigma, weight })
    }
}
