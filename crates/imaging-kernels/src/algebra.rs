//! Dense products and factorisations. Every call into faer is here, so that it is compiled once.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, Par, Side};
use rayon::prelude::*;

pub use faer::{Accum, MatMut, MatRef};

/// Columns converted to `f64` at once.
const PANEL: usize = 256;

/// `values` as a column-major matrix with columns of `len`.
#[inline]
pub fn columns<T>(values: &[T], len: usize) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(values, len, values.len() / len)
}

/// [`columns`], to change.
#[inline]
pub fn columns_mut<T>(values: &mut [T], len: usize) -> MatMut<'_, T> {
    let count = values.len() / len;
    MatMut::from_column_major_slice_mut(values, len, count)
}

/// Overwrites `out` with a·b, or adds that to it, on this thread.
pub fn multiply_into(out: MatMut<f32>, accumulate: Accum, a: MatRef<f32>, b: MatRef<f32>) {
    faer::linalg::matmul::matmul(out, accumulate, a, b, 1.0, Par::Seq);
}

/// a·b, column by column, on threads.
pub fn multiply(a: MatRef<f32>, b: MatRef<f32>) -> Vec<f32> {
    let mut out = vec![0.0; a.nrows() * b.ncols()];
    // Enough columns for each thread to repay packing `a`, and waking up.
    let piece = ((1 << 22) / (a.nrows() * a.ncols())).max(128);
    out.par_chunks_mut(piece * a.nrows()).enumerate().for_each(|(index, out)| {
        let out = columns_mut(out, a.nrows());
        let b = b.subcols(index * piece, out.ncols());
        multiply_into(out, Accum::Replace, a, b);
    });
    out
}

/// Inverts the Cholesky factors of `f32` matrices of one size, without allocating.
pub struct Whitening {
    side: usize,
    factor: Vec<f32>,
    stack: MemBuffer,
}

impl Whitening {
    /// For matrices of `side` × `side`.
    pub fn new(side: usize) -> Self {
        let room = cholesky_in_place_scratch::<f32>(side, Par::Seq, Default::default());
        Self { side, factor: vec![0.0; side * side], stack: MemBuffer::new(room) }
    }

    /// Writes L⁻¹ into the lower triangle of the column-major `inverse`, where L·Lᵀ = `matrix`, and
    /// returns log det L; `None` if the matrix is not positive definite.
    pub fn invert_factor(&mut self, matrix: &[f32], inverse: &mut [f32]) -> Option<f64> {
        let Self { side, factor, stack } = self;
        factor.copy_from_slice(matrix);
        let (lower, stack) = (columns_mut(factor, *side), MemStack::new(stack));
        cholesky_in_place(lower, Default::default(), Par::Seq, stack, Default::default()).ok()?;
        invert_lower_triangular(columns_mut(inverse, *side), columns(factor, *side), Par::Seq);
        Some(factor.iter().step_by(*side + 1).map(|&pivot| f64::from(pivot).ln()).sum())
    }
}

impl std::fmt::Debug for Whitening {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Whitening({})", self.side)
    }
}

/// A symmetric matrix in `f64`, of which the lower triangle is kept.
#[derive(Debug, Clone)]
pub struct Symmetric(Mat<f64>);

/// An eigenvalue, and its unit eigenvector.
pub type Eigenpair = (f64, Vec<f64>);

impl Symmetric {
    /// The matrix whose entry in row i and column j is `entry(i, j)`.
    pub fn from_fn(side: usize, entry: &dyn Fn(usize, usize) -> f64) -> Self {
        Self(Mat::from_fn(side, side, entry))
    }

    /// For the row-major `matrix` B: B·Bᵀ if `of_rows`, otherwise Bᵀ·B.
    pub fn gram(matrix: &[f32], width: usize, of_rows: bool) -> Self {
        let matrix = columns(matrix, width);
        let matrix = if of_rows { matrix.transpose() } else { matrix };
        let (side, depth) = matrix.shape();
        let mut gram = Mat::zeros(side, side);
        for first in (0..depth).step_by(PANEL) {
            let len = PANEL.min(depth - first);
            let panel = Mat::from_fn(side, len, |i, k| f64::from(matrix[(i, first + k)]));
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            let (a, b) = (panel.as_ref(), panel.transpose());
            triangular::matmul(gram.as_mut(), lower, Accum::Add, a, full, b, full, 1.0, Par::Seq);
        }
        Self(gram)
    }

