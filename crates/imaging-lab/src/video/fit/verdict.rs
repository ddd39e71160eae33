//! Whether the masks can have made the snapshots, and what to try where they cannot.

use super::super::optics::{Optics, Renderer};
use super::block::{Block, cosine};
use super::search::{Found, search};
use super::step::evidence;
use super::{Blocks, FEWEST_BLOCKS, Group, LEAST_GAIN, MaskFit, Readings, grain, mix};
use crate::Orientation;
use imaging_kernels::statistics::{mean, median, standard_score};
use spi_core::{Result, Stack};

/// Standard scores over the blocks. Chance seldom passes 3; these leave room for blocks that are
/// alike, and for the many placements that a search tries.
const CONFIRMED: f64 = 4.5;
const CONTRADICTED: f64 = 5.0;
const FOUND: f64 = 7.0;
/// Masks that explain less than this share may lie somewhere else.
const GOOD_SHARE: f32 = 0.5;
/// Where masks explain less than this, a regular pattern in the scene can pass for a fault of theirs.
const LEAST_SHARE: f32 = 0.15;
/// Right masks show at least this share of their contrast, however the optics blur them.
const FAINT: f64 = 0.3;
/// The cell sizes tried, as multiples of the expected one. Each search covers 4% either way.
const CELL_FACTORS: [f32; 8] = [1.08, 0.93, 1.16, 0.86, 1.25, 0.8, 1.35, 0.74];

/// What the blocks say about the masks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Verdict {
    /// The share of a typical block's fine variation that the masks explain.
    pub share: f32,
    /// The standard score of how much better they do than decoys.
    lead: f64,
    /// They explain the blocks clearly better than decoys do.
    pub confirmed: bool,
    /// They explain the blocks clearly worse than no masks at all, do not show in them, or leave the masks' grain unexplained.
    pub contradicted: bool,
    /// The pixels of each 2×2 cell differ as those of a colour sensor do.
    pub mosaic: bool,
}

impl Verdict {
    /// Whether there is no reason to look for better masks.
    pub fn is_good(self) -> bool {
        self.confirmed && self.share >= GOOD_SHARE
    }
}

impl Blocks {
    pub fn verdict(&self) -> Verdict {
        let gains = |other: fn(&Block) -> f64| -> Vec<f64> {
            self.usable()
                .map(|block| (other(block) + block.floor).ln() - block.cost(block.residual))
                .collect()
        };
        let (over_plain, over_decoy) = (gains(|block| block.plain), gains(|block| block.decoy));
        if over_plain.len() < FEWEST_BLOCKS {
            return Verdict::default();
        }
        let imprints = self.usable().filter(|block| block.imprint.is_finite());
        let lacking: Vec<f64> =
            imprints.map(|block| FAINT - block.imprint.clamp(-2.0, 2.0)).collect();
        let lead = evidence(&over_decoy, self.constant);
        let is_absent = lead < CONFIRMED && standard_score(&lacking) > CONTRADICTED;
        Verdict {
            share: (1.0 - (-mean(over_plain.iter().copied())).exp()).max(0.0) as f32,
            lead,
            confirmed: lead > CONFIRMED,
            contradicted: !self.constant
                && (is_absent || standard_score(&over_plain) < -CONTRADICTED),
            // A mosaic outweighs all other fine detail; a grid in the scene has only a part of its own there.
            mosaic: median(self.usable().map(|block| block.mosaic / block.freedom)) > 0.7,
        }
    }
}

/// How the stated masks had to be changed to fit at all.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Repair {
    pub orientation: Orientation,
    pub inverted: bool,
}

