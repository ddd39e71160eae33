//! From raw phase-step readings to Fourier coefficients.

use crate::fit::{Fit, Wave, dot};
use crate::zero::Zero;
use crate::{Sinusoids, Spectrum};
use imaging_kernels::statistics::quantile;
use imaging_kernels::{parallel, vectorized};
use spi_core::patterns::{Patterns, Separable, Waves, check_indices};
use spi_core::{Capture, Error, LinearOperator, Result, Stack, check};
use std::f32::consts::FRAC_PI_2;
use std::sync::Arc;

/// A taper of the spectrum, which trades sharpness for less ringing. Below, ρ is a frequency's
/// cycles per pixel over those of the highest frequency read, plus one cycle per picture.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Window {
    /// cos²(πρ / 2).
    Hann,
    /// exp(−2ρ²).
    Gaussian,
}

impl Window {
    /// Every taper, with its name.
    pub const ALL: &[(&str, Self)] = &[("hann", Self::Hann), ("gaussian", Self::Gaussian)];
}

spi_core::named!(Window, "window");

/// Turns the raw readings of [`Sinusoids`] into the coefficients of a [`Spectrum`].
///
/// Each frequency is a least-squares fit to whichever of its phases were read, its repeats and its
/// conjugate included. For whole cycles that is the usual formula, such as
/// 2b·F = (I₀ − I₁₈₀) + i·(I₉₀ − I₂₇₀), and steady stray light cancels.
///
/// Two phases need the zero level a·Σscene, which Eq. 6 of Aguilar and Dailisan drops. It comes from
/// the zero-frequency readings unless the median of all readings contradicts them, as it does where
/// there is noise or the projector's response is curved; then it is the median. Where zero frequency
/// was not read, the picture's mean is taken from the zero level.
#[derive(Debug, Clone)]
pub struct Demodulator {
    spectrum: Arc<Spectrum>,
    zero: Arc<Zero>,
    needs_zero: bool,
    /// 1 / a, if the last coefficient is the missing zero frequency.
    mean_from_zero: Option<f32>,
    groups: Vec<Group>,
    runs: Vec<Run>,
    /// Group by group: a reading's place, and what it adds to the group's coefficients.
    places: Vec<u32>,
    weights: Vec<[f32; 4]>,
    noise_gain: f32,
}

/// A frequency and its mirror image.
#[derive(Debug, Clone, Copy)]
struct Group {
    readings: u32,
    coefficients: u32,
    cycles_per_pixel: f32,
}

/// Neighbouring groups that are all like `group` in their counts.
#[derive(Debug, Clone, Copy)]
struct Run {
    group: Group,
    len: usize,
    /// Its first weight and its first coefficient.
    tap: usize,
    coefficient: usize,
}

impl Run {
    fn list(groups: &[Group]) -> Vec<Self> {
        let alike =
            |a: &Group, b: &Group| (a.readings, a.coefficients) == (b.readings, b.coefficients);
        let (mut tap, mut coefficient) = (0, 0);
        let run = |groups: &[Group]| {
            let run = Self { group: groups[0], len: groups.len(), tap, coefficient };
            tap += run.len * run.group.readings as usize;
            coefficient += run.len * run.group.coefficients as usize;
            run
        };
        groups.chunk_by(alike).map(run).collect()
    }
}

impl Demodulator {
    /// For captures with one reading of each pattern, in order.
    pub fn new(patterns: &Sinusoids) -> Result<Self> {
        Self::select(patterns, &(0..patterns.shape().frames).collect::<Vec<_>>())
    }

