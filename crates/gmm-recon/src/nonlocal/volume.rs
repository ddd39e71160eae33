//! The working arrays that groups read, and how a scene fills them.

use super::layout::{Layout, Place, mirror};
use super::round::Round;
use imaging_kernels::simd::Aligned;
use imaging_kernels::{parallel, vector, vectorized};
use rayon::prelude::*;

/// Columns handled at once, in buffers on the stack.
pub const SPAN: usize = 256;
/// The least uncertainty, as a share of the mean.
const UNCERTAINTY_FLOOR: f32 = 0.17;
/// The first rounds measure the uncertainty, so no reference rests in them.
const FULL_ROUNDS: usize = 2;
/// The least share of the rounds that a reference takes part in.
const LEAST_SHARE: f32 = 0.25;
/// In place of a relaxation above 1, at pixels that are open in nearly every frame. The groups pass
/// the whole step of a region of those, so more would make it swing.
const OPEN_GAIN: f32 = 0.8;
/// Distances saturate where patches differ by this many σ on average. Such patches help no filter.
const FARTHEST: f32 = 32.0;

/// What groups read, in units of σ.
#[derive(Default)]
pub struct Inputs {
    pub guide: Aligned,
    pub residual: Aligned,
    /// What patches are compared by, as whole numbers that wrap around.
    pub features: Vec<i16>,
}

#[derive(Default)]
pub struct Volume {
    pub inputs: Inputs,
    /// A running measure of each pixel's error, in the scene's order.
    pub uncertainty: Vec<f32>,
    mean_uncertainty: f32,
}

impl Volume {
    /// Makes room for `layout`. Only a larger one than before allocates.
    pub fn reserve(&mut self, layout: &Layout) {
        let len = layout.len();
        if len > self.inputs.guide.len() {
            let (guide, residual) = (Aligned::zeros(len), Aligned::zeros(len));
            self.inputs = Inputs { guide, residual, features: vec![0; len] };
        }
        self.uncertainty.resize(layout.scene.len(), 0.0);
    }

    /// Whether the reference at `place` sits this round out; see [`focus`](super::NonlocalGroups::focus).
    #[inline(always)]
    pub fn rests(&self, round: &Round, place: Place) -> bool {
        let (row, column) =
            (place.row + round.patch.height / 2, place.column + round.patch.width / 2);
        let line = &self.uncertainty[round.layout.source(place.frame, row)];
        let (own, full) =
            (line[mirror(column, line.len())], round.settings.focus * self.mean_uncertainty);
        // Steps of 2³² over the golden ratio and its kin spread each block's turns evenly in time and space.
        let turn =
            [(round.number, 0x9E37_79B9), (row / 16, 0xC13F_A9A9), (column / 16, 0x91E1_0DA5)];
        let turn = turn
            .iter()
            .fold(0u32, |sum, &(count, step)| sum.wrapping_add((count as u32).wrapping_mul(step)));
        let draw = turn as f32 / u32::MAX as f32;
        round.number >= FULL_ROUNDS && draw > LEAST_SHARE && draw * full * full > own * own
    }

    /// Fills the inputs.
    pub fn load(&mut self, round: &Round, noisy: &[f32], guide: &[f32], sigma: f32) {
        let Round { layout, settings, .. } = round;
        let (len, stride, scale) = (layout.len(), layout.row_stride, sigma.recip());
        if round.number == 0 {
            self.uncertainty.fill(0.0);
        }
        let uncertainty = &self.uncertainty;
        self.mean_uncertainty = (vector::sum(uncertainty) / uncertainty.len() as f64) as f32;
        let floor = (UNCERTAINTY_FLOOR * self.mean_uncertainty).max(1e-12);
        let rows = (
            self.inputs.guide[..len].par_chunks_mut(stride),
            self.inputs.residual.par_chunks_mut(stride),
            self.inputs.features.par_chunks_mut(stride),
        );
        let rows = rows.into_par_iter().enumerate();
        let (leak, relaxed) = (round.leak, scale * settings.relaxation);
        let side = settings.feature_side();
        let gain = scale * f32::from(u16::MAX) / (4.0 * FARTHEST * round.taps.len() as f32);
        parallel::for_each(len, rows, |(row, (guides, residuals, features))| {
            let (width, frames) = (layout.scene.width, layout.scene.frames);
            let line = |frame| frame * layout.frame_stride..frame * layout.frame_stride + width;
            vectorized!({
                for frame in 0..frames {
                    let source = layout.source(frame, row);
                    let pairs = noisy[source.clone()].iter().zip(&guide[source]);
                    for (residual, (v, x)) in residuals[line(frame)].iter_mut().zip(pairs) {
                        *residual = (v - x) * relaxed;
                    }
                }
                if let Some(exposure) = settings.exposure {
                    for first in (0..frames).step_by(exposure) {
                        let frames = first..frames.min(first + exposure);
                        apportion(round, residuals, frames, row, (uncertainty, floor));
                    }
                }
                for frame in 0..frames {
                    let own = &guide[layout.source(frame, row)];
                    let pairs = own.iter().zip(&mut residuals[line(frame)]);
                    for (out, (x, residual)) in guides[line(frame)].iter_mut().zip(pairs) {
                        let leak = leak * *residual;
                        (*out, *residual) = (x * scale + leak, *residual - leak);
                    }
                    let whole = line(frame).start..line(frame).start + layout.shape.width;
                    let features = &mut features[whole.clone()];
                    let below = &guide[layout.source(frame, row + side - 1)];
                    for column in width..whole.len() {
                        let (to, from) =
                            (whole.start + column, whole.start + mirror(column, width));
                        (guides[to], residuals[to]) = (guides[from], residuals[from]);
                    }
                    describe(features, [own, below], side, gain);
                }
            })
        });
    }
}

