//! Pattern sets for single-pixel cameras, and the fast transforms behind them.
//!
//! A set yields its patterns one at a time through [`Patterns`]. A [`Basis`], such as
//! [`Hadamard`] or [`Dct`], is also a [`LinearOperator`](crate::LinearOperator) that never forms a
//! matrix; any other set becomes one through [`Binary`] or [`Dense`].
//!
//! ```
//! use spi_core::LinearOperator;
//! use spi_core::patterns::{Hadamard, Order, Patterns};
//!
//! let camera = Hadamard::new(Order::ZigZag, 2, 2)?.first(2)?;
//! assert_eq!(camera.to_stack()?.data(), [1.0, 1.0, 1.0, 1.0, 1.0, -1.0, 1.0, -1.0]);
//! assert_eq!(camera.measure(&[1.0, 2.0, 3.0, 5.0])?, [11.0, -3.0]);
//! # Ok::<(), spi_core::Error>(())
//! ```

mod basis;
mod binary;
mod dct;
mod fft;
mod grid;
mod haar;
mod hadamard;
mod order;
mod places;
mod raster;
mod s_matrix;
mod seeded;
mod separable;
mod signs;
#[cfg(test)]
mod tests;
mod walsh;

pub use basis::Basis;
pub use binary::Binary;
pub use dct::Dct;
#[doc(hidden)]
pub use fft::Axis;
pub use grid::{Grid, Term};
pub use haar::Haar;
pub use hadamard::Hadamard;
pub use order::Order;
pub use raster::Raster;
pub use s_matrix::SMatrix;
pub use seeded::RandomPatterns;
#[doc(hidden)]
pub use separable::{Separable, Waves};

use crate::{Dense, Error, Result, Shape, Stack, check};
use imaging_kernels::parallel;
use rayon::prelude::*;

/// The most pixels in one pattern: 2²⁶, which is 8192 × 8192.
const MAX_PIXELS: usize = 1 << 26;

/// A list of patterns, each made when it is asked for. Reading k is Σ patternₖ ⊙ scene.
pub trait Patterns: Send + Sync {
    /// Count × height × width. Its length may be far past what a [`Stack`] can hold.
    fn shape(&self) -> Shape;

    /// Overwrites `pattern` with pattern number `index`, counting from 0.
    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()>;

    /// The values that a projector shows as black and as white: `[-peak, peak]` for signed
    /// patterns, `[0, peak]` for others.
    fn range(&self) -> [f32; 2];

    /// All patterns at once.
    fn to_stack(&self) -> Result<Stack> {
        let shape = self.shape().checked("patterns")?;
        let mut stack = Stack::zeros(shape)?;
        let shortest = if parallel::worthwhile(shape.len()) { 1 } else { usize::MAX };
        let patterns = stack.data_mut().par_chunks_mut(shape.frame_len()).with_min_len(shortest);
        patterns.enumerate().try_for_each(|(index, pattern)| self.fill(index, pattern))?;
        Ok(stack)
    }

    /// Checks the arguments of [`fill`](Self::fill); for implementations.
    fn check_fill(&self, index: usize, pattern: &[f32]) -> Result<()> {
        check_indices(&[index], self.shape().frames)?;
        check::length("pattern", pattern, self.shape().frame_len())
    }
}

impl Patterns for Stack {
    fn shape(&self) -> Shape {
        Stack::shape(self)
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.check_fill(index, pattern)?;
        pattern.copy_from_slice(&self.data()[index * pattern.len()..][..pattern.len()]);
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        let peak = self.data().iter().fold(0.0, |peak: f32, value| peak.max(value.abs()));
        // Rounding leaves a sinusoid that touches zero just below it.
        let signed = self.data().iter().any(|&value| value < -1e-5 * peak);
        [if signed { -peak } else { 0.0 }, peak]
    }
}

impl Patterns for Dense {
    fn shape(&self) -> Shape {
        self.patterns().shape()
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.patterns().fill(index, pattern)
    }

    fn range(&self) -> [f32; 2] {
        self.patterns().range()
    }
}

/// The shape of one pattern, unless it is empty or past 2²⁶ pixels.
#[doc(hidden)]
pub fn pattern_shape(height: usize, width: usize) -> Result<Shape> {
    let shape = Shape::image(height, width);
    check::at_most("pixels in a pattern", shape.len(), MAX_PIXELS)?;
    shape.checked("patterns")
}

/// The shape of one pattern of a `set` that needs sides that are powers of two.
fn dyadic_shape(set: &str, height: usize, width: usize) -> Result<Shape> {
    let shape = pattern_shape(height, width)?;
    if shape.len().is_power_of_two() {
        return Ok(shape);
    }
    let problem = format!(
        "{set} needs sides that are powers of two, got {shape}; \
         hadamard-scrambled, dct and the Fourier patterns take any size"
    );
    Err(Error::invalid("patterns", problem))
}

/// Checks that `count` patterns can be taken from a set of `available`.
#[doc(hidden)]
pub fn check_count(count: usize, available: usize) -> Result<()> {
    check::at_least_one("pattern count", count)?;
    if count <= available {
        return Ok(());
    }
    let problem = format!("{count} were asked for or read, but the set has only {available}");
    Err(Error::invalid("patterns", problem))
}

/// Checks that `indices` is not empty and names only patterns of a set of `available`.
#[doc(hidden)]
pub fn check_indices(indices: &[usize], available: usize) -> Result<()> {
    check::at_least_one("pattern count", indices.len())?;
    let Some(index) = indices.iter().find(|&&index| index >= available) else { return Ok(()) };
    let problem = format!("there is no pattern {index} in a set of {available}, counting from 0");
    Err(Error::invalid("patterns", problem))
}

/// The `rows` at `indices`, which must all differ, so that orthogonal rows stay so.
fn pick(rows: &[u32], indices: &[usize]) -> Result<Vec<u32>> {
    check_indices(indices, rows.len())?;
    check_distinct(indices)?;
    Ok(indices.iter().map(|&index| rows[index]).collect())
}

/// Checks that no pattern is listed twice.
pub(crate) fn check_distinct(indices: &[usize]) -> Result<()> {
    let mut taken = vec![false; indices.iter().max().map_or(0, |last| last + 1)];
    let twice = indices.iter().find(|&&index| std::mem::replace(&mut taken[index], true));
    let problem = |index| format!("pattern {index} is listed twice; average its readings");
    twice.map_or(Ok(()), |index| Err(Error::invalid("patterns", problem(index))))
}
