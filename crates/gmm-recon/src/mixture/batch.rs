//! Equations 7 and 8 for one component and as many blocks as there are lanes.

use super::grid::Corner;
use super::kernels::{self, Column, LANES, Offsets, PANEL, lanes, panel_start};
use super::prior::{Mixture, Scaling};
use super::snapshot::Snapshot;
use bytemuck::{cast_slice, cast_slice_mut};
use imaging_kernels::simd::{Aligned, load};
use pulp::Simd;

/// Added to the diagonal of ΦΛΦᵀ, as a share of its mean, to outweigh rounding.
const JITTER: f32 = 4e-6;
/// The same for a mixture with free contrast, where it also stands for detail that no texture has.
const NUGGET: f32 = 1.5e-4;
/// A block's signal is taken to have at least this share of the noise's energy.
const LEAST_SIGNAL: f32 = 0.1;
/// The contrast of a block is judged by its energy, which understates its finest detail.
const NOISE_DISCOUNT: f32 = 0.6;
/// The least variance of a reading, for a scene whose brightness is about one.
const TINY: f32 = 1e-30;

/// Blocks of masks and readings, one block in each lane, and room to work on them.
#[derive(Debug, Clone)]
pub struct Batch {
    masks: Aligned,
    /// Σₜ mask, and 1 where any mask opens.
    exposure: Aligned,
    lit: Aligned,
    /// One over each reading's weight, if the snapshot has weights.
    spreads: Aligned,
    weighted: bool,
    /// The readings, less those of a flat block of `levels`.
    readings: Aligned,
    pub levels: [f32; LANES],
    pub lit_counts: [f32; LANES],
    /// Of the noise on a typical reading.
    variance: f32,
    misfits: [f32; LANES],
    pub matrix: Aligned,
    pub solution: Aligned,
    /// Φᵀ · `solution` for a dense prior; two vectors of complex pixels for a stationary one.
    coded: Aligned,
    /// The masks transformed along time, for a stationary prior.
    spectra: Aligned,
    pub estimate: Aligned,
}

impl Batch {
    pub fn new(offsets: &Offsets) -> Self {
        let vectors = |count: usize| Aligned::zeros(count * LANES);
        let (pixels, values) = (offsets.padded_pixels(), offsets.padded_values());
        Self {
            masks: vectors(values),
            exposure: vectors(pixels),
            lit: vectors(pixels),
            spreads: vectors(pixels),
            weighted: false,
            readings: vectors(pixels),
            levels: [0.0; LANES],
            lit_counts: [0.0; LANES],
            variance: 0.0,
            misfits: [0.0; LANES],
            matrix: vectors(offsets.triangle_len()),
            solution: vectors(pixels),
            coded: vectors(values.max(4 * pixels + 16)),
            spectra: vectors(2 * pixels * offsets.frames),
            estimate: vectors(values),
        }
    }

    /// Gathers the masks of the blocks at `corners`. Spare lanes keep what they held.
    #[inline(always)]
    pub fn gather_masks<S: Simd>(
        &mut self,
        simd: S,
        prior: &Mixture,
        snapshot: &Snapshot,
        offsets: &Offsets,
        corners: &[Corner],
    ) {
        let (frames, width) = (offsets.frames, snapshot.area.width);
        scatter_lanes::<S>(&snapshot.masks, width, frames, offsets, corners, &mut self.masks);
        let padding = offsets.pixels() * frames..offsets.padded_pixels() * frames;
        self.masks[padding.start * S::F32_LANES..padding.end * S::F32_LANES].fill(0.0);
        self.weighted = snapshot.weighted;
        if self.weighted {
            // Shutting the masks at a missing reading takes it out of every equation.
            scatter_lanes::<S>(&snapshot.weights, width, 1, offsets, corners, &mut self.spreads);
            let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
            let masks = cast_slice_mut::<_, S::f32s>(&mut self.masks).chunks_exact_mut(frames);
            for (masks, spread) in
                masks.zip(cast_slice_mut(&mut self.spreads)).take(offsets.pixels())
            {
                let read = simd.greater_than_f32s(*spread, zero);
                *spread = simd.select_f32s(read, simd.div_f32s(one, *spread), zero);
                for mask in masks {
                    *mask = simd.select_f32s(read, *mask, zero);
                }
            }
        }
        if let Some(spectra) = &prior.spectra {
            let masks = &cast_slice(&self.masks)[..padding.end];
            spectra.transform(simd, masks, cast_slice_mut(&mut self.spectra).as_chunks_mut().0);
        }
    }

