//! Reconstructing every snapshot of a recording.

use super::snapshots::Reader;
use super::{CalibratedSolver, Snapshots, VideoCamera};
use crate::{Finding, Job, Result, Score, Summary, memory};
use imaging_methods::video::{Method, Options};
use spi_core::{Control, Progress, Reconstructor, Shape, Stack, Stop, check, stream};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// The snapshots that are inspected before any is reconstructed, and the pixels that more than two may hold.
const INSPECTED: usize = 6;
const INSPECTED_PIXELS: usize = 1 << 25;
/// The steps of progress that [`stream`] counts for each snapshot.
const STEPS: usize = 100;

pub(super) struct VideoJob {
    pub camera: VideoCamera,
    pub snapshots: Snapshots,
    pub level: bool,
    pub light: Option<Stack>,
    pub method: Method,
    pub options: Options,
    pub deadline: Option<Duration>,
}

impl VideoJob {
    pub fn into_solver(self) -> Result<CalibratedSolver> {
        let Self { mut camera, snapshots, level, light, method, options, deadline } = self;
        let pixels = snapshots.shape().frame_len();
        let first = snapshots.first((INSPECTED_PIXELS / pixels).clamp(2, INSPECTED))?;
        let outcome = camera.inspect(&first);
        if !camera.fits_well() && camera.is_swapped(&snapshots)? {
            return Err(spi_core::Error::mismatch("masks", "the snapshots look like the masks, and the masks like snapshots; are the two swapped?").or(spi_core::Setting::Force.pass().when("to go on")).into());
        }
        outcome?;
        let lit = light.as_ref().unwrap_or(&first);
        if level || light.is_some() {
            camera.level(lit)?;
        }
        let spare = || {
            let free = memory::available()?.saturating_sub(camera.working_bytes());
            Some(free / 4 * 3 / camera.directions() as u64)
        };
        let options = Options { memory: options.memory.or_else(spare), ..options };
        let mut solver =
            camera.plan(move |masks| method.plan(masks, &options))?.with_time_limit(deadline);
        if light.is_some() {
            solver.fix_levels(lit)?;
        }
        Ok(solver.reading(&snapshots))
    }

    /// The true frames and an empty score, if there are frames to compare with.
    fn truth(&self, findings: &mut Vec<Finding>) -> Result<Option<(Reader, Score)>> {
        let Some(truth) = self.snapshots.truth.as_ref().filter(|_| !self.is_colour()) else {
            return Ok(None);
        };
        if truth.shape().frame() != self.shape().frame() {
            findings.push(Finding::Unscored(self.shape().frame()));
            return Ok(None);
        }
        let (greatest, first) = (truth.scan()?, self.snapshots.range.start);
        let usual = [1.0, 255.0].into_iter().find(|peak| greatest <= 1.5 * peak);
        let peak = self.snapshots.peak.or(usual).unwrap_or(greatest);
        check::positive("peak", peak)?;
        let read = truth.source.clone().reader(first.saturating_mul(self.camera.shape().frames))?;
        Ok(Some((read, Score { peak, ..Score::default() })))
    }
}

impl Job for VideoJob {
    fn shape(&self) -> Shape {
        let scene = self.camera.scene_shape();
        Shape { frames: self.snapshots.shape().frames * scene.frames, ..scene }
    }

    fn is_colour(&self) -> bool {
        self.camera.bayer.is_some()
    }

    fn run(
        mut self,
        control: &mut Control,
        sink: &mut dyn FnMut(&[f32]) -> Result<()>,
    ) -> Result<Summary> {
        let (began, count, size) =
            (Instant::now(), self.snapshots.shape().frames, self.shape().frame());
        let mut summary = Summary {
            method: self.method.name(),
            patterns: self.camera.shape().frames,
            ..Summary::default()
        };
        self.snapshots.scan()?;
        let (mut read, mut truth) = (self.snapshots.reader()?, self.truth(&mut summary.findings)?);
        let (source, range) = (self.snapshots.source.clone(), self.snapshots.range.clone());
        // The whole recording counts, so that a range of it gives the same frames.
        self.options.snapshots = Some(source.shape().frames).filter(|&count| count > 0);
        let mut solver = self.into_solver()?;
        summary.planning = began.elapsed();

        let deadline = control.deadline();
        let mut relay = |Progress { done, total, .. }| {
            // A pipe's total is what has come so far.
            match control.step(done, total.max(STEPS * count), None) {
                Some(Stop::Cancelled) => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        };
        let mut own = Control::default().with_deadline(deadline).with_progress(&mut relay);
        let (mut cut_short, mut true_frame) = (0, vec![0.0; size.len()]);
        stream(&mut solver, &mut own, &mut read, |frames, report| {
            if report.stop == Stop::Cancelled || summary.report.stop == Stop::Cancelled {
                summary.report.stop = Stop::Cancelled;
                return Ok(());
            }
            summary.captures += 1;
            (summary.report, cut_short) =
                (report, cut_short + usize::from(report.stop == Stop::Deadline));
            for frame in frames.chunks_exact(size.len()) {
                if let Some((read, score)) = &mut truth
                    && read(&mut true_frame)?
                {
                    score.add(&true_frame, frame, size)?;
                }
            }
            sink(frames)
        })?;
        summary.pictures = Shape { frames: summary.captures * solver.scene_shape().frames, ..size };
        summary.solving = began.elapsed() - summary.planning;
        (summary.fit, summary.masks) = (solver.camera().fit(), Some(solver.masks().clone()));
        summary.findings = [source.findings(), summary.findings, solver.findings()].concat();
        let next = range.start + summary.captures;
        let rest = Finding::Interrupted(next..if count == 0 { next } else { range.end });
        summary.findings.extend((summary.report.stop == Stop::Cancelled).then_some(rest));
        summary.findings.extend((cut_short > 0).then_some(Finding::CutShort(cut_short)));
        Ok(Summary { score: truth.map(|(_, score)| score), ..summary })
    }
}
