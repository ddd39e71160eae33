//! Fitting the masks to the snapshots that were taken through them.
//!
//! One model explains a snapshot's blocks as masks × a smooth scene, and every fault of the masks is
//! a parameter of it: their place and blur, light that leaks, a black level, and unequal light over the
//! exposure. No reconstruction is needed.

mod block;
mod grain;
mod polarity;
mod search;
mod step;
mod verdict;

pub(super) use step::Group;
pub(super) use verdict::{Repair, Verdict};

use super::optics::{KERNEL_SIDE, Optics, Renderer, terms};
use block::{BLACK, BLUR, Block, DOWN, LEAK, LIGHT, Layout, MARGIN, Masks, RIGHT, cosine};
use imaging_kernels::statistics::{mean, median, quantile, robust_deviation};
use imaging_kernels::vector;
use rayon::prelude::*;
use spi_core::{Result, Shape, Stack};
use std::sync::Arc;
use step::{LEAST_GAIN, Linearisation, Step};

/// The most parts of an exposure whose light is fitted. Longer ones share parts in the middle.
const MOST_PARTS: usize = 16;
/// The blocks of a whole fit, and of a quick check; with fewer than the last, nothing can be told.
const MOST_BLOCKS: usize = 400;
const CHECK_BLOCKS: usize = 48;
const FEWEST_BLOCKS: usize = 8;
const MOST_STEPS: usize = 12;
/// A whole number of cells of 1, 2, 3, 4, 6 or 8 pixels.
const DECOY_STEP: usize = 24;
/// No part of the exposure gets less than this share of the mean light.
const DIMMEST: f32 = 0.02;

/// Snapshots as a fit sees them: less the dark frame, over the sensor's gain, and NaN where missing.
pub(super) struct Readings<'a> {
    pub count: usize,
    /// The value of a snapshot's pixel.
    pub at: &'a (dyn Fn(usize, usize) -> f32 + Sync),
}

/// Stated masks, and what the snapshots have shown about them.
#[derive(Debug, Clone)]
pub(super) struct MaskFit {
    stated: Arc<Stack>,
    /// The mean of the stated masks in each part of the exposure, and the frames at which parts begin.
    parts: Arc<Stack>,
    bounds: Vec<usize>,
    /// The value of an open mask.
    open: f32,
    /// The width of the masks' features, in their own pixels.
    grain: f32,
    /// Whether their sum is the same everywhere, so that a still scene does not show them.
    pub constant: bool,
    pub optics: Optics,
    pub black: f32,
    /// Each part's light, with a mean of 1.
    light: Vec<f32>,
    /// The faults that the snapshots have proved.
    pub active: Vec<Group>,
}

/// The blocks of some snapshots under one state of the fit.
pub(super) struct Blocks {
    /// `None` for a block that says nothing.
    all: Vec<Option<Block>>,
    /// The mean size of a reading.
    level: f64,
    /// Whether the masks' sum is constant, so that right ones may explain nothing.
    constant: bool,
}

impl Blocks {
    fn usable(&self) -> impl Iterator<Item = &Block> + Clone {
        self.all.iter().flatten()
    }

    /// How much better these blocks are explained than the same ones of `other`: the mean fall in log variance.
    pub fn gain_over(&self, other: &Self) -> f64 {
        let pairs = self
            .all
            .iter()
            .zip(&other.all)
            .filter_map(|(own, other)| own.as_ref().zip(other.as_ref()));
        mean(pairs.map(|(own, other)| other.cost(other.residual) - own.cost(own.residual)))
    }
}

