//! Built-in masks. A name, a size and a seed give the same masks in every release.

use spi_core::random::Random;
use spi_core::{Error, Result, Shape, Stack, check, named};
use std::hint::black_box;

/// A built-in set of masks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MaskName {
    /// `temporal-binary`: each pixel of each mask is open or shut with probability ½.
    Binary,
    /// `temporal-spread`: each pixel opens in the same number of frames, and its neighbours in
    /// others, so that every mask is blue noise. It gives better video through real optics.
    Spread,
}

impl MaskName {
    /// Every set, with its name.
    pub const ALL: &[(&str, Self)] =
        &[("temporal-binary", Self::Binary), ("temporal-spread", Self::Spread)];
}

named!(MaskName, "masks");

/// A built-in set of masks, with its parameters.
///
/// ```
/// use imaging_methods::video::{MaskDesign, MaskName};
/// use spi_core::Shape;
///
/// let design = MaskDesign { open: Some(3), cell: 2, ..MaskDesign::new(MaskName::Spread) };
/// let masks = design.draw(Shape::video(8, 32, 48))?;
/// assert_eq!(masks.frames().map(|mask| mask[100]).sum::<f32>(), 3.0);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MaskDesign {
    /// The set.
    pub name: MaskName,
    /// For [`MaskName::Spread`], the frames in which each pixel opens: by default 1 of up to 5, and
    /// otherwise 2.
    pub open: Option<usize>,
    /// Pixels along the side of the squares that open and shut together.
    pub cell: usize,
    /// The seed.
    pub seed: u64,
}

impl MaskDesign {
    /// The set called `name`, with cells of one pixel and seed 0.
    pub fn new(name: MaskName) -> Self {
        Self { name, open: None, cell: 1, seed: 0 }
    }

    /// The masks of `shape`, which is T × height × width: 1 where they are open, and 0 elsewhere.
    pub fn draw(self, shape: Shape) -> Result<Stack> {
        let Self { name, open, cell, seed } = self;
        check::at_least_one("cell", cell)?;
        let Shape { frames, height, width } = shape.checked("masks")?;
        let cells = Shape::video(frames, height.div_ceil(cell), width.div_ceil(cell));
        let mut random = Random::new(seed);
        let drawn = match (name, open) {
            (MaskName::Binary, None) => Stack::from_fn(cells, |_, _, _| f32::from(random.bit()))?,
            (MaskName::Binary, Some(_)) => {
                return Err(Error::invalid("open", format!("{name} opens its pixels at random")));
            }
            (MaskName::Spread, open) => {
                let open = open.unwrap_or(if frames > 5 { 2 } else { 1 });
                let most = frames.saturating_sub(1).max(1);
                check::that((1..=most).contains(&open), "open", &format!("1 to {most}"), open)?;
                spread(cells, open, &mut random)?
            }
        };
        Stack::from_fn(shape, |frame, row, column| {
            drawn.data()[(frame * cells.height + row / cell) * cells.width + column / cell]
        })
    }
}

/// How much an open pixel crowds those around it, along each axis.
const CROWDING: [i8; 3] = [1, 2, 1];
/// How much crowding counts in a frame itself, and in the one before and after it. All were tuned on
/// training clips, through sharp masks and through a lens.
const OWN_FRAME: i32 = 16;
const NEXT_FRAME: i32 = 3;
const SWEEPS: usize = 6;
/// The pixels that are read ahead together, so that their waits for memory overlap.
const FETCHED: usize = 32;