    /// For captures whose readings are those of the patterns numbered `shown`: in any order, with
    /// gaps and repeats.
    pub fn select(patterns: &Sinusoids, shown: &[usize]) -> Result<Self> {
        check_indices(shown, patterns.shape().frames)?;
        let (scene, [a, b]) = (patterns.shape().frame(), patterns.levels());
        let band = Wave::band(shown.iter().map(|&index| patterns.wave(index)));
        let mut spectrum = Spectrum::new(Separable::new(Waves::Fourier, scene, band)?);
        let key = |(&index, place): (&usize, u32)| {
            let Wave { group: [fy, fx], mirrored, .. } = patterns.wave(index);
            (u64::from(fy) << 32 | u64::from(fx) << 1 | u64::from(mirrored), place)
        };
        let mut order: Vec<_> = shown.iter().zip(0..).map(key).collect();
        order.sort_unstable();

        let (mut fit, mut waves, mut groups) = (Fit::default(), Vec::new(), Vec::new());
        let (mut weights, mut gains) = (Vec::with_capacity(shown.len()), Vec::new());
        let mut has_mean = false;
        for members in order.chunk_by(|a, b| a.0 >> 1 == b.0 >> 1) {
            waves.clear();
            waves.extend(members.iter().map(|&(_, place)| patterns.wave(shown[place as usize])));
            fit.group(&waves, patterns.steps().count() > 2);
            let cells = waves[0].cells(band);
            let mut rows = [[0.0; 4]; 4];
            if fit.directions.len() == cells.iter().flatten().count() {
                for (row, k) in rows.iter_mut().zip((0..4).filter(|&k| cells[k].is_some())) {
                    row[k] = 1.0;
                }
                spectrum.push_group(cells);
            } else {
                rows[..fit.directions.len()].copy_from_slice(&fit.directions);
                fit.directions.iter().for_each(|&parts| spectrum.push_combination(cells, parts));
            }
            let start = weights.len();
            weights.extend(fit.weights.iter().map(|w| rows.map(|row| dot(&row, w) as f32 / b)));
            if !fit.directions.is_empty() {
                gains.push(weights[start..].iter().map(|w| w[0] * w[0]).sum::<f32>().sqrt());
                has_mean |= waves[0].group == [0, 0];
            }
            let [fy, fx] = waves[0].group.map(|cycles| cycles as f32);
            groups.push(Group {
                readings: members.len() as u32,
                coefficients: fit.directions.len() as u32,
                cycles_per_pixel: (fy / scene.height as f32).hypot(fx / scene.width as f32),
            });
        }
        let mean_from_zero = (!has_mean && a != 0.0).then(|| 1.0 / a);
        if mean_from_zero.is_some() {
            spectrum.push_cell(0);
        } else if gains.is_empty() {
            return Err(Error::invalid("patterns", "every pattern that was read is blank"));
        }
        Ok(Self {
            runs: Run::list(&groups),
            spectrum: Arc::new(spectrum),
            zero: Arc::new(Zero::new(patterns, shown)),
            needs_zero: fit.needs_zero || mean_from_zero.is_some(),
            mean_from_zero,
            groups,
            places: order.iter().map(|&(_, place)| place).collect(),
            weights,
            noise_gain: quantile(&mut gains, 0.5),
        })
    }

    /// The same, with the coefficients tapered by `window`. It suits the direct inverse; a solver
    /// with a prior does better without.
    pub fn apodised(mut self, window: Window) -> Self {
        let scene = self.spectrum.scene_shape();
        let highest = self.groups.iter().map(|group| group.cycles_per_pixel).fold(0.0, f32::max);
        let edge = highest + 1.0 / scene.height.max(scene.width) as f32;
        let mut weights = self.weights.iter_mut();
        for group in &self.groups {
            let rho = group.cycles_per_pixel / edge;
            let taper = match window {
                Window::Hann => (FRAC_PI_2 * rho).cos().powi(2),
                Window::Gaussian => (-2.0 * rho * rho).exp(),
            };
            weights.by_ref().take(group.readings as usize).flatten().for_each(|w| *w *= taper);
        }
        self
    }

    /// The operator that maps a scene to the coefficients.
    pub fn spectrum(&self) -> &Arc<Spectrum> {
        &self.spectrum
    }

    /// The noise on a typical coefficient, for white noise of standard deviation 1 on the readings.
    pub fn noise_gain(&self) -> f32 {
        self.noise_gain
    }

    /// The places of the readings of each frequency that has all of its 3 or 4 phases, one frequency
    /// after another. Every such cycle has the same sum, but for noise.
    pub fn cycles(&self) -> &[u32] {
        &self.zero.cycles
    }

    /// Overwrites `coefficients` with those of one capture. It does not allocate.
    pub fn demodulate(&self, readings: &[f32], coefficients: &mut [f32]) -> Result<()> {
        check::finite("readings", readings)?;
        self.demodulate_capture(readings.into(), coefficients, &mut [])
    }

    /// [`demodulate`](Self::demodulate) for a capture that may have weights. If it has, `weights`
    /// receives the coefficients' own, which is 0 for one that needs a missing reading.
    pub fn demodulate_capture(
        &self,
        capture: Capture,
        coefficients: &mut [f32],
        weights: &mut [f32],
    ) -> Result<()> {
        check::length("readings", capture.readings, self.places.len())?;
        check::length("coefficients", coefficients, self.spectrum.reading_shape().len())?;
        // Where the zero level cancels, any reading will do to keep the sums small.
        let (readings, weighted) = (capture.readings, !capture.weights.is_empty());
        let zero = if self.needs_zero || weighted {
            self.zero.of(capture)
        } else {
            readings[readings.len() / 2]
        };
        if weighted {
            check::length("weights", weights, coefficients.len())?;
            self.demodulate_weighted(capture, zero, coefficients, weights);
        } else {
            self.demodulate_runs(&self.runs, readings, zero, coefficients);
        }
        if let (Some(factor), Some(mean)) = (self.mean_from_zero, coefficients.last_mut()) {
            *mean = zero * factor;
        }
        Ok(())
    }

