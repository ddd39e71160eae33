//! Products and ridge solves for the small matrices of one group, all in the first-level cache.
//!
//! Everything is computed in tiles of four rows by a few vectors, whose sums stay in registers.

use imaging_kernels::simd::{Aligned, load, store};
use pulp::Simd;

/// The most patches in a group.
pub const MOST_PATCHES: usize = 64;

/// A row with one value for each patch. It is an odd number of cache lines long, so that rows fall
/// in different cache sets, and of fixed length, so that loops over rows need no bounds checks.
pub type Row = [f32; MOST_PATCHES + 16];

type Tile<S, const V: usize> = [[<S as Simd>::f32s; V]; 4];

/// Runs `$body` for strips of `$V` vectors that start at `$column` and together cover `$columns`.
macro_rules! for_strips {
    ($S:ty, $columns:expr, |$V:ident, $column:ident| $body:expr) => {{
        let std::ops::Range { start: mut $column, end } = $columns;
        while $column < end {
            let vectors = (end - $column) / <$S>::F32_LANES;
            // Strips of one vector wait on their own sums, so four are better split as two and two.
            if vectors == 1 {
                for_strips!(@strip $S, 1, $V, $column, $body);
            } else if vectors == 2 || vectors == 4 || (vectors > 3 && <$S>::REGISTER_COUNT < 32) {
                for_strips!(@strip $S, 2, $V, $column, $body);
            } else {
                for_strips!(@strip $S, 3, $V, $column, $body);
            }
        }
    }};
    (@strip $S:ty, $vectors:literal, $V:ident, $column:ident, $body:expr) => {{
        const $V: usize = $vectors;
        $body;
        $column += $V * <$S>::F32_LANES;
    }};
}

/// A row of `len` values, padded to whole vectors and whole blocks of a transpose.
#[inline(always)]
pub fn padded<S: Simd>(len: usize) -> usize {
    len.next_multiple_of(S::F32_LANES.max(8))
}

/// A matrix of [`Row`]s that start on cache lines.
pub struct Rows(Aligned);

impl Rows {
    pub fn zeros(rows: usize) -> Self {
        Self(Aligned::zeros(rows * size_of::<Row>() / size_of::<f32>()))
    }

    #[inline(always)]
    pub fn first(&mut self, rows: usize) -> &mut [Row] {
        &mut self.0.as_chunks_mut().0[..rows]
    }
}

/// Writes the transpose of `a`, whose rows are as long as `out` is. Both sides are multiples of 8.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, out: &mut [Row], a: &[f32]) {
    let stride = out.len();
    for (rows, first) in a.chunks_exact(8 * stride).zip((0..MOST_PATCHES).step_by(8)) {
        let mut lines = [rows.as_chunks::<8>().0; 8];
        for (r, line) in lines.iter_mut().enumerate() {
            *line = &line[r * (stride / 8)..][..stride / 8];
        }
        for (column, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut block = [[0.0; 8]; 8];
            block.iter_mut().zip(&lines).for_each(|(values, line)| *values = line[column]);
            for (out, values) in out.iter_mut().zip(&super::lanes::transposed(simd, block)) {
                out[first..first + 8].copy_from_slice(values);
            }
        }
    }
}

/// Overwrites `out` with AᵀB. `b` and `out` have rows of `stride` values.
#[inline(always)]
pub fn transposed_product<S: Simd>(simd: S, out: &mut [f32], a: &[Row], b: &[f32], stride: usize) {
    for (out, row) in out.chunks_exact_mut(4 * stride).zip((0..).step_by(4)) {
        for_strips!(S, 0..stride, |V, column| {
            let mut tile = [[simd.splat_f32s(0.0); V]; 4];
            for (a, b) in a.iter().zip(b.chunks_exact(stride)) {
                add_term(simd, &mut tile, four(a, row), &b[column..]);
            }
            write::<S, V>(tile, out, stride, column);
        });
    }
}

/// Overwrites the first rows of `out` with AᵀB.
#[inline(always)]
pub fn inner_products<S: Simd>(simd: S, out: &mut [Row], a: &[Row], b: &[Row]) {
    let wide = padded::<S>(out.len());
    for (out, row) in out.as_chunks_mut::<4>().0.iter_mut().zip((0..).step_by(4)) {
        for_strips!(S, 0..wide, |V, column| {
            let mut tile = [[simd.splat_f32s(0.0); V]; 4];
            add_product(simd, &mut tile, (a, row), (b, column));
            write::<S, V>(tile, out.as_flattened_mut(), ROW, column);
        });
    }
}

