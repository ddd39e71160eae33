//! Finds the patches nearest to a reference, following its motion from frame to frame.
//!
//! Distances are sums of absolute differences in 16 bits, which match as well as squares in `f32`
//! and take half the time. Features wrap around, so only their differences need to fit.

use super::lanes::{add_gaps, below};
use super::layout::{Area, Place};
use super::round::Round;
use super::select::{self, CEILING, CHUNK};
use pulp::Simd;
use std::ops::Range;

/// The window is searched in blocks of this many rows and columns, summed in registers.
pub const BLOCK_ROWS: usize = 5;
pub const BLOCK_COLUMNS: usize = 16;
const BLOCK: usize = BLOCK_ROWS * BLOCK_COLUMNS;
/// The most places in a window.
pub const MOST_CANDIDATES: usize = 1 << 13;

/// Scratch space for one reference at a time.
pub struct Search {
    distances: Vec<i16>,
    /// Each block's first candidate.
    corners: Vec<Place>,
    reference: Vec<i16>,
    chosen: Vec<usize>,
    /// The distance that the last group ended at.
    bound: i16,
}

impl Search {
    pub fn new(candidates: usize, taps: usize, group_size: usize) -> Self {
        Self {
            distances: vec![0; candidates + CHUNK],
            corners: Vec::with_capacity(candidates / BLOCK),
            reference: Vec::with_capacity(taps),
            chosen: vec![0; group_size],
            bound: 0,
        }
    }

    /// Fills `matches` with the patches most like the one at `place`, itself included, among those
    /// that start in `area`.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        (round, features): (&Round, &[i16]),
        place: Place,
        Area { rows, columns }: &Area,
        matches: &mut [Place],
    ) {
        let (own, window) = (round.layout.index(place), round.settings.window);
        self.reference.clear();
        self.reference.extend(round.taps.iter().map(|tap| features[own + tap]));
        self.corners.clear();
        let height = window.height.min(rows.len() / BLOCK_ROWS * BLOCK_ROWS);
        let width = window.width.min(columns.len() / BLOCK_COLUMNS * BLOCK_COLUMNS);
        let depth = window.frames.min(round.places.frames);
        let first = centred(place.frame, depth, &(0..round.places.frames));
        // Outwards from the reference, each window is centred on the best match in the one before.
        let mut centre = place;
        for frame in (place.frame..first + depth).chain((first..place.frame).rev()) {
            if frame + 1 == place.frame {
                centre = place;
            }
            let (top, left) =
                (centred(centre.row, height, rows), centred(centre.column, width, columns));
            let (start, mut least) = (self.corners.len() * BLOCK, [CEILING - 1; BLOCK_COLUMNS]);
            for row in (0..height / BLOCK_ROWS).map(|block| top + block * BLOCK_ROWS) {
                for column in (0..width / BLOCK_COLUMNS).map(|block| left + block * BLOCK_COLUMNS) {
                    self.compare(simd, round, features, Place { frame, row, column }, &mut least);
                }
            }
            if frame != place.frame {
                let least = least.into_iter().fold(CEILING, i16::min);
                centre =
                    self.candidate(start + first_at_most(simd, &self.distances[start..], least));
            }
        }
        let count = self.corners.len() * BLOCK;
        self.distances[count..count + CHUNK].fill(CEILING);
        let distances = &self.distances[..count.next_multiple_of(CHUNK)];
        select::smallest(simd, distances, &mut self.bound, &mut self.chosen);
        let mut has_itself = false;
        for (found, &number) in matches.iter_mut().zip(&self.chosen) {
            *found = self.candidate(number);
            has_itself |= round.layout.index(*found) == own;
        }
        // Exact copies can crowd the reference out.
        if !has_itself {
            matches[0] = place;
        }
    }

    /// Adds the distances of the block at `corner`, and lowers `least` to those of each column.
    #[inline(always)]
    fn compare<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        features: &[i16],
        corner: Place,
        least: &mut [i16; BLOCK_COLUMNS],
    ) {
        let distances = &mut self.distances[self.corners.len() * BLOCK..][..BLOCK];
        self.corners.push(corner);
        let start = round.layout.index(corner);
        let reach = round.taps[round.taps.len() - 1] + BLOCK_COLUMNS;
        let mut rows = [features; BLOCK_ROWS];
        for (r, row) in rows.iter_mut().enumerate() {
            *row = &features[start + r * round.layout.row_stride..][..reach];
        }
        let mut sums = [[0u16; BLOCK_COLUMNS]; BLOCK_ROWS];
        for (&tap, &value) in round.taps.iter().zip(&self.reference) {
            for (sums, row) in sums.iter_mut().zip(rows) {
                add_gaps(simd, sums, value, &row[tap..tap + BLOCK_COLUMNS].as_chunks().0[0]);
            }
        }
        for (distances, sums) in distances.as_chunks_mut::<BLOCK_COLUMNS>().0.iter_mut().zip(sums) {
            for column in 0..BLOCK_COLUMNS {
                let halved = (sums[column] / 2) as i16;
                distances[column] = if halved < CEILING { halved } else { CEILING - 1 };
                least[column] = if halved < least[column] { halved } else { least[column] };
            }
        }
    }

    #[inline(always)]
    fn candidate(&self, number: usize) -> Place {
        let Place { frame, row, column } = self.corners[number / BLOCK];
        let within = number % BLOCK;
        Place { frame, row: row + within / BLOCK_COLUMNS, column: column + within % BLOCK_COLUMNS }
    }
}

/// The index of the first of `distances` that is at most `bound`.
#[inline(always)]
fn first_at_most<S: Simd>(simd: S, distances: &[i16], bound: i16) -> usize {
    for (chunk, first) in distances.as_chunks().0.iter().zip((0..).step_by(32)) {
        let hits = below(simd, chunk, bound + 1);
        if hits != 0 {
            return first + hits.trailing_zeros() as usize;
        }
    }
    0
}

/// The start of `len` places around `centre`, shifted to lie `within`.
#[inline(always)]
fn centred(centre: usize, len: usize, within: &Range<usize>) -> usize {
    centre.saturating_sub(len / 2).max(within.start).min(within.end - len)
}