impl MaskFit {
    /// Masks whose pixels are `cell` pixels of a `sensor` wide.
    pub fn new(stated: Stack, sensor: Shape, cell: f32) -> Result<Self> {
        let Shape { frames, height, width } = stated.shape();
        let (values, stated) = (stated.data().len(), Arc::new(stated));
        let middle = |part: usize| 2 + (part - 2) * (frames - 4) / (MOST_PARTS - 4);
        let bounds: Vec<usize> = match frames {
            ..=MOST_PARTS => (0..=frames).collect(),
            _ => [0, 1]
                .into_iter()
                .chain((2..MOST_PARTS - 1).map(middle))
                .chain([frames - 1, frames])
                .collect(),
        };
        let parts = match frames {
            ..=MOST_PARTS => stated.clone(),
            _ => Arc::new(mix(&stated, MOST_PARTS, |part, frame| {
                f32::from((bounds[part]..bounds[part + 1]).contains(&frame))
                    / (bounds[part + 1] - bounds[part]) as f32
            })?),
        };
        let mut sample: Vec<f32> =
            stated.data().iter().copied().step_by(values.div_ceil(1 << 14) | 1).collect();
        let (open, level) = (quantile(&mut sample, 0.999), mean(sample.iter().copied()));
        let variance = mean(sample.iter().map(|&value| (f64::from(value) - level).powi(2)));
        let steps = |lag: usize| {
            vector::squared_distance(stated.data(), &stated.data()[lag.min(values)..])
                / values as f64
        };
        let grain = (2.0 * variance / steps(1).max(steps(width)).max(f64::MIN_POSITIVE))
            .clamp(1.0, 16.0) as f32;
        let pixels = (0..height * width).step_by((height * width).div_ceil(1 << 12) | 1);
        let sums: Vec<f64> =
            pixels.map(|pixel| stated.frames().map(|mask| f64::from(mask[pixel])).sum()).collect();
        let roughness = mean(sums.windows(2).map(|pair| (pair[0] - pair[1]).powi(2))) / 2.0;
        Ok(Self {
            optics: Optics::new(sensor, cell, stated.is_two_level()),
            light: vec![1.0; bounds.len() - 1],
            // Independent masks would give the sum T times the variance of one.
            constant: roughness < 0.1 * frames as f64 * variance,
            stated,
            parts,
            bounds,
            open,
            grain,
            black: 0.0,
            active: Vec::new(),
        })
    }

    pub fn stated(&self) -> &Arc<Stack> {
        &self.stated
    }

    /// This fit with its masks fixed as they are, and no light measured yet.
    pub fn with_even_light(&self) -> Self {
        Self { light: vec![1.0; self.light.len()], active: Vec::new(), ..self.clone() }
    }

    /// The masks as the sensor sees them.
    pub fn masks(&self) -> Result<Stack> {
        Renderer::new(&self.optics, &self.stated, self.open).masks()
    }

    /// Whether the masks have been moved or blurred from how they were stated.
    pub fn has_changed(&self) -> bool {
        self.active.iter().any(|group| !matches!(group, Group::Black | Group::Light))
    }

    /// Whether the stated masks say what this pixel sees.
    pub fn covers(&self, row: usize, column: usize) -> bool {
        self.optics.covers(self.stated.shape(), row, column)
    }

    fn times(&self) -> Vec<f32> {
        self.bounds
            .windows(2)
            .map(|ends| (ends[0] + ends[1]) as f32 / (2 * self.stated.shape().frames) as f32)
            .collect()
    }

