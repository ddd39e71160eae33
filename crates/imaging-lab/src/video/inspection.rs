//! What a camera learns from its own snapshots.

use super::calibration::mismatch;
use super::fit::{Group, MaskFit, Readings, Repair};
use super::solver::without_nan;
use super::{Calibration, Shift, Snapshots, VideoCamera, hot};
use crate::Finding;
use imaging_kernels::statistics::median;
use spi_core::noise::SnapshotNoise;
use spi_core::{Capture, Error, Result, Setting, Stack, check};

/// Light that is off by less than this in every frame is left as it is: a scene's own changes reach it.
const EVEN: f32 = 1.1;
/// Light that is off by more than this in some frame is pointed out.
const UNEVEN: f32 = 4.0 / 3.0;
/// The multiples of a stated step that are tried, each with either sign and along either axis.
const STEP_FACTORS: [f32; 7] = [1.0, 0.5, 2.0, 0.75, 1.5, 1.0 / 3.0, 3.0];

impl VideoCamera {
    /// Calibrates the camera on the first few raw `snapshots` of a recording.
    ///
    /// It fits the masks' place and blur, the light that leaks through them and a black level,
    /// each where the snapshots prove it. It puts right masks that are transposed, flipped or
    /// inverted, and a wrong step of a moving one, and finds hot pixels.
    /// [`findings`](Self::findings) says what it did. Masks that cannot have made the snapshots are
    /// an [`Error::Mismatch`], unless the calibration forces them.
    pub fn inspect(&mut self, snapshots: &Stack) -> Result<()> {
        self.check(snapshots)?;
        let forward: Vec<Capture> =
            snapshots.frames().step_by(self.directions()).map(Capture::new).collect();
        if self.pattern.is_some() && !self.calibration.fixed_masks {
            self.find_step(&forward)?;
        }
        let (mut fit, allowed) = (self.fit.clone(), self.groups());
        let (blocks, repair) = self.read(&forward, |readings| fit.fit(readings, &allowed, true))?;
        let uneven = fit.levels(&blocks).filter(|levels| is_off_by(levels, UNEVEN));
        self.verdict = self.read(&forward, |readings| fit.judge(&blocks, readings));
        self.adopt(fit)?;
        let Repair { orientation, inverted } = repair;
        self.found.extend(
            (repair != Repair::default()).then_some(Finding::MasksTurned { orientation, inverted }),
        );
        if self.verdict.contradicted && !self.calibration.force {
            let problem =
                "they cannot have made these snapshots, whose fine detail they do not explain";
            let mut error = Error::mismatch("masks", problem)
                .or(Setting::Mask.check().when("for another seed or recording"));
            if self.pattern.is_some() {
                error = error.or(Setting::Shift.check());
            } else if self.fit.optics.cell != 1.0 {
                error = error.or(Setting::Cell.check());
            }
            return Err(error.or(Setting::Force.pass().when("to go on")));
        }
        self.found.extend(self.verdict.contradicted.then_some(Finding::Forced));
        self.found.extend((self.verdict.mosaic && self.bayer.is_none()).then_some(Finding::Mosaic));
        self.found.extend(uneven.filter(|_| self.verdict.confirmed).map(Finding::UnequalLight));
        self.find_hot_pixels(&forward)
    }

    /// Measures the light in each frame from raw `snapshots`, of a still, evenly lit card or the
    /// first few of a recording, and evens it out from now on. Steady light is left exactly as it
    /// is. With three or more snapshots, a flash in one of them is ignored.
    ///
    /// A solver refines the levels on the first five snapshots that it reconstructs, or by
    /// [`CalibratedSolver::fix_levels`](super::CalibratedSolver::fix_levels).
    pub fn level(&mut self, snapshots: &Stack) -> Result<()> {
        self.check(snapshots)?;
        let measure = |way: usize| {
            let own: Vec<Capture> =
                snapshots.frames().skip(way).step_by(self.directions()).map(Capture::new).collect();
            let mut fit = self.fit.with_even_light();
            let blocks = self.read(&own, |readings| fit.refine(readings, &[Group::Light]));
            let mut levels = fit.levels(&blocks).unwrap_or_else(|| vec![1.0; self.shape().frames]);
            if way == 1 {
                levels.reverse();
            }
            levels
        };
        self.levels = (0..self.directions().min(snapshots.shape().frames)).map(measure).collect();
        if !self.levels.iter().any(|levels| is_off_by(levels, EVEN)) {
            self.levels.clear();
        }
        self.found.retain(|finding| !matches!(finding, Finding::UnequalLight(_)));
        Ok(())
    }

