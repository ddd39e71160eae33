//! From raw readings to those of a linear operator.

use super::Camera;
use super::camera::Set;
use super::complements::LessComplements;
use super::stored::stored;
use fourier_spi::{Demodulator, Sinusoids, Window};
use imaging_kernels::statistics::{mean, quantile};
use imaging_kernels::vector;
use spi_core::patterns::Patterns;
use spi_core::random::white_noise;
use spi_core::{Capture, Error, LinearOperator, Result, Select, Shape, check};
use std::f32::consts::SQRT_2;
use std::sync::Arc;

/// A [`Camera`] as solvers see it: a linear operator, and the step from raw readings to that
/// operator's. The step subtracts complements or restores signs, averages repeats and demodulates Fourier phases.
///
/// [`Method::plan`](super::Method::plan) uses one inside; make your own to use any other solver.
#[derive(Debug, Clone)]
pub struct FrontEnd {
    operator: Arc<dyn LinearOperator>,
    merge: Merge,
    raw_len: usize,
    paired: bool,
    /// For unipolar readings: the place of the all-on one, if it is among them.
    unipolar: Option<Option<usize>>,
    unlit: Arc<[u32]>,
    /// The phases of each frequency; 1 for other patterns.
    steps: usize,
    noise_gain: f32,
    /// Readings and weights: of each pattern that was shown, and of the operator.
    single: [Vec<f32>; 2],
    merged: [Vec<f32>; 2],
    scratch: Vec<f32>,
}

#[derive(Debug, Clone)]
enum Merge {
    Nothing,
    /// Each reading's row of the operator, and its share in that row's mean.
    Repeats(Arc<[(u32, f32)]>),
    Phases(Arc<Demodulator>),
}

impl FrontEnd {
    /// The front end of `camera`.
    pub fn new(camera: &Camera) -> Result<Self> {
        Self::apodised(camera, None)
    }

    pub(super) fn apodised(camera: &Camera, window: Option<Window>) -> Result<Self> {
        let raw_len = Shape::vector(camera.reading_count()).checked("readings")?.len();
        let paired = camera.is_paired();
        // A pair's difference is the reading of P, if P is signed, and otherwise of 2P − white.
        let range = camera.patterns().filter(|_| paired).map(Patterns::range);
        let white = range.and_then(|[black, white]| (black >= 0.0).then_some(white));
        let (operator, merge) = match (&camera.set, window) {
            (Set::Fourier(patterns), _) => {
                phases(patterns, camera.shown.as_deref(), white, window)?
            }
            (_, None) => rows(camera, white)?,
            (_, Some(_)) => return Err(Error::invalid("apodisation", "it needs Fourier patterns")),
        };
        let steps = camera.sinusoids().map_or(1, |patterns| patterns.steps().count());
        let rows = operator.reading_shape().len();
        let merging = match &merge {
            Merge::Nothing => 1.0,
            Merge::Repeats(shares) => {
                (shares.iter().map(|&(_, share)| share * share).sum::<f32>() / rows as f32).sqrt()
            }
            Merge::Phases(demodulator) => demodulator.noise_gain(),
        };
        let unipolar = camera.unipolar.then(|| match &camera.shown {
            Some(shown) => {
                camera.all_on().and_then(|all_on| shown.iter().position(|&k| k == all_on))
            }
            None => camera.all_on(),
        });
        let (noise_gain, shown) = match unipolar {
            Some(_) => (merging * 2.0, raw_len),
            None if paired => (merging * SQRT_2, raw_len / 2),
            None => (merging, raw_len),
        };
        let own = matches!(camera.set, Set::Stack(_) | Set::Operator(_));
        let unlit = if own { unlit(&*operator)? } else { Arc::default() };
        let [single, merged] = [shown, rows].map(|len| [vec![0.0; len], vec![0.0; len]]);
        Ok(Self {
            operator,
            merge,
            raw_len,
            paired,
            unipolar,
            unlit,
            steps,
            noise_gain,
            single,
            merged,
            scratch: Vec::new(),
        })
    }

    pub(super) fn raw_len(&self) -> usize {
        self.raw_len
    }

    /// The operator that maps a scene to the results of [`convert`](Self::convert).
    pub fn operator(&self) -> &Arc<dyn LinearOperator> {
        &self.operator
    }

    /// The pixels outside the region that patterns of your own light. Every method leaves them at 0.
    pub fn unlit(&self) -> &[u32] {
        &self.unlit
    }

    /// The noise on the operator's readings, for noise of standard deviation 1 on the raw ones.
    pub fn noise_gain(&self) -> f32 {
        self.noise_gain
    }