/// The distance between [`Row`]s.
pub const ROW: usize = size_of::<Row>() / size_of::<f32>();

/// AᵀA + λI as NᵀDN, where N is upper triangular with ones on its diagonal.
pub struct Factors {
    /// DN and −N. Only what lies above the diagonal means anything.
    scaled: Rows,
    negated: Rows,
    /// The diagonal of D⁻¹.
    pub reciprocals: Vec<f32>,
    /// The strip that is being solved.
    strip: Aligned,
}

impl Factors {
    /// For an A of `size` columns, a multiple of 8.
    pub fn new(size: usize) -> Self {
        Self {
            scaled: Rows::zeros(size),
            negated: Rows::zeros(size),
            reciprocals: vec![0.0; size],
            strip: Aligned::zeros(size * 3 * 16),
        }
    }

    /// Factorises four rows at a time, and forms only the half of AᵀA that this needs.
    #[inline(always)]
    pub fn factorise<S: Simd>(&mut self, simd: S, a: &[Row], ridge: f32) {
        let size = self.reciprocals.len();
        let (scaled, negated) = (self.scaled.first(size), self.negated.first(size));
        for first in (0..size).step_by(4) {
            let columns = first / S::F32_LANES * S::F32_LANES..padded::<S>(size);
            let (above, own) = scaled[..first + 4].split_at_mut(first);
            for_strips!(S, columns.clone(), |V, column| {
                let mut tile = [[simd.splat_f32s(0.0); V]; 4];
                add_product(simd, &mut tile, (a, first), (a, column));
                add_product(simd, &mut tile, (negated, first), (above, column));
                write::<S, V>(tile, own.as_flattened_mut(), ROW, column);
            });
            let (mut corner, mut reciprocals) = (corner(own, first), [0.0; 4]);
            for r in 0..4 {
                reciprocals[r] = (corner[r][r] + ridge).recip();
                for below in r + 1..4 {
                    let factor = -corner[r][below] * reciprocals[r];
                    (below..4).for_each(|c| corner[below][c] += factor * corner[r][c]);
                    corner[r][below] = factor;
                }
            }
            self.reciprocals[first..first + 4].copy_from_slice(&reciprocals);
            for column in columns.step_by(S::F32_LANES) {
                let mut tile = read::<S, 1>(simd, own.as_flattened(), ROW, column);
                substitute_down(simd, &mut tile, &corner);
                for (r, [vector]) in tile.into_iter().enumerate() {
                    store::<S>(&mut own[r], column, vector);
                    let factors = simd.mul_f32s(vector, simd.splat_f32s(-reciprocals[r]));
                    store::<S>(&mut negated[first + r], column, factors);
                }
            }
        }
    }

    /// Replaces the first `columns` of B, whose rows lie `stride` apart, by (AᵀA + λI)⁻¹B.
    #[inline(always)]
    pub fn solve<S: Simd>(&mut self, simd: S, b: &mut [f32], stride: usize, columns: usize) {
        for_strips!(S, 0..columns, |V, column| self.solve_strip::<S, V>(simd, b, stride, column));
    }

    #[inline(always)]
    fn solve_strip<S: Simd, const V: usize>(
        &mut self,
        simd: S,
        b: &mut [f32],
        stride: usize,
        column: usize,
    ) {
        let size = self.reciprocals.len();
        let negated = &*self.negated.first(size);
        let strip = &mut S::as_mut_simd_f32s(&mut self.strip).0.as_chunks_mut::<V>().0[..size];
        for first in (0..size).step_by(4) {
            let mut tile = read::<S, V>(simd, &b[first * stride..], stride, column);
            for (factors, row) in negated[..first].iter().zip(&*strip) {
                add_term(simd, &mut tile, four(factors, first), bytemuck::cast_slice(row));
            }
            substitute_down(simd, &mut tile, &corner(&negated[first..], first));
            strip[first..first + 4].copy_from_slice(&tile);
        }
        for first in (0..size / 4).rev().map(|block| 4 * block) {
            let (own, below) = strip[first..].split_at_mut(4);
            let mut tile = [[simd.splat_f32s(0.0); V]; 4];
            for (r, &reciprocal) in self.reciprocals[first..first + 4].iter().enumerate() {
                for v in 0..V {
                    tile[r][v] = simd.mul_f32s(own[r][v], simd.splat_f32s(reciprocal));
                }
            }
            let (rows, columns) = (&negated[first..first + 4], first + 4..first + 4 + below.len());
            let mut lines: [&[f32]; 4] = [&[]; 4];
            for r in 0..4 {
                lines[r] = &rows[r][columns.clone()];
            }
            // The nearest rows were solved last, so they are added last.
            for k in (0..below.len()).rev() {
                let factors = [lines[0][k], lines[1][k], lines[2][k], lines[3][k]];
                add_term(simd, &mut tile, factors, bytemuck::cast_slice(&below[k]));
            }
            let corner = corner(&negated[first..], first);
            for (to, from) in [(2, 3), (1, 3), (0, 3), (1, 2), (0, 2), (0, 1)] {
                add_row(simd, &mut tile, to, corner[to][from], from);
            }
            own.copy_from_slice(&tile);
            write::<S, V>(tile, &mut b[first * stride..], stride, column);
        }
    }
}

