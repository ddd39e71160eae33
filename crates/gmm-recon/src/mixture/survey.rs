//! A first look at a snapshot: how well each component explains each block of one plain grid.

use super::batch::Batch;
use super::grid::{Corner, starts};
use super::kernels::{LANES, Offsets};
use super::prior::Mixture;
use super::snapshot::Snapshot;
use super::stillness::Stillness;
use super::table::Table;
use imaging_kernels::parallel::{self, PerThread};
use pulp::Simd;
use rayon::prelude::*;
use spi_core::{Capture, Shape};
use std::sync::Arc;

/// Log-likelihoods on a grid of blocks, from which every other block picks its components.
#[derive(Debug, Clone)]
pub struct Survey {
    offsets: Offsets,
    row_starts: Vec<usize>,
    column_starts: Vec<usize>,
    corners: Vec<Corner>,
    /// Blocks × components.
    scores: Vec<f32>,
    batches: Arc<PerThread<Batch>>,
    table: Option<Arc<Table>>,
    /// The blocks that the table cannot score, because some of their readings are missing.
    incomplete: Vec<usize>,
    rescored: Vec<f32>,
    reach: usize,
    stillness: Stillness,
}

impl Survey {
    /// Blocks of at most `side` × `side` pixels over `area`, which count towards another block if
    /// they are within `reach` pixels of it.
    pub fn new(prior: &Mixture, area: Shape, side: usize, reach: usize, softness: f32) -> Self {
        let block = prior.block();
        let offsets = Offsets::new(prior.layout, side.min(block.height), side.min(block.width));
        let row_starts: Vec<usize> = starts(area.height, offsets.height, 0).collect();
        let column_starts: Vec<usize> = starts(area.width, offsets.width, 0).collect();
        let corners: Vec<Corner> =
            row_starts.iter().flat_map(|&r| column_starts.iter().map(move |&c| [r, c])).collect();
        let scores = vec![0.0; corners.len() * prior.weights.len()];
        let batches = Arc::new(PerThread::new(|| Batch::new(&offsets)));
        let (incomplete, rescored) = (
            Vec::with_capacity(corners.len()),
            vec![0.0; corners.len().next_multiple_of(LANES) * prior.weights.len()],
        );
        Self {
            stillness: Stillness::new(
                Shape::image(row_starts.len(), column_starts.len()),
                prior,
                softness,
            ),
            offsets,
            row_starts,
            column_starts,
            corners,
            scores,
            batches,
            table: None,
            incomplete,
            rescored,
            reach,
        }
    }

    /// Plans a [`Table`] of at most `budget` bytes.
    pub fn plan_table(&mut self, prior: &Mixture, snapshot: &Snapshot, noisy: bool, budget: usize) {
        self.table =
            Table::new(prior, snapshot, &self.offsets, &self.corners, noisy, budget).map(Arc::new);
    }

    /// Scores every component on every block of `snapshot`.
    pub fn take(&mut self, prior: &Mixture, snapshot: &Snapshot, capture: Capture) {
        self.score_all(prior, snapshot);
        let unchanged =
            |block: usize| snapshot.is_unchanged(capture, self.corners[block], &self.offsets);
        self.stillness.favour(prior, &mut self.scores, unchanged);
    }

    fn score_all(&mut self, prior: &Mixture, snapshot: &Snapshot) {
        let Self { offsets, corners, scores, batches, incomplete, rescored, .. } = self;
        let components = prior.weights.len();
        let groups = scores.par_chunks_mut(LANES * components).zip(corners.par_chunks(LANES));
        let Some(table) = self.table.as_ref().filter(|table| table.suits(snapshot)) else {
            return parallel::for_each(usize::MAX, groups, |(scores, corners)| {
                score(&mut batches.lock(), prior, snapshot, offsets, corners, scores)
            });
        };
        parallel::for_each(usize::MAX, groups.enumerate(), |(group, (scores, corners))| {
            table.score(snapshot, group * LANES, corners, scores)
        });
        incomplete.clear();
        if snapshot.weighted {
            incomplete.extend(
                (0..corners.len()).filter(|&block| snapshot.is_incomplete(corners[block], offsets)),
            );
        }
        let groups = incomplete.par_chunks(LANES).zip(rescored.par_chunks_mut(LANES * components));
        parallel::for_each(usize::MAX, groups, |(blocks, scores)| {
            let corners: [Corner; LANES] =
                std::array::from_fn(|lane| corners[blocks[lane % blocks.len()]]);
            score(&mut batches.lock(), prior, snapshot, offsets, &corners, scores);
        });
        for (&block, fresh) in incomplete.iter().zip(rescored.chunks(components)) {
            scores[block * components..][..components].copy_from_slice(fresh);
        }
    }

    /// The scores of the surveyed blocks under the block at `corner`, each weighted by the share of the
    /// block that it covers.
    #[inline(always)]
    pub fn pool(&self, corner: Corner, block: Shape, pooled: &mut [f32]) {
        pooled.fill(0.0);
        let reach = self.reach;
        let widened = (block.height + 2 * reach) * (block.width + 2 * reach);
        let unit = block.frame_len() as f32 / (widened * self.offsets.pixels()) as f32;
        for (row, down) in
            overlaps(&self.row_starts, self.offsets.height, corner[0], block.height, reach)
        {
            for (column, across) in
                overlaps(&self.column_starts, self.offsets.width, corner[1], block.width, reach)
            {
                let share = (down * across) as f32 * unit;
                let scores =
                    &self.scores[(row * self.column_starts.len() + column) * pooled.len()..];
                pooled.iter_mut().zip(scores).for_each(|(sum, score)| *sum += share * score);
            }
        }
    }
}

/// The index of each surveyed block within `reach` of `start..start + len`, and by how many pixels.
#[inline(always)]
fn overlaps(
    starts: &[usize],
    side: usize,
    start: usize,
    len: usize,
    reach: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let (start, end) = (start.saturating_sub(reach), start + len + reach);
    (start / side..end.div_ceil(side).min(starts.len()))
        .map(move |i| (i, end.min((i + 1) * side) - start.max(i * side)))
}

#[pulp::with_simd(score = imaging_kernels::simd::arch())]
#[inline(always)]
fn score_with<S: Simd>(
    simd: S,
    batch: &mut Batch,
    prior: &Mixture,
    snapshot: &Snapshot,
    offsets: &Offsets,
    corners: &[Corner],
    scores: &mut [f32],
) {
    let components = prior.weights.len();
    for (corners, scores) in
        corners.chunks(S::F32_LANES).zip(scores.chunks_mut(S::F32_LANES * components))
    {
        batch.gather(simd, prior, snapshot, offsets, corners);
        for component in 0..components {
            batch.whiten(simd, prior, component, offsets);
            let likelihoods = batch.log_likelihoods::<S>(prior.scaling, offsets);
            for (scores, likelihood) in scores.chunks_exact_mut(components).zip(likelihoods) {
                scores[component] = likelihood;
            }
        }
    }
}
