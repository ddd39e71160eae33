//! Grey patterns as a projector can show them.

use spi_core::patterns::{Patterns, pattern_shape};
use spi_core::{Error, Result, Shape, check};
use std::hint::select_unpredictable;

/// Patterns rounded to 2^bits even levels over their [range](Patterns::range).
#[derive(Debug, Clone)]
pub struct Quantised<P> {
    patterns: P,
    range: [f32; 2],
    top_level: f32,
}

impl<P: Patterns> Quantised<P> {
    /// Rounds `patterns` to between 1 and 16 `bits`.
    pub fn new(patterns: P, bits: u32) -> Result<Self> {
        if !(1..=16).contains(&bits) {
            return Err(Error::invalid("bits", format!("expected 1 to 16, got {bits}")));
        }
        Ok(Self { range: lit_range(&patterns)?, patterns, top_level: ((1 << bits) - 1) as f32 })
    }
}

impl<P: Patterns> Patterns for Quantised<P> {
    fn shape(&self) -> Shape {
        self.patterns.shape()
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.patterns.fill(index, pattern)?;
        let [black, white] = self.range;
        for value in pattern {
            let level = ((*value - black) / (white - black) * self.top_level).round();
            *value = black + (white - black) * (level / self.top_level);
        }
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        self.range
    }
}

/// Black-and-white patterns for a micromirror array, by Floyd–Steinberg error diffusion along
/// alternate directions (after Zhang et al., *Fast Fourier single-pixel imaging via binary
/// illumination*, 2017).
///
/// Each pixel becomes a square of mirrors whose mean is near its grey, so the readings are
/// reconstructed as those of the grey patterns.
///
/// ```
/// use fourier_spi::{Dithered, Path, Sinusoids, Steps};
/// use spi_core::patterns::Patterns;
///
/// let grey = Sinusoids::new(Steps::Four, 8, 8, Path::Spiral.frequencies(8, 8)?)?;
/// let mirrors = Dithered::new(grey, 4)?.to_stack()?;
/// assert_eq!(mirrors.shape().width, 32);
/// assert!(mirrors.data().iter().all(|&mirror| mirror == 0.0 || mirror == 1.0));
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Dithered<P> {
    patterns: P,
    range: [f32; 2],
    scale: usize,
}

impl<P: Patterns> Dithered<P> {
    /// Shows each pixel of `patterns` on `scale` × `scale` mirrors.
    pub fn new(patterns: P, scale: usize) -> Result<Self> {
        check::at_least_one("mirrors per pixel", scale)?;
        let Shape { height, width, .. } = patterns.shape();
        pattern_shape(height.saturating_mul(scale), width.saturating_mul(scale))?;
        Ok(Self { range: lit_range(&patterns)?, patterns, scale })
    }
}

impl<P: Patterns> Patterns for Dithered<P> {
    fn shape(&self) -> Shape {
        let Shape { frames, height, width } = self.patterns.shape();
        Shape::video(frames, height * self.scale, width * self.scale)
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.check_fill(index, pattern)?;
        let (small, width, [black, white]) =
            (self.patterns.shape(), self.shape().width, self.range);
        let mut grey = vec![0.0; small.frame_len()];
        self.patterns.fill(index, &mut grey)?;
        // The error owed to each mirror of this row, and those that the row makes, with a margin of
        // one on each side. Both are in the order of the scan, which turns round after each row.
        let (mut owed, mut errors) = (vec![0.0; width], vec![0.0; width + 2]);
        for (row, mirrors) in pattern.chunks_exact_mut(width).enumerate() {
            let grey = &grey[row / self.scale * small.width..];
            mirrors.chunks_exact_mut(self.scale).zip(grey).for_each(|(run, &grey)| run.fill(grey));
            let turn = |mirrors: &mut [f32]| (row % 2 == 1).then(|| mirrors.reverse());
            turn(mirrors);
            let mut last = 0.0;
            for ((mirror, owed), error) in mirrors.iter_mut().zip(&owed).zip(&mut errors[1..]) {
                let wanted = *mirror + (owed + 7.0 / 16.0 * last);
                *mirror = select_unpredictable(wanted >= (black + white) / 2.0, white, black);
                last = wanted - *mirror;
                *error = last;
            }
            turn(mirrors);
            for (owed, above) in owed.iter_mut().rev().zip(errors.windows(3)) {
                *owed = (above[0] + 5.0 * above[1] + 3.0 * above[2]) / 16.0;
            }
        }
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        self.range
    }
}

fn lit_range(patterns: &impl Patterns) -> Result<[f32; 2]> {
    let [black, white] = patterns.range();
    check::positive("the patterns' range", white - black).map(|()| [black, white])
}
