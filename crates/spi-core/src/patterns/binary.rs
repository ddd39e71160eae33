//! Black-and-white patterns, stored as bits.

use super::signs::Signs;
use super::{Patterns, check_indices, pattern_shape};
use crate::{LinearOperator, Result, Shape};
use imaging_kernels::{vector, vectorized};
use std::sync::{Arc, OnceLock};

/// The most pixels in all patterns together, which take 2 GiB.
const MOST_BITS: u64 = 1 << 33;
/// A pattern counts towards that limit in whole multiples of this many pixels.
const PADDING: usize = 512;

/// A camera whose patterns hold only two values. It needs a 16th of the memory of a
/// [`Dense`](crate::Dense) one, and is many times faster. Its sums are good to about six digits.
///
/// ```
/// use spi_core::patterns::Binary;
/// use spi_core::{LinearOperator, Shape, Stack};
///
/// let patterns = Stack::new(Shape::video(2, 1, 3), vec![1.0, 1.0, 0.0, 0.0, 1.0, 1.0])?;
/// let camera = Binary::pack(&patterns, &[0, 1])?.expect("two levels");
/// assert_eq!(camera.measure(&[1.0, 2.0, 4.0])?, [3.0, 6.0]);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Binary {
    shape: Shape,
    /// −1 where a pattern is black: with a row for each pattern, and with one for each pixel.
    signs: Arc<[Signs; 2]>,
    /// A pixel is `middle` ± `swing`.
    middle: f32,
    swing: f32,
}

impl Binary {
    /// The patterns at `indices`; `None` unless every value is one end of their
    /// [range](Patterns::range).
    pub fn pack(patterns: &dyn Patterns, indices: &[usize]) -> Result<Option<Self>> {
        let Shape { frames, height, width } = patterns.shape();
        check_indices(indices, frames)?;
        let (pixels, [black, white]) = (pattern_shape(height, width)?.len(), patterns.range());
        let shape = Shape::video(indices.len(), height, width);
        Self::check_size(shape)?;
        let error = OnceLock::new();
        let signs = Signs::pack([indices.len(), pixels], black, |row, pattern| {
            let is_level = |all: bool, &v: &f32| all & ((v == black) | (v == white));
            patterns.fill(indices[row], pattern).map_err(|cause| error.set(cause)).is_ok()
                && vectorized!(pattern.iter().fold(true, is_level))
        });
        let Some(signs) = signs else { return error.into_inner().map_or(Ok(None), Err) };
        let transposed = signs.transposed();
        let binary = Self { shape, signs: Arc::new([signs, transposed]), middle: 0.0, swing: 1.0 };
        Ok(Some(binary.with_levels(black, white)))
    }

    /// Checks that patterns of `shape` are within the limit of 2³³ pixels in all.
    pub fn check_size(shape: Shape) -> Result<()> {
        let most = (MOST_BITS
            / shape.frame_len().clamp(1, 1 << 30).next_multiple_of(PADDING) as u64)
            as usize;
        crate::check::at_most("stored patterns of this size", shape.frames, most)
    }

    /// The same bits, standing for `black` and `white`.
    pub fn with_levels(self, black: f32, white: f32) -> Self {
        Self { middle: (white + black) / 2.0, swing: (white - black) / 2.0, ..self }
    }

    fn apply(&self, signs: &Signs, inputs: &[f32], out: &mut [f32], scratch: &mut [f32]) {
        let flat = f64::from(self.middle) * vector::sum(inputs);
        signs.multiply(inputs, [flat, self.swing.into()], out, scratch);
    }
}

impl LinearOperator for Binary {
    fn scene_shape(&self) -> Shape {
        self.shape.frame()
    }

    fn reading_shape(&self) -> Shape {
        Shape::vector(self.shape.frames)
    }

    fn forward(&self, scene: &[f32], readings: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        self.apply(&self.signs[0], scene, readings, scratch);
        Ok(())
    }

    fn adjoint(&self, readings: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        self.apply(&self.signs[1], readings, scene, scratch);
        Ok(())
    }

    fn scratch_len(&self) -> usize {
        self.signs[0].scratch_len().max(self.signs[1].scratch_len())
    }
}
