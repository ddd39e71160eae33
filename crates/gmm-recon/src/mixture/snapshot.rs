//! Masks and snapshots, rescaled to about one and laid out for gathering blocks.

use super::grid::Corner;
use super::kernels::Offsets;
use super::prior::Scaling;
use imaging_kernels::vector;
use imaging_kernels::vectorized;
use spi_core::noise::SnapshotNoise;
use spi_core::{Capture, LinearOperator, Noise, Result, Shape, TemporalMask};
use std::sync::Arc;

/// A camera and its latest snapshot. A scene smaller than a block is padded with unlit pixels.
#[derive(Debug, Clone)]
pub struct Snapshot {
    /// The scene's shape, and that with padding.
    pub scene: Shape,
    pub area: Shape,
    /// Rows × columns × frames, with a mean square of ½ over the lit pixels.
    pub masks: Arc<Vec<f32>>,
    /// 0 where they are missing.
    pub readings: Vec<f32>,
    /// The readings' weights, which count only if `weighted`.
    pub weights: Vec<f32>,
    pub weighted: bool,
    /// The variance of the noise on a typical reading.
    pub variance: f32,
    /// What turns an estimate from `readings` and `masks` into the caller's units.
    pub gain: f32,
    mask_unit: f64,
    exposure_length: f64,
    given_noise: Option<f32>,
    noise: Option<SnapshotNoise>,
}

impl Snapshot {
    pub fn new(camera: &TemporalMask, block: Shape, noise: Noise) -> Result<Self> {
        let given_noise = noise.given()?;
        let scene = camera.scene_shape();
        let (height, width) = (scene.height.max(block.height), scene.width.max(block.width));
        let area = Shape::video(scene.frames, height, width).checked("scene")?;
        let lit = camera.energy().iter().filter(|&&energy| energy > 0.0).count();
        let mask_unit = (2.0 * vector::sum(camera.energy()) / (lit * scene.frames) as f64).sqrt();
        let mut masks = vec![0.0; area.len()];
        for (row, line) in
            masks.chunks_exact_mut(width * scene.frames).take(scene.height).enumerate()
        {
            for (t, mask) in camera.masks().frames().enumerate() {
                let values = &mask[row * scene.width..][..scene.width];
                for (pixel, &value) in line.chunks_exact_mut(scene.frames).zip(values) {
                    pixel[t] = value / mask_unit as f32;
                }
            }
        }
        let exposure_length = vector::dot(camera.exposure(), camera.exposure()).sqrt();
        Ok(Self {
            scene,
            area,
            masks: masks.into(),
            readings: vec![0.0; area.frame_len()],
            weights: vec![0.0; area.frame_len()],
            weighted: false,
            variance: 0.0,
            gain: 1.0,
            mask_unit,
            exposure_length,
            given_noise,
            noise: given_noise.is_none().then(|| SnapshotNoise::for_masks(camera)),
        })
    }

    /// Takes in a snapshot, in the units that `scaling` asks for, and returns its noise level.
    pub fn load(&mut self, capture: Capture, scaling: Scaling) -> Result<f32> {
        let sigma = match (capture.noise.or(self.given_noise), &mut self.noise) {
            (None, Some(estimator)) => estimator.estimate(capture)?,
            (known, _) => known.unwrap_or(0.0),
        };
        self.weighted = !capture.weights.is_empty();
        let lines =
            self.readings.chunks_mut(self.area.width).zip(self.weights.chunks_mut(self.area.width));
        for ((readings, weights), start) in
            lines.zip((0..capture.readings.len()).step_by(self.scene.width))
        {
            let line = capture.slice(start, self.scene.width);
            line.copy_into(&mut readings[..self.scene.width]);
            if self.weighted {
                weights.fill(1.0);
                weights[..line.weights.len()].copy_from_slice(line.weights);
            }
        }
        let brightness = vector::dot(&self.readings, &self.readings).sqrt() / self.exposure_length;
        // Masks that sum to zero say nothing of the brightness.
        let gain =
            if scaling == Scaling::Absolute || !brightness.is_finite() { 1.0 } else { brightness };
        let scale = if gain > 0.0 { (gain * self.mask_unit).recip() } else { 0.0 };
        vectorized!(self.readings.iter_mut().for_each(|y| *y = (f64::from(*y) * scale) as f32));
        self.variance = (f64::from(sigma) * scale).powi(2).min(1e12) as f32;
        self.gain = gain as f32;
        Ok(sigma)
    }

    /// Whether the block at this corner reads as it did in the snapshot before, to within the noise.
    pub fn is_unchanged(&self, capture: Capture, [top, left]: Corner, block: &Offsets) -> bool {
        if capture.earlier.is_empty() || self.area != self.scene {
            return false;
        }
        let pixels = (top..top + block.height)
            .flat_map(|row| (row * self.area.width + left..).take(block.width));
        let change = |pixel: usize| {
            (capture.readings[pixel] - capture.earlier[pixel]).powi(2) * capture.weight(pixel)
        };
        let squares: f32 = pixels.map(change).filter(|square| !square.is_nan()).sum();
        let noise = self.variance * (self.gain * self.mask_unit as f32).powi(2);
        // Two readings have twice the variance of one, and 36 differences seldom reach twice that.
        squares <= 4.0 * noise * block.pixels() as f32
    }

    /// Whether a pixel that some mask opens is missing, or nearly so, in the block at this corner.
    pub fn is_incomplete(&self, [top, left]: Corner, block: &Offsets) -> bool {
        // Four times the usual noise, which shot noise hardly reaches.
        const FAINT: f32 = 1.0 / 16.0;
        let is_lit = |pixel: usize| {
            self.masks[pixel * block.frames..][..block.frames].iter().any(|&mask| mask != 0.0)
        };
        (top..top + block.height).map(|row| row * self.area.width + left).any(|start| {
            (start..)
                .zip(&self.weights[start..][..block.width])
                .any(|(pixel, &weight)| weight < FAINT && is_lit(pixel))
        })
    }
}
