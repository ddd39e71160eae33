//! The two steps of EM, in storage that is allocated once.

use super::prior::{Layout, Mixture, Scaling};
use super::seeding::Seeding;
use imaging_kernels::algebra::{Accum, Whitening, columns, columns_mut, multiply_into};
use imaging_kernels::parallel::{self, PerThread};
use imaging_kernels::simd::Aligned;
use imaging_kernels::vector::lane_sum;
use imaging_kernels::vectorized;
use rayon::prelude::*;
use spi_core::Shape;
use std::sync::Arc;

/// Patches multiplied at once.
const CHUNK: usize = 192;
/// Rows of a triangle that are multiplied as one full rectangle.
const STRIP: usize = 64;
/// Responsibilities below this are left out of the M-step. In hundreds of dimensions that is
/// nearly all but one of a patch's.
const NEGLIGIBLE: f32 = 1e-6;

/// What is added to each covariance.
#[derive(Debug, Clone, Copy)]
pub struct Regularizer<'a> {
    /// Added to the diagonal.
    pub ridge: f32,
    /// A d × d matrix, of which a component of n patches gets `share` + `pseudo_patches` / n.
    pub background: &'a [f32],
    pub share: f32,
    pub pseudo_patches: f32,
}

/// One Gaussian being fitted.
#[derive(Debug, Clone)]
pub struct Component {
    pub weight: f32,
    pub mean: Vec<f32>,
    /// Only the lower triangle, column-major, counts.
    pub covariance: Vec<f32>,
    whitener: Vec<f32>,
    /// log λ − log det L − (d/2) log 2π.
    constant: f64,
}

#[derive(Debug)]
struct Worker {
    centred: Aligned,
    strip: Aligned,
    sums: Vec<f64>,
    whitening: Whitening,
}

/// A mixture being fitted to at most a planned number of patches.
#[derive(Debug, Clone)]
pub struct Trainer {
    block: Shape,
    scaling: Scaling,
    pub components: Vec<Component>,
    /// Patches × components.
    responsibilities: Vec<f32>,
    /// Each patch's log-likelihood and index.
    fits: Vec<(f64, usize)>,
    seeding: Seeding,
    workers: Arc<PerThread<Worker>>,
}

impl Trainer {
    pub fn new(block: Shape, scaling: Scaling, components: usize, patches: usize) -> Self {
        let len = block.len();
        let component = |_| Component {
            weight: 0.0,
            mean: vec![0.0; len],
            covariance: vec![0.0; len * len],
            whitener: vec![0.0; len * len],
            constant: 0.0,
        };
        Self {
            block,
            scaling,
            components: (0..components).map(component).collect(),
            responsibilities: Vec::with_capacity(patches * components),
            fits: Vec::with_capacity(patches),
            seeding: Seeding::new(patches, components),
            workers: Arc::new(PerThread::new(|| Worker {
                centred: Aligned::zeros(CHUNK * len),
                strip: Aligned::zeros(CHUNK * STRIP),
                sums: vec![0.0; len.max(CHUNK * components)],
                whitening: Whitening::new(len),
            })),
        }
    }

    /// Gives each patch to one component, by k-means.
    pub fn seed(&mut self, patches: &[f32], seed: u64) {
        self.seeding.cluster(patches, self.block, self.scaling, seed);
        self.responsibilities.clear();
        self.fits.clear();
        for (index, &(cluster, distance)) in self.seeding.nearest.iter().enumerate() {
            self.responsibilities
                .extend((0..self.components.len()).map(|k| f32::from(k == cluster)));
            self.fits.push((-f64::from(distance), index));
        }
    }