/// Writes `gain` times four times the mean of each square of `side` 1 or 2 that starts in the first of two `rows`.
#[inline(always)]
fn describe(features: &mut [i16], [own, below]: [&[f32]; 2], side: usize, gain: f32) {
    // Adding 1.5·2²³ leaves the nearest whole number in the low bits.
    let whole = |sum: f32| (gain * sum + 12_582_912.0).to_bits() as i16;
    let squares = own.iter().zip(below).zip(own[side - 1..].iter().zip(&below[side - 1..]));
    for (feature, ((a, b), (c, d))) in features.iter_mut().zip(squares) {
        *feature = whole((a + b) + (c + d));
    }
    let pair = |column| own[mirror(column, own.len())] + below[mirror(column, own.len())];
    for (column, feature) in features.iter_mut().enumerate().skip(own.len() + 1 - side) {
        *feature = whole(pair(column) + pair(column + side - 1));
    }
}

/// Shares out anew the `residuals` of one row of one exposure, in proportion to each pixel's uncertainty d.
///
/// A projection leaves rₜ = maskₜ·q at a pixel. Turning that into Cr·rᵀr/rᵀCr changes no reading,
/// and is the projection for errors of covariance C = diag(d) − `motion`·ddᵀ/Σd.
#[inline(always)]
fn apportion(
    round: &Round,
    residuals: &mut [f32],
    frames: std::ops::Range<usize>,
    row: usize,
    (uncertainty, floor): (&[f32], f32),
) {
    let (layout, motion, relaxation) = (&round.layout, round.motion, round.settings.relaxation);
    let open_gain = if relaxation > 1.0 { OPEN_GAIN / relaxation } else { 1.0 };
    let nearly_all = 0.9 * frames.len() as f32;
    for column in (0..layout.scene.width).step_by(SPAN) {
        let (mut plain, mut weighted) = ([0.0; SPAN], [1e-30; SPAN]);
        let (mut sums, mut totals) = ([0.0; SPAN], [1e-30; SPAN]);
        let mut levels = [0.0; SPAN];
        let len = SPAN.min(layout.scene.width - column);
        let uncertainties = |frame| &uncertainty[layout.source(frame, row)][column..][..len];
        for frame in frames.clone() {
            let (residuals, uncertainties) =
                (&residuals[frame * layout.frame_stride + column..][..len], uncertainties(frame));
            for i in 0..len {
                let (r, d) = (residuals[i], uncertainties[i] + floor);
                levels[i] += r;
                plain[i] += r * r;
                weighted[i] += r * r * d;
                sums[i] += r * d;
                totals[i] += d;
            }
        }
        let steady: [f32; SPAN] = std::array::from_fn(|i| motion * sums[i] / totals[i]);
        let ratios: [f32; SPAN] = std::array::from_fn(|i| {
            let is_open = levels[i] * levels[i] > nearly_all * plain[i];
            let gain = if is_open { open_gain } else { 1.0 };
            gain * plain[i] / (weighted[i] - steady[i] * sums[i])
        });
        for frame in frames.clone() {
            let (residuals, uncertainties) = (
                &mut residuals[frame * layout.frame_stride + column..][..len],
                uncertainties(frame),
            );
            for i in 0..len {
                residuals[i] = (residuals[i] - steady[i]) * (uncertainties[i] + floor) * ratios[i];
            }
        }
    }
}
