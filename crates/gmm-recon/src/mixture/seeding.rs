//! Where EM starts: k-means on a few numbers that say how each patch is oriented and moves.

use super::prior::Scaling;
use imaging_kernels::vector::lane_sum;
use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;
use spi_core::Shape;
use spi_core::random::Random;

const FEATURES: usize = 16;
const ROUNDS: usize = 10;
type Features = [f32; FEATURES];

/// Room to cluster patches.
#[derive(Debug, Clone)]
pub struct Seeding {
    features: Vec<Features>,
    /// The nearest centre to each patch, and its squared distance.
    pub nearest: Vec<(usize, f32)>,
    centres: Vec<Features>,
    counts: Vec<f32>,
}

impl Seeding {
    pub fn new(patches: usize, clusters: usize) -> Self {
        Self {
            features: Vec::with_capacity(patches),
            nearest: Vec::with_capacity(patches),
            centres: Vec::with_capacity(clusters),
            counts: vec![0.0; clusters],
        }
    }

    /// Sorts `patches` into clusters, from k-means++ centres (Arthur and Vassilvitskii 2007).
    pub fn cluster(&mut self, patches: &[f32], block: Shape, scaling: Scaling, seed: u64) {
        let count = patches.len() / block.len();

        self.features.resize(count, [0.0; FEATURES]);
        let pieces = self.features.par_chunks_mut(256).zip(patches.par_chunks(256 * block.len()));
        parallel::for_each(patches.len(), pieces, |(features, patches)| {
            for (features, patch) in features.iter_mut().zip(patches.chunks(block.len())) {
                *features = match scaling {
                    Scaling::Contrast => vectorized!(structure(patch, block)),
                    _ => outline(patch),
                }
            }
        });
        let mut random = Random::new(seed);
        self.nearest.clear();
        self.nearest.resize(count, (0, f32::MAX));
        self.centres.clear();
        for cluster in 0..self.counts.len() {
            let total: f64 = self.nearest.iter().map(|&(_, distance)| f64::from(distance)).sum();
            let mut left = total * f64::from(random.uniform());
            let drawn = self.nearest.iter().position(|&(_, distance)| {
                left -= f64::from(distance);
                left < 0.0
            });
            self.centres.push(self.features[drawn.unwrap_or(0)]);
            self.assign(cluster);
        }
        for _ in 0..ROUNDS {
            self.counts.fill(0.0);
            for (features, (cluster, distance)) in self.features.iter().zip(&mut self.nearest) {
                self.counts[*cluster] += 1.0;
                let share = self.counts[*cluster].recip();
                self.centres[*cluster]
                    .iter_mut()
                    .zip(features)
                    .for_each(|(c, f)| *c += (f - *c) * share);
                *distance = f32::MAX;
            }
            self.assign(0);
        }
    }

    /// Offers each patch the centres from `first` on.
    fn assign(&mut self, first: usize) {
        let pieces = self.nearest.par_chunks_mut(1024).zip(self.features.par_chunks(1024));
        parallel::for_each(usize::MAX, pieces, |(nearest, features)| {
            vectorized!(for (nearest, features) in nearest.iter_mut().zip(features) {
                for (cluster, centre) in self.centres.iter().enumerate().skip(first) {
                    let mut squares: Features =
                        std::array::from_fn(|i| (features[i] - centre[i]).powi(2));
                    for half in [8, 4, 2, 1] {
                        (0..half).for_each(|i| squares[i] += squares[i + half]);
                    }
                    if squares[0] < nearest.1 {
                        *nearest = (cluster, squares[0]);
                    }
                }
            })
        });
    }
}

/// The means of equal runs of a patch.
fn outline(patch: &[f32]) -> Features {
    let mut features = [0.0; FEATURES];
    for (feature, run) in features.iter_mut().zip(patch.chunks(patch.len().div_ceil(FEATURES))) {
        *feature = run.iter().sum::<f32>() / run.len() as f32;
    }
    features
}

/// The structure tensor of a patch, over its trace, then how rough it is and how much it changes.
#[inline(always)]
fn structure(patch: &[f32], block: Shape) -> Features {
    let Shape { frames, height, width } = block;
    let step = |len: usize, stride: usize| if len > 1 { stride } else { 0 };
    let (right, down, later) = (step(width, 1), step(height, width), step(frames, height * width));
    let mut sums = [[0.0f32; 8]; 6];
    for t in 0..(frames - 1).max(1) {
        for row in 0..(height - 1).max(1) {
            for column in 0..(width - 1).max(1) {
                let i = (t * height + row) * width + column;
                // Sums and differences across each of the four edges of a 2×2×2 cube.
                let edges =
                    [0, down, later, down + later].map(|at| (patch[i + at], patch[i + at + right]));
                let [a, b, c, d] = edges.map(|(left, right)| left + right);
                let x: f32 = edges.iter().map(|(left, right)| right - left).sum();
                let (y, t) = (b + d - a - c, c + d - a - b);
                for (sums, product) in
                    sums.iter_mut().zip([x * x, y * y, t * t, x * y, x * t, y * t])
                {
                    sums[column % 8] += product;
                }
            }
        }
    }
    let [xx, yy, tt, xy, xt, yt] = sums.map(|sums| sums.iter().sum::<f32>() / patch.len() as f32);
    let trace = xx + yy + tt + 1e-6;
    let mut features = [0.0; FEATURES];
    let root = std::f32::consts::SQRT_2;
    features[..6]
        .copy_from_slice(&[xx, yy, tt, root * xy, root * xt, root * yt].map(|sum| sum / trace));
    features[6] =
        0.15 * (trace / (lane_sum(patch, patch, |a, b| a * b) / patch.len() as f32 + 1e-6)).ln();
    features[7] = 0.15 * (tt / trace + 1e-3).ln();
    features
}
