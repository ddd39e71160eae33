//! Whether equally fine Hadamard patterns were shown in another order than the stated one.
//!
//! Orders sort the patterns by fineness, and programs break the ties in ways of their own. Readings
//! that change places within ties keep the spectrum of a scene, but the edges of their patterns no
//! longer cancel, so the picture is rough. Either of two signs shows that: the stated places are no
//! better than random ones, although they would be for a scene with this spectrum; or a search finds
//! far better places.

use crate::Result;
use cs_solvers::{Chambolle, total_variation};
use imaging_kernels::statistics::median;
use imaging_kernels::vector;
use spi_core::patterns::{Grid, Hadamard, Order, Separable, Waves};
use spi_core::random::{Random, draw_signs, white_noise};
use spi_core::{Denoiser, LinearOperator, Shape};
use std::ops::Range;

/// The measures of fineness that orders sort by, for a pattern that changes sign i times down and j
/// times across: its blocks, and its diagonal.
const FINENESS: [fn([u32; 2]) -> u32; 2] = [|[i, j]| (i + 1) * (j + 1), |[i, j]| i + j];
/// The picture is seen at up to this size, which bounds the time.
const SIDE: usize = 64;
/// Random draws in a mean.
const DRAWS: u64 = 4;
/// The [advantage](Ties::advantage) of random places scatters by about a half. Right places seldom
/// have less than half of the expected one, so these are the least that must be expected, and the
/// share of it that is too little.
const LEAST_EXPECTED: f64 = 3.0;
const TOO_LITTLE: f64 = 0.25;
/// The share of the energy that other places must be able to move.
const LEAST_MOVABLE: f64 = 0.1;
/// The search's rounds, and the denoiser's first and last weight over the mean gradient.
const ROUNDS: usize = 24;
const WEIGHTS: [f32; 2] = [2.0, 0.4];
/// The share of its last correction that a round makes again, which frees it from poor places.
const FEEDBACK: f32 = 0.5;
/// The search gains something even from noise, and a little more from right captures of bars. Its gain
/// counts beyond this many times that, plus so many times the root of the count of readings: about
/// four times the scatter.
const MARGIN: [f64; 2] = [1.5, 2.0];

/// Whether `readings` of the Hadamard patterns in `grid` belong to other patterns of their ties.
/// Those that are missing are NaN.
pub fn are_misplaced(grid: &Grid, scene: Shape, readings: &[f32]) -> Result<bool> {
    let shape = Shape::image(scene.height.min(SIDE), scene.width.min(SIDE));
    let (mut cells, mut places, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for term in &grid.terms {
        let ([i, j], reading) = (term.cell.map(|k| k as usize), readings[term.reading as usize]);
        if i < shape.height && j < shape.width && i + j > 0 && !reading.is_nan() {
            cells.push(term.cell);
            places.push(i * shape.width + j);
            values.push(reading);
        }
    }
    let [blocks, diagonals] = FINENESS.map(|fineness| runs(&cells, fineness));
    let runs = if freedom(&blocks) > freedom(&diagonals) { blocks } else { diagonals };
    // Some orders have a few ties by chance.
    if 4.0 * freedom(&runs) <= values.len() as f64 || vector::normalise(&mut values) == 0.0 {
        return Ok(false);
    }
    // Stripes lie in a few readings, and a drift is the same within each tie.
    let bulk = clipped(values.clone());
    let spread = |run: &Range<usize>| {
        let tie = &bulk[run.clone()];
        vector::dot(tie, tie) - vector::sum(tie).powi(2) / tie.len() as f64
    };
    if runs.iter().map(spread).sum::<f64>() < LEAST_MOVABLE {
        return Ok(false);
    }
    let patterns = Hadamard::new(Order::Grid, shape.height, shape.width)?.select(&places)?;
    let ties = Ties { patterns, places, runs };
    if (1..SIDE.ilog2()).any(|power| ties.is_pixelated(&values, 1 << power)) {
        return Ok(false);
    }
    Ok(ties.are_as_if_random(&values, &bulk)? || ties.have_better_places(&values)?)
}

/// The runs of two or more `cells` that have the same `fineness`.
fn runs(cells: &[[u32; 2]], fineness: fn([u32; 2]) -> u32) -> Vec<Range<usize>> {
    let runs = cells.chunk_by(|&a, &b| fineness(a) == fineness(b)).scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    });
    runs.filter(|run| run.len() > 1).collect()
}

