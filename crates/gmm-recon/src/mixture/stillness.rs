//! Deciding where a scene stands still.
//!
//! Behind blurred masks, one block of still, fine detail looks much like flicker, and some moving
//! component fits it by chance. But it is a different one in each block, whereas real motion favours
//! the same component over a whole region. So where no moving component leads over a block's
//! neighbourhood, the motionless ones are favoured, and elsewhere they are held back.

use super::prior::Mixture;
use imaging_kernels::vectorized;
use spi_core::Shape;
use std::ops::Range;

/// The neighbourhood reaches this many blocks each way.
const REACH: usize = 2;
/// One block's say, in log-likelihood: an edge may rule a component out, and a small object may prove motion.
const SAY: [f32; 2] = [-5.0, 30.0];
/// What a block gets, and says to its neighbours, if it reads as it did in the snapshot before.
const UNCHANGED: f32 = 30.0;

/// Favours motionless components in the scores of a survey.
#[derive(Debug, Clone)]
pub struct Stillness {
    /// The survey's blocks.
    grid: Shape,
    /// For each component, 0 if it is motionless, and −∞ if not.
    still: Vec<f32>,
    /// For each block and moving component, how much better it does than the best motionless one.
    leads: Vec<f32>,
    /// Their sums down the columns of one row's neighbourhoods, and over one neighbourhood.
    columns: Vec<f32>,
    pooled: Vec<f32>,
    /// Soft masks give less evidence, so stillness needs less of a lead.
    allowance: f32,
}

impl Stillness {
    pub fn new(grid: Shape, prior: &Mixture, softness: f32) -> Self {
        let zeros = |blocks: usize| vec![0.0; blocks * prior.weights.len()];
        Self {
            grid,
            still: zeros(1),
            leads: zeros(grid.len()),
            columns: zeros(grid.width),
            pooled: zeros(1),
            allowance: 1.7 * softness,
        }
    }

    /// Adds to the motionless components' `scores`, which are blocks × components. `unchanged` says
    /// whether a block reads as it did in the snapshot before.
    pub fn favour(
        &mut self,
        prior: &Mixture,
        scores: &mut [f32],
        unchanged: impl Fn(usize) -> bool,
    ) {
        let Self { grid, still, leads, columns, pooled, allowance } = self;
        let (layout, last, count) = (prior.layout, prior.block().frames - 1, still.len());
        for (component, still) in still.iter_mut().enumerate() {
            let covariance = |frame: usize| {
                prior.table(component)
                    [layout.row(0) + layout.frame_row(0) + layout.column(0) + frame]
            };
            *still = if layout.stationary && covariance(last) > 0.998 * covariance(0) {
                0.0
            } else {
                f32::NEG_INFINITY
            };
        }
        if still.iter().all(|&own| own == still[0]) {
            return;
        }
        let allowance = *allowance;
        let near = |at: usize, len: usize| at.saturating_sub(REACH)..len.min(at + REACH + 1);
        vectorized!({
            for (block, (leads, scores)) in
                leads.chunks_exact_mut(count).zip(scores.chunks_exact_mut(count)).enumerate()
            {
                if unchanged(block) {
                    reward(scores, still, UNCHANGED);
                }
                leads
                    .iter_mut()
                    .zip(&*scores)
                    .zip(&*still)
                    .for_each(|((lead, score), still)| *lead = score + still);
                let best = greatest(leads);
                for ((lead, score), &still) in leads.iter_mut().zip(&*scores).zip(&*still) {
                    *lead = if still < 0.0 { (score - best).clamp(SAY[0], SAY[1]) } else { SAY[0] };
                }
            }
            for (row, scores) in scores.chunks_exact_mut(columns.len()).enumerate() {
                let rows = near(row, grid.height);
                add_up(leads, rows.clone(), columns);
                for (column, scores) in scores.chunks_exact_mut(count).enumerate() {
                    add_up(columns, near(column, grid.width), pooled);
                    let motion =
                        greatest(pooled) / (rows.len() * near(column, grid.width).len()) as f32;
                    reward(scores, still, bonus(allowance - motion));
                }
            }
        });
    }
}

/// The bonus for the mean `lead` of stillness: a penalty where slow motion has as much, and a
/// strong bonus past that. Tuned on still and moving training clips.
#[inline(always)]
fn bonus(lead: f32) -> f32 {
    20.0 * (lead - 1.0).clamp(-1.0, 0.0) + 15.0 * (lead - 2.0).max(0.0)
}

#[inline(always)]
fn reward(scores: &mut [f32], still: &[f32], bonus: f32) {
    scores
        .iter_mut()
        .zip(still)
        .for_each(|(score, &still)| *score += if still < 0.0 { 0.0 } else { bonus });
}

/// `sums` = the sum of these `runs` of `values`, each as long as it is.
#[inline(always)]
fn add_up(values: &[f32], runs: Range<usize>, sums: &mut [f32]) {
    sums.fill(0.0);
    for run in values[runs.start * sums.len()..runs.end * sums.len()].chunks_exact(sums.len()) {
        sums.iter_mut().zip(run).for_each(|(sum, value)| *sum += value);
    }
}

#[inline(always)]
fn greatest(values: &[f32]) -> f32 {
    let (greater, (groups, rest)) =
        (|a: f32, b: f32| if b > a { b } else { a }, values.as_chunks::<8>());
    let lanes = groups.iter().fold([f32::MIN; 8], |best, group| {
        std::array::from_fn(|lane| greater(best[lane], group[lane]))
    });
    lanes.into_iter().chain(rest.iter().copied()).fold(f32::MIN, greater)
}
