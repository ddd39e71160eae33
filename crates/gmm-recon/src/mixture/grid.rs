//! Where blocks lie, and how their estimates are blended into a picture.

use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;
use spi_core::Shape;
use std::f32::consts::PI;
use std::ops::Range;

/// The most block grids.
pub const MAX_GRIDS: usize = 64;
/// Blocks that a band aims at: enough to fill the lanes of each component, or of the only one.
const BAND_BLOCKS: [usize; 2] = [500, 160];

/// A block's first row and column.
pub type Corner = [usize; 2];

/// Starts of blocks of `side` that cover `len`, on a grid shifted by `shift`. Blocks that would
/// cross an edge are moved inside.
pub fn starts(len: usize, side: usize, shift: usize) -> impl Iterator<Item = usize> {
    let lead = (side - shift) % side;
    (0..(len + lead).div_ceil(side)).map(move |i| (i * side).saturating_sub(lead).min(len - side))
}

/// The shift of grid `index`, in the order of a Bayer matrix: each falls in the widest gap left.
fn shift(index: usize, block: Shape) -> Corner {
    let mut eighths = [0, 0];
    for level in 0..3 {
        let [row, column] = [[0, 0], [4, 4], [0, 4], [4, 0]][index >> (2 * level) & 3];
        eighths = [eighths[0] + (row >> level), eighths[1] + (column >> level)];
    }
    [eighths[0] * block.height / 8, eighths[1] * block.width / 8]
}

/// Blocks that one thread estimates, and the weighted sum of their estimates.
#[derive(Debug, Clone)]
pub struct Band {
    pub corners: Vec<Corner>,
    pub rows: Range<usize>,
    /// Rows × columns × frames.
    pub sums: Vec<f32>,
}

/// Shifted grids of blocks, cut into bands that do not depend on the number of threads.
#[derive(Debug, Clone)]
pub struct Grids {
    pub bands: Vec<Band>,
    /// A sine window over a block's pixels.
    pub window: Vec<f32>,
    /// One over the sum of the windows at each pixel.
    coverage: Vec<f32>,
    area: Shape,
}

impl Grids {
    /// `count` grids over `area`, which is no smaller than `block`, for a prior of so many `components`.
    pub fn new(area: Shape, block: Shape, count: usize, components: usize) -> Self {
        let mut corners = Vec::new();
        for [down, right] in (0..count).map(|index| shift(index, block)) {
            for row in starts(area.height, block.height, down) {
                corners.extend(starts(area.width, block.width, right).map(|column| [row, column]));
            }
        }
        corners.sort_unstable();
        corners.dedup();

        let sine = |i: usize, len: usize| (PI * (i as f32 + 0.5) / len as f32).sin();
        let window: Vec<f32> = (0..block.frame_len())
            .map(|i| sine(i / block.width, block.height) * sine(i % block.width, block.width))
            .collect();
        let mut coverage = vec![0.0; area.frame_len()];
        for [row, column] in &corners {
            for (r, line) in window.chunks(block.width).enumerate() {
                let sums = &mut coverage[(row + r) * area.width + column..];
                sums.iter_mut().zip(line).for_each(|(sum, weight)| *sum += weight);
            }
        }
        coverage.iter_mut().for_each(|sum| *sum = sum.recip());

        let most = area.height.div_ceil(block.height);
        let blocks = BAND_BLOCKS[usize::from(components == 1)];
        let bands = (corners.len() / blocks).max(1).next_multiple_of(2).min(most);
        let bands = corners.chunks(corners.len().div_ceil(bands)).map(|corners| {
            let rows = corners[0][0]..corners[corners.len() - 1][0] + block.height;
            let sums = vec![0.0; rows.len() * area.width * area.frames];
            Band { corners: corners.to_vec(), rows, sums }
        });
        Self { bands: bands.collect(), window, coverage, area }
    }

    /// Writes `gain` times the blend of all bands into `scene`, the top left of the area.
    pub fn blend(&self, gain: f32, shape: Shape, scene: &mut [f32]) {
        let (frames, width) = (shape.frames, self.area.width);
        let pieces = scene.par_chunks_mut(shape.frame_len()).enumerate();
        parallel::for_each(shape.len(), pieces, |(frame, picture)| {
            picture.fill(0.0);
            vectorized!(for band in &self.bands {
                let lines = picture.chunks_exact_mut(shape.width).enumerate().skip(band.rows.start);
                for ((row, line), sums) in lines.zip(band.sums.chunks_exact(width * frames)) {
                    let sources = sums.chunks_exact(frames).zip(&self.coverage[row * width..]);
                    for (value, (sums, coverage)) in line.iter_mut().zip(sources) {
                        *value += sums[frame] * coverage * gain;
                    }
                }
            });
        });
    }
}