/// The logarithm of the number of orders that `runs` of ties allow.
fn freedom(runs: &[Range<usize>]) -> f64 {
    runs.iter().flat_map(|tie| 1..=tie.len()).map(|k| (k as f64).ln()).sum()
}

/// `readings` with none above three times the median size of its neighbours, so that stripes, which
/// give a few large ones, count for little.
fn clipped(mut readings: Vec<f32>) -> Vec<f32> {
    let mut start = 0;
    while start < readings.len() {
        let end = start + (start / 2).max(15);
        let end = if end + 15 > readings.len() { readings.len() } else { end };
        let most = 3.0 * median(readings[start..end].iter().map(|y| y.abs()));
        readings[start..end].iter_mut().for_each(|y| *y = y.max(-most).min(most));
        start = end;
    }
    readings
}

struct Ties {
    patterns: Hadamard,
    /// Each pattern's place in the grid of all.
    places: Vec<usize>,
    runs: Vec<Range<usize>>,
}

impl Ties {
    /// Whether `readings` lack the advantage that a scene with their spectrum has. `bulk` is
    /// their [`clipped`] form.
    fn are_as_if_random(&self, readings: &[f32], bulk: &[f32]) -> Result<bool> {
        let shape = self.patterns.scene_shape();
        let cosines = Separable::new(Waves::Cosine, shape, shape)?;
        let (mut scene, mut scratch) = (vec![0.0; shape.len()], vec![0.0; cosines.scratch_len()]);
        let (finest, mut expected) = (vector::rms(&bulk[bulk.len() * 3 / 4..]), 0.0);
        for seed in 0..DRAWS {
            // Cosines as strong as the readings; and beyond those, as the finest of them.
            let mut spectrum = white_noise(shape.len(), seed);
            vector::scale(&mut spectrum, finest);
            for (&place, y) in self.places.iter().zip(bulk) {
                spectrum[place] = y.copysign(spectrum[place]);
            }
            for (k, value) in spectrum.iter_mut().enumerate() {
                *value /= cosines.energy(k / shape.width, k % shape.width).sqrt();
            }
            cosines.synthesise(&spectrum, &mut scene, &mut scratch)?;
            expected += self.advantage(&clipped(self.patterns.measure(&scene)?))? / DRAWS as f64;
        }
        // Bars and squares show their advantage in the largest readings.
        let found = self.advantage(bulk)?.max(self.advantage(readings)?);
        Ok(expected > LEAST_EXPECTED && found < TOO_LITTLE * expected)
    }

    /// Whether the patterns of a picture with this `side` have the larger readings of their ties, by
    /// 2.5 standard errors of a rank-sum test. A scene of such pixels has the patterns' own edges.
    fn is_pixelated(&self, readings: &[f32], side: usize) -> bool {
        let width = self.patterns.scene_shape().width;
        let is_coarse = |&k: &usize| (self.places[k] / width).max(self.places[k] % width) < side;
        let (mut lead, mut variance) = (0.0, 0.0);
        for run in &self.runs {
            let (coarse, fine): (Vec<_>, Vec<_>) = run.clone().partition(is_coarse);
            let pairs = coarse.iter().flat_map(|&a| fine.iter().map(move |&b| [a, b]));
            let wins = pairs.map(|[a, b]| (readings[a].abs() - readings[b].abs()).signum());
            lead += wins.sum::<f32>();
            variance += (coarse.len() * fine.len() * (run.len() + 1)) as f32 / 3.0;
        }
        lead > 2.5 * variance.sqrt()
    }

    /// The logarithm of how much rougher `readings` are in random places, times the root of their count.
    fn advantage(&self, readings: &[f32]) -> Result<f64> {
        let (mut random, mut shuffled, mut mean) = (Random::new(0), readings.to_vec(), 0.0);
        for _ in 0..DRAWS {
            self.runs.iter().for_each(|run| random.shuffle(&mut shuffled[run.clone()]));
            mean += self.roughness(&shuffled)? / DRAWS as f64;
        }
        Ok((mean / self.roughness(readings)?).ln() * (readings.len() as f64).sqrt())
    }

