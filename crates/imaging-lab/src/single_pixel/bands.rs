//! Many detectors that share a few spectra, reconstructed jointly.
//!
//! The bands × readings matrix is a few spectra times their pictures' readings, plus noise. Its
//! singular vectors give both. Each of those pictures is reconstructed once, with the light of all
//! bands and the noise of one, and the bands are mixed from them.

use imaging_kernels::algebra::{Symmetric, columns, multiply};
use imaging_kernels::statistics::{mean, median};
use imaging_kernels::vector;
use imaging_methods::opponent_axis;
use imaging_methods::single_pixel::{Camera, FrontEnd};
use rayon::prelude::*;
use spi_core::random::white_noise;
use spi_core::{Capture, Control, LinearOperator, Reconstructor, Report, Result};

/// With fewer bands or readings, the noise does not show among the singular values.
const FEWEST: usize = 16;

/// Luma and two chromas, as orthonormal mixtures of red, green and blue.
const OPPONENTS: &[f32] = [
    opponent_axis(0, 0.577_350_3),
    opponent_axis(1, std::f32::consts::FRAC_1_SQRT_2),
    opponent_axis(2, 0.408_248_3),
]
.as_flattened();

/// Reconstructs batches in which every `bands` captures in a row are one scene's.
pub(super) struct Bands {
    front: FrontEnd,
    bands: usize,
    /// The most pictures that one scene's bands were mixed from; 0 if all were solved apart.
    pub rank: usize,
}

impl Bands {
    /// `None` if the `bands` are too few to gain.
    pub fn new(camera: &Camera, bands: usize) -> Result<Option<Self>> {
        let is_worthwhile = bands >= FEWEST
            && camera.reading_count() >= 4 * FEWEST
            && camera.scene_shape().frames == 1;
        is_worthwhile
            .then(|| Ok(Self { front: FrontEnd::new(camera)?, bands, rank: 0 }))
            .transpose()
    }

    /// For red, green and blue, which are solved as luma and chroma.
    pub fn colours(camera: &Camera) -> Result<Self> {
        Ok(Self { front: FrontEnd::new(camera)?, bands: 3, rank: 0 })
    }

    /// As [`Reconstructor::solve_batch`].
    pub fn solve_batch(
        &mut self,
        solver: &mut dyn Reconstructor,
        captures: Capture,
        pictures: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        let (len, pixels) = (solver.reading_shape().len(), solver.scene_shape().len());
        let outputs = pictures.chunks_mut(self.bands * pixels).zip(reports.chunks_mut(self.bands));
        for (scene, (pictures, reports)) in captures.chunks(self.bands * len).zip(outputs) {
            let weights = shared_weights(scene, len);
            let parts = weights
                .as_ref()
                .map(|weights| self.separate(scene.readings, weights))
                .transpose()?;
            let (Some(Some(Parts { spectra, readings, noise })), Some(weights)) = (parts, weights)
            else {
                solver.solve_batch(scene, pictures, reports, control)?;
                continue;
            };
            let rank = readings.len() / len;
            let (mut parts, weights) = (vec![0.0; rank * pixels], weights.repeat(rank));
            // Redundant readings also show noise that the bands share, such as the lamp's.
            let is_measured = self.front.raw_noise(Capture::new(&readings[..len])).is_some();
            let capture = Capture::new(&readings)
                .with_weights(&weights)
                .with_noise(noise.filter(|_| !is_measured));
            solver.solve_batch(capture, &mut parts, &mut reports[..rank], control)?;
            pictures.copy_from_slice(&multiply(
                columns(&parts, pixels),
                columns(&spectra, self.bands).transpose(),
            ));
            reports.fill(Report { noise: noise.or(reports[0].noise), ..reports[rank - 1] });
            self.rank = self.rank.max(noise.map_or(0, |_| rank));
        }
        Ok(())
    }

