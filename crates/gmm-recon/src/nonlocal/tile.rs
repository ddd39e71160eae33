//! Groups and filters the references of one tile. Each tile has sums of its own, so all run at once.

use super::NonlocalGroups;
use super::group::Group;
use super::layout::{Area, Layout, Place};
use super::round::Round;
use super::runs::RUN;
use super::search::Search;
use super::volume::{Inputs, Volume};
use imaging_kernels::simd::{self, Aligned};
use pulp::{Simd, WithSimd};
use std::ops::Range;

/// How far outside its tile a match may start. No limit at all gained 0.01 dB on the training clips.
const REACH: usize = 11;

/// One estimate of one patch.
#[derive(Clone, Copy)]
pub struct Estimate {
    /// The index of its first pixel.
    pub at: u32,
    pub weight: f32,
    /// A measure of its error.
    pub uncertainty: f32,
}

pub struct Tile {
    /// Where its references start.
    own: Area,
    /// The pixels that its groups may touch.
    pub reach: Area,
    /// The weighted corrections of those pixels, frames outermost.
    sums: Aligned,
    pub estimates: Vec<Estimate>,
    /// How many grouped patches start at each of its own places, with a border of one around them.
    counts: Vec<u8>,
    /// The offset in `sums` of each row of a patch.
    lines: Vec<usize>,
    search: Search,
    group: Group,
    matches: Vec<Place>,
    indices: Vec<usize>,
}

impl Tile {
    /// The tiles of `layout`, row by row.
    pub fn grid(settings: &NonlocalGroups, layout: &Layout) -> Vec<Vec<Self>> {
        // Small tiles keep many threads busy; large ones group fewer patches twice.
        let side = (layout.shape.frame_len().isqrt() / 8).max(2 * settings.window.width).min(64);
        let cut = |len: usize| {
            let count = (len / side).max(1);
            (0..count).map(move |part| part * len / count..(part + 1) * len / count)
        };
        let tile = |rows: &Range<usize>, columns| {
            Self::new(settings, layout, Area { rows: rows.clone(), columns })
        };
        cut(layout.shape.height)
            .map(|rows| cut(layout.shape.width).map(|columns| tile(&rows, columns)).collect())
            .collect()
    }

    fn new(settings: &NonlocalGroups, layout: &Layout, own: Area) -> Self {
        let (size, pixels) = (settings.group_size, settings.largest_patch());
        let mut reach = own.widened(REACH, REACH + settings.longest_side() - 1, layout.shape);
        reach.columns.end = reach.columns.start + reach.columns.len().next_multiple_of(RUN);
        let mut tile = Self {
            reach,
            own,
            sums: Aligned::default(),
            estimates: Vec::new(),
            counts: Vec::new(),
            lines: Vec::with_capacity(pixels),
            search: Search::new(settings.window.len(), pixels, size),
            group: Group::new(size, pixels),
            matches: vec![Place::default(); size],
            indices: vec![0; size],
        };
        tile.reserve(settings, layout.shape.frames);
        tile
    }

    /// Makes room for `frames`. Only more than before allocate.
    fn reserve(&mut self, settings: &NonlocalGroups, frames: usize) {
        if self.sums_len(frames) > self.sums.len() {
            let sides = [&self.own.rows, &self.own.columns].map(Range::len);
            let references: usize = sides.map(|len| len / settings.step + 3).iter().product();
            self.sums = Aligned::zeros(self.sums_len(frames));
            self.estimates = Vec::with_capacity(frames * references * settings.group_size);
            self.counts = vec![0; frames * (sides[0] + 2) * (sides[1] + 2)];
        }
    }

    fn sums_len(&self, frames: usize) -> usize {
        frames * self.reach.rows.len() * self.reach.columns.len() + RUN
    }

