//! Precomputed inverse Cholesky factors for every block of the survey and every component, so that
//! ranking components needs no factorisation.
//!
//! Each is Q ≈ s·L⁻¹D in 8 bits, where LLᵀ = ΦΛΦᵀ + εI, the diagonal D evens out bright and dim
//! pixels, and s fills the range. A block has one bank of factors for each of a few noise ratios ε.
//!
//! A row of Q is found by back substitution, and each entry is rounded before the next is found, so
//! the later ones make up for it (Babai's nearest plane, 1986). A score is then the exact
//! likelihood of the Gaussian that Q stands for.

use super::batch::Batch;
use super::grid::Corner;
use super::kernels::{self, Column, LANES, Offsets, PANEL, panel_start};
use super::prior::Mixture;
use super::snapshot::Snapshot;
use bytemuck::{cast_slice, cast_slice_mut};
use imaging_kernels::parallel::{self, PerThread};
use imaging_kernels::simd::{Aligned, load, store};
use imaging_kernels::vector::lane_sum;
use pulp::Simd;
use rayon::prelude::*;
use std::array::from_fn;

/// The components of a prior that has a table.
pub const COMPONENTS: usize = 32;
/// The side of its blocks. For the same time, 6 gives a better picture than 8.
pub const SIDE: usize = 6;
const PIXELS: usize = SIDE * SIDE;
/// The entries of a triangular factor.
const ENTRIES: usize = PIXELS * (PIXELS + 1) / 2;
/// The bytes of a bank: each entry with the components side by side.
const BANK: usize = ENTRIES * COMPONENTS;
/// Each bank's noise variance, as a share of the variance of an average reading at unit contrast.
const NOISE_RATIOS: [f32; 3] = [0.0, 0.003, 0.04];
/// A block moves up a bank where noise is more than this share of its readings' energy.
const NOISE_SHARES: [f32; 2] = [0.004, 0.1];
/// The greatest entry on Q's diagonal. Others may be a little greater, up to 127.
const PEAK: f32 = 100.0;
/// D² is a pixel's Σₜ mask² plus this, so that the noise of a nearly dark one is not magnified.
const LEAST_ENERGY: f32 = 0.01;

/// The factors for one camera.
#[derive(Debug)]
pub struct Table {
    banks: usize,
    /// Blocks × banks × entries × components.
    entries: Vec<i8>,
    /// log det Q over the lit pixels, as blocks × banks.
    log_determinants: Vec<[f32; COMPONENTS]>,
    blocks: Vec<Block>,
}

/// What a block's masks give each of its pixels.
#[derive(Debug)]
struct Block {
    /// Σₜ mask.
    exposures: [f32; PIXELS],
    /// D⁻¹; 0 where no mask opens.
    gains: [f32; PIXELS],
    lit: f32,
}

impl Block {
    fn new(snapshot: &Snapshot, [row, column]: Corner) -> Self {
        let (frames, width) = (snapshot.area.frames, snapshot.area.width);
        let masks = |p: usize| {
            snapshot.masks[((row + p / SIDE) * width + column + p % SIDE) * frames..][..frames]
                .iter()
        };
        let gains: [f32; PIXELS] =
            from_fn(|p| match masks(p).map(|mask| mask * mask).sum::<f32>() {
                0.0 => 0.0,
                energy => (energy + LEAST_ENERGY).sqrt().recip(),
            });
        let lit = gains.iter().filter(|&&gain| gain > 0.0).count() as f32;
        Self { exposures: from_fn(|p| masks(p).sum()), gains, lit }
    }

