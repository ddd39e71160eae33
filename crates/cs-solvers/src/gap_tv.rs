//! Projection with total variation.

use crate::problem::Problem;
use crate::{Chambolle, ChambolleDenoiser, Projection, ProjectionSolver, Start};
use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;
use spi_core::{Denoiser, LinearOperator, Noise, Result, Shape, check};
use std::sync::Arc;

/// GAP-TV (Yuan 2016): [`Projection`] with two [`Chambolle`] iterations a round.
///
/// The dual field carries over from round to round, while the TV weight falls from 13 to 0.07 times the
/// scene's root mean square, or from 6 to 0.1 for one picture. It begins at [`Start::Still`].
/// The crate's front page has an example.
///
/// Each round also draws neighbouring frames a little towards each other, which gives the same
/// picture in three quarters of the rounds. With more than 32 frames it draws them further.
///
/// A coded-exposure scene of over a million values is solved as overlapping tiles that fit the cache.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GapTv {
    /// Rounds to run. By default 1.5T + 3, and at least 12, for T frames; 40 for one picture.
    pub rounds: Option<usize>,
    /// ε. With TV weight λ, a gradient of length g costs g − ελ·ln(1 + g/(ελ)): its square while it is
    /// small, so that gentle slopes do not turn into stairs. With 0 it is plain TV.
    pub smoothing: f32,
    /// The noise on the readings, as for [`Projection::noise`].
    pub noise: Noise,
}

impl Default for GapTv {
    fn default() -> Self {
        Self { rounds: None, smoothing: 0.3, noise: Noise::Estimated }
    }
}

impl GapTv {
    /// Plans for `operator`.
    pub fn plan(
        self,
        operator: Arc<dyn LinearOperator>,
    ) -> Result<ProjectionSolver<impl Denoiser + use<>>> {
        check::non_negative("smoothing", self.smoothing)?;
        let frames = operator.scene_shape().frames;
        // The settings for video were tuned on training clips and laboratory targets.
        let (rounds, [first_sigma, last_sigma], momentum) =
            match frames > 1 || operator.coded_exposure().is_some() {
                true => ((3 * frames / 2 + 3).max(12), [13.0, 0.07], 0.58),
                false => (40, [6.0, 0.1], 0.35),
            };
        // Over many frames, motion passes for noise in every block of a snapshot.
        let length = (frames as f32 / LONG as f32).max(1.0);
        let projection = Projection {
            rounds: self.rounds.unwrap_or(rounds),
            first_sigma,
            last_sigma,
            momentum,
            final_projection: true,
            damping: 0.5 / length.powi(3),
            noise: self.noise,
            ..Projection::default()
        };
        let problem = Problem::new(operator, Start::Still, self.noise)?.in_tiles()?;
        let mut denoiser = Chambolle::fixed(2).plan(problem.part().scene)?;
        denoiser.smoothing = self.smoothing;
        let (share, limit) = ((0.085 + 0.14 * (length - 1.0)).min(0.5), 0.027 * length.powi(3));
        projection.plan_parts(problem, Steadied { denoiser, share, limit, first: 0 })
    }
}

/// With more frames than this, a snapshot says too little about each for it to be denoised alone.
const LONG: usize = 32;

/// Denoises each frame, and then moves it by `share` of the way to a neighbour, but by no more
/// than `limit` times σ, which spares moving edges.
struct Steadied {
    denoiser: ChambolleDenoiser,
    share: f32,
    limit: f32,
    /// The first frame of the first pair: 0 and 1 in turn.
    first: usize,
}

impl Denoiser for Steadied {
    fn shape(&self) -> Shape {
        self.denoiser.shape()
    }

    fn denoise(&mut self, noisy: &[f32], sigma: f32, estimate: &mut [f32]) -> Result<()> {
        self.denoiser.denoise(noisy, sigma, estimate)?;
        let (pixels, share, most) = (self.shape().frame_len(), self.share, self.limit * sigma);
        let (values, pairs) = (estimate.len(), &mut estimate[self.first * pixels..]);
        parallel::for_each(values, pairs.par_chunks_exact_mut(2 * pixels), |pair| {
            let (earlier, later) = pair.split_at_mut(pixels);
            vectorized!(for (earlier, later) in earlier.iter_mut().zip(later) {
                let flow = share * (*later - *earlier);
                let flow = if flow > most { most } else { flow };
                let flow = if flow < -most { -most } else { flow };
                (*earlier, *later) = (*earlier + flow, *later - flow);
            })
        });
        self.first = 1 - self.first;
        Ok(())
    }

    fn reset(&mut self) {
        self.first = 0;
        self.denoiser.reset();
    }

    fn fork(&self) -> Option<Self> {
        Some(Self { denoiser: self.denoiser.fork()?, ..*self })
    }
}
