//! A calibrated coded-exposure camera.

use super::calibration::Calibrated;
use super::fit::{MaskFit, Verdict};
use super::{Bayer, CalibratedSolver, Calibration, Saturation};
use crate::{Finding, memory};
use imaging_kernels::vector;
use imaging_methods::video::Camera;
use spi_core::{Capture, Reconstructor, Result, Shape, Stack, TemporalMask, check};
use std::sync::Arc;

/// Masks, and all that stands between them and the sensor's raw values. The [module](super) has an example.
#[derive(Debug, Clone)]
pub struct VideoCamera {
    pub(super) fit: MaskFit,
    /// The masks as they are now fitted, with the sensor's gain.
    masks: Arc<TemporalMask>,
    pub(super) dark: Arc<[f32]>,
    /// Each pixel's gain; empty if all are 1.
    pub(super) gain: Arc<[f32]>,
    /// The pixels that are dead, marked or hot; and those with the ones that the masks do not cover.
    pub(super) bad: Vec<bool>,
    pub(super) missing: Vec<bool>,
    pub(super) bayer: Option<Bayer>,
    pub(super) calibration: Arc<Calibration>,
    /// The one pattern that moves, as it was given.
    pub(super) pattern: Option<Arc<Stack>>,
    pub(super) verdict: Verdict,
    /// The light in each frame for each direction of the masks, if it is to be evened out.
    pub(super) levels: Vec<Vec<f32>>,
    pub(super) found: Vec<Finding>,
}

impl VideoCamera {
    /// The most frames in a snapshot.
    pub const MAX_FRAMES: usize = 256;

    /// A camera with these `masks`, whose snapshots have the height and width of `snapshot`.
    pub fn new(masks: Stack, snapshot: Shape, calibration: &Calibration) -> Result<Self> {
        let (size, given) = (snapshot.frame(), masks.shape().frames);
        let frames =
            calibration.shift.map(|shift| shift.frames).or(calibration.frames).unwrap_or(given);
        if calibration.shift.is_some()
            || calibration.cell.is_some()
            || masks.shape().frame_len() <= size.len()
        {
            check::at_most("frames in a snapshot", frames, Self::MAX_FRAMES)?;
        }
        if let Saturation::Level(level) = calibration.saturation {
            check::positive("saturation", if level == f32::INFINITY { 1.0 } else { level })?;
        }
        memory::check(Shape { frames, ..size }, Self::least_bytes(Shape { frames, ..size }))?;
        let pattern = calibration.shift.map(|_| Arc::new(masks.clone()));
        let Calibrated { masks, cell, dark, gain, bad } = calibration.apply(masks, size)?;
        let (fit, dead) =
            (MaskFit::new(masks, size, cell)?, bad.iter().filter(|&&bad| bad).count());
        let found = [
            (given > frames).then_some(Finding::Photographs(given / frames.max(1))),
            (dead > 0).then_some(Finding::BadPixels(dead)),
        ];
        let (masks, missing) = render(&fit, &gain, &bad)?;
        Ok(Self {
            fit,
            masks,
            dark: dark.into(),
            gain: gain.into(),
            bad,
            missing,
            bayer: calibration.bayer,
            calibration: Arc::new(calibration.clone()),
            pattern,
            verdict: Verdict::default(),
            levels: Vec::new(),
            found: found.into_iter().flatten().collect(),
        })
    }

    /// The bytes that a job on a `scene` needs beside its masks as they were given: fitted masks, the
    /// frames, a dozen arrays of a snapshot's size, and the smallest tile of a method.
    fn least_bytes(scene: Shape) -> u64 {
        (8 * scene.frames as u64 + 48) * scene.frame_len() as u64 + (1 << 25)
    }

    /// Refuses `masks` and `snapshots` of these shapes before they are read, if they cannot fit in memory.
    pub(super) fn check_memory(masks: Shape, snapshots: Shape) -> Result<()> {
        let scene = Shape { frames: masks.frames.min(Self::MAX_FRAMES), ..snapshots };
        let least = if masks.frame() == snapshots.frame() { Self::least_bytes(scene) } else { 0 };
        memory::check(masks, 4 * masks.len() as u64 + least)
    }

    /// The bytes that a solver allocates beside its method, if its masks are also fitted again.
    pub(super) fn working_bytes(&self) -> u64 {
        Self::least_bytes(self.shape()) + 4 * self.scene_shape().len() as u64
    }

    /// Takes a new fit of the masks, and the bad pixels as they are now.
    pub(super) fn adopt(&mut self, fit: MaskFit) -> Result<()> {
        if fit.optics != self.fit.optics || !Arc::ptr_eq(fit.stated(), self.fit.stated()) {
            (self.masks, self.missing) = render(&fit, &self.gain, &self.bad)?;
        }
        self.missing.iter_mut().zip(&self.bad).for_each(|(missing, bad)| *missing |= bad);
        self.fit = fit;
        Ok(())
    }

    /// The frames of one snapshot.
    pub fn shape(&self) -> Shape {
        self.masks.masks().shape()
    }

    /// The planes that one snapshot gives: its frames, or three for each with a colour mosaic.
    pub fn scene_shape(&self) -> Shape {
        Shape { frames: self.planes() * self.shape().frames, ..self.shape() }
    }

