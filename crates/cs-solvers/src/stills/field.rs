//! A picture and a vector field on it, laid out so that differences are flat passes.
//!
//! Gradients are forward differences, zero at the last row and column.

use imaging_kernels::simd::Aligned;
use imaging_kernels::statistics::quantile;
use imaging_kernels::{parallel, pieces, vectorized};
use rayon::prelude::*;
use spi_core::Shape;

/// Rows in one piece of a pass. Sixteen make a piece whole vectors at any width.
const ROWS: usize = 16;

/// A picture with room for one more row.
#[derive(Debug, Clone)]
pub struct Picture {
    values: Aligned,
    shape: Shape,
}

impl Picture {
    pub fn zeros(shape: Shape) -> Self {
        Self { values: Aligned::zeros(shape.len() + shape.width), shape }
    }
}

/// The median of |∇x|₁ at some pixels spread over the picture.
pub fn median_gradient(picture: &[f32], shape: Shape) -> f32 {
    const SAMPLES: usize = 96;
    let Shape { height, width, .. } = shape;
    let mut lengths: [f32; SAMPLES] = std::array::from_fn(|k| {
        // 37 is coprime to the count, so the samples form a lattice.
        let (row, column) = (k * height / SAMPLES, k * 37 % SAMPLES * width / SAMPLES);
        let at = |row: usize, column: usize| {
            picture[row.min(height - 1) * width + column.min(width - 1)]
        };
        (at(row + 1, column) - at(row, column)).abs()
            + (at(row, column + 1) - at(row, column)).abs()
    });
    quantile(&mut lengths, 0.5)
}

/// The mean of |∇x|.
pub fn mean_gradient(picture: &[f32], shape: Shape) -> f32 {
    let size = imaging_kernels::vector::rms(picture).max(f32::MIN_POSITIVE);
    let strips = 0..shape.height.div_ceil(ROWS);
    let strip =
        |strip: usize| variation(&picture[strip * ROWS * shape.width..], shape.width, size.recip());
    size * (parallel::sum(2 * picture.len(), strips, &strip) / picture.len() as f64) as f32
}

/// Σ |`gain`·∇x| over the first [`ROWS`] rows of `picture`.
#[pulp::with_simd(variation = imaging_kernels::simd::arch())]
#[inline(always)]
fn variation_with<S: pulp::Simd>(simd: S, picture: &[f32], width: usize, gain: f32) -> f64 {
    let (mut sum, last) = (0.0, picture.len() / width - 1);
    for (i, row) in picture.chunks_exact(width).enumerate().take(ROWS) {
        let below = &picture[last.min(i + 1) * width..][..width];
        sum += f64::from(crate::tv_rows::variation(simd, row, below, gain));
    }
    sum
}

impl std::ops::Deref for Picture {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[..self.shape.len()]
    }
}

impl std::ops::DerefMut for Picture {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[..self.shape.len()]
    }
}

/// A vector (down, across) for each pixel. Each plane follows a margin of zeros.
#[derive(Debug, Clone)]
pub struct Field {
    down: Aligned,
    across: Aligned,
    /// For one piece: 0 in the last column and 1 elsewhere.
    inside: Aligned,
    shape: Shape,
}

impl Field {
    pub fn zeros(shape: Shape) -> Self {
        let plane = || Aligned::zeros(shape.width.next_multiple_of(16) + shape.len());
        let mut inside = Aligned::zeros(ROWS.min(shape.height) * shape.width);
        inside.chunks_exact_mut(shape.width).for_each(|row| row[..shape.width - 1].fill(1.0));
        Self { down: plane(), across: plane(), inside, shape }
    }

    pub fn clear(&mut self) {
        pieces::clear(&mut self.down);
        pieces::clear(&mut self.across);
    }

    /// Replaces each vector p with `value(p, ∇picture)`, which must keep a component zero where
    /// both of its arguments' are.
    #[inline(always)]
    pub fn update(
        &mut self,
        picture: &mut Picture,
        value: impl Fn([f32; 2], [f32; 2]) -> [f32; 2] + Sync + Send + Copy,
    ) {
        let (len, width, inside) = (self.shape.len(), self.shape.width, &*self.inside);
        picture.values.copy_within(len - width..len, len);
        let (x, margin) = (&*picture.values, self.down.len() - len);
        let [down, across] = [&mut self.down, &mut self.across]
            .map(|plane| plane[margin..].par_chunks_mut(inside.len()));
        parallel::for_each(len, down.zip(across).enumerate(), |(piece, (down, across))| {
            let x = &x[piece * inside.len()..];
            vectorized!(update_piece(down, across, [x, &x[width..], &x[1..], inside], value))
        });
    }

    /// Replaces each pixel of `first` and `second` with `value(those, the pixel of third, div p)`.
    #[inline(always)]
    pub fn diverge(
        &self,
        [first, second]: [&mut [f32]; 2],
        third: &[f32],
        value: impl Fn([f32; 2], f32, f32) -> [f32; 2] + Sync + Send + Copy,
    ) {
        let (len, size) = (self.shape.len(), self.inside.len());
        let pieces = first.par_chunks_mut(size).zip(second.par_chunks_mut(size)).enumerate();
        parallel::for_each(len, pieces, |(piece, (first, second))| {
            let at = self.down.len() - len + piece * size;
            let (down, across) = (&*self.down, &*self.across);
            let planes =
                [&down[at..], &down[at - self.shape.width..], &across[at..], &across[at - 1..]];
            vectorized!(diverge_piece(first, second, &third[piece * size..], planes, value))
        });
    }
}

#[inline(always)]
fn update_piece(
    down: &mut [f32],
    across: &mut [f32],
    [here, below, right, inside]: [&[f32]; 4],
    value: impl Fn([f32; 2], [f32; 2]) -> [f32; 2],
) {
    let n = down.len();
    let (across, here, below, right, inside) =
        (&mut across[..n], &here[..n], &below[..n], &right[..n], &inside[..n]);
    for i in 0..n {
        let gradient = [below[i] - here[i], (right[i] - here[i]) * inside[i]];
        [down[i], across[i]] = value([down[i], across[i]], gradient);
    }
}

#[inline(always)]
fn diverge_piece(
    first: &mut [f32],
    second: &mut [f32],
    third: &[f32],
    [down, above, across, left]: [&[f32]; 4],
    value: impl Fn([f32; 2], f32, f32) -> [f32; 2],
) {
    let n = first.len();
    let (second, third) = (&mut second[..n], &third[..n]);
    let (down, above, across, left) = (&down[..n], &above[..n], &across[..n], &left[..n]);
    for i in 0..n {
        let divergence = (down[i] - above[i]) + (across[i] - left[i]);
        [first[i], second[i]] = value([first[i], second[i]], third[i], divergence);
    }
}
