//! Mixtures trained on the recording itself.

use super::learner::Learner;
use super::offline::{GmmOffline, MixtureSolver};
use super::prior::Mixture;
use super::wiener::Wiener;
use spi_core::{Capture, Control, Noise, Reconstructor, Report, Result, Shape, Stop, TemporalMask};
use std::sync::Arc;

/// How [`GmmWiener`] and [`GmmOnline`](super::GmmOnline) fit a mixture to reconstructions.
///
/// Scenes too small to fill the components, and blocks too long for 128 MiB of covariances, get
/// fewer components. If not even one is left, the first pass stands.
#[derive(Debug, Clone, Copy)]
pub struct Learning {
    /// The side of a block.
    pub side: usize,
    /// The number of Gaussians, K.
    pub components: usize,
    /// The most patches in the training set.
    pub patches: usize,
    /// Iterations of EM after the k-means start.
    pub iterations: usize,
    /// Shifted grids of blocks in the second pass.
    pub grids: usize,
    /// Whether to follow the paper to the letter: plain EM on raw patches, and Eq. 7 to 9 alone.
    /// By default patches are normalised, covariances lean on the built-in prior, and the first pass
    /// keeps a share of the result.
    pub exact: bool,
}

impl Default for Learning {
    fn default() -> Self {
        Self { side: 8, components: 24, patches: 32_000, iterations: 0, grids: 8, exact: false }
    }
}

impl Learning {
    /// The paper's set-up: 8×8 blocks without overlap, and K = 10.
    pub fn paper() -> Self {
        Self { side: 8, components: 10, patches: 24_000, iterations: 5, grids: 1, exact: true }
    }
}

/// `gmm-wiener`: a first pass over the recording, a mixture trained on the result, and a second
/// pass with that mixture (Zhou, Ke and Lam 2019).
///
/// `reconstruct` trains on its one snapshot, and `reconstruct_batch` on `window` at a time. Nothing
/// is carried from one call to the next.
///
/// ```
/// use gmm_recon::mixture::GmmWiener;
/// use spi_core::{LinearOperator, Reconstructor, Shape, TemporalMask, scenes};
/// use std::sync::Arc;
///
/// let shape = Shape::video(4, 48, 48);
/// let camera = Arc::new(TemporalMask::bernoulli(shape, 1)?);
/// let clip = scenes::moving(shape, 2)?;
/// let mut frames = vec![0.0; shape.len()];
/// let mut method = GmmWiener::default().plan(camera.clone())?;
/// method.reconstruct(&camera.measure(clip.data())?, &mut frames)?;
/// assert!(imaging_metrics::psnr(clip.data(), &frames, shape, 1.0)? > 23.0);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct GmmWiener {
    /// The prior of the first pass; by default the built-in one. The first pass is [`GmmOffline`],
    /// or the paper's block [`Wiener`] if the learning is exact.
    pub prior: Option<Arc<Mixture>>,
    /// How the second pass is trained.
    pub learning: Learning,
    /// The snapshots of a batch that share a mixture. One each is best; more are a little faster.
    pub window: usize,
    /// The noise on the readings.
    pub noise: Noise,
}

impl Default for GmmWiener {
    fn default() -> Self {
        Self { prior: None, learning: Learning::default(), window: 1, noise: Noise::Estimated }
    }
}

impl GmmWiener {
    /// The paper's set-up: block Wiener first, 8×8 blocks without overlap, and K = 10.
    pub fn paper() -> Self {
        Self { learning: Learning::paper(), window: 4, ..Self::default() }
    }

    /// Checks the settings and allocates for `camera`.
    pub fn plan(&self, camera: Arc<TemporalMask>) -> Result<GmmWienerSolver> {
        let (prior, noise) = (self.prior.clone(), self.noise);
        let first = match self.learning.exact {
            true => Wiener { prior, noise, ..Wiener::paper() }.plan(camera.clone())?,
            false => GmmOffline { prior, noise, ..GmmOffline::default() }.plan(camera.clone())?,
        };
        let learner = Learner::new(&camera, self.learning, noise, self.window)?;
        Ok(GmmWienerSolver {
            first,
            learner,
            window: self.window,
            iterations: self.learning.iterations,
        })
    }
}

/// A planned [`GmmWiener`].
#[derive(Debug, Clone)]
pub struct GmmWienerSolver {
    first: MixtureSolver,
    learner: Option<Learner>,
    window: usize,
    iterations: usize,
}

impl GmmWienerSolver {
    /// Both passes over at most a window of snapshots.
    fn run(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        let (shape, count) = (self.scene_shape(), reports.len());
        self.first.solve_batch(captures, scenes, reports, &mut Control::default())?;
        let total = 1 + self.iterations + count;
        let mut stop = control.step(1, total, None);
        if let (Some(learner), None) = (&mut self.learner, stop) {
            for (slot, scene) in scenes.chunks_exact(shape.len()).enumerate() {
                learner.remember(scene, slot, count);
            }
            stop = learner.train(count, count, control, 1, total);
            let snapshots =
                captures.chunks(shape.frame_len()).zip(scenes.chunks_exact_mut(shape.len()));
            for ((capture, scene), done) in snapshots.zip(2 + self.iterations..) {
                if stop.is_none() {
                    learner.improve(capture, scene)?;
                    stop = control.step(done, total, None);
                }
            }
        }
        reports.iter_mut().for_each(|report| report.stop = stop.unwrap_or(Stop::Converged));
        Ok(())
    }
}

impl Reconstructor for GmmWienerSolver {
    spi_core::takes_captures!(batched);

    fn scene_shape(&self) -> Shape {
        self.first.scene_shape()
    }

    fn reading_shape(&self) -> Shape {
        self.first.reading_shape()
    }

    fn batch_len(&self) -> usize {
        self.window
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        Some(Box::new(self.clone()))
    }

    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.check_captures(captures, scenes, reports.len())?;
        let (shape, count) = (self.scene_shape(), reports.len());
        let window = count.div_ceil(count.div_ceil(self.window).max(1)).max(1);
        let snapshots = captures
            .chunks(window * shape.frame_len())
            .zip(scenes.chunks_mut(window * shape.len()));
        rayon::scope(|_| {
            snapshots.zip(reports.chunks_mut(window)).try_for_each(
                |((captures, scenes), reports)| self.run(captures, scenes, reports, control),
            )
        })
    }
}
