//! Total-variation denoising.

use crate::tv_rows::{self, DualRows, advance};
use imaging_kernels::parallel;
use imaging_kernels::simd::{self, Aligned};
use pulp::Simd;
use rayon::prelude::*;
use spi_core::{Denoiser, Report, Result, Shape, Stop, check};

/// Iterations that share one sweep down a frame, each a row behind the last, so that the frame
/// comes from memory once for all of them.
const DEPTH: usize = 5;
/// Values in a cache line. Rows of the dual field start on one.
const LINE: usize = 16;

/// Chambolle's projection algorithm for min ½‖u − f‖² + λ·TV(u), with isotropic TV, frame by frame.
///
/// From p = 0, or from where the last call left it, it repeats
///
/// > u = f + λ·div p,  g = τ·∇u / λ,  p ← (p + g) / (1 + |g|).
///
/// The mean of each frame is kept, and scaling f and λ together scales u. λ is scikit-image's
/// `weight`; it uses τ = 1/4, and its `max_num_iter` is `iterations + 1`.
///
/// A. Chambolle, *An algorithm for total variation minimization and applications*, J. Math. Imaging
/// Vis. 20 (2004).
///
/// ```
/// use cs_solvers::Chambolle;
/// use spi_core::Shape;
///
/// // Each side of a step moves towards the other by λ over its width.
/// let mut denoiser = Chambolle::default().plan(Shape::image(1, 4))?;
/// let mut clean = [0.0; 4];
/// denoiser.minimise(&[0.0, 0.0, 1.0, 1.0], 0.2, &mut clean)?;
/// assert!((clean[0] - 0.1).abs() < 0.01 && (clean[3] - 0.9).abs() < 0.01);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Chambolle {
    /// The most iterations in one call.
    pub iterations: usize,
    /// A frame stops once its duality gap, which bounds the error in the objective, is below this
    /// share of λ·TV(u). With 0, every iteration is run.
    pub tolerance: f32,
    /// τ, up to 1/4. At 1/4 a checkerboard never decays, which upsets a solver that takes an odd
    /// number of iterations at a time.
    pub step: f32,
}

impl Default for Chambolle {
    fn default() -> Self {
        Self { iterations: 200, tolerance: 0.01, step: 0.2 }
    }
}

impl Chambolle {
    /// Exactly `iterations` a call, as a step inside a solver.
    pub fn fixed(iterations: usize) -> Self {
        Self { iterations, tolerance: 0.0, ..Self::default() }
    }

    /// Plans for stacks of `shape`.
    pub fn plan(self, shape: Shape) -> Result<ChambolleDenoiser> {
        shape.checked("denoiser")?;
        check::at_least_one("iterations", self.iterations)?;
        check::non_negative("tolerance", self.tolerance)?;
        check::that(
            self.step > 0.0 && self.step <= 0.25,
            "step",
            "above 0 and up to 0.25",
            self.step,
        )?;
        Ok(ChambolleDenoiser {
            settings: self,
            smoothing: 0.0,
            shape,
            frames: (0..shape.frames).map(|_| Frame::new(shape)).collect(),
        })
    }
}

/// A planned [`Chambolle`]. As a [`Denoiser`] it takes λ = σ.
#[derive(Debug, Clone)]
pub struct ChambolleDenoiser {
    settings: Chambolle,
    /// The ε of [`GapTv::smoothing`](crate::GapTv::smoothing). The divisor of p gains the term τ·ε.
    pub(crate) smoothing: f32,
    shape: Shape,
    frames: Vec<Frame>,
}

impl ChambolleDenoiser {
    /// Writes the minimiser for f = `noisy` and λ = `weight` to `clean`. It starts from the dual field
    /// of the last call, until [`reset`](Denoiser::reset). The report is that of the slowest frame.
    pub fn minimise(&mut self, noisy: &[f32], weight: f32, clean: &mut [f32]) -> Result<Report> {
        check::finite("noisy picture", noisy)?;
        self.denoise(noisy, weight, clean)?;
        Ok(self
            .frames
            .iter()
            .map(|frame| frame.report)
            .max_by_key(|report| report.iterations)
            .unwrap_or_default())
    }
}

impl Denoiser for ChambolleDenoiser {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn denoise(&mut self, noisy: &[f32], sigma: f32, estimate: &mut [f32]) -> Result<()> {
        check::length("noisy picture", noisy, self.shape.len())?;
        check::length("estimate", estimate, self.shape.len())?;
        check::non_negative("TV weight", sigma)?;
        let (settings, pixels) = (self.settings, self.shape.frame_len());
        let weights = [sigma, settings.step / sigma, 1.0 + settings.step * self.smoothing];
        let frames = self
            .frames
            .par_iter_mut()
            .zip(noisy.par_chunks(pixels))
            .zip(estimate.par_chunks_mut(pixels));
        parallel::for_each(
            noisy.len().saturating_mul(settings.iterations),
            frames,
            |((frame, noisy), clean)| {
                frame.report = if sigma.is_normal() {
                    minimise_frame(frame, settings, noisy, weights, clean)
                } else {
                    clean.copy_from_slice(noisy);
                    Report::default()
                };
            },
        );
        Ok(())
    }

    fn reset(&mut self) {
        parallel::for_each(self.shape.len(), self.frames.par_iter_mut(), |frame| {
            frame.dual.fill(0.0)
        });
    }

    fn fork(&self) -> Option<Self> {
        Some(Self { smoothing: self.smoothing, ..self.settings.plan(self.shape).ok()? })
    }
}

