//! Averages the tiles' overlapping estimates back into a scene.

use super::layout::{Layout, Place};
use super::round::Round;
use super::runs::{RUN, add_run, run_at};
use super::tile::{Estimate, Tile};
use super::volume::{SPAN, Volume};
use imaging_kernels::simd::Aligned;
use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;
use std::ops::Range;

/// A pixel that no patch covers takes this share of its residual.
const UNCOVERED: f32 = 0.35;
/// The rows that one task tallies.
const BAND: usize = 32;

/// Along the top row of each estimate: the sum of their weights, and of their weights times their
/// uncertainties.
#[derive(Default)]
pub struct Tallies {
    weights: Aligned,
    uncertainties: Aligned,
}

impl Tallies {
    /// Makes room for `layout`. Only a larger one than before allocates.
    pub fn reserve(&mut self, layout: &Layout) {
        if layout.len() > self.weights.len() {
            self.weights = Aligned::zeros(layout.len());
            self.uncertainties = Aligned::zeros(layout.len());
        }
    }

    /// Tallies the estimates of all `tiles`.
    pub fn count(&mut self, round: &Round, tiles: &[Vec<Tile>]) {
        let (len, share) = (round.layout.len(), BAND * round.layout.row_stride);
        let bands = self.weights[..len].par_chunks_mut(share);
        let bands = bands.zip(self.uncertainties.par_chunks_mut(share)).enumerate();
        parallel::for_each(len, bands, |(band, (weights, uncertainties))| {
            let runs = round.runs();
            weights.fill(0.0);
            uncertainties.fill(0.0);
            vectorized!(for tile in reaching(tiles, band * BAND..(band + 1) * BAND).flatten() {
                for &Estimate { at, weight, uncertainty } in &tile.estimates {
                    let at = (at as usize).wrapping_sub(band * share);
                    if at >= weights.len() {
                        continue;
                    }
                    for frame in 0..round.patch.frames {
                        for (run, &inside) in runs.iter().enumerate() {
                            let at = at + frame * round.layout.frame_stride + run * RUN;
                            add_run(run_at(weights, at), inside, weight);
                            add_run(run_at(uncertainties, at), inside, weight * uncertainty);
                        }
                    }
                }
            })
        });
    }

    /// Writes the guide plus the weighted mean of its corrections, and updates the uncertainty.
    pub fn average(
        &self,
        round: &Round,
        tiles: &[Vec<Tile>],
        Volume { inputs, uncertainty, .. }: &mut Volume,
        sigma: f32,
        estimate: &mut [f32],
    ) {
        let (layout, len) = (&round.layout, estimate.len());
        let (height, width) = (layout.scene.height, layout.scene.width);
        let lines =
            estimate.par_chunks_mut(width).zip(uncertainty.par_chunks_mut(width)).enumerate();
        parallel::for_each(len, lines, |(line, (estimate, uncertainty))| {
            let spans = estimate.chunks_mut(SPAN).zip(uncertainty.chunks_mut(SPAN));
            vectorized!(for (span, (estimate, uncertainty)) in spans.enumerate() {
                let place = Place { frame: line / height, row: line % height, column: span * SPAN };
                let (at, len) = (layout.index(place), estimate.len());
                let sums = &corrections(tiles, place, len)[..len];
                let weights = &covering(round, &self.weights, place, len)[..len];
                let uncertainties = &covering(round, &self.uncertainties, place, len)[..len];
                let (guide, residual) = (&inputs.guide[at..][..len], &inputs.residual[at..][..len]);
                let uncertainty = &mut uncertainty[..len];
                for i in 0..len {
                    let (share, covered) = (weights[i].recip(), weights[i] > 0.0);
                    let (mean, fallback) = (sums[i] * share, UNCOVERED * residual[i]);
                    estimate[i] = sigma * (guide[i] + if covered { mean } else { fallback });
                    let latest = if covered { uncertainties[i] * share } else { uncertainty[i] };
                    uncertainty[i] = 0.5 * (uncertainty[i] + latest);
                }
            })
        });
    }
}

/// The rows of `tiles` that reach any of `rows`.
#[inline(always)]
fn reaching(tiles: &[Vec<Tile>], rows: Range<usize>) -> impl Iterator<Item = &Vec<Tile>> {
    let first = tiles.partition_point(|tiles| tiles[0].reach.rows.end <= rows.start);
    tiles[first..].iter().take_while(move |tiles| tiles[0].reach.rows.start < rows.end)
}

/// For `len` pixels from `place` on, the sum of what each tile holds for them.
#[inline(always)]
fn corrections(tiles: &[Vec<Tile>], place: Place, len: usize) -> [f32; SPAN] {
    let (mut sums, end) = ([0.0; SPAN], place.column + len);
    for tiles in reaching(tiles, place.row..place.row + 1) {
        let first = tiles.partition_point(|tile| tile.reach.columns.end <= place.column);
        for tile in tiles[first..].iter().take_while(|tile| tile.reach.columns.start < end) {
            let from = tile.reach.columns.start.max(place.column);
            let terms = &tile.sums(place.frame, place.row)[from - tile.reach.columns.start..];
            add(&mut sums[from - place.column..], terms);
        }
    }
    sums
}

/// For `len` pixels from `place` on, the sum of the `tallies` of the patches that cover each.
#[inline(always)]
fn covering(round: &Round, tallies: &[f32], place: Place, len: usize) -> [f32; SPAN] {
    let mut sums = [0.0; SPAN];
    for row in place.row.saturating_sub(round.patch.height - 1)..=place.row {
        add(&mut sums[..len], &tallies[round.layout.index(Place { row, ..place })..]);
    }
    sums
}

#[inline(always)]
fn add(sums: &mut [f32], terms: &[f32]) {
    let len = sums.len().min(terms.len());
    let (sums, last_sums) = sums[..len].as_chunks_mut();
    let (terms, last_terms) = terms[..len].as_chunks();
    sums.iter_mut().zip(terms).for_each(|(sums, &terms)| add_run(sums, terms, 1.0));
    last_sums.iter_mut().zip(last_terms).for_each(|(sum, term)| *sum += term);
}
