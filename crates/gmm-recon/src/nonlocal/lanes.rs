//! The few vector operations that pulp's portable interface lacks.

use pulp::Simd;
#[cfg(target_arch = "x86_64")]
use {
    pulp::x86::{V3, V4},
    std::any::Any,
};

/// AVX2, if `S` includes it. The compiler settles this.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn avx2<S: Simd>(simd: &S) -> Option<V3> {
    let simd: &dyn Any = simd;
    simd.downcast_ref::<V3>().copied().or(simd.downcast_ref::<V4>().map(|v4| **v4))
}

/// Adds |`value` − `others`| to `sums`, which stop at their largest value. The difference wraps around.
#[inline(always)]
pub fn add_gaps<S: Simd>(_simd: S, sums: &mut [u16; 16], value: i16, others: &[i16; 16]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(V3 { avx, avx2, .. }) = avx2(&_simd) {
        let gaps = avx2._mm256_sub_epi16(avx._mm256_set1_epi16(value), bytemuck::cast(*others));
        let gaps = avx2._mm256_abs_epi16(gaps);
        *sums = bytemuck::cast(avx2._mm256_adds_epu16(bytemuck::cast(*sums), gaps));
        return;
    }
    for i in 0..16 {
        sums[i] = sums[i].saturating_add(value.wrapping_sub(others[i]).unsigned_abs());
    }
}

/// One bit for each of `values` that lies below `bound`.
#[inline(always)]
pub fn below<S: Simd>(_simd: S, values: &[i16; 32], bound: i16) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if let Some(V3 { avx, avx2, .. }) = avx2(&_simd) {
        let ([low, high], bound) = (bytemuck::cast(*values), avx._mm256_set1_epi16(bound));
        let [low, high] =
            [avx2._mm256_cmpgt_epi16(bound, low), avx2._mm256_cmpgt_epi16(bound, high)];
        let bytes = avx2._mm256_permute4x64_epi64::<0xD8>(avx2._mm256_packs_epi16(low, high));
        return avx2._mm256_movemask_epi8(bytes) as u32;
    }
    values.iter().rev().fold(0, |hits, &value| 2 * hits + u32::from(value < bound))
}

#[inline(always)]
pub fn transposed<S: Simd>(_simd: S, block: [[f32; 8]; 8]) -> [[f32; 8]; 8] {
    #[cfg(target_arch = "x86_64")]
    if let Some(V3 { avx, .. }) = avx2(&_simd) {
        let mut a: [std::arch::x86_64::__m256; 8] = bytemuck::cast(block);
        let mut b = a;
        for i in [0, 2, 4, 6] {
            b[i] = avx._mm256_unpacklo_ps(a[i], a[i + 1]);
            b[i + 1] = avx._mm256_unpackhi_ps(a[i], a[i + 1]);
        }
        for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
            a[to] = avx._mm256_shuffle_ps::<0x44>(b[from], b[from + 2]);
            a[to + 1] = avx._mm256_shuffle_ps::<0xEE>(b[from], b[from + 2]);
        }
        for i in 0..4 {
            b[i] = avx._mm256_permute2f128_ps::<0x20>(a[i], a[i + 4]);
            b[i + 4] = avx._mm256_permute2f128_ps::<0x31>(a[i], a[i + 4]);
        }
        return bytemuck::cast(b);
    }
    std::array::from_fn(|c| std::array::from_fn(|r| block[r][c]))
}

/// Runs `check` on every instruction set that this processor has, and on plain code with 4 and 16
/// lanes, which stands in for NEON and AVX-512.
#[cfg(test)]
pub fn on_every_width(check: impl pulp::WithSimd<Output = ()> + Copy) {
    pulp::Arch::new().dispatch(check);
    #[cfg(target_arch = "x86_64")]
    V3::try_new().into_iter().for_each(|simd| Simd::vectorize(simd, check));
    pulp::Scalar.vectorize(check);
    pulp::Scalar128b.vectorize(check);
    pulp::Scalar512b.vectorize(check);
}
