//! One model of a capture, from its raw readings to those that a method takes.
//!
//! Reading t is gain(t) × (the light of frame t − shift(t)) + background(t) + noise, unless it is
//! wild. By default the gain is 1 and the rest is 0. Each departure from that has a price, and is
//! made only where it lowers the [cost](evidence) of the readings by more.

mod alignment;
mod baseline;
mod coarse;
mod detail;
mod drift;
mod evidence;
mod fit;
mod layout;
mod series;
mod ties;
mod watch;
mod wild;

pub(super) use alignment::{Alignment, REACH};
pub(super) use evidence::weights;

use super::sequence::Sequence;
use super::{Setup, Showing};
use crate::{Finding, Result};
use alignment::Search;
use baseline::Wanted;
use drift::{Drift, Undone};
use evidence::Evidence;
use fit::Verdict;
use layout::Layout;
use spi_core::Error;
use watch::Watch;
use wild::Removed;

/// Instruments write 9.9e37 or the like for an overload.
const OVERLOAD: f32 = 1e30;
/// Fewer frames are taken as they are.
const FEWEST: usize = 16;
/// Costs that a job may work out, and how many more each capture or detector earns it.
const ALLOWANCE: [f64; 2] = [2000.0, 0.25];

/// Explains each capture of a recording, and remembers what it found.
pub(super) struct Model {
    pub sequence: Sequence,
    layout: Layout,
    evidence: Evidence,
    drift: Drift,

    watch: Watch,
    /// Whether to leave drift and wild readings, and whether to look for another alignment.
    steady: bool,
    searches: bool,
    /// Whether to fit a constant, once that is settled.
    offset: Option<bool>,
    /// The first capture's alignment, and the current one's.
    first: Alignment,
    current: Alignment,
    /// Whether the current capture gets the whole search, and how many pictures came before.
    thorough: bool,
    pictures: usize,
    pub fit: Option<f32>,
    findings: Vec<Finding>,
    removed: Removed,
    undone: Undone,
}

impl Model {
    /// `first` is the first capture, with the detectors added together.
    pub fn new(setup: &Setup, sequence: Sequence, first: &[f32]) -> Result<Self> {
        if let Some(shift) = setup.shift.filter(|shift| shift.unsigned_abs() >= first.len()) {
            let problem = format!("{shift} steps leave none of {} readings", first.len());
            return Err(Error::invalid("shift", problem).into());
        }
        let (camera, layout) = (&sequence.camera, Layout::new(&sequence)?);
        let offset = match sequence.showing {
            // Pairs and phase steps cancel a constant.
            Showing::Paired | Showing::Split => Some(false),
            _ if camera.sinusoids().is_some() => Some(false),
            Showing::Plain if camera.is_signed() => setup.offset.or(Some(false)),
            Showing::Unipolar if camera.is_signed() && layout.all_on.is_none() => {
                setup.offset.or(Some(true))
            }
            Showing::Plain | Showing::Unipolar => setup.offset,
        };
        let evidence =
            Evidence::new(camera.clone().for_readings(sequence.frames)?, sequence.showing)?;
        let stated = Alignment::shifted(setup.shift.unwrap_or(0));
        let mut model = Self {
            steady: setup.steady || sequence.frames < FEWEST || sequence.is_scan()?,
            searches: setup.shift.is_none()
                && sequence.places.is_none()
                && sequence.frames >= FEWEST
                && !sequence.slides()?,
            watch: Watch::default(),
            drift: Drift::default(),
            offset,
            first: stated.clone(),
            current: stated,
            thorough: true,
            pictures: 0,
            fit: None,
            findings: Vec::new(),
            removed: Removed::default(),
            undone: Undone::default(),
            sequence,
            layout,
            evidence,
        };
        if model.searches {
            model.first = model.align(first, 0)?;
            model.current = model.first.clone();
        }
        model.sequence.check_length(model.first.end())?;
        let frames = model.repaired(first)?.0;
        if model.sequence.places.is_none() && model.first.shift == 0 {
            fit::check_showing(setup, &model.sequence, &frames)?;
        }
        let frames = model.without_drift(frames, None, false)?.0;
        match fit::test(setup, &mut model.evidence, &frames)? {
            Verdict::Fits(fit) => model.fit = fit,
            // A scan fits any readings.
            Verdict::Refused(_) if model.sequence.is_scan()? => {}
            Verdict::Refused(_) if setup.force => model.fit = Some(0.0),
            Verdict::Refused(refusal) => return Err(refusal.into()),
        }
        let unlit = model.evidence.front.unlit().len();
        model
            .findings
            .extend((model.first.shift != 0).then_some(Finding::Shift(model.first.shift)));
        model.findings.extend((unlit > 0).then_some(Finding::Unlit(unlit)));
        Ok(model)
    }

