//! Blending by the prediction of held-out readings.
//!
//! The readings that are held out are the weakest that a natural scene gives, so predicting them is
//! the same task as predicting those that were never taken.

use super::super::tv::Sharpness;
use super::super::variation::{Scales, Variation};
use super::super::wiener::prior::{Cosines, variances};
use super::super::wiener::{Belief, Estimate};
use super::{Refiners, Solvers, is_flat, mix, share};

use crate::system::System;
use imaging_kernels::simd::Aligned;
use imaging_kernels::statistics::mean;
use imaging_kernels::{pieces, vector};
use spi_core::random::white_noise;
use spi_core::{Capture, Control, Report, Result, Stop};
use std::sync::Arc;

/// The search for the noise holds out one reading in this many at a time.
const FOLD: usize = 6;
/// The candidates do without as many, or without one in 16 if that leaves 64 to judge them by. A
/// smaller fold keeps the trial closer to the real task.
const SMALL_FOLD: [usize; 2] = [16, 64];
/// The usual shares of TV, the sharp TV and the further candidate, each in the blend of those before it.
const USUAL_SHARES: [f32; 3] = [0.6, 0.2, 0.65];
/// The sharp TV's iterations at each weight of a series, and for the final picture.
const ITERATIONS: [usize; 2] = [20, 60];
/// Fewer held-out readings tell nothing.
const FEWEST: usize = 4;
/// The search for the noise holds out further folds, up to three, until it has this many readings.
const ENOUGH: usize = 256;
const FOLDS: usize = 3;
/// The sharp TV's weight halves from step to step, starting at the picture's spread.
const STEPS: usize = 10;

#[derive(Debug, Clone)]
pub struct HeldOut {
    /// The readings of each fold in turn, from the weakest.
    weakest: Arc<[u32]>,
    fold: Fold,
    /// The weights without the fold.
    weights: Aligned,
    /// The blend so far in the trial run, and its errors on the fold.
    trial: Aligned,
    errors: Vec<f32>,
}

/// The readings that are held out, and one picture's errors on them.
#[derive(Debug, Clone)]
struct Fold {
    readings: Vec<u32>,
    errors: Vec<f32>,
    fitted: Aligned,
}

impl Fold {
    /// Takes those of `readings` that `capture` has, and gives the capture without them.
    fn hold_out<'a>(
        &mut self,
        readings: &[u32],
        capture: Capture<'a>,
        weights: &'a mut [f32],
    ) -> Capture<'a> {
        self.readings.clear();
        self.readings.extend(readings.iter().filter(|&&k| capture.weight(k as usize) > 0.0));
        weights.iter_mut().enumerate().for_each(|(k, weight)| *weight = capture.weight(k));
        self.readings.iter().for_each(|&k| weights[k as usize] = 0.0);
        capture.with_weights(weights)
    }

    /// Finds the errors of `picture`, and returns their root mean square.
    fn test(&mut self, system: &mut System, capture: Capture, picture: &[f32]) -> Result<f32> {
        system.measure(picture, &mut self.fitted)?;
        self.errors.clear();
        self.errors.extend(self.readings.iter().map(|&k| error(capture, &self.fitted, k)));
        Ok(vector::rms(&self.errors).max(f32::MIN_POSITIVE))
    }

    /// The share of the picture last tested that predicts best beside a blend with these `errors`.
    fn share(&self, errors: &[f32], usual: f32) -> f32 {
        let size = vector::squared_distance(errors, &self.errors);
        let best = vector::sum_pairs(errors, &self.errors, |a, b| a * (a - b)) / size;
        let left = |a: f64, b: f64| (a + best.clamp(0.0, 1.0) * (b - a)).powi(2);
        // The slope's variance, from each error itself, and from their mean in case they are few.
        let own = vector::sum_pairs(errors, &self.errors, |a, b| (a - b).powi(2) * left(a, b));
        let mean = size * vector::sum_pairs(errors, &self.errors, left) / errors.len() as f64;
        share(best, (own + 0.5 * mean) / (size * size), usual)
    }
}

/// The error on reading `k`, as it would be with a typical reading's noise.
fn error(capture: Capture, fitted: &[f32], k: u32) -> f32 {
    let (k, weight) = (k as usize, capture.weight(k as usize));
    if weight > 0.0 { weight.sqrt() * (capture.readings[k] - fitted[k]) } else { 0.0 }
}