    /// Groups and filters.
    pub fn run(&mut self, round: &Round, volume: &Volume) {
        self.reserve(&round.settings, round.layout.shape.frames);
        simd::arch().dispatch(Job { tile: self, round, volume });
    }

    /// The sums of the pixels that it reaches in one row.
    #[inline(always)]
    pub fn sums(&self, frame: usize, row: usize) -> &[f32] {
        let first = Place { frame, row, column: self.reach.columns.start };
        &self.sums[self.reach.index(first)..][..self.reach.columns.len()]
    }

    /// Where `counts` holds the place above and to the left of `place`.
    #[inline(always)]
    fn count_index(&self, Place { frame, row, column }: Place) -> usize {
        let Area { rows, columns } = &self.own;
        (frame * (rows.len() + 2) + row - rows.start) * (columns.len() + 2) + column - columns.start
    }

    /// Whether enough patches within a pixel of `place` are in groups already. At the scene's
    /// border only patches on the border count, since no others reach it.
    #[inline(always)]
    fn is_covered(&self, round: &Round, place: Place) -> bool {
        let near = |at: usize, len: usize| if at == 0 || at + 1 == len { 1..2 } else { 0..3 };
        let (first, mut count) = (self.count_index(place), 0);
        for row in near(place.row, round.places.height) {
            let line = &self.counts[first + row * (self.own.columns.len() + 2)..][..3];
            for column in near(place.column, round.places.width) {
                count += usize::from(line[column]);
            }
        }
        count >= round.settings.cover
    }

    #[inline(always)]
    fn denoise<S: Simd>(&mut self, simd: S, round: &Round, inputs: &Inputs, place: Place) {
        let area = self.own.widened(REACH, REACH, round.places);
        self.search.run(simd, (round, &inputs.features), place, &area, &mut self.matches);
        for (index, &place) in self.indices.iter_mut().zip(&self.matches) {
            *index = round.layout.index(place);
        }
        self.group.gather::<S>(round, [&inputs.guide, &inputs.residual], &self.indices);
        let uncertainty = self.group.filter(simd, round);
        let firsts = self.matches.iter().map(|&place| self.reach.index(place));
        self.group.scatter::<S>(round, &mut self.sums, firsts, &self.lines);
        let estimate = |(&at, &weight)| Estimate { at: at as u32, weight, uncertainty };
        self.estimates.extend(self.indices.iter().zip(&self.group.weights).map(estimate));
        let Area { rows, columns } = &self.own;
        for &Place { frame, row, column } in &self.matches {
            let place = Place { frame, row: row + 1, column: column + 1 };
            let inside = (place.row.wrapping_sub(rows.start) < rows.len() + 2)
                & (place.column.wrapping_sub(columns.start) < columns.len() + 2);
            if inside {
                let at = self.count_index(place);
                self.counts[at] = self.counts[at].saturating_add(1);
            }
        }
    }
}

struct Job<'a> {
    tile: &'a mut Tile,
    round: &'a Round,
    volume: &'a Volume,
}

impl WithSimd for Job<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { tile, round, volume } = self;
        let (patch, frames) = (round.patch, round.places.frames);
        let len = tile.sums_len(round.layout.shape.frames);
        tile.sums[..len].fill(0.0);
        tile.counts.fill(0);
        tile.estimates.clear();
        tile.lines.clear();
        let (height, width) = (tile.reach.rows.len(), tile.reach.columns.len());
        for frame in 0..patch.frames {
            tile.lines.extend((0..patch.height).map(|row| (frame * height + row) * width));
        }
        for column in round.grid(1, tile.own.columns.clone()) {
            for row in round.grid(0, tile.own.rows.clone()) {
                let first = 3 * round.number % frames;
                for frame in (first..frames).chain(0..first) {
                    let place = Place { frame, row, column };
                    if !tile.is_covered(round, place) && !volume.rests(round, place) {
                        tile.denoise(simd, round, &volume.inputs, place);
                    }
                }
            }
        }
    }
}
