//! The Wiener filter of one group of patches.
//!
//! X holds the guide's patches and R the residuals v − x, one patch a row, each less its mean row. With
//! P = (XXᵀ + λI)⁻¹, the correction to X is (RXᵀ − λI)PX within patches, and R − λP(X + R) across them.
//! In these forms rounding errors scale with the correction and not with the picture, so `f32` is enough.

use super::matrix::{self, Factors, ROW, Rows, padded};
use super::round::Round;
use super::runs::{self, RUN};
use imaging_kernels::simd::{Aligned, load, store};
use imaging_kernels::vector;
use pulp::Simd;

/// The widest patch.
pub const MOST_COLUMNS: usize = 12;
/// λ stays above this share of XXᵀ's trace, which bounds the condition number.
const LEAST_RIDGE: f32 = 2e-5;
/// A group whose trace is below this share of λ is flat: its estimate is its mean.
const FLAT: f32 = 0.02;

/// Scratch space for one group at a time.
pub struct Group {
    patches: Aligned,
    residuals: Aligned,
    /// Their transposes.
    pixels: Rows,
    residual_pixels: Rows,
    factors: Factors,
    mixing: Rows,
    mean: Aligned,
    /// The weight of each patch's estimate.
    pub weights: Vec<f32>,
}

impl Group {
    pub fn new(size: usize, pixels: usize) -> Self {
        let long = pixels.next_multiple_of(16);
        Self {
            patches: Aligned::zeros(size * long + 2 * RUN),
            residuals: Aligned::zeros(size * long + 2 * RUN),
            pixels: Rows::zeros(long),
            residual_pixels: Rows::zeros(long),
            factors: Factors::new(size),
            mixing: Rows::zeros(size),
            mean: Aligned::zeros(long),
            weights: vec![0.0; size],
        }
    }

    /// Copies in the patches at `matches`.
    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, round: &Round, inputs: [&[f32]; 2], matches: &[usize]) {
        let (width, long) = (round.patch.width, padded::<S>(round.patch.len()));
        let to = [&mut *self.patches, &mut *self.residuals];
        if width <= RUN {
            runs::gather::<1>(to, [width, long], inputs, matches, &round.lines);
        } else {
            runs::gather::<2>(to, [width, long], inputs, matches, &round.lines);
        }
    }

    /// Replaces the residuals by the corrections to the guide, for noise of variance 1. Returns a
    /// measure of the error that is left.
    #[inline(always)]
    pub fn filter<S: Simd>(&mut self, simd: S, round: &Round) -> f32 {
        let (size, pixels) = (self.weights.len(), round.patch.len());
        let (long, filter) = (padded::<S>(pixels), round.settings.filter);
        let patches = &mut self.patches[..size * long];
        let residuals = &mut self.residuals[..size * long];
        let mean = &mut self.mean[..long];
        let trace = centre(simd, patches, mean);
        let misfit = centre(simd, residuals, mean);
        let count = (size * pixels) as f32;
        let variance = round.settings.strength * filter.variance(trace / count, misfit / count);
        let ridge = (size as f32 * variance).max(LEAST_RIDGE * trace);
        // The error left grows more slowly than τ, and a surer group counts for more.
        let doubt = variance.cbrt();
        self.weights.fill(doubt.recip());
        if trace <= FLAT * ridge {
            mix(simd, residuals, 0.0, patches, -1.0, mean);
            return doubt * doubt;
        }
        let transposed = self.pixels.first(long);
        matrix::transpose(simd, transposed, patches);
        self.factors.factorise(simd, &transposed[..pixels], ridge);
        if filter.weighted {
            // Each pivot is what its patch adds to the earlier ones, plus λ.
            let news = self.factors.reciprocals.iter().map(|reciprocal| 1.0 - ridge * reciprocal);
            let trust = (1.0 + news.sum::<f32>().max(0.0)).powi(-2);
            for (weight, patch) in self.weights.iter_mut().zip(patches.chunks_exact(long)) {
                let energy = vector::lane_sum(patch, patch, |a, b| a * b);
                *weight *= trust * (0.6 + energy * size as f32 / trace);
            }
        }
        if pixels >= round.settings.across_from {
            patches.iter_mut().zip(&*residuals).for_each(|(x, residual)| *x += residual);
            self.factors.solve(simd, patches, long, long);
            mix(simd, residuals, 1.0, patches, -ridge, mean);
        } else {
            let (others, mixing) = (self.residual_pixels.first(long), self.mixing.first(size));
            matrix::transpose(simd, others, residuals);
            matrix::inner_products(simd, mixing, &transposed[..pixels], others);
            mixing.iter_mut().enumerate().for_each(|(k, row)| row[k] -= ridge);
            self.factors.solve(simd, mixing.as_flattened_mut(), ROW, padded::<S>(size));
            matrix::transposed_product(simd, residuals, mixing, patches, long);
            mix(simd, residuals, 1.0, patches, 0.0, mean);
        }
        doubt * doubt
    }

    /// Adds the weighted corrections to `sums`, where their first pixels are at `matches` and their
    /// rows `lines` further on.
    #[inline(always)]
    pub fn scatter<S: Simd>(
        &self,
        round: &Round,
        sums: &mut [f32],
        matches: impl Iterator<Item = usize>,
        lines: &[usize],
    ) {
        let (width, long) = (round.patch.width, padded::<S>(round.patch.len()));
        for (k, (at, &weight)) in matches.zip(&self.weights).enumerate() {
            let patch = (&self.residuals[k * long..], width);
            runs::scatter(patch, weight, round.runs(), &mut sums[at..], lines);
        }
    }
}