impl MaskFit {
    /// The verdict of `blocks`, and for masks with a constant sum also that of the grain in `readings`.
    pub fn judge(&self, blocks: &Blocks, readings: &Readings) -> Verdict {
        let (verdict, size) = (blocks.verdict(), self.optics.sensor);
        if !self.constant
            || verdict.confirmed
            || verdict.mosaic
            || blocks.usable().count() < FEWEST_BLOCKS
        {
            return verdict;
        }
        // Still texture can hide right masks. The grain is sought in differences, which cancel it.
        let at = |k: usize, pixel: usize| (readings.at)(k, pixel) - (readings.at)(k + 1, pixel);
        let differences = Readings { count: readings.count - 1, at: &at };
        let unbiased = Self { black: 0.0, ..self.clone() };
        if differences.count > 0 && unbiased.survey(&differences).verdict().confirmed {
            return verdict;
        }
        // Drawn masks are seen through a lens, whose blur is not known yet.
        let mut optics = self.optics.clone();
        if optics.drawn && optics.cell > 1.0 {
            optics.blur[0] = optics.blur[0].max((optics.cell / 3.0).powi(2));
        }
        let mask = Renderer::new(&optics, &self.parts, self.open).patch([0, 0], size);
        Verdict { contradicted: grain::shows(&mask[..size.len()], size, readings), ..verdict }
    }

    /// Fits the masks to `readings` in the `allowed` ways: by small steps and, if those do not lead to a good fit, by a
    /// search over their place, and with `turn` over their orientation, sign and size too.
    pub fn fit(
        &mut self,
        readings: &Readings,
        allowed: &[Group],
        turn: bool,
    ) -> Result<(Blocks, Repair)> {
        let start = self.clone();
        let mut blocks = self.refine(readings, allowed);
        let (mut repair, own) = (Repair::default(), blocks.verdict());
        // Blurring masks that lie a few pixels off also gains much, so any change calls for a search.
        if (!own.is_good()
            || self.active != start.active && (self.has_changed() || self.black != start.black))
            && allowed.contains(&Group::Shift)
            && let Some((mut other, change)) = start.relocated(readings, turn, !own.is_good())?
            && !(change == Repair::default() && own.confirmed && other.optics.is_near(&self.optics))
        {
            let seen = other.refine(readings, allowed);
            let found = seen.verdict();
            // Inverted masks fit as well with a black level and a negative scene, which cannot be.
            if found.lead > FOUND
                && !found.contradicted
                && (!own.confirmed
                    || change.inverted
                    || seen.gain_over(&blocks) > 10.0 * LEAST_GAIN)
            {
                (*self, blocks, repair) = (other, seen, change);
            }
        }
        if turn && allowed.contains(&Group::Shift) && self.is_inverted(readings) {
            let masks = self.repaired(Repair { inverted: true, ..Repair::default() })?;
            let (optics, active) = (self.optics.clone(), self.active.clone());
            *self = Self { optics, active, ..Self::new(masks, self.optics.sensor, 1.0)? };
            (blocks, repair.inverted) = (self.refine(readings, allowed), !repair.inverted);
        }
        if self.black != start.black && self.optics.drawn && allowed.contains(&Group::Leak) {
            // Light that leaks through the masks passes for a black level where the scene is even.
            let mut leaky = Self { black: start.black, ..self.clone() };
            leaky.active.retain(|group| *group != Group::Black);
            let others: Vec<Group> =
                allowed.iter().copied().filter(|group| *group != Group::Black).collect();
            let seen = leaky.refine(readings, &others);
            if blocks.gain_over(&seen) < 4.0 * LEAST_GAIN {
                (*self, blocks) = (leaky, seen);
            }
        }
        if !(blocks.verdict().confirmed && (self.constant || blocks.verdict().share > LEAST_SHARE))
            && self.active != start.active
        {
            // Wrong masks fit a little better for being blurred away, or for a black level that takes
            // up the light. A true black level is far above the noise.
            let noise = median(blocks.usable().map(|block| block.plain)).sqrt();
            let black =
                if noise < 0.08 * f64::from(self.black.abs()) { self.black } else { start.black };
            *self = Self { black, ..start };
            blocks = self.survey(readings);
        }
        Ok((blocks, repair))
    }