#[inline(always)]
fn four(row: &Row, first: usize) -> [f32; 4] {
    let values = &row[first..first + 4];
    [values[0], values[1], values[2], values[3]]
}

/// Four columns, from `first` on, of the first four `rows`.
#[inline(always)]
fn corner(rows: &[Row], first: usize) -> [[f32; 4]; 4] {
    [four(&rows[0], first), four(&rows[1], first), four(&rows[2], first), four(&rows[3], first)]
}

/// Adds the outer product of `factors` and the start of `row`.
#[inline(always)]
fn add_term<S: Simd, const V: usize>(
    simd: S,
    tile: &mut Tile<S, V>,
    factors: [f32; 4],
    row: &[f32],
) {
    let row = &row[..V * S::F32_LANES];
    for (sums, factor) in tile.iter_mut().zip(factors) {
        for (v, sum) in sums.iter_mut().enumerate() {
            let vector = load::<S>(row, v * S::F32_LANES);
            *sum = simd.mul_add_e_f32s(simd.splat_f32s(factor), vector, *sum);
        }
    }
}

/// Adds the tile of AᵀB at `row` and `column`.
#[inline(always)]
fn add_product<S: Simd, const V: usize>(
    simd: S,
    tile: &mut Tile<S, V>,
    (a, row): (&[Row], usize),
    (b, column): (&[Row], usize),
) {
    for (a, b) in a.iter().zip(b) {
        add_term(simd, tile, four(a, row), &b[column..]);
    }
}

/// Adds `factor` times row `from` to row `to`.
#[inline(always)]
fn add_row<S: Simd, const V: usize>(
    simd: S,
    tile: &mut Tile<S, V>,
    to: usize,
    factor: f32,
    from: usize,
) {
    let terms = tile[from];
    for (sum, term) in tile[to].iter_mut().zip(terms) {
        *sum = simd.mul_add_e_f32s(simd.splat_f32s(factor), term, *sum);
    }
}

/// Forward substitution within a tile, by the factors above the diagonal of `corner`.
#[inline(always)]
fn substitute_down<S: Simd, const V: usize>(
    simd: S,
    tile: &mut Tile<S, V>,
    corner: &[[f32; 4]; 4],
) {
    for (to, from) in [(1, 0), (2, 0), (3, 0), (2, 1), (3, 1), (3, 2)] {
        add_row(simd, tile, to, corner[from][to], from);
    }
}

#[inline(always)]
fn read<S: Simd, const V: usize>(
    simd: S,
    rows: &[f32],
    stride: usize,
    column: usize,
) -> Tile<S, V> {
    let mut tile = [[simd.splat_f32s(0.0); V]; 4];
    for (r, vectors) in tile.iter_mut().enumerate() {
        let row = &rows[r * stride + column..][..V * S::F32_LANES];
        for (v, vector) in vectors.iter_mut().enumerate() {
            *vector = load::<S>(row, v * S::F32_LANES);
        }
    }
    tile
}

#[inline(always)]
fn write<S: Simd, const V: usize>(
    tile: Tile<S, V>,
    rows: &mut [f32],
    stride: usize,
    column: usize,
) {
    for (r, vectors) in tile.into_iter().enumerate() {
        let row = &mut rows[r * stride + column..][..V * S::F32_LANES];
        for (v, vector) in vectors.into_iter().enumerate() {
            store::<S>(row, v * S::F32_LANES, vector);
        }
    }
}
