//! Cosine patterns, by fast transform.

use super::order::zig_zag;
use super::places::Places;
use super::{Basis, Grid, Patterns, Separable, Term, Waves, check_count, pattern_shape, pick};
use crate::{LinearOperator, Result, Shape};
use std::sync::Arc;

/// DCT-II patterns of any size, in JPEG's zig-zag order, and the camera that shows them.
///
/// Pattern (i, j) is cos(π·i·(row + ½) / height) · cos(π·j·(column + ½) / width).
///
/// ```
/// use spi_core::LinearOperator;
///
/// let camera = spi_core::patterns::Dct::new(15, 12)?.first(40)?;
/// assert!((camera.measure(&[1.0; 180])?[0] - 180.0).abs() < 1e-3);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Dct {
    transform: Separable,
    /// Each pattern's place in the transform's band.
    cells: Places,
    gram: Vec<f32>,
}

impl Dct {
    /// The whole basis.
    pub fn new(height: usize, width: usize) -> Result<Self> {
        let scene = pattern_shape(height, width)?;
        let cells = zig_zag(scene).map(|(i, j)| (i * width + j) as u32).collect();
        Self::with_cells(scene, cells, width)
    }

    /// The first `count` patterns.
    pub fn first(&self, count: usize) -> Result<Self> {
        check_count(count, self.cells.len())?;
        let cells = self.cells[..count].to_vec();
        Self::with_cells(self.scene_shape(), cells, self.transform.band().width)
    }

    /// The patterns at `indices`, which must all differ, in that order.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let cells = pick(&self.cells, indices)?;
        Self::with_cells(self.scene_shape(), cells, self.transform.band().width)
    }

    /// Narrows the band to `cells`, which lie on a grid `width` wide.
    fn with_cells(scene: Shape, mut cells: Vec<u32>, width: usize) -> Result<Self> {
        let split = |cell: u32| (cell as usize / width, cell as usize % width);
        let band =
            cells.iter().map(|&cell| split(cell)).fold(Shape::image(1, 1), |band, (i, j)| {
                Shape::image(band.height.max(i + 1), band.width.max(j + 1))
            });
        let transform = Separable::new(Waves::Cosine, scene, band)?;
        let mut gram = Vec::with_capacity(cells.len());
        for cell in &mut cells {
            let (i, j) = split(*cell);
            gram.push(transform.energy(i, j));
            *cell = (i * band.width + j) as u32;
        }
        Ok(Self { transform, cells: Places::new(cells), gram })
    }
}

impl Basis for Dct {
    fn own_subset(&self, indices: &[usize]) -> Result<Option<Arc<dyn Basis>>> {
        Ok(Some(Arc::new(self.select(indices)?)))
    }
}

impl Patterns for Dct {
    fn shape(&self) -> Shape {
        Shape { frames: self.cells.len(), ..self.scene_shape() }
    }

    fn fill(&self, index: usize, pattern: &mut [f32]) -> Result<()> {
        self.check_fill(index, pattern)?;
        let Shape { height, width, .. } = self.scene_shape();
        let (cell, band_width) = (self.cells[index] as usize, self.transform.band().width);
        let across: Vec<f64> =
            (0..width).map(|column| Waves::Cosine.at(cell % band_width, column, width)).collect();
        for (row, values) in pattern.chunks_exact_mut(width).enumerate() {
            let down = Waves::Cosine.at(cell / band_width, row, height);
            values.iter_mut().zip(&across).for_each(|(value, wave)| *value = (down * wave) as f32);
        }
        Ok(())
    }

    fn range(&self) -> [f32; 2] {
        [-1.0, 1.0]
    }
}

impl LinearOperator for Dct {
    fn scene_shape(&self) -> Shape {
        self.transform.scene()
    }

    fn reading_shape(&self) -> Shape {
        Shape::vector(self.cells.len())
    }

    fn forward(&self, scene: &[f32], readings: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        let (scratch, band) = scratch.split_at_mut(self.transform.scratch_len());
        let band = &mut band[..self.transform.band().len()];
        self.transform.analyse(scene, band, scratch)?;
        self.cells.gather(band, readings);
        Ok(())
    }

    fn adjoint(&self, readings: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        let (scratch, band) = scratch.split_at_mut(self.transform.scratch_len());
        let band = &mut band[..self.transform.band().len()];
        self.cells.scatter(readings, band);
        self.transform.synthesise(band, scene, scratch)
    }

    fn scratch_len(&self) -> usize {
        self.transform.scratch_len() + self.transform.band().len()
    }

    fn grid(&self) -> Option<Grid> {
        let (cells, width) = (self.cells.iter().enumerate(), self.transform.band().width);
        self.transform
            .grid(cells.map(|(reading, &cell)| Term::new(reading, cell as usize, width, 1.0)))
    }

    fn gram_diagonal(&self) -> Option<&[f32]> {
        Some(&self.gram)
    }
}
