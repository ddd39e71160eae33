//! Products of packed row-major matrices on threads, which skip the work that zeros and symmetry save.

use crate::parallel;
use crate::simd::load;
use crate::tiles::{Kernel, Product, Strided, Tile};
use pulp::Simd;
use rayon::prelude::*;

/// Rows of the result in one thread's piece.
const STRIP: usize = 32;

/// Which factor of a product holds waves that are even and odd in turn about their middle, the first
/// one even. Half of each wave is then enough, which halves the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mirror {
    /// Neither.
    Plain,
    /// The left one, as its rows.
    LeftRows,
    /// The left one, as its columns.
    LeftColumns,
    /// The right one, as its rows.
    RightRows,
}

/// Overwrites `out` with `left`·`right`, where `right` and `out` are `width` wide. Row r of `left`
/// is zero from column `ends[r]` on, if those are given. Panics if the lengths do not fit.
pub fn product((left, ends): Left, right: &[f32], out: &mut [f32], width: usize, mirror: Mirror) {
    let (depth, height) = (right.len() / width, out.len() / width);
    let threads = parallel::worthwhile(parallel::short_job(out.len() * depth / 32));
    let left_from = |row: usize| (&left[row * depth..], ends.map(|ends| &ends[row..]));
    let (size, right) = (STRIP * width, (right, width));
    if mirror == Mirror::LeftColumns {
        let (top, rest) = out.split_at_mut(height / 2 * width);
        let (middle, bottom) = rest.split_at_mut(height % 2 * width);
        strip(left_from(height / 2), right, [middle, &mut []], Mirror::Plain);
        if !threads {
            return strip(left_from(0), right, [top, bottom], mirror);
        }
        let strips = top.par_chunks_mut(size).zip(bottom.par_rchunks_mut(size)).enumerate();
        parallel::for_each(usize::MAX, strips, |(k, (top, bottom))| {
            strip(left_from(k * STRIP), right, [top, bottom], mirror)
        });
    } else if threads {
        let strips = out.par_chunks_mut(size).enumerate();
        parallel::for_each(usize::MAX, strips, |(k, out)| {
            strip(left_from(k * STRIP), right, [out, &mut []], mirror)
        });
    } else {
        strip(left_from(0), right, [out, &mut []], mirror);
    }
}

/// A matrix, and where its rows end.
type Left<'a> = (&'a [f32], Option<&'a [usize]>);

/// Computes the rows `out` of a product and, for [`Mirror::LeftColumns`], the rows `below` that
/// mirror them.
fn strip((left, ends): Left, right: Strided, [out, below]: [&mut [f32]; 2], mirror: Mirror) {
    let (rows, depth, columns) = (out.len() / right.1, right.0.len() / right.1, right.1);
    let product = Product { left: (left, depth), right, rows, depth, columns };
    product.run(Structured { ends, out, below, mirror });
}

struct Structured<'a> {
    ends: Option<&'a [usize]>,
    out: &'a mut [f32],
    below: &'a mut [f32],
    mirror: Mirror,
}

impl Kernel for Structured<'_> {
    const LARGE_TILES: bool = false;

    fn needed(&self, columns: usize) -> usize {
        if self.mirror == Mirror::RightRows { columns.div_ceil(2) } else { columns }
    }

    #[inline(always)]
    fn tile<S: Simd, const R: usize, const V: usize>(
        &mut self,
        simd: S,
        product: &Product,
        corner @ [top, at]: [usize; 2],
    ) {
        let Product { rows: height, depth, columns: width, .. } = *product;
        let row = |r: usize| (top + r).min(height - 1);
        let end = self.ends.map_or(depth, |ends| (0..R).fold(0, |end, r| ends[row(r)].max(end)));
        if let Mirror::Plain | Mirror::LeftRows = self.mirror {
            let sums = match self.mirror {
                Mirror::Plain => product.sums::<S, R, V, 1, false>(simd, corner, 0..end),
                _ => folded_sums(simd, product, corner),
            };
            // Backwards, so that the last row overwrites what stands in for rows past it.
            for r in (0..R).rev() {
                put::<S, V>(sums[r], &mut self.out[row(r) * width + at..]);
            }
            return;
        }
        let even = product.sums::<S, R, V, 2, false>(simd, corner, 0..end);
        let odd = product.sums::<S, R, V, 2, false>(simd, corner, 1..end);
        for r in 0..R {
            let (mut near, mut far) = (even[r], even[r]);
            for v in 0..V {
                near[v] = simd.add_f32s(near[v], odd[r][v]);
                far[v] = simd.sub_f32s(far[v], odd[r][v]);
            }
            put::<S, V>(near, &mut self.out[row(r) * width + at..]);
            if self.mirror == Mirror::LeftColumns {
                put::<S, V>(far, &mut self.below[(height - 1 - row(r)) * width + at..]);
            } else {
                let far = bytemuck::cast_slice::<_, f32>(&far);
                let line = &mut self.out[(row(r) + 1) * width - at - far.len()..][..far.len()];
                line.iter_mut().zip(far.iter().rev()).for_each(|(to, &value)| *to = value);
            }
        }
    }
}

