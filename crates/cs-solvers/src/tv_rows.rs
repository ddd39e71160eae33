//! The row kernels of total variation.
//!
//! Gradients are forward differences, zero at the last row and column. The dual field is a pair of
//! planes, `down` and `across`, which are zero there too.

use imaging_kernels::simd::{load, store};
use pulp::{Scalar, Simd};

/// The dual field around one row.
pub(crate) struct DualRows<'a> {
    /// The row above; zeros for the first row.
    pub upper: [&'a mut [f32]; 2],
    pub down: &'a [f32],
    /// `across`, from one value before the row, which is zero.
    pub across: &'a [f32],
}

/// One row's share of an iteration. `PRIMAL` sets `fresh` = `noisy` + `weight`·div p. `ASCEND` then
/// takes the row above, whose u is `held`, from p to (p + g) / (`base` + |g|), with g = `gain`·∇u.
/// In one loop, the sums of the first run while the second waits for its root and quotient.
///
/// `held` has one more value, a copy of its last. With `MEASURE`, returns the row's Σ|g| and Σ⟨g, p⟩.
#[inline(always)]
pub(crate) fn advance<S: Simd, const PRIMAL: bool, const ASCEND: bool, const MEASURE: bool>(
    simd: S,
    [noisy, held]: [&[f32]; 2],
    DualRows { upper: [upper_down, upper_across], down, across }: DualRows,
    weights: [f32; 3],
    fresh: &mut [f32],
) -> [f32; 2] {
    #[inline(always)]
    fn at<S: Simd, const PRIMAL: bool, const ASCEND: bool>(
        simd: S,
        [noisy, down, left, across, held, right]: [&[f32]; 6],
        [weight, gain, base]: [f32; 3],
        [upper_down, upper_across, fresh]: [&mut [f32]; 3],
        i: usize,
    ) -> [S::f32s; 2] {
        let (py, here) = (load::<S>(upper_down, i), load::<S>(held, i));
        let mut below = here;
        if PRIMAL {
            let vertical = simd.sub_f32s(load::<S>(down, i), py);
            let horizontal = simd.sub_f32s(load::<S>(across, i), load::<S>(left, i));
            let divergence = simd.add_f32s(vertical, horizontal);
            below = simd.mul_add_e_f32s(simd.splat_f32s(weight), divergence, load::<S>(noisy, i));
            store::<S>(fresh, i, below);
        }
        if !ASCEND {
            return [simd.splat_f32s(0.0); 2];
        }
        let (dy, dx, length) = gradient(simd, [here, load::<S>(right, i), below], gain);
        let (px, one) = (load::<S>(upper_across, i), simd.splat_f32s(1.0));
        let shrink = simd.div_f32s(one, simd.add_f32s(simd.splat_f32s(base), length));
        store::<S>(upper_down, i, simd.mul_f32s(simd.add_f32s(py, dy), shrink));
        store::<S>(upper_across, i, simd.mul_f32s(simd.add_f32s(px, dx), shrink));
        [length, simd.mul_add_e_f32s(dy, py, simd.mul_f32s(dx, px))]
    }
    let n = fresh.len();
    let rows =
        [&noisy[..n], &down[..n], &across[..n], &across[1..][..n], &held[..n], &held[1..][..n]];
    let (down, across) = (&mut upper_down[..n], &mut upper_across[..n]);
    let whole = n - n % S::F32_LANES;
    let mut sums = [simd.splat_f32s(0.0); 2];
    for i in (0..whole).step_by(S::F32_LANES) {
        let terms = at::<S, PRIMAL, ASCEND>(simd, rows, weights, [down, across, fresh], i);
        if MEASURE {
            sums = [simd.add_f32s(sums[0], terms[0]), simd.add_f32s(sums[1], terms[1])];
        }
    }
    let mut sums = [simd.reduce_sum_f32s(sums[0]), simd.reduce_sum_f32s(sums[1])];
    for i in whole..n {
        let terms = at::<_, PRIMAL, ASCEND>(Scalar, rows, weights, [down, across, fresh], i);
        sums = [sums[0] + terms[0], sums[1] + terms[1]];
    }
    sums
}

/// Σ|`gain`·∇u| over one row of u.
#[inline(always)]
pub(crate) fn variation<S: Simd>(simd: S, row: &[f32], below: &[f32], gain: f32) -> f32 {
    let n = row.len() - 1;
    let rows = [&row[..n], &row[1..], &below[..n]];
    let whole = n - n % S::F32_LANES;
    let mut sums = simd.splat_f32s(0.0);
    for i in (0..whole).step_by(S::F32_LANES) {
        sums = simd.add_f32s(
            sums,
            gradient(
                simd,
                [load::<S>(rows[0], i), load::<S>(rows[1], i), load::<S>(rows[2], i)],
                gain,
            )
            .2,
        );
    }
    let mut sum = simd.reduce_sum_f32s(sums) + (gain * (below[n] - row[n])).abs();
    for i in whole..n {
        sum += gradient(Scalar, rows.map(|row| row[i]), gain).2;
    }
    sum
}

/// `gain`·∇u and its length. The gain comes before the squares, which keeps them in range in any units.
#[inline(always)]
fn gradient<S: Simd>(
    simd: S,
    [here, right, below]: [S::f32s; 3],
    gain: f32,
) -> (S::f32s, S::f32s, S::f32s) {
    let gain = simd.splat_f32s(gain);
    let dy = simd.mul_f32s(gain, simd.sub_f32s(below, here));
    let dx = simd.mul_f32s(gain, simd.sub_f32s(right, here));
    (dy, dx, simd.sqrt_f32s(simd.mul_add_e_f32s(dy, dy, simd.mul_f32s(dx, dx))))
}
