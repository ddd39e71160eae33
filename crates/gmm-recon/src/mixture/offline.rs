//! Reconstruction with a fixed prior.

use super::posterior::Posterior;
use super::prior::Mixture;
use super::search::Search;
use spi_core::{
    Capture, Control, LinearOperator, Noise, Reconstructor, Report, Result, Shape, Stop,
    TemporalMask,
};
use std::sync::Arc;

/// The side of the built-in prior's blocks.
pub(super) const SIDE: usize = 8;

/// `gmm-offline`: the posterior mean of each block under a fixed [`Mixture`].
///
/// With Gₖ = ΦΛₖΦᵀ + σ²I, the estimate is Σₖ ωₖ (μₖ + ΛₖΦᵀGₖ⁻¹(y − Φμₖ)), where ωₖ is proportional
/// to λₖ N(y | Φμₖ, Gₖ) (Zhou, Ke and Lam 2019, Eq. 7 to 9, whose R⁻¹ and R are both read as the
/// noise covariance σ²I). Shifted grids of blocks are blended with a sine window.
///
/// ```
/// use gmm_recon::mixture::GmmOffline;
/// use spi_core::{LinearOperator, Reconstructor, Shape, TemporalMask, scenes};
/// use std::sync::Arc;
///
/// let shape = Shape::video(8, 48, 48);
/// let camera = Arc::new(TemporalMask::bernoulli(shape, 1)?);
/// let clip = scenes::moving(shape, 2)?;
/// let mut frames = vec![0.0; shape.len()];
/// let mut method = GmmOffline::default().plan(camera.clone())?;
/// method.reconstruct(&camera.measure(clip.data())?, &mut frames)?;
/// assert!(imaging_metrics::psnr(clip.data(), &frames, shape, 1.0)? > 23.0);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct GmmOffline {
    /// The prior; by default [`Mixture::sliding`] on 8×8 blocks.
    pub prior: Option<Arc<Mixture>>,
    /// Shifted grids of blocks, from 1 (no overlap) to 64.
    pub grids: usize,
    /// The noise on the readings.
    pub noise: Noise,
    /// Whether to weigh every component exactly as Eq. 7 says. By default a block tries only the
    /// components that suit its neighbourhood, and softens their weights: faster, and better.
    pub exact: bool,
    /// Whether the built-in prior has still grain as fine as a pixel. Behind sharp masks, detail that
    /// moves too fast to follow can pass for it, and a method that starts from this one then keeps it.
    pub grain: bool,
}

impl Default for GmmOffline {
    fn default() -> Self {
        Self { prior: None, grids: 4, noise: Noise::Estimated, exact: false, grain: true }
    }
}

impl GmmOffline {
    /// The paper's set-up: exact weights on 8×8 blocks without overlap. For its K = 10, set a
    /// `prior` trained with [`Em::paper`](super::Em::paper).
    pub fn paper() -> Self {
        Self { grids: 1, exact: true, ..Self::default() }
    }

    /// Checks the settings and allocates for `camera`.
    pub fn plan(&self, camera: Arc<TemporalMask>) -> Result<MixtureSolver> {
        let block = Shape::video(camera.scene_shape().frames, SIDE, SIDE);
        let prior = match &self.prior {
            Some(prior) => prior.clone(),
            None if self.grain => Arc::new(Mixture::sliding(block)?),
            None => Arc::new(Mixture::sliding_without_grain(block)?),
        };
        let search = if self.exact { Search::EXACT } else { Search::TEMPERED };
        let posterior = Posterior::new(&camera, &prior, self.grids, self.noise, search)?;
        Ok(MixtureSolver { prior, posterior })
    }
}

/// A planned method whose prior never changes.
#[derive(Debug, Clone)]
pub struct MixtureSolver {
    pub(super) prior: Arc<Mixture>,
    pub(super) posterior: Posterior,
}

impl Reconstructor for MixtureSolver {
    spi_core::takes_captures!();

    fn scene_shape(&self) -> Shape {
        self.posterior.snapshot.scene
    }

    fn reading_shape(&self) -> Shape {
        self.scene_shape().frame()
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        Some(Box::new(self.clone()))
    }

    fn solve(
        &mut self,
        capture: Capture,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        self.check_captures(capture, scene, 1)?;
        let sigma = self.posterior.estimate(&self.prior, capture, scene)?;
        let stop =
            control.step(1, 1, None).filter(|&stop| stop == Stop::Cancelled).unwrap_or_default();
        Ok(Report { stop, iterations: 0, noise: Some(sigma) })
    }
}