    /// The parts that the `raw` readings of one scene are mixed from, unless they are too many.
    fn separate(&mut self, raw: &[f32], weights: &[f32]) -> Result<Option<Parts>> {
        let (bands, len, count) =
            (self.bands, weights.len(), self.front.operator().reading_shape().len());
        let mut raw: Vec<f32> = raw
            .iter()
            .zip(weights.iter().cycle())
            .map(|(&y, &w)| if w > 0.0 { y } else { 0.0 })
            .collect();
        let mut converted = vec![0.0; bands * count];
        for (raw, band) in raw.chunks(len).zip(converted.chunks_mut(count)) {
            self.front
                .convert(Capture::new(raw).with_weights(weights).slice(0, len))?
                .copy_into(band);
        }
        if bands == 3 {
            return Ok(opponents(&raw, &converted));
        }
        let Some((Subspace { mut spectra, residual, noise }, levels)) =
            Subspace::whitened(converted, count)
        else {
            return Ok(None);
        };
        let own = bands_with_detail(&**self.front.operator(), &residual, noise)?;
        if 2 * (spectra.len() / bands + own.len()) > bands || is_unshared(&residual, count, noise) {
            return Ok(None);
        }

        raw.chunks_mut(len)
            .zip(&levels)
            .for_each(|(band, level)| vector::scale(band, level.recip()));
        let mut readings = multiply(columns(&raw, len), columns(&spectra, bands));
        for band in own {
            readings.extend_from_slice(&raw[band * len..][..len]);
            spectra[band..].iter_mut().step_by(bands).for_each(|share| *share = 0.0);
            spectra.extend((0..bands).map(|other| f32::from(other == band)));
        }
        spectra.chunks_mut(bands).for_each(|spectrum| vector::multiply(spectrum, &levels));
        Ok(Some(Parts { spectra, readings, noise: Some(noise / self.front.noise_gain()) }))
    }
}

/// Spectra, the raw readings of each one's picture, and the noise on those if the bands show it.
struct Parts {
    spectra: Vec<f32>,
    readings: Vec<f32>,
    noise: Option<f32>,
}

/// Luma and chroma from the `raw` readings of red, green and blue. `None` unless the detectors see
/// much the same picture, at much the same strength, as `converted` shows.
fn opponents(raw: &[f32], converted: &[f32]) -> Option<Parts> {
    let mix = |bands: &[f32]| multiply(columns(bands, bands.len() / 3), columns(OPPONENTS, 3));
    // The median reading is one of detail, whatever the colours' levels are.
    let mixed = mix(converted);
    let sizes: Vec<f32> =
        mixed.chunks(mixed.len() / 3).map(|part| median(part.iter().map(|y| y.abs()))).collect();
    (sizes[1].max(sizes[2]) < 0.6 * sizes[0]).then(|| Parts {
        spectra: OPPONENTS.into(),
        readings: mix(raw),
        noise: None,
    })
}

/// Each reading's least weight in any band; `None` if that loses a twentieth more than the first band has.
fn shared_weights(scene: Capture, len: usize) -> Option<Vec<f32>> {
    let least = |k: usize| {
        (k..scene.readings.len()).step_by(len).map(|at| scene.weight(at)).fold(1.0, f32::min)
    };
    let weights: Vec<f32> = (0..len).map(least).collect();
    let missing = weights.iter().filter(|&&weight| weight == 0.0).count();
    (missing < len && 20 * (missing - scene.slice(0, len).missing()) <= len).then_some(weights)
}

/// The spectra that stand above the noise, and what they leave of each band's readings.
struct Subspace {
    spectra: Vec<f32>,
    residual: Vec<f32>,
    noise: f32,
}

impl Subspace {
    /// For rows of `count` readings that are each divided by a level, which evens out their noise.
    fn whitened(mut matrix: Vec<f32>, count: usize) -> Option<(Self, Vec<f32>)> {
        let bands = matrix.len() / count;
        let (mut levels, mut found) = (vec![1.0; bands], Self::of(&matrix, count)?);
        for _ in 0..3 {
            let change = |(band, residual): (usize, &[f32])| {
                let kept = 1.0
                    - found.spectra.iter().skip(band).step_by(bands).map(|u| u * u).sum::<f32>();
                // A band that is a spectrum of its own leaves nothing to judge by.
                if kept > 0.5 {
                    (vector::rms(residual) / kept.sqrt()).max(0.1 * found.noise)
                } else {
                    found.noise
                }
            };
            let mut changes: Vec<f32> =
                found.residual.chunks(count).enumerate().map(change).collect();
            let typical = median(changes.iter().copied());
            vector::scale(&mut changes, typical.recip());
            if changes.iter().all(|change| (change - 1.0).abs() < 0.1 + 3.0 / (count as f32).sqrt())
            {
                break;
            }
            vector::multiply(&mut levels, &changes);
            matrix
                .chunks_mut(count)
                .zip(changes)
                .for_each(|(band, change)| vector::scale(band, change.recip()));
            found = Self::of(&matrix, count)?;
        }
        Some((found, levels))
    }

