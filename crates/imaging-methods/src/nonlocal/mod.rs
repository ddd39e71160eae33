//! `nonlocal`: the best pictures that this library makes, with no training.

mod effort;
pub(crate) mod presets;
pub(crate) mod still;
#[cfg(test)]
mod tests;

pub use effort::Effort;

use cs_solvers::stills::Tv;
use cs_solvers::{GapTv, Projection, ProjectionSolver, Start};
use gmm_recon::mixture::{GmmOffline, Mixture};
use gmm_recon::nonlocal::NonlocalDenoiser;
use spi_core::{LinearOperator, Noise, Reconstructor, Result, TemporalMask};
use std::sync::Arc;

/// [`NonlocalGroups`](gmm_recon::nonlocal::NonlocalGroups) inside [`Projection`], started from
/// [`GmmOffline`] for coded-exposure masks, from [`GapTv`] for any other camera of several frames,
/// and from [`Tv`] for one picture.
///
/// Each round is one step of the progress callback. With a deadline, the rounds that fit still run
/// through the whole schedule, so the picture is a finished one.
///
/// ```
/// use imaging_methods::nonlocal::{Effort, Nonlocal};
/// use spi_core::{LinearOperator, Reconstructor, Shape, TemporalMask, scenes};
/// use std::sync::Arc;
///
/// let shape = Shape::video(8, 48, 48);
/// let camera = Arc::new(TemporalMask::bernoulli(shape, 1)?);
/// let clip = scenes::moving(shape, 2)?;
/// let mut solver = Nonlocal { effort: Effort::Low, ..Nonlocal::default() }.plan(camera.clone())?;
/// let mut frames = vec![0.0; shape.len()];
/// solver.reconstruct(&camera.measure(clip.data())?, &mut frames)?;
/// assert!(imaging_metrics::psnr(clip.data(), &frames, shape, 1.0)? > 27.0);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Nonlocal {
    /// Time against quality.
    pub effort: Effort,
    /// The noise on the readings.
    pub noise: Noise,
    /// A trained prior for the start of a video, in place of the built-in one.
    pub prior: Option<Arc<Mixture>>,
}

impl Nonlocal {
    /// Plans for `operator`.
    ///
    /// `reconstruct` sees one snapshot. Behind coded-exposure masks, `reconstruct_batch` solves up to
    /// eight together and matches patches across them, which helps most in the first and last frame of each.
    pub fn plan(
        &self,
        operator: Arc<dyn LinearOperator>,
    ) -> Result<ProjectionSolver<NonlocalDenoiser>> {
        let (shape, noise) = (operator.scene_shape(), self.noise);
        let masks = TemporalMask::of(&*operator)?.map(Arc::new);
        let (start, (projection, groups)): (Box<dyn Reconstructor>, _) = match &masks {
            Some(masks) => {
                let (prior, grain) = (self.prior.clone(), masks.softness() > 0.0);
                // Behind sharp masks, the rounds gain nothing from a start with more grids.
                let grids = if grain { GmmOffline::default().grids } else { 2 };
                let start = GmmOffline { prior, noise, grain, grids, ..GmmOffline::default() };
                (Box::new(start.plan(masks.clone())?), presets::video(self.effort, masks))
            }
            None if shape.frames > 1 => {
                let start = GapTv { noise, ..GapTv::default() }.plan(operator.clone())?;
                (Box::new(start), presets::frames(self.effort, shape))
            }
            None => {
                let start = Tv { noise, ..Tv::default() }.plan(operator.clone())?;
                (Box::new(start), still::preset(self.effort))
            }
        };
        let operator = masks.map_or(operator, |masks| masks as _);
        Projection { noise, ..projection }.plan(operator, groups.plan(shape)?, Start::From(start))
    }
}
