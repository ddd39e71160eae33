//! A Gaussian for each group of similar patches, learned from the scene itself.
//!
//! For each reference patch of the guide x, the K nearest patches in space and time form a group. X and V
//! hold their pixels from x and from the noisy picture, one patch a column, each less its mean column.
//! The estimate is V's mean plus one of two Wiener filters, with τ as [`GroupFilter`] gives it:
//!
//! - within patches, X(XᵀX + KτI)⁻¹XᵀV, as in non-local Bayes (Lebrun, Buades and Morel 2013);
//! - across them, V(XᵀX + KτI)⁻¹XᵀX, as in NL-Ridge (Herbreteau and Kervrann 2022).
//!
//! Overlapping estimates are averaged. Both filters need a guide that is cleaner than the noisy
//! picture, as a projection solver has.
//!
//! ```
//! use gmm_recon::nonlocal::NonlocalGroups;
//! use spi_core::{Denoiser, Shape, noise, scenes};
//!
//! let shape = Shape::video(4, 40, 48);
//! let clean = scenes::moving(shape, 1)?.into_data();
//! let (mut noisy, mut estimate) = (clean.clone(), clean.clone());
//! noise::add_gaussian(&mut noisy, 0.1, 2)?;
//! noise::add_gaussian(&mut estimate, 0.02, 3)?;
//! NonlocalGroups::video().plan(shape)?.denoise(&noisy, 0.1, &mut estimate)?;
//! assert!(imaging_metrics::psnr(&clean, &estimate, shape, 1.0)? > 30.0);
//! # Ok::<(), spi_core::Error>(())
//! ```

mod average;
mod group;
mod lanes;
mod layout;
mod matrix;
mod round;
mod runs;
mod search;
mod select;
mod settings;
#[cfg(test)]
mod tests;
mod tile;
mod volume;

pub use settings::{GroupFilter, NonlocalGroups, Opening};

use average::Tallies;
use imaging_kernels::parallel;
use rayon::prelude::*;
use round::Round;
use spi_core::{Denoiser, Result, Shape, check};
use tile::Tile;
use volume::Volume;

impl NonlocalGroups {
    /// Checks the settings and allocates, about 40 bytes a pixel, for scenes of `shape`.
    pub fn plan(self, shape: Shape) -> Result<NonlocalDenoiser> {
        self.check()?;
        let round = Round::new(self, shape.checked("scene")?);
        Shape::vector(round.layout.len()).checked("padded scene")?;
        let tiles = Tile::grid(&self, &round.layout);
        let (mut volume, mut tallies) = (Volume::default(), Tallies::default());
        volume.reserve(&round.layout);
        tallies.reserve(&round.layout);
        Ok(NonlocalDenoiser { shape, round, volume, tiles, tallies })
    }
}

/// A planned [`NonlocalGroups`].
///
/// It also takes several scenes end to end, and then matches patches across them. The first call
/// with more scenes than before allocates.
pub struct NonlocalDenoiser {
    shape: Shape,
    round: Round,
    volume: Volume,
    tiles: Vec<Vec<Tile>>,
    tallies: Tallies,
}

impl std::fmt::Debug for NonlocalDenoiser {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("NonlocalDenoiser").field(&self.shape).field(&self.round.settings).finish()
    }
}

impl Denoiser for NonlocalDenoiser {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn denoise(&mut self, noisy: &[f32], sigma: f32, estimate: &mut [f32]) -> Result<()> {
        let scenes = (noisy.len() / self.shape.len()).max(1);
        let shape = Shape { frames: scenes * self.shape.frames, ..self.shape };
        check::length("noisy scene", noisy, shape.len())?;
        check::length("estimate", estimate, shape.len())?;
        check::non_negative("sigma", sigma)?;
        if sigma < f32::MIN_POSITIVE {
            estimate.copy_from_slice(noisy);
            return Ok(());
        }
        let Self { round, volume, tiles, tallies, .. } = self;
        round.prepare(shape);
        Shape::vector(round.layout.len()).checked("padded scenes")?;
        volume.reserve(&round.layout);
        tallies.reserve(&round.layout);
        volume.load(round, noisy, estimate, sigma);
        // A group costs as much as a hundred passes over its pixels.
        let work = 100 * shape.len();
        parallel::for_each(work, tiles.par_iter_mut().with_max_len(1), |tiles| {
            let tiles = tiles.par_iter_mut().with_max_len(1);
            parallel::for_each(work, tiles, |tile| tile.run(round, volume));
        });
        tallies.count(round, tiles);
        tallies.average(round, tiles, volume, sigma, estimate);
        round.number += 1;
        Ok(())
    }

    fn reset(&mut self) {
        self.round.number = 0;
    }

    fn fork(&self) -> Option<Self> {
        self.round.settings.plan(self.shape).ok()
    }
}