    fn check(&self, snapshots: &Stack) -> Result<()> {
        if snapshots.shape().frame() != self.shape().frame() {
            return Err(mismatch(
                "snapshots for the calibration",
                snapshots.shape(),
                self.shape().frame(),
            ));
        }
        let infinite = snapshots.data().iter().find(|value| value.is_infinite());
        check::finite("snapshots for the calibration", infinite.copied().as_slice())
    }

    /// The faults that may be fitted.
    fn groups(&self) -> Vec<Group> {
        let Calibration { dark, black, fixed_masks, .. } = &*self.calibration;
        let allowed = |group: &&Group| match group {
            // Behind masks with a constant sum, a black level looks like light in the scene.
            Group::Black => dark.is_none() && black.is_none() && !self.fit.constant,
            Group::Light => true,
            _ => !fixed_masks,
        };
        Group::FIRST.iter().filter(allowed).copied().collect()
    }

    /// Calls `work` with `raw` snapshots as a fit takes them.
    fn read<R>(&self, raw: &[Capture], work: impl FnOnce(&Readings) -> R) -> R {
        let clips: Vec<f32> = raw.iter().map(|capture| self.clip_level(capture.readings)).collect();
        let at = |snapshot: usize, pixel: usize| match raw[snapshot].readings[pixel] {
            value
                if self.bad[pixel]
                    || value >= clips[snapshot]
                    || raw[snapshot].weight(pixel) == 0.0 =>
            {
                f32::NAN
            }
            value => (value - self.dark[pixel]) / self.gain.get(pixel).unwrap_or(&1.0),
        };
        work(&Readings { count: raw.len(), at: &at })
    }

    /// Replaces the step of a moving pattern, if another explains `snapshots` far better.
    fn find_step(&mut self, snapshots: &[Capture]) -> Result<()> {
        let (Some(pattern), Some(stated)) = (&self.pattern, self.calibration.shift) else {
            return Ok(());
        };
        let own = self.read(&snapshots[..1], |readings| self.fit.survey(readings));
        if own.verdict().share > 0.9 {
            return Ok(());
        }
        // A step that the pattern's size rules out is no candidate.
        let tried = |[down, right]: [f32; 2]| {
            let calibration = Calibration {
                shift: Some(Shift { down, right, ..stated }),
                ..(*self.calibration).clone()
            };
            let camera = Self::new(Stack::clone(pattern), self.shape(), &calibration).ok()?;
            Some((
                camera
                    .read(&snapshots[..1], |readings| camera.fit.survey(readings))
                    .gain_over(&own),
                [down, right],
                camera,
            ))
        };
        let better = |a: &(f64, _, _), b: &(f64, _, _)| a.0.total_cmp(&b.0);
        let steps =
            STEP_FACTORS.into_iter().flat_map(|factor| [factor, -factor]).flat_map(|factor| {
                [[stated.down, stated.right], [stated.right, stated.down]]
                    .map(|step| step.map(|pixels| factor * pixels + 0.0))
            });
        let mut best = steps.filter_map(tried).max_by(better);
        for change in [0.12, 0.06, 0.03, 0.015] {
            let Some(&(_, step, _)) = best.as_ref() else { break };
            let near = [1.0 - change, 1.0 + change]
                .map(|factor| tried(step.map(|pixels| factor * pixels)));
            best = near.into_iter().flatten().chain(best).max_by(better);
        }
        // Halving what is left unexplained is more than a slight blur or shift of the stated masks could do.
        if let Some((_, step, camera)) = best.filter(|best| best.0 > 0.5) {
            *self = camera;
            self.found.push(Finding::MaskStep(step));
        }
        Ok(())
    }

