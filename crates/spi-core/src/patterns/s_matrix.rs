//! Cyclic S-matrix patterns, by fast transform.

use super::places::Places;
use super::{Basis, Patterns, pattern_shape, walsh};
use crate::{LinearOperator, Result, Shape};

/// For each degree from 1, the taps t of SciPy's `max_len_seq`: bit i + degree is the parity of
/// bit i and the bits i + t.
#[rustfmt::skip]
const TAPS: [&[u32]; 27] = [
    &[], &[1], &[2], &[3], &[3], &[5], &[6], &[7, 6, 1], &[5], &[7], &[9], &[11, 10, 4], &[12, 11, 8],
    &[13, 12, 2], &[14], &[15, 13, 4], &[14], &[11], &[18, 17, 14], &[17], &[19], &[21], &[18],
    &[23, 22, 17], &[22], &[25, 24, 20], &[26, 25, 22],
];

/// The 0/1 patterns of one sliding mask, and the camera that shows them.
///
/// Pixel p of pattern k is bit (p + k) mod n of the maximum-length sequence of n = 2ᵈ − 1 bits
/// that SciPy's `max_len_seq(d)` gives. The whole set has n patterns, for the least n that covers the
/// pixels. With exactly n pixels, such as 15×17 or 31×33, it is a cyclic S-matrix.
///
/// Each bit is the parity of some of the d bits from bit p on, so the matrix is Sylvester's with its
/// rows and columns in another order, and a capture costs one Walsh transform.
///
/// ```
/// use spi_core::patterns::{Patterns, SMatrix};
///
/// assert_eq!(SMatrix::new(1, 3)?.to_stack()?.data(), [1., 1., 0., 1., 0., 1., 0., 1., 1.]);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct SMatrix {
    scene: Shape,
    /// The d bits of the sequence from each pixel's place on, and which of them each pattern adds.
    windows: Places,
    sums: Places,
}

impl SMatrix {
    /// The whole set, for any size.
    pub fn new(height: usize, width: usize) -> Result<Self> {
        let scene = pattern_shape(height, width)?;
        let degree = scene.len().ilog2() + 1;
        let feedback = TAPS[degree as usize - 1].iter().fold(1, |bits, tap| bits | 1 << tap);
        let full: u32 = (1 << degree) - 1;
        let slide =
            |bits: &u32| Some(bits >> 1 | ((bits & feedback).count_ones() & 1) << (degree - 1));
        let advance = |bits: &u32| Some((bits << 1 & full) ^ ((bits >> (degree - 1)) * feedback));
        Ok(Self {
            scene,
            windows: Places::new(
                std::iter::successors(Some(full), slide).take(scene.len()).collect(),
            ),
            sums: Places::new(
                std::iter::successors(Some(1), advance).take(full as usize).collect(),
            ),
        })
    }

    /// Sets each of `to` to the sum of those of `from` whose bits have odd parity with its own.
    fn apply(&self, from: (&[f32], &Places), to: (&mut [f32], &Places), scratch: &mut [f32]) {
        let spectrum = &mut scratch[..self.scratch_len()];
        walsh::transform_scattered(from.0, from.1, spectrum);
        to.1.gather(spectrum, to.0);
        let total = spectrum[0];
        to.0.iter_mut().for_each(|signed| *signed = (total - *signed) / 2.0);
    }
}

impl Basis for SMatrix {}

impl Patterns for SMatrix {
    fn shape(&self) -> Shape {
        Shape { frames: self.sums.len(), ..self.scene }
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.check_fill(index, pattern)?;
        for (value, window) in pattern.iter_mut().zip(&*self.windows) {
            *value = ((window & self.sums[index]).count_ones() & 1) as f32;
        }
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        [0.0, 1.0]
    }
}

impl LinearOperator for SMatrix {
    fn scene_shape(&self) -> Shape {
        self.scene
    }

    fn reading_shape(&self) -> Shape {
        Shape::vector(self.sums.len())
    }

    fn forward(&self, scene: &[f32], readings: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        self.apply((scene, &self.windows), (readings, &self.sums), scratch);
        Ok(())
    }

    fn adjoint(&self, readings: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        self.apply((readings, &self.sums), (scene, &self.windows), scratch);
        Ok(())
    }

    fn scratch_len(&self) -> usize {
        self.sums.len() + 1
    }
}