/// One frame's state.
#[derive(Debug, Clone)]
struct Frame {
    height: usize,
    width: usize,
    /// The length of a stored row: the width, and at least one spare value.
    stride: usize,
    /// Each row's `down` and `across` in turn, between two rows of zeros.
    dual: Aligned,
    /// Two rows of u for each iteration of a sweep.
    rows: Aligned,
    report: Report,
}

impl Frame {
    fn new(Shape { height, width, .. }: Shape) -> Self {
        let stride = (width + 1).next_multiple_of(LINE);
        let (dual, rows) =
            (Aligned::zeros(2 * (height + 2) * stride), Aligned::zeros(2 * DEPTH * stride));
        Self { height, width, stride, dual, rows, report: Report::default() }
    }

    /// Runs `depth` iterations and writes u to `clean`. With `MEASURE`, returns the last
    /// iteration's Σ|g| and Σ⟨g, p⟩. The weights are λ, τ/λ and 1 + τ·ε.
    #[inline(always)]
    fn sweep<S: Simd, const MEASURE: bool>(
        &mut self,
        simd: S,
        depth: usize,
        noisy: &[f32],
        weights: [f32; 3],
        clean: &mut [f32],
    ) -> [f64; 2] {
        let (height, width, stride) = (self.height, self.width, self.stride);
        let (dual, rows) = (&mut *self.dual, &mut *self.rows);
        let mut sums = [0.0; 2];
        for front in 0..height + depth {
            // Iteration `lag` finds u for row `next`, which completes the gradient of the row above.
            for lag in front.saturating_sub(height)..depth.min(front + 1) {
                let next = front - lag;
                let (even, odd) = rows[2 * lag * stride..][..2 * stride].split_at_mut(stride);
                let (fresh, held) = if next.is_multiple_of(2) { (even, odd) } else { (odd, even) };
                let inputs = [&noisy[next.min(height - 1) * width..], &*held];
                let (dual, out) = (dual_rows(dual, stride, next), &mut fresh[..width]);
                let terms = match next {
                    0 => advance::<S, true, false, false>(simd, inputs, dual, weights, out),
                    _ if next < height => {
                        advance::<S, true, true, MEASURE>(simd, inputs, dual, weights, out)
                    }
                    _ => advance::<S, false, true, MEASURE>(simd, inputs, dual, weights, out),
                };
                fresh[width] = fresh[width - 1];
                if MEASURE && lag + 1 == depth {
                    sums = [sums[0] + f64::from(terms[0]), sums[1] + f64::from(terms[1])];
                }
            }
            if let Some(row) = front.checked_sub(depth) {
                let (inputs, out) =
                    ([&noisy[row * width..], rows], &mut clean[row * width..][..width]);
                advance::<S, true, false, false>(
                    simd,
                    inputs,
                    dual_rows(dual, stride, row),
                    weights,
                    out,
                );
            }
        }
        sums
    }
}

#[inline(always)]
fn dual_rows(dual: &mut [f32], stride: usize, row: usize) -> DualRows<'_> {
    let (upper, own) = dual[2 * row * stride..].split_at_mut(2 * stride);
    DualRows { upper: upper.split_at_mut(stride).into(), down: own, across: &own[stride - 1..] }
}

#[pulp::with_simd(minimise_frame = simd::arch())]
#[inline(always)]
fn minimise_frame_with<S: Simd>(
    simd: S,
    frame: &mut Frame,
    settings: Chambolle,
    noisy: &[f32],
    weights: [f32; 3],
    clean: &mut [f32],
) -> Report {
    let mut iterations = 0;
    while iterations < settings.iterations {
        let depth = DEPTH.min(settings.iterations - iterations);
        iterations += depth;
        if settings.tolerance == 0.0 {
            frame.sweep::<S, false>(simd, depth, noisy, weights, clean);
            continue;
        }
        let [variation, alignment] = frame.sweep::<S, true>(simd, depth, noisy, weights, clean);
        if variation - alignment <= f64::from(settings.tolerance) * variation {
            return Report { stop: Stop::Converged, iterations, noise: None };
        }
    }
    Report { stop: Stop::Iterations, iterations, noise: None }
}

/// Isotropic total variation, Σ|∇u| by forward differences, summed over the frames.
///
/// ```
/// let corner = [0.0, 3.0, 4.0, 4.0];
/// assert_eq!(cs_solvers::total_variation(&corner, spi_core::Shape::image(2, 2))?, 6.0);
/// # Ok::<(), spi_core::Error>(())
/// ```
pub fn total_variation(frames: &[f32], shape: Shape) -> Result<f64> {
    check::length("frames", frames, shape.checked("frames")?.len())?;
    Ok(scaled_variation(frames, shape, 1.0))
}

/// TV(`gain`·`frames`), for lengths already checked.
pub(crate) fn scaled_variation(frames: &[f32], shape: Shape, gain: f32) -> f64 {
    let pixels = shape.frame_len();
    parallel::sum(frames.len(), 0..shape.frames, &|t| {
        frame_variation(&frames[t * pixels..][..pixels], shape.width, gain)
    })
}

#[pulp::with_simd(frame_variation = simd::arch())]
#[inline(always)]
fn frame_variation_with<S: Simd>(simd: S, frame: &[f32], width: usize, gain: f32) -> f64 {
    let mut sum = 0.0;
    let mut rows = frame.chunks_exact(width).peekable();
    while let Some(row) = rows.next() {
        sum += f64::from(tv_rows::variation(simd, row, rows.peek().unwrap_or(&row), gain));
    }
    sum
}
