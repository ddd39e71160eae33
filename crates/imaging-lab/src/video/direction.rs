//! The method for the snapshots whose masks run one way, and their corrections.

use super::VideoCamera;
use super::levelling::Levelling;
use super::solver::Planner;
use imaging_kernels::{parallel, vector};
use rayon::prelude::*;
use spi_core::{Capture, Control, Error, Reconstructor, Report, Result, TemporalMask};
use std::sync::Arc;

/// A planned method, and its share of a batch.
pub struct Direction {
    pub masks: Arc<TemporalMask>,
    pub method: Box<dyn Reconstructor>,
    pub levelling: Option<Levelling>,
    /// The snapshot before its share, and then that share.
    readings: Vec<f32>,
    weights: Vec<f32>,
    /// Whether the first of `readings` is a snapshot.
    has_earlier: bool,
    saturated: Vec<bool>,
    pub frames: Vec<f32>,
    pub reports: Vec<Report>,
}

impl Direction {
    pub fn new(
        camera: &VideoCamera,
        backward: bool,
        levelling: Option<Levelling>,
        planner: &Planner,
    ) -> Result<Self> {
        let masks = camera
            .masks_in_use(backward, levelling.as_ref().map(|levelling| &levelling.scales[..]))?;
        let method = planner(camera.with_masks(masks.clone())?)?;
        let (readings, weights, has_earlier, saturated, frames, reports) = Default::default();
        Ok(Self {
            masks,
            method,
            levelling,
            readings,
            weights,
            has_earlier,
            saturated,
            frames,
            reports,
        })
    }

    pub fn reset(&mut self) {
        self.method.reset();
        self.readings.clear();
        self.levelling.iter_mut().for_each(Levelling::reset);
    }

    /// Whether it has seen no snapshot since it was planned or reset.
    pub fn is_fresh(&self) -> bool {
        self.readings.is_empty()
    }

    /// Corrects and weighs `count` snapshots, which `raw` gives by number. Returns how many have
    /// saturated pixels.
    pub fn load<'a>(
        &mut self,
        camera: &VideoCamera,
        count: usize,
        raw: impl Fn(usize) -> Capture<'a> + Sync,
    ) -> usize {
        let (pixels, is_fresh) = (camera.dark.len(), self.is_fresh());
        let Self { readings, weights, saturated, .. } = self;
        let last = readings.len().saturating_sub(pixels);
        readings.copy_within(last.., 0);
        readings.resize((1 + count) * pixels, 0.0);
        weights.resize(count * pixels, 0.0);
        saturated.resize(count, false);
        let snapshots = readings[pixels..]
            .par_chunks_mut(pixels)
            .zip(weights.par_chunks_mut(pixels))
            .zip(&mut *saturated)
            .enumerate();
        parallel::for_each(
            count * pixels,
            snapshots,
            |(number, ((readings, weights), saturated))| {
                let (raw, black) = (raw(number), camera.black());
                vector::update(readings, raw.readings, &camera.dark, |_, y, dark| y - dark - black);
                *saturated = camera.weigh(raw, weights);
            },
        );
        // The first snapshot of a recording has none before it, but may have one after.
        if is_fresh && count > 1 {
            readings.copy_within(2 * pixels..3 * pixels, 0);
        }
        self.has_earlier = !is_fresh || count > 1;
        saturated.iter().filter(|&&saturated| saturated).count()
    }

    /// Reconstructs the snapshots that were loaded into `scenes`.
    pub fn solve(
        &mut self,
        noise: Option<f32>,
        scenes: &mut [f32],
        camera: &VideoCamera,
        planner: &Planner,
        control: &mut Control,
    ) -> Result<()> {
        let Self { masks, method, readings, weights, reports, .. } = self;
        let (pixels, scene_len) = (camera.dark.len(), camera.scene_shape().len());
        reports.resize(weights.len() / pixels, Report::default());
        let earlier = if self.has_earlier { &readings[..weights.len()] } else { &[] };
        let captures = Capture { readings: &readings[pixels..], weights, earlier, noise }
            .slice(0, weights.len());
        match method.solve_batch(captures, scenes, reports, control) {
            Err(Error::Incomplete { .. }) => {
                let snapshots = captures.chunks(pixels).zip(scenes.chunks_exact_mut(scene_len));
                for ((capture, scene), report) in snapshots.zip(reports) {
                    if capture.missing() == 0 {
                        *report = method.solve(capture, scene, control)?;
                        continue;
                    }
                    // A solver that takes no gaps is planned for masks that are shut there.
                    let shut = camera.with_masks(masks.without(capture.weights)?.into())?;
                    let mut whole = vec![0.0; pixels];
                    capture.copy_into(&mut whole);
                    *report = planner(shut)?.reconstruct_with(&whole, scene, control)?;
                }
            }
            outcome => outcome?,
        }
        let scenes = scenes.par_chunks_mut(scene_len).enumerate();
        parallel::for_each(captures.weights.len(), scenes, |(number, scene)| {
            raise_saturated(camera, masks, captures.slice(number * pixels, pixels), scene)
        });
        Ok(())
    }
}

/// A saturated pixel got at least the light that it reads, so `scene` is raised to give that much.
fn raise_saturated(
    camera: &VideoCamera,
    masks: &TemporalMask,
    capture: Capture,
    scene: &mut [f32],
) {
    let (pixels, width, planes) = (capture.readings.len(), camera.shape().width, camera.planes());
    for (pixel, _) in capture.weights.iter().enumerate().filter(|(_, weight)| **weight == 0.0) {
        let plane = camera.bayer.map_or(0, |bayer| bayer.channel(pixel / width, pixel % width));
        let values = scene[plane * pixels + pixel..].iter().step_by(planes * pixels);
        let fitted: f32 = values
            .zip(masks.masks().data()[pixel..].iter().step_by(pixels))
            .map(|(x, m)| x * m)
            .sum();
        let (lacking, exposure) = (capture.readings[pixel] - fitted, masks.exposure()[pixel]);
        if lacking > 0.0 && exposure > 0.0 {
            scene[plane * pixels + pixel..]
                .iter_mut()
                .step_by(planes * pixels)
                .for_each(|value| *value += lacking / exposure);
        }
    }
}