    /// The share of the inspected snapshots' fine variation that the masks explain; `None` if the
    /// snapshots could not tell.
    pub fn fit(&self) -> Option<f32> {
        (self.verdict.confirmed || self.verdict.contradicted).then_some(self.verdict.share)
    }

    /// What the calibration and the snapshots have shown.
    pub fn findings(&self) -> Vec<Finding> {
        let optics = &self.fit.optics;
        let ((shift, turn, zoom), count) =
            (optics.placement(), |pixels: &[bool]| pixels.iter().filter(|&&out| out).count());
        let uncovered = count(&self.missing) - count(&self.bad);
        let fitted = Finding::MasksFitted {
            shift,
            turn,
            cell: optics.cell * zoom,
            blur: optics.blur_width(),
            uncovered,
        };
        let black = (self.black() != 0.0).then_some(Finding::Black(self.black()));
        self.found
            .iter()
            .cloned()
            .chain(self.fit.has_changed().then_some(fitted))
            .chain(black)
            .collect()
    }

    /// Plans the method that `planner` makes for the calibrated masks: once for each direction in
    /// which they run, and again whenever they are found to have moved.
    pub fn plan(
        self,
        planner: impl Fn(Camera) -> Result<Box<dyn Reconstructor>> + Send + 'static,
    ) -> Result<CalibratedSolver> {
        CalibratedSolver::new(self, Box::new(planner))
    }

    pub(super) fn planes(&self) -> usize {
        self.bayer.map_or(1, |_| 3)
    }

    /// 2 if the masks run backwards in every second snapshot, and otherwise 1.
    pub(super) fn directions(&self) -> usize {
        1 + usize::from(self.calibration.alternate)
    }

    /// The black level that the snapshots show, beyond the dark frame.
    pub(super) fn black(&self) -> f32 {
        self.fit.black
    }

    pub(super) fn exposure(&self) -> &Arc<TemporalMask> {
        &self.masks
    }

    /// The light in each frame, in the order of time, if it is to be evened out.
    pub(super) fn levels(&self, backward: bool) -> Option<&[f32]> {
        self.levels.get(usize::from(backward)).or(self.levels.first()).map(|levels| &levels[..])
    }

    /// The masks in the order of time, each times its scale.
    pub(super) fn masks_in_use(
        &self,
        backward: bool,
        scales: Option<&[f32]>,
    ) -> Result<Arc<TemporalMask>> {
        let mut masks = self.masks.clone();
        if backward || scales.is_some() {
            let mut ordered: Vec<&[f32]> = masks.masks().frames().collect();
            if backward {
                ordered.reverse();
            }
            let scaled = ordered.into_iter().enumerate().flat_map(|(frame, mask)| {
                mask.iter().map(move |value| value * scales.map_or(1.0, |scales| scales[frame]))
            });
            masks = Arc::new(TemporalMask::new(Stack::new(self.shape(), scaled.collect())?)?);
        }
        // Shut masks let a method plan for the pixels that are always missing.
        let present: Vec<f32> = self.missing.iter().map(|&missing| f32::from(!missing)).collect();
        Ok(if self.missing.contains(&true) { masks.without(&present)?.into() } else { masks })
    }

    /// The camera that a method is planned for: `masks`, and this sensor's mosaic.
    pub(super) fn with_masks(&self, masks: Arc<TemporalMask>) -> Result<Camera> {
        self.bayer.into_iter().try_fold(masks.into(), Camera::with_mosaic)
    }

    /// Writes the weights of a `raw` snapshot, which are 0 at missing and saturated pixels. Returns
    /// whether any is saturated.
    pub(super) fn weigh(&self, raw: Capture, weights: &mut [f32]) -> bool {
        let (clip, mut saturated) = (self.clip_level(raw.readings), false);
        for ((weight, &value), &missing) in weights.iter_mut().zip(raw.readings).zip(&self.missing)
        {
            *weight = f32::from(!missing & (value < clip));
            saturated |= !missing & (value >= clip);
        }
        vector::multiply(weights, raw.weights);
        saturated
    }

    /// The correlation between the first two masks.
    pub(super) fn neighbour_correlation(&self) -> f32 {
        self.masks.neighbour_correlation()
    }

    /// The value from which the pixels of a `raw` snapshot are saturated.
    pub(super) fn clip_level(&self, raw: &[f32]) -> f32 {
        self.calibration.saturation.level(raw, self.masks.exposure(), &self.bad)
    }
}

/// The masks of `fit` times the sensor's `gain`, and the pixels that are `bad` or that they do not cover.
fn render(fit: &MaskFit, gain: &[f32], bad: &[bool]) -> Result<(Arc<TemporalMask>, Vec<bool>)> {
    let (mut masks, Shape { height, width, .. }) = (fit.stated().clone(), fit.optics.sensor);
    let is_placed = fit.has_changed()
        || fit.optics.cell != 1.0
        || masks.shape().frame() != Shape::image(height, width);
    if is_placed {
        masks = fit.masks()?.into();
    }
    if !gain.is_empty() {
        let frames = Arc::make_mut(&mut masks).data_mut().chunks_exact_mut(bad.len());
        frames.for_each(|mask| vector::multiply(mask, gain));
    }
    let missing = bad
        .iter()
        .enumerate()
        .map(|(pixel, &bad)| bad || is_placed && !fit.covers(pixel / width, pixel % width));
    Ok((Arc::new(TemporalMask::new(masks)?), missing.collect()))
}