/// A tile for rows of `left` that are even and odd in turn: `right` is folded about its middle row.
#[inline(always)]
fn folded_sums<S: Simd, const R: usize, const V: usize>(
    simd: S,
    product: &Product,
    corner @ [top, at]: [usize; 2],
) -> Tile<S, R, V> {
    let Product { right: (right, width), depth, .. } = *product;
    let mut sums = product.sums::<S, R, V, 1, false>(simd, corner, depth / 2..depth.div_ceil(2));
    let factors = product.left_rows::<R>(top, depth / 2);
    for k in 0..depth / 2 {
        let line = |k: usize| &right[k * width + at..][..V * S::F32_LANES];
        let (near, far) = (line(k), line(depth - 1 - k));
        for v in 0..V {
            let (near, far) = (load::<S>(near, v * S::F32_LANES), load::<S>(far, v * S::F32_LANES));
            let folds = [simd.add_f32s(near, far), simd.sub_f32s(near, far)];
            for (r, (sums, factors)) in sums.iter_mut().zip(factors).enumerate() {
                sums[v] = simd.mul_add_e_f32s(simd.splat_f32s(factors[k]), folds[r % 2], sums[v]);
            }
        }
    }
    sums
}

#[inline(always)]
fn put<S: Simd, const V: usize>(vectors: [S::f32s; V], line: &mut [f32]) {
    line[..V * S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&vectors));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A matrix whose rows, or else columns, are even and odd in turn.
    fn waves(height: usize, width: usize, rows: bool) -> Vec<f32> {
        let wave = |k: usize, t: usize, len: usize| {
            (std::f64::consts::PI * k as f64 * (t as f64 + 0.5) / len as f64).cos() as f32
        };
        let entry = |i, j| if rows { wave(i, j, width) } else { wave(j, i, height) };
        (0..height * width).map(|place| entry(place / width, place % width)).collect()
    }

    #[test]
    fn every_mirror_gives_the_plain_sums() {
        for (height, depth, width) in
            [(1, 1, 1), (5, 3, 7), (6, 9, 16), (33, 20, 75), (301, 250, 261)]
        {
            for mirror in [Mirror::Plain, Mirror::LeftRows, Mirror::LeftColumns, Mirror::RightRows]
            {
                let noise =
                    |len: usize| (0..len).map(|k| ((k * k % 97) as f32).sin()).collect::<Vec<_>>();
                let (left, right) = match mirror {
                    Mirror::Plain => (noise(height * depth), noise(depth * width)),
                    Mirror::RightRows => (noise(height * depth), waves(depth, width, true)),
                    _ => (waves(height, depth, mirror == Mirror::LeftRows), noise(depth * width)),
                };
                let mut out = vec![f32::NAN; height * width];
                product((&left, None), &right, &mut out, width, mirror);
                for (place, found) in out.iter().enumerate() {
                    let term = |k: usize| {
                        left[place / width * depth + k] * right[k * width + place % width]
                    };
                    let expected: f32 = (0..depth).map(term).sum();
                    assert!((found - expected).abs() < 1e-3, "{mirror:?} {height}x{width}");
                }
            }
        }
    }
}
