//! Two-dimensional cosine and real Fourier transforms, cut to a band of low frequencies.

use super::fft::Axis;
use super::{Grid, Term, pattern_shape};
use crate::{Error, Result, Shape, check};
use imaging_kernels::product::{Mirror, product};
use imaging_kernels::simd::Aligned;
use std::f64::consts::PI;
use std::sync::Arc;

/// Up to this many waves on each axis, matrix products beat FFTs; and those whose length has a large prime factor.
const MOST_WAVES_BY_PRODUCT: usize = 96;
const MOST_WAVES_BY_PRODUCT_IF_ROUGH: usize = 320;

/// An orthogonal family of n waves of amplitude 1 on the samples t = 0, …, n − 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waves {
    /// Wave k is cos(π·k·(t + ½) / n): the DCT-II.
    Cosine,
    /// With θ = 2π·(t + ½) / n, wave 2f is cos fθ and wave 2f − 1 is sin fθ: a real Fourier
    /// transform whose waves are even or odd about the middle.
    Fourier,
}

impl Waves {
    /// Wave `k` at sample `t` of `len`.
    pub(super) fn at(self, k: usize, t: usize, len: usize) -> f64 {
        let angle =
            |halves: usize| PI * (halves * (2 * t + 1) % (4 * len)) as f64 / (2 * len) as f64;
        if self == Self::Fourier && k % 2 == 1 { angle(k + 1).sin() } else { angle(k).cos() }
    }

    /// The sum of the squares of wave `k`.
    #[inline]
    pub fn energy(self, k: usize, len: usize) -> f32 {
        let alternates = self == Self::Fourier && k + 1 == len && k % 2 == 1;
        if k == 0 || alternates { len as f32 } else { len as f32 / 2.0 }
    }
}

/// The sums of a picture times wave i down and wave j across, for (i, j) in a band; unscaled.
///
/// ```
/// use spi_core::Shape;
/// use spi_core::patterns::{Separable, Waves};
///
/// let dct = Separable::new(Waves::Cosine, Shape::image(2, 3), Shape::image(1, 1))?;
/// let mut total = [0.0];
/// dct.analyse(&[2.0; 6], &mut total, &mut vec![0.0; dct.scratch_len()])?;
/// assert_eq!(total[0] / dct.energy(0, 0), 2.0);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Separable {
    waves: Waves,
    scene: Shape,
    band: Shape,
    engine: Arc<Engine>,
}

/// Each holds the vertical axis, then the horizontal one.
#[derive(Debug)]
enum Engine {
    Products([Table; 2]),
    Ffts([Axis; 2]),
}

/// The waves of one axis, as the rows of a matrix and as its columns.
#[derive(Debug)]
struct Table {
    rows: Aligned,
    columns: Aligned,
}

impl Table {
    fn new(waves: Waves, len: usize, count: usize) -> Self {
        let (mut rows, mut columns) = (Aligned::zeros(len * count), Aligned::zeros(len * count));
        for (k, row) in rows.chunks_exact_mut(len).enumerate() {
            for (t, value) in row.iter_mut().enumerate() {
                *value = waves.at(k, t, len) as f32;
                columns[t * count + k] = *value;
            }
        }
        Self { rows, columns }
    }
}

impl Separable {
    /// The transform of pictures of shape `scene` to their first `band.height` × `band.width` waves.
    pub fn new(waves: Waves, scene: Shape, band: Shape) -> Result<Self> {
        let scene = pattern_shape(scene.height, scene.width)?;
        let band = band.frame().checked("band")?;
        if band.height > scene.height || band.width > scene.width {
            return Err(Error::invalid("band", format!("{band} does not fit in {scene}")));
        }
        let axes = [(scene.height, band.height), (scene.width, band.width)];
        let rough = is_rough(scene.height) || is_rough(scene.width);
        let most = if rough { MOST_WAVES_BY_PRODUCT_IF_ROUGH } else { MOST_WAVES_BY_PRODUCT };
        let engine = if band.height.max(band.width) <= most {
            Engine::Products(axes.map(|(len, count)| Table::new(waves, len, count)))
        } else {
            Engine::Ffts(axes.map(|(len, count)| Axis::new(waves, len, count)))
        };
        Ok(Self { waves, scene, band, engine: Arc::new(engine) })
    }