impl HeldOut {
    pub fn new(system: &mut System) -> Result<Self> {
        let (count, pixels) = (system.readings, system.scene.len());
        // Each reading's energy over some scenes drawn from the prior.
        let mut cosines = Cosines::new(system.scene)?;
        let spreads =
            cosines.table(&variances(system.scene), |variance, energy| (variance / energy).sqrt());
        let (mut scene, mut fitted) = (Aligned::zeros(pixels), Aligned::zeros(count));
        let mut energies = vec![0.0; count];
        let draws = ((1 << 21) / pixels).clamp(4, 32);
        let noise = white_noise(pixels + draws, 7);
        for noise in noise.windows(pixels) {
            vector::update(&mut cosines.coefficients, noise, &spreads, |_, s, spread| s * spread);
            cosines.synthesise(&mut scene)?;
            system.measure(&scene, &mut fitted)?;
            vector::update(&mut energies, &fitted, &fitted, |sum, y, _| sum + y * y);
        }
        let mut weakest: Vec<u32> =
            (0..count as u32).filter(|&k| energies[k as usize] > 0.0).collect();
        // Positive numbers sort as their bits do.
        let key = |&k: &u32| u64::from(energies[k as usize].to_bits()) << 32 | u64::from(k);
        pieces::sort_by_key(&mut weakest, &key);
        let len = weakest.len() / FOLD;
        weakest.truncate(FOLDS * len);

        let fold = Fold { readings: vec![0; len], errors: vec![0.0; len], fitted };
        let (weights, errors) = (Aligned::zeros(count), vec![0.0; len]);
        Ok(Self { weakest: weakest.into(), fold, weights, trial: scene, errors })
    }

    /// Improves `scene`, which holds the Wiener estimate that came with `start`.
    pub fn run(
        &mut self,
        solvers: &mut Solvers,
        refiners: Option<&mut Refiners>,
        capture: Capture,
        mut start: Estimate,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        if self.weakest.len() < FOLDS * FEWEST {
            return Ok(start.report);
        }
        let (sharp, silent) = (Sharp::new(&solvers.problem, start, scene), &mut control.silent());
        let mut noise = start.report.noise.unwrap_or(0.0);
        if !start.sure
            && let Some(level) = self.find_noise(solvers, sharp, capture, noise, silent)?
        {
            noise = level;
            start = solvers.problem.wiener.run(capture, Belief::Known(noise), scene, silent)?;
        }
        if noise == 0.0 && solvers.problem.wiener.is_determined(capture) {
            return Ok(start.report);
        }
        let Self { weakest, fold, weights, trial, errors } = self;
        let len =
            (capture.readings.len() / SMALL_FOLD[0]).max(SMALL_FOLD[1]).min(weakest.len() / FOLDS);
        let reduced = fold.hold_out(&weakest[..len], capture, weights);
        solvers.problem.wiener.run(reduced, Belief::Known(noise), trial, silent)?;
        fold.test(&mut solvers.problem.system, capture, trial)?;
        errors.clone_from(&fold.errors);
        // Weighs the trial picture in `x`, takes it into the trial blend, and returns its share.
        let mut admit = |solvers: &mut Solvers, trial: &mut [f32], usual: f32| -> Result<f32> {
            fold.test(&mut solvers.problem.system, capture, &solvers.x)?;
            let share = fold.share(errors, usual);
            mix(errors, &fold.errors, share);
            mix(trial, &solvers.x, share);
            Ok(share)
        };

        solvers.tv(reduced, noise, trial, silent)?;
        let share = admit(solvers, trial, USUAL_SHARES[0])?;
        if share > 0.0 {
            solvers.tv(capture, noise, scene, silent)?;
            mix(scene, &solvers.x, share);
        }

        let sigma = noise / solvers.problem.gain.sqrt();
        let read = (capture.readings.len() as f32 / scene.len() as f32).min(1.0);
        let weight = (sigma * read.powf(0.3)).max(sharp.weight(STEPS - 1));
        pieces::copy(trial, &mut solvers.x);
        solvers.begin(reduced);
        // The penalty is not convex, so its weight comes down to the final one in steps.
        for step in [81.0, 27.0, 9.0, 3.0, 1.0].map(|factor| factor * weight) {
            if step == weight || step < 0.5 * sharp.spread {
                sharp.refine(solvers, step, ITERATIONS[0], silent)?;
            }
        }
        let share = admit(solvers, trial, USUAL_SHARES[1])?;
        solvers.begin(capture);
        let stop = sharp.refine(solvers, weight, ITERATIONS[1], silent)?;
        let mut report = Report { stop, ..start.report };
        if start.blank && is_flat(&solvers.x, start.mean, sigma) {
            scene.fill(start.mean);
            return Ok(report);
        }
        mix(scene, &solvers.x, share);

        if let Some([quick, method]) = refiners.filter(|_| stop < Stop::Deadline) {
            pieces::copy(trial, &mut solvers.x);
            quick.solve(reduced.with_noise(noise), &mut solvers.x, silent)?;
            let share = admit(solvers, trial, USUAL_SHARES[2])?;
            if share > 0.0 {
                pieces::copy(scene, &mut solvers.x);
                report = method.solve(capture.with_noise(noise), &mut solvers.x, control)?;
                mix(scene, &solvers.x, share);
            }
        }
        Ok(report)
    }