    /// The Cholesky factor, unless the matrix is singular to the precision of `f32` entries.
    pub fn cholesky(&self) -> Option<Cholesky> {
        let lower = self.0.llt(Side::Lower).ok()?.L().to_owned();
        let sound = (0..lower.nrows()).all(|i| lower[(i, i)].powi(2) > 1e-11 * self.0[(i, i)]);
        sound.then_some(Cholesky(lower))
    }

    /// The eigenvalues above `floor` times the largest, in rising order.
    pub fn eigen(&self, floor: f64) -> Option<Vec<Eigenpair>> {
        let eigen = self.0.self_adjoint_eigen(Side::Lower).ok()?;
        let least = floor * eigen.S()[self.0.nrows() - 1].max(0.0);
        let kept = (0..self.0.nrows()).filter(|&j| eigen.S()[j] > least);
        Some(kept.map(|j| (eigen.S()[j], eigen.U().col(j).iter().copied().collect())).collect())
    }
}

/// Replaces the row-major `matrix` B with Uᵀ·B, where U holds the eigenvectors of `pairs`.
pub fn combine_rows(pairs: &[Eigenpair], matrix: &mut Vec<f32>, width: usize) {
    let vectors = Mat::from_fn(matrix.len() / width, pairs.len(), |i, j| pairs[j].1[i]);
    for first in (0..width).step_by(PANEL) {
        let len = PANEL.min(width - first);
        let panel =
            Mat::from_fn(len, vectors.nrows(), |k, i| f64::from(matrix[i * width + first + k]));
        let combined = &panel * &vectors;
        for (row, values) in matrix.chunks_exact_mut(width).zip(combined.col_iter()) {
            row[first..].iter_mut().zip(values.iter()).for_each(|(to, &from)| *to = from as f32);
        }
    }
    matrix.truncate(pairs.len() * width);
}

/// L, where L·Lᵀ is a [`Symmetric`] matrix.
#[derive(Debug, Clone)]
pub struct Cholesky(Mat<f64>);

impl Cholesky {
    /// Overwrites `values` with (L·Lᵀ)⁻¹·`values`.
    pub fn solve(&self, values: &mut [f64]) {
        let mut values = columns_mut(values, self.0.nrows());
        solve_lower_triangular_in_place(self.0.as_ref(), values.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.0.transpose(), values, Par::Seq);
    }
}

/// A weighted linear least-squares fit of a few terms, gathered one observation at a time.
#[derive(Debug, Clone)]
pub struct LinearFit {
    /// Σ weight·row·rowᵀ, and Σ weight·row·value.
    gram: Symmetric,
    moments: Vec<f64>,
}

impl LinearFit {
    /// A fit of `terms` coefficients, with no observations yet.
    pub fn new(terms: usize) -> Self {
        Self { gram: Symmetric(Mat::zeros(terms, terms)), moments: vec![0.0; terms] }
    }

    /// Adds the observation Σₖ `row[k]`·coefficient[`first` + k] = `value`.
    pub fn add(&mut self, first: usize, row: &[f64], value: f64, weight: f64) {
        for (k, term) in row.iter().enumerate() {
            self.moments[first + k] += weight * term * value;
            let column = &mut self.gram.0.col_as_slice_mut(first + k)[first + k..];
            column.iter_mut().zip(&row[k..]).for_each(|(sum, other)| *sum += weight * term * other);
        }
    }

    /// The coefficients, with `ridge` times the mean diagonal added to the normal equations;
    /// `None` if the observations do not settle them.
    pub fn solve(mut self, ridge: f64) -> Option<Vec<f64>> {
        let terms = self.moments.len();
        let lift = ridge * (0..terms).map(|k| self.gram.0[(k, k)]).sum::<f64>() / terms as f64;
        (0..terms).for_each(|k| self.gram.0[(k, k)] += lift);
        self.gram.cholesky()?.solve(&mut self.moments);
        Some(self.moments)
    }
}