    /// The noise on each raw reading, where some are redundant: pairs, and whole cycles of three or
    /// four phases, all have the same sum. It comes from the changes from one such sum to the next, so
    /// slow drift and a few dropouts do not count. Light that depends on the pattern adds to it.
    pub fn raw_noise(&self, capture: Capture) -> Option<f32> {
        let raw = capture.readings;
        const FEWEST_CHANGES: usize = 16;
        const MOST_CHANGES: usize = 512;
        let cycles = if let Merge::Phases(phases) = &self.merge { phases.cycles() } else { &[] };
        let (size, groups) =
            if self.paired { (2, raw.len() / 2) } else { (self.steps, cycles.len() / self.steps) };
        let sum = |group: usize| -> f32 {
            let place = |k: usize| if self.paired { k } else { cycles[k] as usize };
            (group * size..(group + 1) * size)
                .map(place)
                .map(|k| if capture.weight(k) > 0.0 { raw[k] } else { f32::NAN })
                .sum()
        };
        if groups <= FEWEST_CHANGES {
            return None;
        }
        let mut changes = [0.0; MOST_CHANGES];
        let step = ((groups - 1) / MOST_CHANGES).max(1);
        let (mut count, mut level) = (0, 0.0);
        for group in (0..groups - 1).step_by(step).take(MOST_CHANGES) {
            let change = (sum(group + 1) - sum(group)).abs();
            if !change.is_nan() {
                (changes[count], level) =
                    (change, if count == 0 { sum(group).abs() } else { level });
                count += 1;
            }
        }
        let changes = (count >= FEWEST_CHANGES).then_some(&mut changes[..count])?;
        // A mean square is exact for a few photons too, where a median is a whole number or 0.
        // Nine changes in ten are within 1.64 deviations, so three times that cuts off only outliers.
        let most = 3.0 * quantile(changes, 0.9);
        let step = changes.iter().copied().filter(|&change| change > 0.0).fold(most, f32::min);
        let bulk = (quantile(changes, 0.5) + step) / 0.674;
        let kept = changes.iter().filter(|&&change| change <= most || most == 0.0);
        let deviation = mean(kept.map(|&change| f64::from(change).powi(2))).sqrt() as f32;
        // Far more than the bulk of the changes allows is light that depends on a few patterns.
        let deviation = if deviation > 1.5 * bulk && bulk > 0.0 { bulk } else { deviation };
        // Changes in the last digits are rounding.
        Some(if deviation > 2e-6 * level { deviation / (2.0 * size as f32).sqrt() } else { 0.0 })
    }

    /// The operator's readings for the `raw` ones of one capture, with their noise and weights. A
    /// reading is missing if any raw one that it needs is.
    pub fn convert<'a>(&'a mut self, raw: Capture<'a>) -> Result<Capture<'a>> {
        check::length("readings", raw.readings, self.raw_len)?;
        check::length(
            "weights",
            raw.weights,
            if raw.weights.is_empty() { 0 } else { self.raw_len },
        )?;
        let ([differences, pair_weights], [readings, weights]) =
            (&mut self.single, &mut self.merged);
        let mut single =
            Capture { noise: raw.noise.map(|sigma| sigma * self.noise_gain), earlier: &[], ..raw };
        if self.paired {
            let pairs = differences.iter_mut().zip(raw.readings.as_chunks::<2>().0);
            imaging_kernels::vectorized!(
                pairs.for_each(|(difference, [on, off])| *difference = on - off)
            );
            let pairs = pair_weights.iter_mut().zip(raw.weights.as_chunks::<2>().0);
            pairs.for_each(|(weight, [on, off])| *weight = 2.0 / (on.recip() + off.recip()));
            (single.readings, single.weights) =
                (differences, &pair_weights[..raw.weights.len() / 2]);
        } else if let Some(all_on) = self.unipolar {
            let read = all_on.filter(|&k| raw.weight(k) > 0.0).map(|k| raw.readings[k]);
            let total = read.unwrap_or_else(|| {
                let read =
                    (0..self.raw_len).filter(|&k| raw.weight(k) > 0.0).map(|k| raw.readings[k]);
                let count = differences.iter_mut().zip(read).map(|(slot, y)| *slot = y).count();
                2.0 * quantile(&mut differences[..count], 0.5)
            });
            vector::update(differences, raw.readings, raw.readings, |_, y, _| 2.0 * y - total);
            pair_weights[..raw.weights.len()].copy_from_slice(raw.weights);
            all_on.into_iter().for_each(|k| (differences[k], pair_weights[k]) = (total, 1.0));
            (single.readings, single.weights) = (differences, &pair_weights[..raw.weights.len()]);
        }
        let weights = if raw.weights.is_empty() { &mut [] } else { &mut weights[..] };
        match &self.merge {
            Merge::Nothing => return Ok(single),
            Merge::Repeats(rows) => {
                readings.fill(0.0);
                weights.fill(0.0);
                for (k, &(row, share)) in
                    rows.iter().enumerate().filter(|&(k, _)| single.weight(k) > 0.0)
                {
                    readings[row as usize] += share * single.weight(k) * single.readings[k];
                    if let Some(weight) = weights.get_mut(row as usize) {
                        *weight += share * single.weight(k);
                    }
                }
                readings.iter_mut().zip(&*weights).for_each(|(sum, weight)| *sum /= weight);
            }
            Merge::Phases(demodulator) => {
                demodulator.demodulate_capture(single, readings, weights)?
            }
        }
        Ok(Capture { readings, weights, ..single })
    }