    /// Gathers masks and readings, and takes out each block's level if the prior asks for it.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        prior: &Mixture,
        snapshot: &Snapshot,
        offsets: &Offsets,
        corners: &[Corner],
    ) {
        self.gather_masks(simd, prior, snapshot, offsets, corners);
        scatter_lanes::<S>(
            &snapshot.readings,
            snapshot.area.width,
            1,
            offsets,
            corners,
            &mut self.readings,
        );
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let pixels = offsets.padded_pixels();
        let masks: &[S::f32s] = cast_slice(&self.masks);
        let exposure: &mut [S::f32s] = &mut cast_slice_mut(&mut self.exposure)[..pixels];
        let lit: &mut [S::f32s] = &mut cast_slice_mut(&mut self.lit)[..pixels];
        let readings: &mut [S::f32s] = &mut cast_slice_mut(&mut self.readings)[..pixels];
        let (mut count, mut along, mut length) = (zero, zero, simd.splat_f32s(TINY));
        for (p, masks) in masks.chunks_exact(offsets.frames).take(pixels).enumerate() {
            let (mut sum, mut energy) = (zero, zero);
            for &mask in masks {
                sum = simd.add_f32s(sum, mask);
                energy = simd.mul_add_e_f32s(mask, mask, energy);
            }
            exposure[p] = sum;
            lit[p] = simd.select_f32s(simd.greater_than_f32s(energy, zero), one, zero);
            readings[p] = simd.mul_f32s(readings[p], lit[p]);
            count = simd.add_f32s(count, lit[p]);
            along = simd.mul_add_e_f32s(sum, readings[p], along);
            length = simd.mul_add_e_f32s(sum, sum, length);
        }
        let level =
            if prior.scaling == Scaling::Contrast { simd.div_f32s(along, length) } else { zero };
        for (reading, &exposure) in readings.iter_mut().zip(&*exposure) {
            *reading = simd.negate_mul_add_e_f32s(level, exposure, *reading);
        }
        (self.levels, self.lit_counts) = (lanes::<S>(level), lanes::<S>(count));
        self.variance = snapshot.variance;
    }

    /// Sets `solution` to L⁻¹(y − Φμ), where LLᵀ = ΦΛΦᵀ + σ²I.
    #[inline(always)]
    pub fn whiten<S: Simd>(
        &mut self,
        simd: S,
        prior: &Mixture,
        component: usize,
        offsets: &Offsets,
    ) {
        let pixels = offsets.padded_pixels();
        let masks: &[S::f32s] = cast_slice(&self.masks);
        let residual: &mut [S::f32s] = &mut cast_slice_mut(&mut self.solution)[..pixels];
        residual.copy_from_slice(&cast_slice(&self.readings)[..pixels]);
        if prior.scaling != Scaling::Contrast {
            let block = prior.block();
            let mean = &prior.means[component * block.len()..][..block.len()];
            for p in 0..offsets.pixels() {
                let pixel = p / offsets.width * block.width + p % offsets.width;
                for t in 0..block.frames {
                    let mean = simd.splat_f32s(mean[t * block.frame_len() + pixel]);
                    residual[p] =
                        simd.negate_mul_add_e_f32s(mean, masks[p * block.frames + t], residual[p]);
                }
            }
        }
        self.gram(simd, prior, component, offsets);
        self.factor(simd, prior.scaling, offsets, 0.0);
        let matrix = cast_slice(&self.matrix).as_chunks().0;
        let residual = &mut cast_slice_mut(&mut self.solution)[..pixels];
        self.misfits = lanes::<S>(kernels::solve_lower(simd, matrix, residual));
    }

    /// log N(y | Φμ, ΦΛΦᵀ + σ²I) in each lane, up to a constant of the block, after [`Self::whiten`].
    #[inline(always)]
    pub fn log_likelihoods<S: Simd>(&self, scaling: Scaling, offsets: &Offsets) -> [f32; LANES] {
        let mut scores = kernels::log_determinant::<S>(self.matrix::<S>(), offsets.pixels());
        for (lane, score) in scores.iter_mut().enumerate().take(S::F32_LANES) {
            let misfit = match scaling {
                // The most likely contrast is the misfit over the number of pixels.
                Scaling::Contrast => self.lit_counts[lane] * (self.misfits[lane] + TINY).ln(),
                _ => self.misfits[lane],
            };
            *score =
                Some(-0.5 * (*score + misfit)).filter(|score| score.is_finite()).unwrap_or(-1e30);
        }
        scores
    }

    /// Sets `matrix` to ΦΛΦᵀ.
    #[inline(always)]
    pub fn gram<S: Simd>(&mut self, simd: S, prior: &Mixture, component: usize, offsets: &Offsets) {
        let masks = cast_slice(&self.masks);
        let matrix = cast_slice_mut(&mut self.matrix).as_chunks_mut().0;
        match &prior.spectra {
            Some(spectra) => spectra.gram(
                simd,
                component,
                offsets,
                cast_slice(&self.spectra).as_chunks().0,
                matrix,
            ),
            None => kernels::gram(simd, prior.table(component), offsets, masks, matrix),
        }
    }

    /// Factorises `matrix` plus the noise and a `share` of its own mean diagonal.
    #[inline(always)]
    pub fn factor<S: Simd>(&mut self, simd: S, scaling: Scaling, offsets: &Offsets, share: f32) {
        let pixels = offsets.padded_pixels();
        let floor = self.add_noise(simd, pixels, scaling, share);
        let matrix: &mut [Column<S>] = cast_slice_mut(&mut self.matrix).as_chunks_mut().0;
        kernels::factor(simd, matrix, pixels / PANEL, floor);
    }

    /// The last factor.
    #[inline(always)]
    pub fn matrix<S: Simd>(&self) -> &[Column<S>] {
        cast_slice(&self.matrix).as_chunks().0
    }

    /// Adds the noise to the diagonal of ΦΛΦᵀ, and returns a floor for the squared pivots.
    #[inline(always)]
    fn add_noise<S: Simd>(
        &mut self,
        simd: S,
        pixels: usize,
        scaling: Scaling,
        share: f32,
    ) -> S::f32s {
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let matrix: &mut [Column<S>] = cast_slice_mut(&mut self.matrix).as_chunks_mut().0;
        let lit: &[S::f32s] = cast_slice(&self.lit);
        let count = simd.max_f32s(load::<S>(&self.lit_counts, 0), one);
        let mut trace = zero;
        for i in 0..pixels {
            trace = simd.add_f32s(trace, matrix[panel_start(i / PANEL) + i][i % PANEL]);
        }
        let (spreads, weighted): (&[S::f32s], _) = (cast_slice(&self.spreads), self.weighted);
        let mut noise = simd.splat_f32s(self.variance);
        if scaling == Scaling::Contrast && self.variance > 0.0 {
            // The contrast that explains the readings' energy, once their level is taken out.
            let exposure: &[S::f32s] = cast_slice(&self.exposure);
            let readings: &[S::f32s] = cast_slice(&self.readings);
            let (mut energy, mut flat, mut length) = (zero, zero, simd.splat_f32s(TINY));
            for i in 0..pixels {
                let row = &matrix[panel_start(i / PANEL)..][..=i];
                let mut sum = simd
                    .mul_f32s(simd.mul_f32s(row[i][i % PANEL], exposure[i]), simd.splat_f32s(-0.5));
                for (column, &other) in row.iter().zip(exposure) {
                    sum = simd.mul_add_e_f32s(column[i % PANEL], other, sum);
                }
                flat = simd.mul_add_e_f32s(simd.add_f32s(sum, sum), exposure[i], flat);
                length = simd.mul_add_e_f32s(exposure[i], exposure[i], length);
                energy = simd.mul_add_e_f32s(readings[i], readings[i], energy);
            }
            let expected = simd.max_f32s(simd.sub_f32s(trace, simd.div_f32s(flat, length)), zero);
            let mut noisy = count;
            if weighted {
                noisy = zero;
                for i in 0..pixels {
                    noisy = simd.mul_add_e_f32s(lit[i], spreads[i], noisy);
                }
            }
            let noise_energy = simd.mul_f32s(noise, noisy);
            let least = simd.mul_add_e_f32s(
                noise_energy,
                simd.splat_f32s(LEAST_SIGNAL),
                simd.splat_f32s(TINY),
            );
            let signal = simd.max_f32s(simd.sub_f32s(energy, noise_energy), least);
            noise = simd.mul_f32s(
                simd.mul_f32s(noise, simd.splat_f32s(NOISE_DISCOUNT)),
                simd.div_f32s(expected, signal),
            );
        }
        let jitter = if scaling == Scaling::Contrast { NUGGET } else { JITTER };
        let jitter = simd.mul_add_e_f32s(
            simd.div_f32s(trace, count),
            simd.splat_f32s(share + jitter),
            simd.splat_f32s(TINY),
        );
        for i in 0..pixels {
            let noise = simd.mul_add_e_f32s(noise, if weighted { spreads[i] } else { one }, jitter);
            // An unlit pixel gets a pivot of one, and so no say.
            let added = simd.select_f32s(simd.greater_than_f32s(lit[i], zero), noise, one);
            let entry = &mut matrix[panel_start(i / PANEL) + i][i % PANEL];
            *entry = simd.add_f32s(*entry, added);
        }
        simd.min_f32s(jitter, one)
    }

    /// Sets `solution` to (ΦΛΦᵀ + σ²I)⁻¹(y − Φμ).
    #[inline(always)]
    pub fn solve<S: Simd>(
        &mut self,
        simd: S,
        prior: &Mixture,
        component: usize,
        offsets: &Offsets,
    ) {
        self.whiten(simd, prior, component, offsets);
        let values = &mut cast_slice_mut(&mut self.solution)[..offsets.padded_pixels()];
        kernels::solve_upper(simd, cast_slice(&self.matrix).as_chunks().0, values);
        // A covariance that is not positive semi-definite may overflow; then its mean stands.
        for value in values {
            let finite = simd.less_than_f32s(simd.abs_f32s(*value), simd.splat_f32s(f32::MAX));
            *value = simd.select_f32s(finite, *value, simd.splat_f32s(0.0));
        }
    }

    /// `estimate` = ΛΦᵀ · `solution`.
    #[inline(always)]
    pub fn spread<S: Simd>(
        &mut self,
        simd: S,
        prior: &Mixture,
        component: usize,
        offsets: &Offsets,
    ) {
        let coded: &mut [S::f32s] = cast_slice_mut(&mut self.coded);
        if let Some(spectra) = &prior.spectra {
            let masks = cast_slice_mut(&mut self.spectra).as_chunks_mut().0;
            let masks = &mut masks[..offsets.padded_pixels() * offsets.frames];
            let (solution, estimate) =
                (cast_slice(&self.solution), cast_slice_mut(&mut self.estimate));
            return spectra.spread(
                simd,
                component,
                solution,
                masks,
                coded.as_chunks_mut().0,
                estimate,
            );
        }
        let masks = cast_slice::<_, S::f32s>(&self.masks).chunks_exact(offsets.frames);
        let solution = &cast_slice::<_, S::f32s>(&self.solution)[..offsets.pixels()];
        for ((coded, masks), &value) in
            coded.chunks_exact_mut(offsets.frames).zip(masks).zip(solution)
        {
            for (coded, &mask) in coded.iter_mut().zip(masks) {
                *coded = simd.mul_f32s(mask, value);
            }
        }
        kernels::spread(
            simd,
            prior.table(component),
            offsets,
            coded,
            cast_slice_mut(&mut self.estimate),
        );
    }
}

/// Copies the block at each corner of `image`, whose pixels hold `depth` values, into its own lane.
#[inline(always)]
fn scatter_lanes<S: Simd>(
    image: &[f32],
    width: usize,
    depth: usize,
    offsets: &Offsets,
    corners: &[Corner],
    vectors: &mut [f32],
) {
    let run = offsets.width * depth;
    for (r, vectors) in
        vectors.chunks_exact_mut(run * S::F32_LANES).take(offsets.height).enumerate()
    {
        for (lane, [row, column]) in corners.iter().enumerate().take(S::F32_LANES) {
            let line = &image[((row + r) * width + column) * depth..][..run];
            for (vector, &value) in vectors.chunks_exact_mut(S::F32_LANES).zip(line) {
                vector[lane] = value;
            }
        }
    }
}
