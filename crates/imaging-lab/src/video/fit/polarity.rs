//! Whether masks with a constant sum are inverted.
//!
//! Their inverse explains one snapshot just as well, with every change during the exposure negated.
//! Several snapshots tell the two apart. A place that is brighter in the next snapshot was
//! brightening already, and one that is brighter than in the others was brightest mid-exposure.

use super::super::optics::Renderer;
use super::block::cosine;
use super::{MaskFit, Readings};
use imaging_kernels::statistics::{mean, standard_score};
use imaging_kernels::vector;
use rayon::prelude::*;
use spi_core::Shape;

/// The side of a tile, in the masks' features, and the most tiles along a side of the picture.
const FEATURES: f32 = 3.0;
const MOST_TILES: usize = 48;
/// With fewer tiles, their spread is too uncertain for a standard score.
const FEWEST_TILES: usize = 36;
/// Neighbouring tiles see the same motion, so they count only as this many regions along a side.
const REGIONS: usize = 12;
/// The length of the two standard scores that chance passes once in 3,000 recordings.
const PROOF: f64 = 4.0;
/// A motion that repeats within one exposure, such as a fan's, has both signs of inverted masks. But
/// its bend is at least twice the change between snapshots, or about once that through a lens.
const STEEPEST_BEND: f64 = 0.7;

/// One tile's sums over the snapshots. Trend and bend are negative for right masks, and positive
/// for inverted ones.
struct Tile {
    region: usize,
    /// Its dimming during an exposure, times its gain in light by the next.
    trend: f64,
    /// Its light at both ends of an exposure over that in the middle, times its excess over the other
    /// snapshots; and what that would be if the two were equal.
    bend: f64,
    full_bend: f64,
}

impl MaskFit {
    /// Whether the changes between `readings` prove that the inverse of these masks was shown.
    pub(super) fn is_inverted(&self, readings: &Readings) -> bool {
        if !self.constant || readings.count < 2 {
            return false;
        }
        let mut tiles = self.tiles(readings);
        if tiles.len() < FEWEST_TILES {
            return false;
        }
        tiles.sort_by_key(|tile| tile.region);
        let score = |sum: fn(&Tile) -> f64| {
            // Roots keep a few bright tiles from deciding.
            let root = |tile: &Tile| sum(tile).abs().sqrt().copysign(sum(tile));
            let regions = tiles.chunk_by(|a, b| a.region == b.region);
            standard_score(&Vec::from_iter(regions.map(|own| own.iter().map(root).sum::<f64>())))
        };
        let excess = tiles.iter().map(|tile| tile.bend - STEEPEST_BEND * tile.full_bend);
        let (trend, bend) = (score(|tile| tile.trend), score(|tile| tile.bend));
        // The trend alone is also reversed by a motion that repeats within two exposures.
        trend.min(bend) > 0.0 && trend.hypot(bend) > PROOF && excess.sum::<f64>() < 0.0
    }

    /// Tiles all over the picture, but for those with a missing pixel.
    fn tiles(&self, readings: &Readings) -> Vec<Tile> {
        let Shape { height, width, .. } = self.optics.sensor;
        // The side is even for a mosaic's sake.
        let side = ((FEATURES * self.grain * self.optics.cell) as usize).next_multiple_of(2).max(4);
        let starts = |len: usize| {
            (0..(len + 1).saturating_sub(side)).step_by(side.max(len / MOST_TILES / 2 * 2))
        };
        let pixels = |snapshot: usize, [top, left]: [usize; 2]| {
            (0..side * side).map(move |at| {
                (readings.at)(snapshot, (top + at / side) * width + left + at % side)
            })
        };
        let corners: Vec<[usize; 2]> = starts(height)
            .flat_map(|top| starts(width).map(move |left| [top, left]))
            .filter(|&corner| (0..readings.count).all(|k| pixels(k, corner).all(f32::is_finite)))
            .collect();
        // A lamp that flickers changes all tiles alike, so each snapshot counts relative to its mean.
        let lamp: Vec<f64> = (0..readings.count)
            .map(|snapshot| mean(corners.iter().flat_map(|&corner| pixels(snapshot, corner))))
            .collect();
        let (renderer, times) = (Renderer::new(&self.optics, &self.parts, self.open), self.times());
        let tile = |&corner: &[usize; 2]| {
            let parts = renderer.patch(corner.map(|at| at as isize), Shape::image(side, side));
            let [mut sum, mut first, mut second] = [(); 3].map(|()| vec![0.0; side * side]);
            for (part, mask) in parts.chunks_exact(side * side).enumerate() {
                let frames = (self.bounds[part + 1] - self.bounds[part]) as f32;
                for (k, mode) in [&mut sum, &mut first, &mut second].into_iter().enumerate() {
                    vector::combine(mode, 1.0, mask, frames * cosine(k, times[part]));
                }
            }
            for mode in [&mut first, &mut second] {
                let centre = mean(mode.iter().copied()) as f32;
                mode.iter_mut().for_each(|value| *value -= centre);
            }
            // For each snapshot: the tile's light, and how much it has of the first and second cosine.
            let seen = lamp.iter().enumerate().map(|(snapshot, lamp)| {
                let values: Vec<f32> = pixels(snapshot, corner).collect();
                let light = vector::sum(&values) / vector::sum(&sum);
                [light, vector::dot(&values, &first), vector::dot(&values, &second)]
                    .map(|value| value / lamp)
            });
            let seen: Vec<[f64; 3]> = seen.collect();
            let usual = mean(seen.iter().map(|own| own[0]));
            let steps =
                seen.windows(2).map(|two| (two[0][1] + two[1][1]) * (two[1][0] - two[0][0]));
            Tile {
                region: corner[0] * REGIONS / height * REGIONS + corner[1] * REGIONS / width,
                trend: steps.sum(),
                bend: seen.iter().map(|own| own[2] * (own[0] - usual)).sum(),
                full_bend: vector::dot(&second, &second)
                    * seen.iter().map(|own| (own[0] - usual).powi(2)).sum::<f64>(),
            }
        };
        corners.par_iter().map(tile).filter(|tile| tile.bend.is_finite()).collect()
    }
}