    /// The noise level, if the sharp TV shows that it is not the `spectral` one.
    ///
    /// To the Wiener prior, points and lines look like noise, and one strong stripe hides it. If the
    /// sharp TV clearly predicts better, its weight is chosen by the held-out errors. With the right
    /// weight, σ² is then the geometric mean of the squared errors on readings in and out of the fit
    /// (compare Reid, Tibshirani and Friedman 2016).
    fn find_noise(
        &mut self,
        solvers: &mut Solvers,
        sharp: Sharp,
        capture: Capture,
        spectral: f32,
        control: &mut Control,
    ) -> Result<Option<f32>> {
        let Self { weakest, fold, weights, .. } = self;
        let len = weakest.len() / FOLDS;
        let folds = ENOUGH.div_ceil(len).min(FOLDS);
        // The logarithms of the errors, averaged over the folds.
        let (mut wiener, mut outside, mut inside) = (0.0, [0.0; STEPS], [0.0; STEPS]);
        for (number, readings) in weakest.chunks(len).take(folds).enumerate() {
            let reduced = fold.hold_out(readings, capture, weights);
            solvers.problem.wiener.run(
                reduced,
                Belief::Known(spectral),
                &mut solvers.x,
                control,
            )?;
            wiener +=
                fold.test(&mut solvers.problem.system, capture, &solvers.x)?.ln() / folds as f32;
            let next = &weakest[(number + 1) % FOLDS * len..][..len];
            solvers.begin(reduced);
            for step in 0..STEPS {
                sharp.refine(solvers, sharp.weight(step), ITERATIONS[0], control)?;
                outside[step] += fold.test(&mut solvers.problem.system, capture, &solvers.x)?.ln()
                    / folds as f32;
                let squares =
                    next.iter().map(|&k| f64::from(error(capture, &fold.fitted, k)).powi(2));
                inside[step] +=
                    (0.5 * mean(squares).max(f64::MIN_POSITIVE).ln()) as f32 / folds as f32;
            }
        }
        let count = (folds * len) as f32;
        let least = outside.iter().fold(f32::INFINITY, |least, &error| least.min(error));
        // Each step counts by its likelihood, since the errors hardly change below the best weight.
        // Smaller weights are less likely beforehand, and more than 200 readings prove no more.
        let (mut total, mut level) = (0.0, 0.0);
        for step in 0..STEPS {
            let likelihood = (count.min(200.0) * (least - outside[step]) - 0.5 * step as f32).exp();
            total += likelihood;
            level += likelihood * (0.5 * (outside[step] + inside[step])).exp();
        }
        let implied = (1.1 * level / total).min(least.exp());
        // To win, it must predict 8% better, and by more than chance would with so few readings.
        let wins = wiener - least > 0.08 + 3.0 / count;
        let most = least.exp() * (1.0 + 2.0 / count.sqrt());
        Ok(if wins { Some(implied) } else { (spectral > most).then_some(least.exp()) })
    }
}

/// The sharp TV for one capture.
#[derive(Debug, Clone, Copy)]
struct Sharp {
    /// About the scene's standard deviation.
    spread: f32,
    floor: f32,
}

impl Sharp {
    /// For the `wiener` estimate that came with `start`.
    fn new(problem: &Variation, start: Estimate, wiener: &[f32]) -> Self {
        // The Wiener estimate of a scene of points is flat, but the plain inverse is not.
        let read = (problem.system.readings as f32 / wiener.len() as f32).min(1.0);
        let plain = start.unit * (read / problem.gain).sqrt();
        let squares = vector::sum_pairs(wiener, wiener, |x, _| (x - f64::from(start.mean)).powi(2));
        let spread = plain.max((squares / wiener.len() as f64).sqrt() as f32);
        // Light is never negative. Where the scene is, the held-out readings reject this candidate.
        Self { spread, floor: if start.mean > 0.0 { 0.0 } else { f32::NEG_INFINITY } }
    }

    /// The weight of this step, in the scene's units.
    fn weight(self, step: usize) -> f32 {
        self.spread * 0.5f32.powi(step as i32)
    }

    /// Goes on improving `solvers.x` with this `weight`.
    fn refine(
        self,
        solvers: &mut Solvers,
        weight: f32,
        iterations: usize,
        control: &mut Control,
    ) -> Result<Stop> {
        let Solvers { problem, iteration, x, back } = solvers;
        let scales =
            Scales { contrast: 0.5 * self.spread, sigma: weight, weight: problem.gain * weight };
        let sharpness = Sharpness { edge: 1.5 * self.spread, floor: self.floor };
        Ok(iteration.resume(problem, scales, (Some(sharpness), iterations), x, back, control)?.0)
    }
}
