//! The mixture that keeps up with a camera.

use super::offline::MixtureSolver;
use super::posterior::Posterior;
use super::prior::Mixture;
use super::search::Search;
use super::table::SIDE;
use spi_core::{LinearOperator, Noise, Result, Shape, TemporalMask};
use std::sync::Arc;

/// `gmm-live`: the built-in mixture, cut down to keep up with a camera, one snapshot at a time.
///
/// Nearly all the work of a mixture goes into finding out which component suits a block. Here that
/// is planned once for the masks, as a table of 8-bit Cholesky factors. A snapshot is scored in one
/// pass over the table, and Eq. 8 is solved only for the winners, at the snapshot's own noise level.
///
/// ```
/// use gmm_recon::mixture::GmmLive;
/// use spi_core::{LinearOperator, Reconstructor, Shape, TemporalMask, scenes};
/// use std::sync::Arc;
///
/// let shape = Shape::video(8, 48, 48);
/// let camera = Arc::new(TemporalMask::bernoulli(shape, 1)?);
/// let mut method = GmmLive::default().plan(camera.clone())?;
/// let mut frames = vec![0.0; shape.len()];
/// for scene in scenes::moving(Shape::video(24, 48, 48), 2)?.data().chunks(shape.len()) {
///     method.reconstruct(&camera.measure(scene)?, &mut frames)?;
///     assert!(imaging_metrics::psnr(scene, &frames, shape, 1.0)? > 23.0);
/// }
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct GmmLive {
    /// Shifted grids of blocks, from 1 to 64. More are better and slower.
    pub grids: usize,
    /// The noise on the readings.
    pub noise: Noise,
    /// The most bytes for the table. It takes 1.8 kB a pixel, or a third of that if the noise is given
    /// as 0, so the default holds that of 1024×1024 pixels. Where it does not fit, its scores are
    /// computed for each snapshot, which is as good and takes about three times as long.
    pub memory: usize,
}

impl Default for GmmLive {
    fn default() -> Self {
        Self { grids: 2, noise: Noise::Estimated, memory: 2_000_000_000 }
    }
}

impl GmmLive {
    /// Checks the settings, and plans the table for `camera`.
    pub fn plan(&self, camera: Arc<TemporalMask>) -> Result<MixtureSolver> {
        let block = Shape::video(camera.scene_shape().frames, SIDE, SIDE);
        let prior = Arc::new(Mixture::sliding_live(block)?);
        let mut posterior = Posterior::new(&camera, &prior, self.grids, self.noise, Search::LIVE)?;
        posterior.plan_table(&prior, self.noise != Noise::Given(0.0), self.memory);
        Ok(MixtureSolver { prior, posterior })
    }
}