    /// These masks where a search finds them, unless it finds nothing new or two answers.
    /// With `turn` they may be inverted, and if they are `lost` too, turned or of another size.
    fn relocated(
        &self,
        readings: &Readings,
        turn: bool,
        lost: bool,
    ) -> Result<Option<(Self, Repair)>> {
        let (times, first) = (self.times(), usize::from(self.constant));
        let modes = mix(&self.parts, 1 + first, |mode, part| {
            cosine(first + mode, times[part]) * (self.bounds[part + 1] - self.bounds[part]) as f32
        })?;
        let mut found: Vec<(Orientation, Found)> = Vec::new();
        let mut look = |orientation: Orientation, factor: f32| -> Result<f32> {
            let optics = Optics { cell: self.optics.cell * factor, ..self.optics.clone() };
            let bin = ((self.grain * optics.cell / 3.0) as usize).max(1);
            found.extend(
                search(&orientation.turn(&modes)?, &optics, bin, readings)
                    .map(|place| (orientation, place)),
            );
            Ok(found.iter().map(|(_, place)| place.support).fold(0.0, f32::max))
        };
        // Five tiles that agree, each just above chance, end the search.
        let mut support = look(Orientation::default(), 1.0)?;
        for orientation in Orientation::all().skip(1).filter(|_| turn && lost && support < 100.0) {
            look(orientation, 1.0)?;
        }
        for factor in [1.0]
            .into_iter()
            .chain(CELL_FACTORS)
            .filter(|_| turn && lost && self.optics.cell != 1.0)
        {
            support = if support < 100.0 { look(Orientation::default(), factor)? } else { support };
        }
        found.sort_by(|a, b| b.1.support.total_cmp(&a.1.support));
        let Some((orientation, best)) = found.first().filter(|(_, best)| turn || !best.inverted)
        else {
            return Ok(None);
        };
        if found
            .iter()
            .any(|(other, place)| other != orientation && place.support > 0.7 * best.support)
        {
            return Ok(None);
        }
        let repair = Repair { orientation: *orientation, inverted: best.inverted };
        let mut fit = if repair == Repair::default() {
            self.clone()
        } else {
            Self::new(self.repaired(repair)?, self.optics.sensor, 1.0)?
        };
        fit.optics = best.optics.clone();
        if fit.optics != self.optics {
            fit.active.extend(
                [Group::Shift, Group::Linear]
                    .into_iter()
                    .filter(|group| !self.active.contains(group)),
            );
        }
        // Masks that were only turned may fit exactly, and should then stay as they are.
        if fit.optics.shift.as_flattened().iter().all(|term| term.abs() < 0.5)
            && !self.has_changed()
        {
            (fit.optics.shift, fit.active) = (self.optics.shift, self.active.clone());
        }
        Ok((repair != Repair::default() || fit.optics != self.optics).then_some((fit, repair)))
    }

    fn repaired(&self, Repair { orientation, inverted }: Repair) -> Result<Stack> {
        let mut masks = orientation.turn(&self.stated)?;
        if inverted {
            let both = self.open_plus_shut();
            masks.data_mut().iter_mut().for_each(|value| *value = both - *value);
        }
        Ok(masks)
    }

    /// The value of an open mask plus that of a shut one.
    fn open_plus_shut(&self) -> f32 {
        let values = self.stated.data();
        let shut = values.iter().copied().fold(self.open, f32::min);
        if !self.constant {
            return self.open + shut;
        }
        let open = values.iter().copied().fold(shut, f32::max);
        // Blur keeps the rarer state of spread masks from its full value. But each pixel has that
        // state in a whole number of frames, and blur leaves their sum as it was.
        let level = mean(values.iter().copied()) as f32;
        let [usual, rare] = if level - shut < open - level { [shut, open] } else { [open, shut] };
        let excess = self.stated.shape().frames as f32 * (level - usual);
        let frames = (excess / (rare - usual) + 0.1).floor().max(1.0);
        2.0 * usual + excess / frames
    }
}