/// Sets each of `rows` to `keep` times itself, plus `gain` times that of `others`, plus `mean`.
#[inline(always)]
fn mix<S: Simd>(simd: S, rows: &mut [f32], keep: f32, others: &[f32], gain: f32, mean: &[f32]) {
    let (keep, gain, mean) =
        (simd.splat_f32s(keep), simd.splat_f32s(gain), S::as_simd_f32s(mean).0);
    let rows = S::as_mut_simd_f32s(rows).0.chunks_exact_mut(mean.len());
    for (row, other) in rows.zip(S::as_simd_f32s(others).0.chunks_exact(mean.len())) {
        for ((value, &other), &mean) in row.iter_mut().zip(other).zip(mean) {
            *value = simd.mul_add_e_f32s(keep, *value, simd.mul_add_e_f32s(gain, other, mean));
        }
    }
}

/// Takes their `mean` out of `rows`, a multiple of 4, and returns the sum of squares that is left.
#[inline(always)]
fn centre<S: Simd>(simd: S, rows: &mut [f32], mean: &mut [f32]) -> f32 {
    let long = mean.len();
    let share = simd.splat_f32s(long as f32 / rows.len() as f32);
    let mut squares = [simd.splat_f32s(0.0); 4];
    for at in (0..long).step_by(S::F32_LANES) {
        let mut sums = [simd.splat_f32s(0.0); 4];
        for rows in rows.chunks_exact(4 * long) {
            for (r, sum) in sums.iter_mut().enumerate() {
                *sum = simd.add_f32s(*sum, load::<S>(rows, r * long + at));
            }
        }
        let centre = simd.mul_f32s(share, total(simd, sums));
        store::<S>(mean, at, centre);
        for rows in rows.chunks_exact_mut(4 * long) {
            for (r, square) in squares.iter_mut().enumerate() {
                let value = simd.sub_f32s(load::<S>(rows, r * long + at), centre);
                *square = simd.mul_add_e_f32s(value, value, *square);
                store::<S>(rows, r * long + at, value);
            }
        }
    }
    simd.reduce_sum_f32s(total(simd, squares))
}

#[inline(always)]
fn total<S: Simd>(simd: S, [a, b, c, d]: [S::f32s; 4]) -> S::f32s {
    simd.add_f32s(simd.add_f32s(a, b), simd.add_f32s(c, d))
}