    /// Takes the best flat block out of `readings`, and applies D⁻¹. Returns the energy between the two.
    #[inline(always)]
    fn condition(&self, readings: &mut [f32; PIXELS]) -> f32 {
        let dot = |a, b| lane_sum(a, b, |a, b| a * b);
        let length = dot(&self.exposures, &self.exposures) + f32::MIN_POSITIVE;
        let level = lane_sum(&self.exposures, readings, |a, b| a * b) / length;
        for p in 0..PIXELS {
            let rest = readings[p] - level * self.exposures[p];
            readings[p] = if self.gains[p] > 0.0 { rest } else { 0.0 };
        }
        let energy = lane_sum(readings, readings, |a, b| a * b);
        readings.iter_mut().zip(&self.gains).for_each(|(reading, gain)| *reading *= gain);
        energy
    }
}

impl Table {
    /// Plans every bank if `noisy`, or else the one for clean snapshots; `None` if they do not fit
    /// in `budget` bytes.
    pub fn new(
        prior: &Mixture,
        snapshot: &Snapshot,
        offsets: &Offsets,
        corners: &[Corner],
        noisy: bool,
        budget: usize,
    ) -> Option<Self> {
        let banks = if noisy { NOISE_RATIOS.len() } else { 1 };
        let bytes = banks * (BANK + size_of::<[f32; COMPONENTS]>()) + size_of::<Block>();
        if corners.len() > budget / bytes {
            return None;
        }
        let blocks: Vec<_> = corners.iter().map(|&corner| Block::new(snapshot, corner)).collect();
        let mut entries = vec![0; corners.len() * banks * BANK];
        let mut log_determinants = vec![[0.0; COMPONENTS]; corners.len() * banks];
        let workers = PerThread::new(|| Worker::new(offsets));
        let outputs = entries
            .par_chunks_mut(LANES * banks * BANK)
            .zip(log_determinants.par_chunks_mut(LANES * banks));
        let groups = corners.par_chunks(LANES).zip(blocks.par_chunks(LANES)).zip(outputs);
        parallel::for_each(usize::MAX, groups, |((corners, blocks), (entries, logs))| {
            let problem = (prior, snapshot, offsets);
            plan_group(&mut workers.lock(), problem, corners, blocks, entries, logs);
        });
        Some(Self { banks, entries, log_determinants, blocks })
    }

    /// Whether the banks reach the noise of the `snapshot`.
    pub fn suits(&self, snapshot: &Snapshot) -> bool {
        // Noise of a thousandth of the brightness matters in none but the flattest blocks.
        self.banks > 1 || snapshot.variance < 1e-6 * (snapshot.area.frames as f32 / 2.0).powi(2)
    }

    /// Scores the blocks at `corners`, which are numbers `first..`.
    pub fn score(&self, snapshot: &Snapshot, first: usize, corners: &[Corner], scores: &mut [f32]) {
        imaging_kernels::vectorized!(for ((&[row, column], scores), number) in
            corners.iter().zip(scores.as_chunks_mut::<COMPONENTS>().0).zip(first..)
        {
            let (block, mut readings) = (&self.blocks[number], [0.0; PIXELS]);
            for (r, line) in readings.chunks_exact_mut(SIDE).enumerate() {
                let start = (row + r) * snapshot.area.width + column;
                line.copy_from_slice(&snapshot.readings[start..][..SIDE]);
            }
            let (energy, noise) = (block.condition(&mut readings), block.lit * snapshot.variance);
            let louder = NOISE_SHARES.iter().filter(|&&share| noise > share * energy).count();
            let bank = number * self.banks + louder.min(self.banks - 1);
            let misfits = misfits(self.entries[bank * BANK..][..BANK].as_chunks().0, &readings);
            for k in 0..COMPONENTS {
                let fit = 0.5 * block.lit * quick_ln(misfits[k] + 1e-20);
                scores[k] = self.log_determinants[bank][k] - fit;
            }
        });
    }
}