    /// The shape of a picture.
    pub fn scene(&self) -> Shape {
        self.scene
    }

    /// The shape of its coefficients.
    pub fn band(&self) -> Shape {
        self.band
    }

    /// The sum of the squares of wave (`i`, `j`). Dividing by it inverts the transform.
    #[inline]
    pub fn energy(&self, i: usize, j: usize) -> f32 {
        self.waves.energy(i, self.scene.height) * self.waves.energy(j, self.scene.width)
    }

    /// The grid of an operator made of these waves.
    pub fn grid(&self, terms: impl Iterator<Item = Term>) -> Option<Grid> {
        Grid::new([self.scene.height, self.scene.width], terms, |k, t, len| {
            self.waves.at(k, t, len) as f32
        })
    }

    /// Values of scratch space that a transform needs.
    pub fn scratch_len(&self) -> usize {
        let buffers = match &*self.engine {
            Engine::Products(_) => 0,
            Engine::Ffts([down, across]) => {
                down.scratch_len(self.scene.width).max(across.scratch_len(self.scene.height))
            }
        };
        self.halfway_len() + buffers
    }

    /// Room for a picture transformed along either axis.
    fn halfway_len(&self) -> usize {
        let (scene, band) = (self.scene, self.band);
        (band.height * scene.width).max(band.width * scene.height).next_multiple_of(16)
    }

    /// Overwrites `band` with the coefficients of `scene`.
    pub fn analyse(&self, scene: &[f32], band: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, band, scratch)?;
        let (halfway, buffers) = scratch.split_at_mut(self.halfway_len());
        let halfway = &mut halfway[..self.band.height * self.scene.width];
        match &*self.engine {
            Engine::Products([down, across]) => {
                product((&down.rows, None), scene, halfway, self.scene.width, Mirror::LeftRows);
                product((halfway, None), &across.columns, band, self.band.width, Mirror::Plain);
            }
            Engine::Ffts([down, across]) => {
                down.analyse(scene, halfway, buffers);
                across.analyse(halfway, band, buffers);
            }
        }
        Ok(())
    }

    /// Overwrites `scene` with the sum of the waves times `band`: the transpose of
    /// [`analyse`](Self::analyse).
    pub fn synthesise(&self, band: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, band, scratch)?;
        let (halfway, buffers) = scratch.split_at_mut(self.halfway_len());
        match &*self.engine {
            Engine::Products([down, across]) => {
                let halfway = &mut halfway[..self.band.height * self.scene.width];
                product((band, None), &across.rows, halfway, self.scene.width, Mirror::RightRows);
                product(
                    (&down.columns, None),
                    halfway,
                    scene,
                    self.scene.width,
                    Mirror::LeftColumns,
                );
            }
            Engine::Ffts([down, across]) => {
                let halfway = &mut halfway[..self.band.width * self.scene.height];
                down.synthesise(band, halfway, buffers);
                across.synthesise(halfway, scene, buffers);
            }
        }
        Ok(())
    }

    fn check_lengths(&self, scene: &[f32], band: &[f32], scratch: &[f32]) -> Result<()> {
        check::length("scene", scene, self.scene.len())?;
        check::length("band", band, self.band.len())?;
        let needed = self.scratch_len();
        check::length("scratch", &scratch[..scratch.len().min(needed)], needed)
    }
}

/// Whether `len` has a prime factor above 31, for which the FFT has no kernel of its own.
fn is_rough(mut len: usize) -> bool {
    for factor in 2..=31 {
        while len.is_multiple_of(factor) {
            len /= factor;
        }
    }
    len > 1
}
