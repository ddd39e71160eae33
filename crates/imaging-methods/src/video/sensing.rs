//! What every method gains from knowing that a sensor counts light.

use super::{Options, colour};
use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;
use spi_core::noise::{SensorNoise, SnapshotNoise};
use spi_core::{
    Capture, Control, LinearOperator, Reconstructor, Report, Result, Shape, TemporalMask, check,
};
use std::sync::Arc;

/// The side of the cells whose mean brightness gives their pixels' noise.
const CELL: usize = 4;
/// No pixel is taken to have less than this share of the typical variance, as the brightness of
/// the darkest cells is known only roughly.
const LEAST_VARIANCE: f32 = 0.1;

/// Before a method, weighs each pixel by its own noise. After it, removes negative light from grey
/// frames, or turns luma and chroma into red, green and blue.
///
/// A batch is one window of the method, whose snapshots share a noise level.
pub(super) struct Sensing {
    method: Box<dyn Reconstructor>,
    masks: Arc<TemporalMask>,
    /// Whether the frames are grey light, which cannot be negative behind these masks.
    of_light: bool,
    /// The sensor's noise if it is given, and the estimator unless one level for all is.
    sensor: Option<SensorNoise>,
    estimator: Option<SnapshotNoise>,
    weights: Vec<f32>,
    /// The brightness of one row of cells.
    levels: Vec<f32>,
    /// For each pixel, what its open frames give up to make up for clipping.
    shares: Vec<f32>,
}

impl Sensing {
    pub fn new(
        method: Box<dyn Reconstructor>,
        masks: Arc<TemporalMask>,
        options: &Options,
    ) -> Result<Self> {
        let SensorNoise { gain, read } = options.sensor.unwrap_or_default();
        check::non_negative("gain", gain).and(check::non_negative("read noise", read))?;
        let is_grey = method.scene_shape() == masks.scene_shape();
        let plan = if is_grey { SnapshotNoise::for_masks } else { SnapshotNoise::for_mosaic };
        let estimator = options.noise.given()?.is_none().then(|| plan(&masks));
        let (weights, levels, shares) = Default::default();
        Ok(Self {
            method,
            of_light: is_grey && masks.is_of_light(),
            masks,
            sensor: options.sensor,
            estimator,
            weights,
            levels,
            shares,
        })
    }

    /// The noise of a typical pixel of `captures`, with the weights if pixels or snapshots differ.
    fn weigh(&mut self, captures: Capture) -> Result<Option<f32>> {
        let Self { estimator, weights, levels, masks, .. } = self;
        let size = masks.reading_shape();
        weights.clear();
        let Some(estimator) = estimator.as_mut().filter(|_| captures.noise.is_none()) else {
            return Ok(captures.noise);
        };
        let (mut sensor, mut light) = (SensorNoise::default(), 0.0);
        let share = size.len() as f32 / captures.readings.len() as f32;
        for capture in captures.chunks(size.len()) {
            let own = estimator.sensor(capture)?;
            sensor = SensorNoise {
                gain: sensor.gain + share * own.gain,
                read: sensor.read + share * own.read,
            };
            light += share * estimator.mean_light();
        }
        let sensor = self.sensor.unwrap_or(sensor);
        let typical = sensor.variance(light);
        if sensor.gain > 0.0 && typical > 0.0 {
            for capture in captures.chunks(size.len()) {
                for top in (0..size.height).step_by(CELL) {
                    let rows = top..size.height.min(top + CELL);
                    cell_levels(capture, masks, rows.clone(), levels);
                    for start in rows.map(|row| row * size.width) {
                        let variance = |column: usize| {
                            sensor
                                .variance(levels[column / CELL] * masks.exposure()[start + column])
                                .max(LEAST_VARIANCE * typical)
                        };
                        weights.extend((0..size.width).map(|column| {
                            capture.weight(start + column) * typical / variance(column)
                        }));
                    }
                }
            }
        }
        Ok(Some(typical.sqrt()))
    }
}

