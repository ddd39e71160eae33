//! Hadamard patterns, by fast transform.

use super::order::{graded, natural, sequency};
use super::places::Places;
use super::{
    Basis, Grid, Order, Patterns, Term, check_count, dyadic_shape, pattern_shape, pick, walsh,
};
use crate::random::Random;
use crate::{LinearOperator, Result, Shape};
use imaging_kernels::vectorized;
use std::sync::Arc;

/// ±1 Hadamard patterns, and the camera that shows them. A capture costs one fast transform.
///
/// ```
/// use spi_core::LinearOperator;
/// use spi_core::patterns::{Hadamard, Order};
///
/// let camera = Hadamard::new(Order::CakeCutting, 32, 64)?.first(200)?;
/// let readings = camera.measure(&[0.5; 32 * 64])?;
/// assert_eq!((readings.len(), readings[0], readings[1]), (200, 1024.0, 0.0));
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Hadamard {
    scene: Shape,
    /// Each pattern's row of Sylvester's matrix.
    rows: Places,
    /// Each pixel's column of that matrix, if they are scrambled.
    columns: Option<Arc<Places>>,
    /// Whether `rows` are in sequency order, and too many for the cache.
    strided: bool,
    gram: Vec<f32>,
}

impl Hadamard {
    /// The whole basis in `order`. Both sides must be powers of two.
    pub fn new(order: Order, height: usize, width: usize) -> Result<Self> {
        let scene = dyadic_shape("this Hadamard order", height, width)?;
        let strided = order == Order::Sequency && scene.len() > 1 << 13;
        Ok(Self { strided, ..Self::with_rows(scene, order.rows(scene), None) })
    }

    /// The whole basis in a seeded order of which every start samples fine detail more thinly than
    /// coarse. Both sides must be powers of two.
    ///
    /// Pattern (i, j), as in [`Order`], takes word i·width + j of [`Random`] as w. The all-on pattern
    /// is first, and the others are sorted by
    /// (w + 1)/(2³² − w) · ((i/height + a)·(j/width + a))ᵖ, in double precision. (a, p) is (0.15, 4)
    /// from 2¹⁶ pixels, (0.25, 6) from 2¹⁴, and (0.4, 14) below that.
    pub fn graded(height: usize, width: usize, seed: u64) -> Result<Self> {
        let scene = dyadic_shape("this Hadamard order", height, width)?;
        Ok(Self::with_rows(scene, graded(scene, seed), None))
    }

    /// The whole basis with its rows and pixels shuffled, for any size. The all-on pattern is first.
    ///
    /// With n the pixel count rounded up to a power of two, there are n patterns. One [`Random`]
    /// shuffles the columns `0..n` of Sylvester's matrix, of which the pixels take the first, and
    /// then its rows `1..n`.
    pub fn scrambled(height: usize, width: usize, seed: u64) -> Result<Self> {
        let scene = pattern_shape(height, width)?;
        let mut random = Random::new(seed);
        let mut rows: Vec<u32> = (0..scene.len().next_power_of_two() as u32).collect();
        let mut columns = rows.clone();
        random.shuffle(&mut columns);
        random.shuffle(&mut rows[1..]);
        columns.truncate(scene.len());
        Ok(Self::with_rows(scene, rows, Some(Arc::new(Places::new(columns)))))
    }

    /// The first `count` patterns.
    pub fn first(&self, count: usize) -> Result<Self> {
        check_count(count, self.rows.len())?;
        Ok(self.of_rows(self.rows[..count].to_vec()))
    }

    /// The patterns at `indices`, which must all differ, in that order.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        Ok(self.of_rows(pick(&self.rows, indices)?))
    }

    fn of_rows(&self, rows: Vec<u32>) -> Self {
        Self { strided: self.strided, ..Self::with_rows(self.scene, rows, self.columns.clone()) }
    }

    fn with_rows(scene: Shape, rows: Vec<u32>, columns: Option<Arc<Places>>) -> Self {
        let gram = vec![scene.len() as f32; rows.len()];
        Self { gram, scene, rows: Places::new(rows), columns, strided: false }
    }
}

/// An entry of Sylvester's matrix.
#[inline(always)]
fn sign(row: u32, column: u32) -> f32 {
    if (row & column).count_ones() & 1 == 0 { 1.0 } else { -1.0 }
}

impl Basis for Hadamard {
    fn own_subset(&self, indices: &[usize]) -> Result<Option<Arc<dyn Basis>>> {
        Ok(Some(Arc::new(self.select(indices)?)))
    }
}

impl Patterns for Hadamard {
    fn shape(&self) -> Shape {
        Shape { frames: self.rows.len(), ..self.scene }
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.check_fill(index, pattern)?;
        let row = self.rows[index];
        vectorized!(for (pixel, value) in pattern.iter_mut().enumerate() {
            let column = self.columns.as_ref().map_or(pixel as u32, |columns| columns[pixel]);
            *value = sign(row, column);
        });
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        [-1.0, 1.0]
    }
}

impl LinearOperator for Hadamard {
    fn scene_shape(&self) -> Shape {
        self.scene
    }

    fn reading_shape(&self) -> Shape {
        Shape::vector(self.rows.len())
    }

    fn forward(&self, scene: &[f32], readings: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        let spectrum = &mut scratch[..self.scratch_len()];
        match &self.columns {
            Some(columns) => walsh::transform_scattered(scene, columns, spectrum),
            None => walsh::transform(spectrum, |start, part| {
                part.copy_from_slice(&scene[start..][..part.len()])
            }),
        }
        let gather = if self.strided { Places::gather_strided } else { Places::gather };
        gather(&self.rows, spectrum, readings);
        Ok(())
    }

    fn adjoint(&self, readings: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        let scratch = &mut scratch[..self.scratch_len()];
        let spectrum = if self.columns.is_some() { &mut *scratch } else { &mut *scene };
        walsh::transform_scattered(readings, &self.rows, spectrum);
        if let Some(columns) = &self.columns {
            columns.gather(scratch, scene);
        }
        Ok(())
    }

    fn scratch_len(&self) -> usize {
        self.scene.len().next_power_of_two()
    }

    /// A matrix cut to size loses the orthogonality of its rows.
    fn gram_diagonal(&self) -> Option<&[f32]> {
        self.scene.len().is_power_of_two().then_some(&self.gram)
    }

    fn grid(&self) -> Option<Grid> {
        if self.columns.is_some() {
            return None;
        }
        let Shape { height, width, .. } = self.scene;
        let term = |(reading, &row): (usize, &u32)| {
            let term = Term::new(reading, row as usize, width, 1.0);
            Term { cell: [sequency(term.cell[0], height), sequency(term.cell[1], width)], ..term }
        };
        let wave = |k, t, len| sign(natural(k, len), t as u32);
        Grid::new([height, width], self.rows.iter().enumerate().map(term), wave)
    }

    fn norm_bound(&self) -> Option<f32> {
        Some((self.scratch_len() as f32).sqrt())
    }
}