    /// Fits about `most` blocks, spread over the picture and the snapshots, with a Jacobian of `columns`.
    fn blocks(&self, readings: &Readings, most: usize, columns: usize) -> Blocks {
        let sensor = self.optics.sensor;
        // A block must hold many of the masks' features, and its side is even for a mosaic's sake.
        let side = (2 * (3.5 + self.grain * self.optics.cell) as usize).clamp(8, 40);
        let (layout, times) = (Layout::new(side, self.constant), self.times());
        let [rows, across] = [sensor.height, sensor.width].map(|len| len.saturating_sub(2) / side);
        let (places, renderer) =
            (rows * across, Renderer::new(&self.optics, &self.parts, self.open));
        let light: Vec<f32> = self
            .light
            .iter()
            .zip(self.bounds.windows(2))
            .map(|(light, ends)| light * (ends[1] - ends[0]) as f32)
            .collect();
        let count = most.min(places * readings.count);
        let block = |number: usize| {
            // Steps of the golden ratio spread any count of blocks evenly.
            let (snapshot, turn) = (number % readings.count, number / readings.count);
            let place = if count == most {
                ((number as f64 * 0.618_033_988_75).fract() * places as f64) as usize
            } else {
                turn
            };
            let [top, left] =
                [(place / across, rows, sensor.height), (place % across, across, sensor.width)]
                    .map(|(at, count, len)| at * side + (len - count * side) / 2 - 1);
            let value = |at: usize| {
                let (row, column) = (top + at / (side + 2), left + at % (side + 2));
                if self.covers(row, column) {
                    (readings.at)(snapshot, row * sensor.width + column) - self.black
                } else {
                    f32::NAN
                }
            };
            let values: Vec<f32> = (0..(side + 2).pow(2)).map(value).collect();
            let patch = |corner: [usize; 2]| {
                let size = Shape::image(side + 2 * MARGIN, side + 2 * MARGIN);
                renderer.patch(corner.map(|at| at as isize + 1 - MARGIN as isize), size)
            };
            // Masks with a constant sum explain so little that a grid in the scene can tip the
            // balance, so their decoys lie on the same grid of cells.
            let aside = if left < DECOY_STEP { left + DECOY_STEP } else { left - DECOY_STEP };
            let decoys = if self.constant { patch([top, aside]) } else { Vec::new() };
            let masks = Masks {
                parts: &patch([top, left]),
                decoys: &decoys,
                light: &light,
                times: &times,
                open: self.open * self.stated.shape().frames as f32,
            };
            let level =
                mean(values.iter().filter(|value| !value.is_nan()).map(|value| value.abs()));
            (
                layout.fit(
                    terms(sensor, (top + side / 2) as f32, (left + side / 2) as f32),
                    &values,
                    &masks,
                    columns,
                ),
                level,
            )
        };
        let (all, levels): (Vec<_>, Vec<_>) = (0..count).into_par_iter().map(block).unzip();
        Blocks { all, level: mean(levels), constant: self.constant }
    }

    /// The blocks as the masks now explain them.
    pub fn survey(&self, readings: &Readings) -> Blocks {
        self.blocks(readings, MOST_BLOCKS, 0)
    }

    /// Whether a quick look at `readings` finds the masks to have moved by enough to matter.
    pub fn has_drifted(&self, readings: &Readings) -> bool {
        let blocks = self.blocks(readings, CHECK_BLOCKS, LEAK);
        self.linearise(&blocks).is_some_and(|linear| {
            let gain = linear.step(&mut Vec::new(), &[Group::Shift, Group::Linear, Group::Blur]).1;
            gain > 10.0 * LEAST_GAIN || blocks.verdict().contradicted
        })
    }

