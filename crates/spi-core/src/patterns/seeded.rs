//! Seeded random patterns.

use super::{Patterns, pattern_shape};
use crate::random::{Random, bit, uniform};
use crate::{Result, Shape, check};

/// Random patterns that are the same on every platform and in every release.
///
/// Pixel p of pattern k comes from word k·height·width + p of [`Random`], so a longer set starts
/// with a shorter one.
///
/// ```
/// use spi_core::patterns::{Patterns, RandomPatterns};
/// use spi_core::{Dense, LinearOperator, Shape};
///
/// let patterns = RandomPatterns::binary(Shape::video(100, 15, 12), 7)?;
/// assert_eq!(Dense::new(patterns.to_stack()?)?.reading_shape().len(), 100);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct RandomPatterns {
    shape: Shape,
    seed: u64,
    binary: bool,
}

impl RandomPatterns {
    /// Count × height × width values that are 0 or 1: [`Random::bit`].
    pub fn binary(shape: Shape, seed: u64) -> Result<Self> {
        pattern_shape(shape.height, shape.width)?;
        check::at_least_one("pattern count", shape.frames)?;
        Ok(Self { shape, seed, binary: true })
    }

    /// Count × height × width values uniform in [−1, 1): 2·[`Random::uniform`] − 1.
    pub fn grey(shape: Shape, seed: u64) -> Result<Self> {
        Ok(Self { binary: false, ..Self::binary(shape, seed)? })
    }
}

impl Patterns for RandomPatterns {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.check_fill(index, pattern)?;
        let mut random = Random::new(self.seed);
        random.seek((index as u64).wrapping_mul(pattern.len() as u64));
        if self.binary {
            random.fill(pattern, |word| bit(word).into());
        } else {
            random.fill(pattern, |word| 2.0 * uniform(word) - 1.0);
        }
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        [if self.binary { 0.0 } else { -1.0 }, 1.0]
    }
}