    /// Gives missing `readings` the values that the `guessed` coefficients imply, and a weight of 1,
    /// wherever their frequency or its mirror image has other readings. Those share their
    /// coefficients, so they would otherwise be lost too. Returns whether it filled any.
    pub fn fill_gaps(
        &self,
        readings: &mut [f32],
        weights: &mut [f32],
        guessed: &[f32],
    ) -> Result<bool> {
        check::length("readings", readings, self.places.len())?;
        check::length("weights", weights, self.places.len())?;
        check::length("coefficients", guessed, self.spectrum.reading_shape().len())?;
        let zero = self.zero.of(Capture::new(readings).with_weights(weights));
        let (mut tap, mut coefficient, mut filled) = (0, 0, false);
        for group in &self.groups {
            let (count, size) = (group.readings as usize, group.coefficients as usize);
            let (places, gains) = (&self.places[tap..][..count], &self.weights[tap..][..count]);
            let guessed = &guessed[coefficient..][..size];
            (tap, coefficient) = (tap + count, coefficient + size);
            if places.iter().all(|&place| weights[place as usize] == 0.0) {
                continue;
            }
            // The coefficients' gains are orthogonal, so their transpose undoes them.
            let energy = |k: usize| gains.iter().map(|own| own[k] * own[k]).sum::<f32>();
            for (&place, own) in places.iter().zip(gains) {
                if weights[place as usize] == 0.0 {
                    let wave: f32 = (0..size).map(|k| own[k] * guessed[k] / energy(k)).sum();
                    (readings[place as usize], weights[place as usize], filled) =
                        (zero + wave, 1.0, true);
                }
            }
        }
        Ok(filled)
    }

    fn demodulate_weighted(
        &self,
        capture: Capture,
        zero: f32,
        coefficients: &mut [f32],
        weights: &mut [f32],
    ) {
        weights.fill(1.0);
        let (mut outputs, mut first) = (coefficients.iter_mut().zip(weights), 0);
        for group in &self.groups {
            let taps = first..first + group.readings as usize;
            for (k, (coefficient, weight)) in
                outputs.by_ref().take(group.coefficients as usize).enumerate()
            {
                let (mut sum, mut usual, mut variance) = (0.0, 0.0, 0.0);
                for (&place, gains) in
                    self.places[taps.clone()].iter().zip(&self.weights[taps.clone()])
                {
                    if gains[k].abs() > 1e-6 * self.noise_gain {
                        sum += gains[k] * (capture.readings[place as usize] - zero);
                        usual += gains[k].powi(2);
                        variance += gains[k].powi(2) / capture.weight(place as usize);
                    }
                }
                (*coefficient, *weight) =
                    (sum, if variance > 0.0 { usual / variance } else { 1.0 });
            }
            first = taps.end;
        }
    }

    /// `coefficients` begins with those of the first of `runs`.
    fn demodulate_runs(&self, runs: &[Run], readings: &[f32], zero: f32, coefficients: &mut [f32]) {
        let first = runs[0].coefficient;
        if runs.len() > 1
            && parallel::worthwhile(coefficients.len())
            && rayon::current_thread_index().is_some()
        {
            let (early, late) = runs.split_at(runs.len() / 2);
            let (head, tail) = coefficients.split_at_mut(late[0].coefficient - first);
            parallel::join(
                usize::MAX,
                || self.demodulate_runs(early, readings, zero, head),
                || self.demodulate_runs(late, readings, zero, tail),
            );
            return;
        }
        vectorized!(for &Run { group, len, tap, coefficient } in runs {
            let (count, size) = (group.readings as usize, group.coefficients as usize);
            let taps = (&self.places[tap..], &self.weights[tap..]);
            let out = &mut coefficients[coefficient - first..][..len * size];
            // Whole groups take loops of known length.
            match (count, size) {
                (_, 0) => {}
                (4, 4) => weighted_sums(readings, zero, taps, [4, 4], out),
                (6, 4) => weighted_sums(readings, zero, taps, [6, 4], out),
                (8, 4) => weighted_sums(readings, zero, taps, [8, 4], out),
                _ => weighted_sums(readings, zero, taps, [count, size], out),
            }
        });
    }

    /// The inverse transform of one capture, with zeros for the frequencies that were not read.
    pub fn picture(&self, readings: &[f32]) -> Result<Stack> {
        let mut coefficients = vec![0.0; self.spectrum.reading_shape().len()];
        self.demodulate(readings, &mut coefficients)?;
        let gram = self.spectrum.gram_diagonal().unwrap_or_default();
        coefficients.iter_mut().zip(gram).for_each(|(value, energy)| *value /= energy);
        let mut picture = Stack::zeros(self.spectrum.scene_shape())?;
        let mut scratch = vec![0.0; self.spectrum.scratch_len()];
        self.spectrum.adjoint(&coefficients, picture.data_mut(), &mut scratch)?;
        Ok(picture)
    }
}

/// Fills `out` with `size` coefficients for each `count` places and weights.
#[inline(always)]
fn weighted_sums(
    readings: &[f32],
    zero: f32,
    (places, weights): (&[u32], &[[f32; 4]]),
    [count, size]: [usize; 2],
    out: &mut [f32],
) {
    let groups = places.chunks_exact(count).zip(weights.chunks_exact(count));
    for (out, (places, weights)) in out.chunks_exact_mut(size).zip(groups) {
        let mut sums = [0.0; 4];
        for (&place, weights) in places.iter().zip(weights) {
            let reading = readings[place as usize] - zero;
            for k in 0..4 {
                sums[k] += weights[k] * reading;
            }
        }
        out.copy_from_slice(&sums[..size]);
    }
}
