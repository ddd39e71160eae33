//! The fast Walsh–Hadamard transform, in natural order and unscaled.

use super::places::Places;
use imaging_kernels::parallel::{self, CHUNK};
use imaging_kernels::simd::{self, load, store};
use imaging_kernels::vectorized;
use pulp::{Scalar, Simd};
use rayon::prelude::*;

/// Has `load(start, part)` write each part of `values`, in whole [`CHUNK`]s, and multiplies them by
/// Sylvester's matrix. Their count is a power of two.
pub(super) fn transform(values: &mut [f32], load: impl Fn(usize, &mut [f32]) + Sync) {
    transform_from(0, values, &load);
}

fn transform_from(start: usize, values: &mut [f32], load: &(impl Fn(usize, &mut [f32]) + Sync)) {
    let len = values.len();
    if len <= 2 * CHUNK {
        load(start, values);
        return in_cache(values);
    }
    let work = parallel::short_job(len);
    parallel::enter(work, || {
        parallel::for_each(work, values.par_chunks_mut(len / 4).enumerate(), |(k, quarter)| {
            transform_from(start + k * (len / 4), quarter, load)
        });
        let (top, bottom) = values.split_at_mut(len / 2);
        let ((a, b), (c, d)) = (top.split_at_mut(len / 4), bottom.split_at_mut(len / 4));
        let [a, b, c, d] = [a, b, c, d].map(|quarter| quarter.par_chunks_mut(CHUNK / 4));
        parallel::for_each(work, a.zip(b).zip(c.zip(d)), |((a, b), (c, d))| {
            vectorized!(for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
                let (sums, differences) = ((*a + *b, *c + *d), (*a - *b, *c - *d));
                (*a, *c) = (sums.0 + sums.1, sums.0 - sums.1);
                (*b, *d) = (differences.0 + differences.1, differences.0 - differences.1);
            })
        });
    });
}

/// [`transform`] of a spectrum that holds `picked` at `places`, and 0 elsewhere.
pub(super) fn transform_scattered(picked: &[f32], places: &Places, spectrum: &mut [f32]) {
    let len = spectrum.len();
    transform(spectrum, |start, part| places.scatter_part(picked, len, start, part));
}

fn in_cache(values: &mut [f32]) {
    match simd::arch() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        pulp::Arch::V4(simd) if values.len() >= 128 => simd.vectorize(simd::once(
            #[inline(always)]
            || stages(simd, values),
        )),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        pulp::Arch::V3(simd) if values.len() >= 64 => simd.vectorize(simd::once(
            #[inline(always)]
            || stages(simd, values),
        )),
        _ => stages(Scalar::new(), values),
    }
}

#[inline(always)]
fn stages<S: Lanes>(simd: S, values: &mut [f32]) {
    let mut stride = S::F32_LANES;
    if values.len() >= 8 * stride {
        pass::<S, 8, true>(simd, values, stride);
        stride *= 8;
    }
    while values.len() >= 8 * stride {
        pass::<S, 8, false>(simd, values, stride);
        stride *= 8;
    }
    match values.len() / stride {
        4 => pass::<S, 4, false>(simd, values, stride),
        2 => pass::<S, 2, false>(simd, values, stride),
        _ => {}
    }
}

/// Transforms of length `RADIX` over values `stride` apart, and one inside each vector if `FIRST`.
#[inline(always)]
fn pass<S: Lanes, const RADIX: usize, const FIRST: bool>(
    simd: S,
    values: &mut [f32],
    stride: usize,
) {
    for block in values.chunks_exact_mut(RADIX * stride) {
        for vector in 0..stride / S::F32_LANES {
            let at = vector * S::F32_LANES;
            let mut v = [simd.splat_f32s(0.0); 8];
            for (k, v) in v[..RADIX].iter_mut().enumerate() {
                *v = load::<S>(block, k * stride + at);
            }
            // Written out, so that the vectors stay in registers.
            macro_rules! butterflies {
                ($($low:literal $high:literal),*) => {$(if $high < RADIX {
                    (v[$low], v[$high]) = (simd.add_f32s(v[$low], v[$high]), simd.sub_f32s(v[$low], v[$high]));
                })*};
            }
            butterflies!(0 1, 2 3, 4 5, 6 7, 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7);
            for (k, &v) in v[..RADIX].iter().enumerate() {
                store::<S>(block, k * stride + at, if FIRST { simd.across_lanes(v) } else { v });
            }
        }
    }
}

/// An instruction set that can transform the lanes of one vector.
trait Lanes: Simd {
    fn across_lanes(self, vector: Self::f32s) -> Self::f32s;
}

impl Lanes for Scalar {
    #[inline(always)]
    fn across_lanes(self, vector: f32) -> f32 {
        vector
    }
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod x86 {
    use super::{Lanes, Simd, load};
    use pulp::cast;
    use pulp::x86::{V3, V4};

    /// −1 in the lanes whose index has bit 0, 1, 2 or 3 set.
    const SIGNS: [[f32; 16]; 4] = {
        let mut signs = [[1.0; 16]; 4];
        let mut entry = 0;
        while entry < 64 {
            if (entry % 16) >> (entry / 16) & 1 == 1 {
                signs[entry / 16][entry % 16] = -1.0;
            }
            entry += 1;
        }
        signs
    };

    /// One stage, given the vector with the lanes that differ in `bit` swapped.
    #[inline(always)]
    fn butterfly<S: Simd>(simd: S, bit: usize, vector: S::f32s, swapped: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(vector, load::<S>(&SIGNS[bit], 0), swapped)
    }

    impl Lanes for V3 {
        #[inline(always)]
        fn across_lanes(self, v: Self::f32s) -> Self::f32s {
            let v = butterfly(self, 0, v, cast(self.avx._mm256_permute_ps::<0xB1>(cast(v))));
            let v = butterfly(self, 1, v, cast(self.avx._mm256_permute_ps::<0x4E>(cast(v))));
            butterfly(self, 2, v, cast(self.avx._mm256_permute2f128_ps::<1>(cast(v), cast(v))))
        }
    }

    impl Lanes for V4 {
        #[inline(always)]
        fn across_lanes(self, v: Self::f32s) -> Self::f32s {
            let wide = self.avx512f;
            let v = butterfly(self, 0, v, cast(wide._mm512_permute_ps::<0xB1>(cast(v))));
            let v = butterfly(self, 1, v, cast(wide._mm512_permute_ps::<0x4E>(cast(v))));
            let v =
                butterfly(self, 2, v, cast(wide._mm512_shuffle_f32x4::<0xB1>(cast(v), cast(v))));
            butterfly(self, 3, v, cast(wide._mm512_shuffle_f32x4::<0x4E>(cast(v), cast(v))))
        }
    }
}