    /// The likeliest alignment of `readings`, where a shift of `usual` has no price.
    fn align(&mut self, readings: &[f32], usual: isize) -> Result<Alignment> {
        let (len, plain) = (self.sequence.frames, Alignment::shifted(usual));
        let mut readings = without_overloads(readings).0;
        if usual == 0 {
            // A drift would hide all else. It follows the readings' own times, whatever they belong to.
            let frames = self.without_drift(plain.apply(&readings, len), Some(false), false)?.0;
            readings.iter_mut().zip(frames).for_each(|(reading, frame)| *reading = frame);
        }
        // Wild readings would sway the search. But one may be the all-on reading out of its place,
        // so those near that stay in, and the two explanations compete.
        let mut repaired = plain.apply(&readings, len);
        let price = self.price_of_wild(&mut repaired)?;
        let mut searched = readings.clone();
        for (frame, value) in repaired.iter().enumerate() {
            let near = self
                .layout
                .all_on
                .is_some_and(|all_on| frame.abs_diff(all_on) <= REACH as usize + self.layout.group);
            let reading = frame.checked_add_signed(usual).and_then(|k| searched.get_mut(k));
            reading.filter(|y| !near && **y != *value).into_iter().for_each(|y| *y = f32::NAN);
        }
        let mut search = Search::new(&mut self.evidence, &self.layout, &searched, usual)?;
        let found = search.run()?;
        if found == plain || price == 0.0 {
            return Ok(found);
        }
        let mut frames = found.apply(&readings, len);
        let extra = search.price(&found) - search.price(&plain);
        let extra = extra + self.price_of_wild(&mut frames)?;
        let mut search = Search::new(&mut self.evidence, &self.layout, &searched, usual)?;
        Ok(if search.cost(frames)?.total() + extra < search.cost(repaired)?.total() + price {
            found
        } else {
            plain
        })
    }

    /// Takes the wild readings out of `frames`, and returns what that costs. Where there are sums,
    /// they alone decide.
    fn price_of_wild(&mut self, frames: &mut [f32]) -> Result<f64> {
        let evidence = (self.layout.group == 1).then_some(&mut self.evidence);
        Ok(wild::remove(frames, &self.layout, evidence)?.price(frames.len()))
    }

    /// Moves on to capture `number`. `total` is its readings, with the detectors added together.
    pub fn begin(&mut self, number: usize, total: &[f32]) -> Result<()> {
        let unusual = self.watch.is_unusual(total, self.layout.group);
        self.thorough = unusual && self.has_allowance();
        if number > 0 {
            // In one long run, a slip shifts all the captures after it.
            let usual = if self.sequence.is_run { self.current.end() } else { self.first.shift };
            self.current = if self.thorough && self.searches {
                self.align(total, usual)?
            } else {
                Alignment::shifted(usual)
            };
            let change = self.current.shift - usual;
            self.findings.extend((change != 0).then_some(Finding::Slip {
                capture: number,
                reading: 0,
                change,
            }));
        }
        self.findings.extend(self.current.findings(number));
        if self.thorough && self.current == Alignment::shifted(self.first.shift) {
            let (_, removed) = self.repaired(total)?;
            if removed.wild + removed.dark == 0 {
                self.watch.accept();
            }
        }
        Ok(())
    }

    /// Whether searching has taken little enough time so far.
    fn has_allowance(&self) -> bool {
        (self.evidence.spent as f64) < ALLOWANCE[0] + ALLOWANCE[1] * self.pictures as f64
    }