    /// The E-step. Returns the mean log-likelihood of `patches`.
    pub fn expect(&mut self, patches: &[f32]) -> f64 {
        let (len, components) = (self.block.len(), self.components.len());
        let count = patches.len() / len;
        parallel::for_each(usize::MAX, self.components.par_iter_mut(), |component| {
            component.factor(&mut self.workers.lock().whitening)
        });
        self.responsibilities.resize(count * components, 0.0);
        self.fits.resize(count, (0.0, 0));
        let outputs = self
            .responsibilities
            .par_chunks_mut(CHUNK * components)
            .zip(self.fits.par_chunks_mut(CHUNK));
        let chunks = outputs.zip(patches.par_chunks(CHUNK * len)).enumerate();
        parallel::for_each(usize::MAX, chunks, |(chunk, ((responsibilities, fits), patches))| {
            let worker = &mut *self.workers.lock();
            for (k, component) in self.components.iter().enumerate() {
                component.log_densities(patches, worker, k, components);
            }
            let rows = responsibilities
                .chunks_exact_mut(components)
                .zip(worker.sums.chunks_exact(components));
            for (((shares, logs), fit), index) in rows.zip(fits).zip(chunk * CHUNK..) {
                let best = logs.iter().copied().fold(f64::MIN, f64::max);
                let total = best + logs.iter().map(|log| (log - best).exp()).sum::<f64>().ln();
                shares
                    .iter_mut()
                    .zip(logs)
                    .for_each(|(share, log)| *share = (log - total).exp() as f32);
                *fit = (total, index);
            }
        });
        self.fits.iter().map(|fit| fit.0).sum::<f64>() / count as f64
    }

    /// The M-step.
    pub fn maximize(&mut self, patches: &[f32], regularizer: Regularizer) {
        self.refill_empty();
        let (components, centred) = (self.components.len(), self.scaling == Scaling::Contrast);
        let all = self.components.par_iter_mut().enumerate().with_max_len(1);
        parallel::for_each(usize::MAX, all, |(k, component)| {
            let shares = self.responsibilities[k..].iter().step_by(components).copied();
            let members = patches
                .chunks_exact(self.block.len())
                .zip(shares)
                .filter(|&(_, share)| share > NEGLIGIBLE);
            let total = component.gather(members, centred, &mut self.workers.lock());
            component.weight = (total / self.fits.len() as f32).max(f32::MIN_POSITIVE);
            component.regularize(total, regularizer);
        });
    }

    /// Gives each component that has less than one patch a run of the worst explained patches.
    fn refill_empty(&mut self) {
        let components = self.components.len();
        let run = (self.fits.len() / (4 * components)).max(1);
        let mut used = 0;
        for k in 0..components {
            let mut total = 0.0;
            let mut shares = self.responsibilities[k..].iter().step_by(components);
            if shares.all(|share| {
                total += share;
                total < 1.0
            }) {
                self.fits.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                for &(_, index) in self.fits.iter().skip(used).take(run) {
                    let shares = &mut self.responsibilities[index * components..][..components];
                    shares.fill(0.0);
                    shares[k] = 1.0;
                }
                used += run;
            }
        }
    }

    /// A mixture of the right size for [`Self::export`].
    pub fn blank(&self) -> Mixture {
        let (len, components) = (self.block.len(), self.components.len());
        Mixture {
            layout: Layout { block: self.block, stationary: false },
            scaling: self.scaling,
            weights: vec![1.0 / components as f32; components],
            means: vec![0.0; components * len],
            tables: vec![0.0; components * len * len],
            spectra: None,
        }
    }

    /// Writes the fit into `prior`, for patches that were divided by `unit`.
    pub fn export(&self, unit: f32, prior: &mut Mixture) {
        let (len, layout) = (self.block.len(), prior.layout);
        // A block's level is only estimated before the prior is applied, so it needs some freedom.
        let level = f32::from(self.scaling == Scaling::Contrast);
        let tables = prior.tables.par_chunks_mut(len * len).zip(&self.components);
        parallel::for_each(usize::MAX, tables, |(table, component)| {
            layout.visit(|row, column, place| {
                table[place] = (component.covariance[row * len + column] + level) * unit * unit;
            });
        });
        for ((component, weight), mean) in
            self.components.iter().zip(&mut prior.weights).zip(prior.means.chunks_mut(len))
        {
            *weight = component.weight;
            mean.iter_mut().zip(&component.mean).for_each(|(to, from)| *to = from * unit);
        }
    }
}

impl Component {
    /// Inverts the Cholesky factor, raising the diagonal if rounding has made that necessary.
    fn factor(&mut self, whitening: &mut Whitening) {
        let len = self.mean.len();
        let peak = self.covariance.iter().fold(1e-20, |peak, value| value.abs().max(peak));
        let mut lift = 1e-6 * peak;
        // The loop ends at the latest when the diagonal dominates.
        let log_determinant = loop {
            match whitening.invert_factor(&self.covariance, &mut self.whitener) {
                Some(log) => break log,
                None if lift.is_finite() => {
                    self.covariance.iter_mut().step_by(len + 1).for_each(|value| *value += lift)
                }
                None => break f64::MAX,
            }
            lift *= 10.0;
        };
        self.constant = f64::from(self.weight).ln()
            - log_determinant
            - 0.5 * len as f64 * std::f64::consts::TAU.ln();
    }