    fn linearise<'a>(&self, blocks: &'a Blocks) -> Option<Linearisation<'a>> {
        let usable: Vec<&Block> = blocks.usable().collect();
        (usable.len() >= FEWEST_BLOCKS).then_some(Linearisation {
            blocks: usable,
            parts: self.light.len(),
            level: blocks.level,
            sparse: self.constant,
        })
    }

    /// Takes small steps to the best fit, in the active groups and those of `allowed` that prove
    /// themselves. Returns the blocks as they are then.
    pub fn refine(&mut self, readings: &Readings, allowed: &[Group]) -> Blocks {
        let look = |fit: &Self| {
            fit.blocks(
                readings,
                MOST_BLOCKS,
                LIGHT + fit.light.len() + if fit.has_changed() { KERNEL_SIDE.pow(2) } else { 0 },
            )
        };
        let (mut blocks, mut settled) = (look(self), false);
        for _ in 0..MOST_STEPS {
            let Some(linear) = self.linearise(&blocks) else { break };
            // Fine faults are tried once the coarse ones have settled, which would otherwise pass for them.
            let later = if settled && self.has_changed() && allowed.contains(&Group::Shift) {
                Group::LATER
            } else {
                &[]
            };
            let mut active = self.active.clone();
            let (step, gain) = linear.step(&mut active, &[allowed, later].concat());
            let tried =
                [1.0, 0.4].into_iter().filter(|_| gain > LEAST_GAIN / 4.0).find_map(|length| {
                    let moved = Self { active: active.clone(), ..self.moved(&step, length) };
                    let seen = look(&moved);
                    (seen.gain_over(&blocks) > 0.0).then_some((moved, seen))
                });
            let ended = tried.is_none();
            if let Some(better) = tried {
                (*self, blocks) = better;
            }
            if ended && (settled || !self.has_changed()) {
                break;
            }
            settled |= ended || gain < 10.0 * LEAST_GAIN;
        }
        blocks
    }

    /// This fit after a share of `step`.
    fn moved(&self, step: &Step, length: f32) -> Self {
        let mut fit = self.clone();
        let Self { optics, light, black, .. } = &mut fit;
        for &([column, term], change) in &step.changes {
            let change = length * change;
            match column {
                DOWN | RIGHT => optics.shift[column][term] += change,
                BLUR => optics.blur[term] += change,
                LEAK => optics.leak += change * (1.0 - optics.leak),
                BLACK => *black += change,
                _ if column - LIGHT < light.len() => {
                    light[column - LIGHT] *= (1.0 + change).max(0.3)
                }
                _ => {
                    optics.kernel[column - LIGHT - light.len()] += change;
                    optics.kernel[KERNEL_SIDE.pow(2) / 2] -= change;
                }
            }
        }
        optics.blur[0] = optics.blur[0].clamp(optics.least_blur(), (4.0 * optics.cell).powi(2));
        optics.leak = optics.leak.clamp(if optics.drawn { 0.0 } else { -0.5 }, 0.5);
        let usual = mean(light.iter().copied()) as f32;
        light.iter_mut().for_each(|light| *light = (*light / usual).max(DIMMEST));
        fit
    }

    /// The light in each frame, with a mean of 1, if `blocks` prove that it is unequal.
    pub fn levels(&self, blocks: &Blocks) -> Option<Vec<f32>> {
        // Each block's scene is free to follow the first two cosines. What most blocks do alike is the light.
        let trend = [0, 1].map(|k| {
            let shares: Vec<f64> = blocks
                .usable()
                .map(|block| f64::from(block.trend[k]))
                .filter(|share| share.is_finite())
                .collect();
            let middle = median(shares.iter().copied());
            let spread = robust_deviation(shares.iter().map(|share| share - middle));
            // Things that move brighten as many blocks as they dim, and by different amounts.
            if middle.abs() > spread * (0.5 + 6.0 / (shares.len() as f64).sqrt()) {
                middle as f32
            } else {
                0.0
            }
        });
        let times = self.times();
        let level = |frame: usize| {
            let part = self.bounds.partition_point(|&start| start <= frame) - 1;
            (self.light[part]
                * (1.0 + trend[0] * cosine(1, times[part]) + trend[1] * cosine(2, times[part])))
            .max(DIMMEST)
        };
        let mut levels: Vec<f32> = (0..self.stated.shape().frames).map(level).collect();
        let usual = mean(levels.iter().copied()) as f32;
        vector::scale(&mut levels, usual.recip());
        (self.active.contains(&Group::Light) || trend != [0.0; 2]).then_some(levels)
    }
}

/// `count` pictures, of which number k is Σₜ `weight(k, t)`·frameₜ.
fn mix(frames: &Stack, count: usize, weight: impl Fn(usize, usize) -> f32) -> Result<Stack> {
    let mut mixed = Stack::zeros(Shape { frames: count, ..frames.shape() })?;
    for (k, sum) in mixed.data_mut().chunks_exact_mut(frames.shape().frame_len()).enumerate() {
        let terms = frames.frames().enumerate().filter(|&(t, _)| weight(k, t) != 0.0);
        terms.for_each(|(t, frame)| vector::combine(sum, 1.0, frame, weight(k, t)));
    }
    Ok(mixed)
}