    /// One value for each frame of the current capture, from one detector's `readings`; NaN where
    /// there is none.
    pub fn frames(&mut self, readings: &[f32]) -> Result<Vec<f32>> {
        self.pictures += 1;
        let (frames, removed) = self.repaired(readings)?;
        self.removed = Removed {
            dark: self.removed.dark + removed.dark,
            wild: self.removed.wild + removed.wild,
        };
        let (frames, undone) = self.without_drift(frames, self.offset, true)?;
        let further = |a: Option<f32>, b: Option<f32>, from: f32| {
            a.into_iter().chain(b).max_by(|a, b| (a - from).abs().total_cmp(&(b - from).abs()))
        };
        self.undone = Undone {
            lamp: further(self.undone.lamp, undone.lamp, 1.0),
            background: further(self.undone.background, undone.background, 0.0),
            offset: self.undone.offset.or(undone.offset),
        };
        // A rig that has an offset has one in every capture.
        self.offset = self.offset.or(undone.offset.map(|_| true));
        Ok(frames)
    }

    /// The frames of `readings` under the current alignment, without those that are wild.
    fn repaired(&mut self, readings: &[f32]) -> Result<(Vec<f32>, Removed)> {
        let (readings, overloads) = without_overloads(readings);
        let (mut frames, mut removed) =
            (self.sequence.place(&readings, &self.current), Removed::default());
        if !self.steady && (self.thorough || self.layout.group > 1 || self.watch.was_unusual()) {
            let judged = self.thorough && self.has_allowance();
            removed =
                wild::remove(&mut frames, &self.layout, judged.then_some(&mut self.evidence))?;
        }
        self.layout.complete(&mut frames);
        Ok((frames, Removed { wild: removed.wild + overloads, ..removed }))
    }

    /// `frames` less their drift, and less an `offset` unless that is ruled out. Unless they must be
    /// `exact`, a rough estimate does, and nothing is remembered.
    fn without_drift(
        &mut self,
        mut frames: Vec<f32>,
        offset: Option<bool>,
        exact: bool,
    ) -> Result<(Vec<f32>, Undone)> {
        let looks = self.thorough && self.has_allowance() || self.undone.background.is_some();
        let drifts = looks && !self.steady && self.sequence.showing.readings_per_pattern() == 1;
        let Self { drift, layout, evidence, .. } = self;
        let undone = match layout.group {
            _ if frames.iter().all(|y| y.is_nan()) => Undone::default(),
            1 if drifts || offset.unwrap_or(looks) => baseline::remove(
                &mut frames,
                &layout.times,
                evidence,
                Wanted { offset, drift: drifts, exact },
            )?,
            2.. if !self.steady && exact => drift.remove(&mut frames, layout, evidence)?,
            2.. if !self.steady => Drift::default().remove(&mut frames, layout, evidence)?,
            _ => Undone::default(),
        };
        Ok((frames, undone))
    }

    /// Which frames a capture with these `readings` can have, whatever else it may lose: NaN for the others.
    pub fn frames_shown(&self, readings: &[f32]) -> Vec<f32> {
        let alignment = &Alignment::shifted(self.first.shift);
        let mut frames = self.sequence.place(readings, alignment);
        self.layout.complete(&mut frames);
        if self.sequence.showing == Showing::Unipolar {
            self.layout.all_on.into_iter().for_each(|frame| frames[frame] = 1.0);
        }
        frames
    }

    pub fn is_orthogonal(&self) -> bool {
        self.evidence.orthogonal
    }

    /// Readings of the last capture that no frame takes.
    pub fn surplus(&self) -> usize {
        self.sequence
            .readings
            .saturating_sub(self.sequence.frames + self.current.end().max(0) as usize)
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let (Removed { dark, wild }, Undone { lamp, background, offset }) =
            (self.removed, self.undone);
        let corrections = [
            lamp.map(Finding::Drift),
            background.map(Finding::Background),
            (dark > 0).then_some(Finding::Dropouts(dark)),
            (wild > 0).then_some(Finding::Wild(wild)),
            offset.map(Finding::Offset),
        ];
        self.findings.iter().cloned().chain(corrections.into_iter().flatten())
    }
}

/// `readings` with NaN for overload codes, and how many those are.
fn without_overloads(readings: &[f32]) -> (Vec<f32>, usize) {
    let kept = readings.iter().map(|&y| if y.abs() > OVERLOAD { f32::NAN } else { y });
    (kept.collect(), readings.iter().filter(|y| y.abs() > OVERLOAD).count())
}