/// Sets `levels` to the scene's brightness in each cell of these `rows`. It is steadier than a
/// pixel's own reading, which would give most weight to the pixels that happened to read low.
fn cell_levels(
    capture: Capture,
    masks: &TemporalMask,
    rows: std::ops::Range<usize>,
    levels: &mut Vec<f32>,
) {
    let width = masks.reading_shape().width;
    let level = |left: usize| {
        let pixels =
            rows.clone().flat_map(|row| row * width + left..row * width + width.min(left + CELL));
        let read = pixels.filter(|&pixel| capture.weight(pixel) > 0.0);
        let (light, exposure) = read.fold((0.0, 1e-30), |sums, pixel| {
            (sums.0 + capture.readings[pixel], sums.1 + masks.exposure()[pixel])
        });
        light / exposure
    };
    levels.clear();
    levels.extend((0..width).step_by(CELL).map(level));
}

/// Clips `scene` at zero, and takes what that adds to a pixel's reading from its other open frames:
/// a step towards the nearest scene that has the same readings and no negative light.
fn remove_negative_light(masks: &TemporalMask, scene: &mut [f32], shares: &mut Vec<f32>) {
    const PIECE: usize = 1024;
    let pixels = masks.exposure().len();
    let has_negative = |frame: usize| {
        let frame = &scene[frame * pixels..][..pixels];
        f64::from(vectorized!(frame.iter().fold(false, |any, &value| any | (value < 0.0))))
    };
    if parallel::sum(scene.len(), 0..scene.len() / pixels, &has_negative) == 0.0 {
        return;
    }
    shares.resize(pixels, 0.0);
    parallel::for_each(scene.len(), shares.par_chunks_mut(PIECE).enumerate(), |(piece, shares)| {
        let (mut added, mut energy) = ([0.0; PIECE], [1e-30; PIECE]);
        vectorized!(for (mask, frame) in masks.masks().frames().zip(scene.chunks_exact(pixels)) {
            let terms = mask[piece * PIECE..].iter().zip(&frame[piece * PIECE..]);
            for ((added, energy), (mask, &value)) in added.iter_mut().zip(&mut energy).zip(terms) {
                *added -= if value < 0.0 { mask * value } else { 0.0 };
                *energy += if value < 0.0 { 0.0 } else { mask * mask };
            }
        });
        shares
            .iter_mut()
            .zip(added.iter().zip(energy))
            .for_each(|(share, (added, energy))| *share = added / energy);
    });
    let frames = scene.par_chunks_mut(pixels).zip(masks.masks().data().par_chunks(pixels));
    parallel::for_each(masks.masks().data().len(), frames, |(frame, mask)| {
        vectorized!(for ((value, share), mask) in frame.iter_mut().zip(&*shares).zip(mask) {
            let dimmed = *value - share * mask;
            *value = if *value > 0.0 && dimmed > 0.0 { dimmed } else { 0.0 };
        })
    });
}

impl Reconstructor for Sensing {
    spi_core::takes_captures!(batched);

    fn scene_shape(&self) -> Shape {
        self.method.scene_shape()
    }

    fn reading_shape(&self) -> Shape {
        self.masks.reading_shape()
    }

    fn batch_len(&self) -> usize {
        self.method.batch_len()
    }

    fn reset(&mut self) {
        self.method.reset();
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        let (method, masks, estimator) =
            (self.method.fork()?, self.masks.clone(), self.estimator.clone());
        let (weights, levels, shares) = Default::default();
        Some(Box::new(Self { method, masks, estimator, weights, levels, shares, ..*self }))
    }

    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        let (pixels, shape) = (self.reading_shape().len(), self.scene_shape());
        parallel::enter(shape.len(), || {
            let noise = self.weigh(captures)?;
            let weights = if self.weights.is_empty() { captures.weights } else { &self.weights };
            let weighed = Capture { noise, weights, ..captures };
            self.method.solve_batch(weighed, scenes, reports, control)?;
            if shape != self.masks.scene_shape() {
                colour::to_rgb(scenes, pixels);
            }
            for ((capture, scene), report) in
                weighed.chunks(pixels).zip(scenes.chunks_mut(shape.len())).zip(&*reports)
            {
                if self.of_light && capture.is_light(report.noise.unwrap_or(0.0)) {
                    remove_negative_light(&self.masks, scene, &mut self.shares);
                }
            }
            Ok(())
        })
    }
}