    /// The threshold is that of Gavish and Donoho (2014), from the median singular value.
    fn of(matrix: &[f32], count: usize) -> Option<Self> {
        let bands = matrix.len() / count;
        let (side, depth) = (bands.min(count), bands.max(count) as f64);
        let pairs = Symmetric::gram(matrix, count, bands <= count).eigen(1e-12)?;
        let middle = pairs.iter().nth_back(side / 2).map_or(0.0, |pair| pair.0.sqrt());
        let ratio = side as f64 / depth;
        let threshold = middle * (((0.56 * ratio - 0.95) * ratio + 1.82) * ratio + 1.43);
        // Less than this is rounding.
        let threshold = threshold.max(1e-5 * pairs.last()?.0.sqrt());
        let kept = pairs.iter().rev().take_while(|pair| pair.0.sqrt() > threshold);
        let mut spectra: Vec<f32> =
            kept.flat_map(|pair| pair.1.iter().map(|&value| value as f32)).collect();
        if spectra.is_empty() {
            return None;
        }
        if bands > count {
            spectra = multiply(columns(matrix, count).transpose(), columns(&spectra, count));
        }
        for spectrum in spectra.chunks_mut(bands) {
            vector::normalise(spectrum);
            vector::scale(spectrum, vector::sum(spectrum).signum() as f32);
        }
        let amounts = multiply(columns(matrix, count), columns(&spectra, bands));
        let mut residual = multiply(columns(&amounts, count), columns(&spectra, bands).transpose());
        vector::combine(&mut residual, -1.0, matrix, 1.0);
        let squared_gain = 2.0 * (ratio + 1.0)
            + 8.0 * ratio / (ratio + 1.0 + (ratio * (ratio + 14.0) + 1.0).sqrt());
        Some(Self { spectra, residual, noise: (threshold / (squared_gain * depth).sqrt()) as f32 })
    }
}

/// Whether neighbouring bands differ by more than noise in over a hundredth of the readings, as
/// unrelated pictures do in their coarse patterns.
fn is_unshared(residual: &[f32], count: usize, noise: f32) -> bool {
    let (mut squares, steps) = (vec![0.0; count], (residual.len() / count - 1) as f32);
    for (band, next) in residual.chunks(count).zip(residual.chunks(count).skip(1)) {
        vector::update(&mut squares, band, next, |sum, a, b| {
            sum + (a - b) * (a - b) / (2.0 * steps)
        });
    }
    // Five deviations of such a mean square.
    let most =
        median(squares.iter().copied()).max(noise * noise) * (1.0 + 5.0 * (3.0 / steps).sqrt());
    squares.iter().filter(|&&square| square > most).count() > (count / 100).max(4)
}

/// The bands whose `residual` shows a spot above the `noise`. A line in one small place has too
/// little energy for a singular value, but stands out in its band's picture, which is then
/// solved by itself.
fn bands_with_detail(
    operator: &dyn LinearOperator,
    residual: &[f32],
    noise: f32,
) -> Result<Vec<usize>> {
    let (shape, count) = (operator.scene_shape(), operator.reading_shape().len());
    let scales = (shape.height.min(shape.width) / 2).max(2).ilog2() as usize;
    // The mean square and the greatest square of the sums over squares of each side 1, 2, 4, ….
    let sums = |readings: &[f32]| -> Result<Vec<[f32; 2]>> {
        let mut picture = operator.back_project(readings)?;
        let level = mean(picture.iter().copied()) as f32;
        picture.iter_mut().for_each(|value| *value -= level);
        let sums = (0..scales).map(|scale| {
            for step in
                [1, shape.width].into_iter().filter(|_| scale > 0).map(|step| step << (scale - 1))
            {
                let shifted = [&picture[step..], &picture[..step]].concat();
                vector::combine(&mut picture, 1.0, &shifted, 1.0);
            }
            [
                vector::rms(&picture).powi(2),
                picture.iter().fold(0.0, |most, sum| f32::max(most, sum * sum)),
            ]
        });
        Ok(sums.collect())
    };
    let trials = (0..16).map(|seed| sums(&white_noise(count, seed))).collect::<Result<Vec<_>>>()?;
    let typical =
        |scale: usize, which: usize| mean(trials.iter().map(|sums| sums[scale][which])) as f32;
    // Noise passes its usual greatest square by this much in about one band of a hundred.
    let bound = |scale| (typical(scale, 1) + 13.0 * typical(scale, 0)) * noise * noise;
    let bounds: Vec<f32> = (0..scales).map(bound).collect();
    let shows =
        |band: &[f32]| Ok(sums(band)?.iter().zip(&bounds).any(|(sums, &bound)| sums[1] > bound));
    let shown = residual.par_chunks(count).map(shows).collect::<Result<Vec<bool>>>()?;
    Ok((0..shown.len()).filter(|&band| shown[band]).collect())
}
