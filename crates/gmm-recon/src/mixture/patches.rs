//! Training sets: blocks cut from clips.

use super::prior::{Layout, Scaling};
use imaging_kernels::vector::lane_sum;
use imaging_kernels::{vector, vectorized};
use rayon::prelude::*;
use spi_core::random::Random;
use spi_core::{Error, Result, Shape, Stack, check};

/// Patches flatter than this, as a share of the brightness, are not raised to full contrast.
const LEAST_CONTRAST: f32 = 0.05;

/// Blocks of video to train a [`Mixture`](super::Mixture) on.
///
/// ```
/// use gmm_recon::mixture::{Patches, Scaling};
/// use spi_core::{Shape, scenes};
///
/// let clips = [scenes::moving(Shape::video(12, 40, 40), 1)?];
/// let patches = Patches::sample(&clips, Shape::video(4, 8, 8), Scaling::Contrast, 500, 0)?;
/// assert_eq!(patches.count(), 500);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Patches {
    pub(super) block: Shape,
    pub(super) scaling: Scaling,
    /// The patches, divided by `unit` so that their squares neither overflow nor vanish.
    pub(super) values: Vec<f32>,
    pub(super) unit: f32,
}

impl Patches {
    /// Patches in the scene's own units ([`Scaling::Absolute`]), one `block` after another.
    pub fn new(block: Shape, mut values: Vec<f32>) -> Result<Self> {
        Layout::dense(block, 1)?;
        check::length(
            "patches",
            &values,
            values.len().next_multiple_of(block.len()).max(block.len()),
        )?;
        check::finite("patches", &values)?;
        let unit = unit_of(&values);
        values.iter_mut().for_each(|value| *value /= unit);
        Ok(Self { block, scaling: Scaling::Absolute, values, unit })
    }

    /// Cuts `count` patches from `clips`, or all that there are if those are fewer. Their places
    /// are drawn from `seed`, evenly over all places in all clips.
    pub fn sample(
        clips: &[Stack],
        block: Shape,
        scaling: Scaling,
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        Layout::dense(block, 1)?;
        check::at_least_one("patches", count)?;
        check::at_least_one("clips", clips.len())?;
        let mut total = 0;
        for (index, clip) in clips.iter().enumerate() {
            check::finite("clip", clip.data())?;
            if places(clip.shape(), block) == 0 {
                let problem = format!(
                    "clip {} is {}, but a block needs at least {} frames of {}",
                    index + 1,
                    clip.shape(),
                    block.frames,
                    block.frame()
                );
                return Err(Error::invalid("clips", problem));
            }
            total += places(clip.shape(), block);
        }
        let count = count.min(total);
        check::at_most(
            "patch values (ask for fewer patches)",
            count.saturating_mul(block.len()),
            Shape::MAX_LEN,
        )?;
        let mut values = vec![0.0; count * block.len()];
        let (mut passed, mut done) = (0, 0);
        for (clip, index) in clips.iter().zip(0..) {
            passed += places(clip.shape(), block);
            let end = (passed as u128 * count as u128 / total as u128) as usize;
            let out = &mut values[done * block.len()..end * block.len()];
            cut(clip.data(), clip.shape(), block, scaling, seed.wrapping_add(index), out);
            done = end;
        }
        match scaling {
            Scaling::Absolute => Self::new(block, values),
            _ => Ok(Self { block, scaling, values, unit: 1.0 }),
        }
    }

    /// How many patches there are.
    pub fn count(&self) -> usize {
        self.values.len() / self.block.len()
    }
}

fn unit_of(values: &[f32]) -> f32 {
    Some(vector::rms(values)).filter(|rms| rms.is_normal()).unwrap_or(1.0)
}

/// The number of places where `block` fits in `clip`.
pub(super) fn places(clip: Shape, block: Shape) -> usize {
    let along = |len: usize, side: usize| (len + 1).saturating_sub(side);
    along(clip.frames, block.frames)
        * along(clip.height, block.height)
        * along(clip.width, block.width)
}

/// Fills `out` with patches of `clip`, one from each of as many equal runs of its places.
pub(super) fn cut(
    clip: &[f32],
    shape: Shape,
    block: Shape,
    scaling: Scaling,
    seed: u64,
    out: &mut [f32],
) {
    const RUN: usize = 256;
    let (total, count) = (places(shape, block), out.len() / block.len());
    let (rows, columns) = (shape.height - block.height + 1, shape.width - block.width + 1);
    let scale = if scaling == Scaling::Absolute { 1.0 } else { unit_of(clip).recip() };

    let runs = out.par_chunks_mut(RUN * block.len()).enumerate();
    imaging_kernels::parallel::for_each(usize::MAX, runs, |(run, out)| {
        let mut random = Random::new(seed);
        random.seek(2 * (run * RUN) as u64);
        vectorized!(for (patch, index) in out.chunks_exact_mut(block.len()).zip(run * RUN..) {
            let (from, to) = (index * total / count, (index + 1) * total / count);
            let place = from + random.below((to - from).max(1));
            let (frame, row, column) =
                (place / columns / rows, place / columns % rows, place % columns);
            for (t, picture) in patch.chunks_exact_mut(block.frame_len()).enumerate() {
                for (r, line) in picture.chunks_exact_mut(block.width).enumerate() {
                    let source =
                        &clip[((frame + t) * shape.height + row + r) * shape.width + column..];
                    line.iter_mut().zip(source).for_each(|(value, source)| *value = source * scale);
                }
            }
            if scaling == Scaling::Contrast {
                let mean = lane_sum(patch, patch, |value, _| value) / block.len() as f32;
                let variance =
                    lane_sum(patch, patch, |value, _| (value - mean).powi(2)) / block.len() as f32;
                let gain = (variance + LEAST_CONTRAST.powi(2)).sqrt().recip();
                patch.iter_mut().for_each(|value| *value = (*value - mean) * gain);
            }
        });
    });
}