    /// After [`convert`](Self::convert): the same capture, where gaps that cost sound Fourier
    /// readings are filled in from a first `picture`. `None` if there are no such gaps.
    pub(super) fn fill_gaps(
        &mut self,
        raw: Capture,
        picture: &[f32],
    ) -> Result<Option<Capture<'_>>> {
        let (Merge::Phases(demodulator), 1..) = (&self.merge, raw.missing()) else {
            return Ok(None);
        };
        let ([single, single_weights], [readings, weights]) = (&mut self.single, &mut self.merged);
        if !self.paired && self.unipolar.is_none() {
            single.copy_from_slice(raw.readings);
            single_weights.copy_from_slice(raw.weights);
        }
        self.scratch.resize(self.operator.scratch_len(), 0.0);
        self.operator.forward(picture, readings, &mut self.scratch)?;
        if !demodulator.fill_gaps(single, single_weights, readings)? {
            return Ok(None);
        }
        demodulator.demodulate_capture(
            Capture::new(single).with_weights(single_weights),
            readings,
            weights,
        )?;
        Ok(Some(Capture::new(readings).with_weights(weights).slice(0, readings.len())))
    }
}

/// The pixels outside the part of a picture that `operator` sees: those that stay 0 when noise is
/// projected back. Gaps between scattered samples do not count, since filling them is the task.
fn unlit(operator: &dyn LinearOperator) -> Result<Arc<[u32]>> {
    let back = |seed| operator.back_project(&white_noise(operator.reading_shape().len(), seed));
    let (first, second, shape) = (back(0)?, back(1)?, operator.scene_shape());
    let rounding = 1e-6 * vector::rms(&first);
    let is_lit = |p: usize| p >= first.len() || first[p].hypot(second[p]) >= rounding;
    let unlit: Arc<[u32]> = (0..first.len() as u32).filter(|&p| !is_lit(p as usize)).collect();
    let inner = (0..first.len()).filter(|&p| [p, p + 1, p + shape.width].into_iter().all(is_lit));
    let is_region = shape.frames == 1 && 2 * inner.count() > first.len() - unlit.len();
    Ok(if is_region { unlit } else { Arc::default() })
}

type Parts = (Arc<dyn LinearOperator>, Merge);

fn phases(
    patterns: &Sinusoids,
    shown: Option<&[usize]>,
    white: Option<f32>,
    window: Option<Window>,
) -> Result<Parts> {
    let [a, b] = patterns.levels();
    let signed =
        white.map(|white| patterns.clone().with_levels(2.0 * a - white, 2.0 * b)).transpose()?;
    let patterns = signed.as_ref().unwrap_or(patterns);
    let mut demodulator = match shown {
        Some(shown) => Demodulator::select(patterns, shown)?,
        None => Demodulator::new(patterns)?,
    };
    if let Some(window) = window {
        demodulator = demodulator.apodised(window);
    }
    Ok((demodulator.spectrum().clone(), Merge::Phases(Arc::new(demodulator))))
}

/// The operator with a row for each pattern that was read.
fn rows(camera: &Camera, white: Option<f32>) -> Result<Parts> {
    let (kept, merge) = camera.shown.as_deref().map_or((None, Merge::Nothing), |shown| {
        let (kept, merge) = without_repeats(shown);
        (Some(kept), merge)
    });
    let operator: Arc<dyn LinearOperator> = match (&camera.set, kept) {
        (Set::Basis(basis), kept) => {
            let basis = kept.map_or(Ok(basis.clone()), |kept| basis.subset(&kept))?;
            match white {
                Some(white) => Arc::new(LessComplements { patterns: basis, white }),
                None => basis,
            }
        }
        (Set::Operator(operator), None) => operator.clone(),
        (Set::Operator(operator), Some(kept)) => Arc::new(Select::new(operator.clone(), &kept)?),
        (Set::Stack(stack), kept) => stored(camera, &**stack, kept, white, Some(stack))?,
        (Set::Random(patterns), kept) => stored(camera, patterns, kept, white, None)?,
        (Set::Fourier(patterns), kept) => stored(camera, &**patterns, kept, white, None)?,
    };
    Ok((operator, merge))
}

/// Each of `shown` once, in the order of its first reading.
fn without_repeats(shown: &[usize]) -> (Vec<usize>, Merge) {
    if shown.is_sorted_by(|a, b| a < b) {
        return (shown.to_vec(), Merge::Nothing);
    }
    let (mut rows, mut kept, mut counts) =
        (std::collections::HashMap::new(), Vec::new(), Vec::new());
    let row_of = |&index: &usize| {
        let row = *rows.entry(index).or_insert(kept.len());
        if row == kept.len() {
            kept.push(index);
            counts.push(0.0f32);
        }
        counts[row] += 1.0;
        row
    };
    let rows: Vec<usize> = shown.iter().map(row_of).collect();
    if kept.len() == shown.len() {
        return (kept, Merge::Nothing);
    }
    (kept, Merge::Repeats(rows.iter().map(|&row| (row as u32, counts[row].recip())).collect()))
}