    fn find_hot_pixels(&mut self, snapshots: &[Capture]) -> Result<()> {
        let (masks, size, black) = (self.exposure().clone(), self.shape().frame(), self.black());
        let first: Vec<f32> = snapshots[0]
            .readings
            .iter()
            .zip(&*self.dark)
            .map(|(value, dark)| value - dark - black)
            .collect();
        let weights = without_nan(first[..].into()).unwrap_or_default();
        let first = Capture::new(&first).with_weights(&weights);
        let noise = SnapshotNoise::for_masks(&masks).estimate(first)?;
        let at = |snapshot: usize, pixel: usize| {
            if self.missing[pixel] {
                f32::NAN
            } else {
                snapshots[snapshot].readings[pixel] - self.dark[pixel] - black
            }
        };
        let step = if self.bayer.is_some() || self.verdict.mosaic { 2 } else { 1 };
        let hot = hot::find(
            &Readings { count: snapshots.len(), at: &at },
            masks.exposure(),
            size,
            step,
            noise,
        );
        hot.iter().for_each(|&pixel| self.bad[pixel] = true);
        self.found.extend((!hot.is_empty()).then_some(Finding::HotPixels(hot.len())));
        self.adopt(self.fit.clone())
    }

    /// A quick check of whether the masks may have moved by `raw`, which is snapshot `number`.
    pub(super) fn has_drifted(&self, raw: Capture, number: usize) -> bool {
        !self.calibration.fixed_masks
            && !self.verdict.contradicted
            && number.is_multiple_of(self.directions())
            && self.read(&[raw], |readings| self.fit.has_drifted(readings))
    }

    /// This camera with its masks fitted again, if they have moved by the snapshot `raw`.
    pub(super) fn follow(&self, raw: Capture) -> Result<Option<Self>> {
        self.read(&[raw], |readings| {
            let (mut fit, before) = (self.fit.clone(), self.fit.survey(readings));
            let (blocks, _) = fit.fit(readings, &self.groups(), false)?;
            // A new plan takes time, and the online methods lose their memory by it.
            if fit.optics == self.fit.optics || blocks.gain_over(&before) < 0.04 {
                return Ok(None);
            }
            let mut camera = self.clone();
            camera.adopt(fit).map(|()| Some(camera))
        })
    }

    /// Whether the inspected snapshots leave no doubt about the masks.
    pub(super) fn fits_well(&self) -> bool {
        self.verdict.is_good() || self.calibration.force
    }

    /// Whether `snapshots` explain the masks far better than the masks explain them.
    pub(super) fn is_swapped(&self, snapshots: &Snapshots) -> crate::Result<bool> {
        let (stated, shape) = (self.fit.stated(), snapshots.source.shape());
        if !(2..=Self::MAX_FRAMES).contains(&shape.frames)
            || stated.shape().frame() != shape.frame()
            || shape.len() > 1 << 26
        {
            return Ok(false);
        }
        let at = |picture: usize, pixel: usize| stated.data()[picture * shape.frame_len() + pixel];
        let exchanged = MaskFit::new(snapshots.first(shape.frames)?, shape.frame(), 1.0)?;
        let verdict =
            exchanged.survey(&Readings { count: stated.shape().frames, at: &at }).verdict();
        Ok(verdict.is_good() && verdict.share > self.verdict.share + 0.2)
    }
}

/// Whether some frame's light is over `ratio` times the median frame's, or as far under it.
fn is_off_by(levels: &[f32], ratio: f32) -> bool {
    let typical = median(levels.iter().copied());
    levels.iter().any(|&level| level > ratio * typical || level < typical / ratio)
}