    /// Writes log λN(x | μ, Λ) of each patch into column `k` of the worker's sums.
    fn log_densities(&self, patches: &[f32], worker: &mut Worker, k: usize, components: usize) {
        let len = self.mean.len();
        let (count, centred) = (patches.len() / len, &mut worker.centred[..patches.len()]);
        vectorized!(for (centred, patch) in
            centred.chunks_exact_mut(len).zip(patches.chunks_exact(len))
        {
            for ((centred, value), mean) in centred.iter_mut().zip(patch).zip(&self.mean) {
                *centred = value - mean;
            }
        });
        let mut distances = [0.0f32; CHUNK];
        for first in (0..len).step_by(STRIP) {
            let rows = STRIP.min(len - first);
            let strip = &mut worker.strip[..rows * count];
            let lower = columns(&self.whitener, len).submatrix(first, 0, rows, first + rows);
            let values = columns(centred, len).subrows(0, first + rows);
            multiply_into(columns_mut(strip, rows), Accum::Replace, lower, values);
            vectorized!(
                for (distance, white) in distances.iter_mut().zip(strip.chunks_exact(rows)) {
                    *distance += lane_sum(white, white, |a, b| a * b);
                }
            );
        }
        for (log, distance) in
            worker.sums[k..].iter_mut().step_by(components).zip(&distances[..count])
        {
            // `min` turns NaN into the other operand.
            *log = self.constant - 0.5 * f64::from(distance.min(f32::MAX));
        }
    }

    /// Sets the mean and the scatter matrix of weighted patches, and returns their total weight.
    fn gather<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a [f32], f32)> + Clone,
        zero_mean: bool,
        worker: &mut Worker,
    ) -> f32 {
        let len = self.mean.len();
        let total = members.clone().map(|(_, share)| f64::from(share)).sum::<f64>().max(1e-10);
        if !zero_mean {
            worker.sums.fill(0.0);
            vectorized!(for (patch, share) in members.clone() {
                worker
                    .sums
                    .iter_mut()
                    .zip(patch)
                    .for_each(|(sum, &x)| *sum += f64::from(share * x));
            });
            self.mean
                .iter_mut()
                .zip(&worker.sums)
                .for_each(|(mean, sum)| *mean = (sum / total) as f32);
        }
        self.covariance.fill(0.0);
        let mut members = members.peekable();
        while members.peek().is_some() {
            let mut filled = 0;
            vectorized!(for (centred, (patch, share)) in
                worker.centred.chunks_exact_mut(len).zip(&mut members)
            {
                let root = share.sqrt();
                for ((centred, value), mean) in centred.iter_mut().zip(patch).zip(&self.mean) {
                    *centred = root * (value - mean);
                }
                filled += len;
            });
            let centred = columns(&worker.centred[..filled], len);
            for first in (0..len).step_by(STRIP) {
                let (rows, width) = (len - first, STRIP.min(len - first));
                let sum =
                    columns_mut(&mut self.covariance, len).submatrix_mut(first, first, rows, width);
                let (left, right) = (centred.subrows(first, rows), centred.subrows(first, width));
                multiply_into(sum, Accum::Add, left, right.transpose());
            }
        }
        total as f32
    }

    /// Turns the scatter matrix of `total` patches into a full, regularised covariance.
    fn regularize(&mut self, total: f32, regularizer: Regularizer) {
        let len = self.mean.len();
        for first in (0..len).step_by(16) {
            for column in first..len {
                for row in first..column.min(first + 16) {
                    self.covariance[column * len + row] = self.covariance[row * len + column];
                }
            }
        }
        self.covariance.iter_mut().for_each(|value| *value *= total.recip());
        let share = regularizer.share + regularizer.pseudo_patches / total.max(1.0);
        self.covariance
            .iter_mut()
            .zip(regularizer.background)
            .for_each(|(value, b)| *value += share * b);
        self.covariance.iter_mut().step_by(len + 1).for_each(|value| *value += regularizer.ridge);
    }
}