    fn have_better_places(&self, readings: &[f32]) -> Result<bool> {
        let bar = |noise: f64| MARGIN[0] * noise + MARGIN[1] * (readings.len() as f64).sqrt();
        let gain = self.gain(readings)?;
        // Noise gains a fifth of the freedom or more, so less needs no trial.
        if gain <= bar(0.2 * freedom(&self.runs)) {
            return Ok(false);
        }
        let mut noise = 0.0;
        for seed in 0..DRAWS {
            let mut random = Random::new(seed);
            noise += self.gain(&Vec::from_iter(readings.iter().map(|_| random.normal())))?;
        }
        Ok(gain > bar(noise / DRAWS as f64))
    }

    /// About how many nats likelier `readings` become in the best places that are found.
    fn gain(&self, readings: &[f32]) -> Result<f64> {
        let moved = self.flattest(readings)?;
        let gain = (self.roughness(readings)? / self.roughness(&moved)?).ln();
        // Stripes get smoother if their few large readings move to other patterns. That holds under
        // any signs, unlike the cancelling of patterns, so it does not count.
        let (mut signed, mut regardless) = (readings.to_vec(), 0.0);
        for seed in 0..DRAWS {
            for (values, way) in [(readings, 1.0), (&moved, -1.0)] {
                draw_signs(&mut signed, seed, 0);
                vector::multiply(&mut signed, values);
                regardless += way * self.roughness(&signed)?.ln() / DRAWS as f64;
            }
        }
        Ok(readings.len() as f64 * (gain - regardless.max(0.0)))
    }

    /// The total variation of the back-projection.
    fn roughness(&self, readings: &[f32]) -> Result<f64> {
        Ok(total_variation(&self.patterns.back_project(readings)?, self.patterns.scene_shape())?)
    }

    /// In turn denoises the picture, and deals out each tie's readings in the order of those that the
    /// denoised picture predicts.
    fn flattest(&self, readings: &[f32]) -> Result<Vec<f32>> {
        let shape = self.patterns.scene_shape();
        let pixels = shape.len() as f32;
        let gradient = self.roughness(readings)? as f32 / pixels;
        let mut denoiser = Chambolle::fixed(6).plan(shape)?;
        let (mut picture, mut flat) =
            (self.patterns.back_project(readings)?, vec![0.0; shape.len()]);
        let (mut predicted, mut correction) = (Vec::new(), vec![0.0; readings.len()]);
        for round in 0..ROUNDS {
            let along = round as f32 / (ROUNDS - 1) as f32;
            let weight = gradient * WEIGHTS[0] * (WEIGHTS[1] / WEIGHTS[0]).powf(along);
            denoiser.denoise(&picture, weight, &mut flat)?;
            predicted = self.patterns.measure(&flat)?;
            vector::scale(&mut predicted, pixels.recip());
            vector::combine(&mut correction, -FEEDBACK, &predicted, 1.0);
            let mut step = self.deal(readings, &correction);
            vector::combine(&mut correction, -1.0, &step, 1.0);
            vector::update(&mut step, &predicted, &correction, |y, guess, b| {
                y - guess + FEEDBACK * b
            });
            picture = self.patterns.back_project(&step)?;
            vector::combine(&mut picture, 1.0, &flat, 1.0);
        }
        Ok(self.deal(readings, &predicted))
    }

    /// `readings`, moved within their ties so that they rank as `guesses` do.
    fn deal(&self, readings: &[f32], guesses: &[f32]) -> Vec<f32> {
        let (mut dealt, mut places, mut values) = (readings.to_vec(), Vec::new(), Vec::new());
        for tie in &self.runs {
            places.splice(.., tie.clone());
            places.sort_unstable_by(|&a, &b| guesses[a].total_cmp(&guesses[b]));
            readings[tie.clone()].clone_into(&mut values);
            values.sort_unstable_by(f32::total_cmp);
            places.iter().zip(&values).for_each(|(&place, &value)| dealt[place] = value);
        }
        dealt
    }
}