/// |Q·`readings`|² for every component.
#[pulp::with_simd(misfits = imaging_kernels::simd::arch())]
#[inline(always)]
fn misfits_with<S: Simd>(
    simd: S,
    entries: &[[i8; COMPONENTS]],
    readings: &[f32; PIXELS],
) -> [f32; COMPONENTS] {
    let (mut misfits, mut entries) = ([0.0; COMPONENTS], entries);
    for len in 1..=PIXELS {
        let row;
        (row, entries) = entries.split_at(len);
        let mut sums = [0.0; COMPONENTS];
        for (entry, &reading) in row.iter().zip(readings) {
            let mut values = [0.0; COMPONENTS];
            for k in 0..COMPONENTS {
                values[k] = f32::from(entry[k]);
            }
            for k in (0..COMPONENTS).step_by(S::F32_LANES) {
                let (value, sum) = (load::<S>(&values, k), load::<S>(&sums, k));
                store::<S>(&mut sums, k, simd.mul_add_e_f32s(value, simd.splat_f32s(reading), sum));
            }
        }
        for k in 0..COMPONENTS {
            misfits[k] += sums[k] * sums[k];
        }
    }
    misfits
}

/// ln x to within 2·10⁻⁴ for a normal x > 0, in operations that vectorise.
#[inline(always)]
fn quick_ln(x: f32) -> f32 {
    let exponent = (x.to_bits() as i32 - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    exponent as f32 * std::f32::consts::LN_2 + s * (2.0 + s * s * (2.0 / 3.0))
}

/// Room to plan one block in each lane.
struct Worker {
    batch: Batch,
    gram: Aligned,
    /// D⁻¹ and Q.
    gains: Aligned,
    rounded: Aligned,
    /// The last four components' entries, a byte each, as banks × entries × lanes.
    packed: Aligned,
}

impl Worker {
    fn new(offsets: &Offsets) -> Self {
        let triangle = || Aligned::zeros(LANES * offsets.triangle_len());
        Self {
            batch: Batch::new(offsets),
            gram: triangle(),
            gains: Aligned::zeros(LANES * PIXELS),
            rounded: triangle(),
            packed: Aligned::zeros(NOISE_RATIOS.len() * ENTRIES * LANES),
        }
    }
}

/// Adding this to a small float rounds it, and leaves the integer in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

#[pulp::with_simd(plan_group = imaging_kernels::simd::arch())]
#[inline(always)]
fn plan_group_with<S: Simd>(
    simd: S,
    worker: &mut Worker,
    problem: (&Mixture, &Snapshot, &Offsets),
    corners: &[Corner],
    blocks: &[Block],
    entries: &mut [i8],
    logs: &mut [[f32; COMPONENTS]],
) {
    let (Worker { batch, gram, gains, rounded, packed }, lanes) = (worker, S::F32_LANES);
    let ((prior, snapshot, offsets), banks) = (problem, logs.len() / corners.len());
    let gram = &mut gram[..lanes * offsets.triangle_len()];
    let outputs = entries.chunks_mut(lanes * banks * BANK).zip(logs.chunks_mut(lanes * banks));
    for ((corners, blocks), (entries, logs)) in
        corners.chunks(lanes).zip(blocks.chunks(lanes)).zip(outputs)
    {
        batch.gather(simd, prior, snapshot, offsets, corners);
        for (lane, block) in blocks.iter().enumerate() {
            (0..PIXELS).for_each(|p| gains[p * lanes + lane] = block.gains[p]);
        }
        for k in 0..COMPONENTS {
            batch.gram(simd, prior, k, offsets);
            gram.copy_from_slice(&batch.matrix[..gram.len()]);
            for (bank, packed) in packed.chunks_mut(ENTRIES * lanes).enumerate().take(banks) {
                batch.matrix[..gram.len()].copy_from_slice(gram);
                batch.factor(simd, prior.scaling, offsets, NOISE_RATIOS[bank]);
                let inverse = cast_slice_mut(rounded).as_chunks_mut().0;
                let log = round_inverse(simd, batch.matrix::<S>(), cast_slice(gains), inverse);
                logs.chunks_mut(banks).zip(log).for_each(|(logs, log)| logs[bank][k] = log);
                pack(simd, inverse, cast_slice_mut(packed));
                if k % 4 < 3 {
                    continue;
                }
                for (lane, entries) in entries.chunks_mut(banks * BANK).enumerate() {
                    let entries: &mut [[u8; 4]] =
                        cast_slice_mut(&mut entries[bank * BANK..][..BANK]);
                    let pairs = entries
                        .chunks_exact_mut(COMPONENTS / 4)
                        .zip(cast_slice::<_, u32>(packed).chunks_exact(lanes));
                    pairs.for_each(|(entry, words)| entry[k / 4] = words[lane].to_be_bytes());
                }
            }
        }
    }
}

/// Shifts each entry of the `rounded` factor into its word of `packed`, row by row.
#[inline(always)]
fn pack<S: Simd>(simd: S, rounded: &[Column<S>], packed: &mut [S::u32s]) {
    let (mut words, byte) = (packed.iter_mut(), simd.splat_u32s(0xff));
    for i in 0..PIXELS {
        for (column, word) in rounded[panel_start(i / PANEL)..][..=i].iter().zip(&mut words) {
            let bits = simd.add_f32s(column[i % PANEL], simd.splat_f32s(ROUNDER));
            let earlier = simd.wrapping_dyn_shl_u32s(*word, simd.splat_u32s(8));
            *word = simd.or_u32s(earlier, simd.and_u32s(simd.transmute_u32s_f32s(bits), byte));
        }
    }
}

/// Writes Q for the Cholesky `factor` and D⁻¹ = `gains`, and returns log det Q over the lit pixels.
#[inline(always)]
fn round_inverse<S: Simd>(
    simd: S,
    factor: &[Column<S>],
    gains: &[S::f32s],
    inverse: &mut [Column<S>],
) -> [f32; LANES] {
    let [zero, one, most, rounder] = [0.0, 1.0, 127.0, ROUNDER].map(|value| simd.splat_f32s(value));
    let at = |i: usize, j: usize| factor[panel_start(i / PANEL) + j][i % PANEL];
    // One over each pivot of D⁻¹L, and 0 at an unlit pixel.
    let (mut reciprocals, mut peak) = ([zero; PIXELS], simd.splat_f32s(1e-20));
    for j in 0..PIXELS {
        let lit = simd.greater_than_f32s(gains[j], zero);
        reciprocals[j] = simd.select_f32s(lit, simd.div_f32s(at(j, j), gains[j]), zero);
        peak = simd.max_f32s(peak, reciprocals[j]);
    }
    let scale = simd.div_f32s(simd.splat_f32s(PEAK), peak);
    let (mut column, mut determinants) = ([zero; PIXELS], [1.0f64; LANES]);
    for j in (0..PIXELS).rev() {
        for m in j + 1..PIXELS {
            column[m] = simd.mul_f32s(simd.mul_f32s(at(m, j), gains[m]), reciprocals[j]);
        }
        for panel in j / PANEL..PIXELS / PANEL {
            let rows = &mut inverse[panel_start(panel)..panel_start(panel + 1)];
            let mut sums = [zero; PANEL];
            for (known, &entry) in rows[j + 1..].iter().zip(&column[j + 1..]).rev() {
                for r in 0..PANEL {
                    sums[r] = simd.negate_mul_add_e_f32s(known[r], entry, sums[r]);
                }
            }
            if panel == j / PANEL {
                sums[j % PANEL] = simd.max_f32s(simd.mul_f32s(scale, reciprocals[j]), one);
            }
            for r in 0..PANEL {
                let bounded = simd.min_f32s(simd.max_f32s(sums[r], simd.neg_f32s(most)), most);
                rows[j][r] = simd.sub_f32s(simd.add_f32s(bounded, rounder), rounder);
            }
        }
        let pivots = kernels::lanes::<S>(inverse[panel_start(j / PANEL) + j][j % PANEL]);
        (0..S::F32_LANES).for_each(|lane| determinants[lane] *= f64::from(pivots[lane]));
    }
    from_fn(|lane| if lane < S::F32_LANES { determinants[lane].ln() as f32 } else { 0.0 })
}