/// Again and again, each pixel in a random order moves to the `open` frames in which its
/// neighbourhood is least open. All is in integers, so every machine gives the same masks.
fn spread(shape: Shape, open: usize, random: &mut Random) -> Result<Stack> {
    let Shape { frames, height, width } = shape;
    // For each pixel and a margin of one: how crowded it is in each frame, and whether it is open.
    // Both are bytes, as pixels in a random order spend most of their time waiting for memory.
    let (wide, margin) = (width + 2, (width + 3) * frames);
    let mut crowding = vec![0i8; (height + 2) * wide * frames];
    let mut is_open = vec![false; crowding.len()];
    let crowd = |crowding: &mut [i8], at: usize, sign: i8| {
        for (row, down) in CROWDING.into_iter().enumerate() {
            for (column, across) in CROWDING.into_iter().enumerate() {
                crowding[at - margin + (row * wide + column) * frames] += sign * down * across;
            }
        }
    };
    let start = |row: usize, column: usize| margin + (row * wide + column) * frames;
    let mut order: Vec<usize> =
        (0..height).flat_map(|row| (0..width).map(move |column| start(row, column))).collect();
    let mut costs = vec![0; frames];
    for _ in 0..SWEEPS {
        random.shuffle(&mut order);
        for pixels in order.chunks(FETCHED) {
            let rows =
                |at: usize| [at - wide * frames, at, at + wide * frames].map(|at| crowding[at]);
            // These reads only bring the pixels into the cache.
            pixels.iter().for_each(|&at| _ = black_box((rows(at), is_open[at])));
            for &at in pixels {
                let own = &mut is_open[at..at + frames];
                for (frame, was_open) in own.iter_mut().enumerate() {
                    if std::mem::take(was_open) {
                        crowd(&mut crowding, at + frame, -1);
                    }
                }
                let around = |frame: usize| i32::from(crowding[at + frame]);
                for (frame, cost) in costs.iter_mut().enumerate() {
                    let before = if frame == 0 { frames - 1 } else { frame - 1 };
                    let after = if frame + 1 == frames { 0 } else { frame + 1 };
                    *cost =
                        OWN_FRAME * around(frame) + NEXT_FRAME * (around(before) + around(after));
                }
                for _ in 0..open {
                    // Ties go to the first frame from a random one on. A key has the cost in its
                    // high half and the frame's turn in its low half.
                    let first = random.below(frames);
                    let wait = |frame| if frame < first { frame + frames } else { frame };
                    let keys = costs
                        .iter()
                        .enumerate()
                        .map(|(frame, &cost)| (cost as u64) << 32 | wait(frame) as u64);
                    let best = keys.min().unwrap_or(0) as u32 as usize;
                    let frame = if best < frames { best } else { best - frames };
                    (own[frame], costs[frame]) = (true, i32::MAX);
                    crowd(&mut crowding, at + frame, 1);
                }
            }
        }
    }
    Stack::from_fn(shape, |frame, row, column| f32::from(is_open[start(row, column) + frame]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread_masks(shape: Shape, open: Option<usize>, cell: usize) -> Result<Stack> {
        MaskDesign { name: MaskName::Spread, open, cell, seed: 1 }.draw(shape)
    }

    #[test]
    fn spread_masks_open_each_pixel_equally_and_neighbours_apart() {
        for (frames, open, expected) in [(8, None, 2.0), (5, None, 1.0), (13, Some(4), 4.0)] {
            let masks = spread_masks(Shape::video(frames, 31, 44), open, 1).unwrap();
            let sum = |pixel: usize| masks.frames().map(|mask| mask[pixel]).sum::<f32>();
            assert!((0..31 * 44).all(|pixel| sum(pixel) == expected));
            let together: f32 = masks.data().windows(2).map(|pair| pair[0] * pair[1]).sum();
            let by_chance = (31 * 44) as f32 * expected * expected / frames as f32;
            assert!(together < 0.4 * by_chance, "{together} of {by_chance}");
        }
        assert!(spread_masks(Shape::video(8, 4, 4), Some(8), 1).is_err());
    }

    #[test]
    fn cells_are_enlarged_pixels() {
        let small = spread_masks(Shape::video(4, 3, 4), None, 1).unwrap();
        let shape = Shape::video(4, 8, 10);
        let large = Stack::from_fn(shape, |t, y, x| small.data()[(t * 3 + y / 3) * 4 + x / 3]);
        assert_eq!(spread_masks(shape, None, 3).unwrap(), large.unwrap());
    }

    #[test]
    fn a_seed_gives_the_masks_that_users_have_stored() {
        let shape = Shape::video(8, 9, 11);
        let binary =
            MaskDesign { seed: 1, ..MaskDesign::new(MaskName::Binary) }.draw(shape).unwrap();
        assert_eq!(&binary, spi_core::TemporalMask::bernoulli(shape, 1).unwrap().masks());
        let masks = spread_masks(shape, None, 1).unwrap();
        let hash =
            masks.data().iter().fold(0u64, |hash, &open| hash.wrapping_mul(31) ^ open as u64);
        assert_eq!(hash, 12_556_196_638_491_521_648);
    }
}
