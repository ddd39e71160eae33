//! Seeded random numbers that are the same on every platform and in every release.

use imaging_kernels::{pieces, vectorized};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// ChaCha8 keyed with the seed (eight little-endian bytes, then zeros), on stream 0.
///
/// Seeded patterns are a stored format, so [`word`](Self::word), [`bit`](Self::bit),
/// [`uniform`](Self::uniform), [`below`](Self::below) and [`shuffle`](Self::shuffle) are defined on
/// the cipher's raw 32-bit words and never change.
#[derive(Debug, Clone)]
pub struct Random(pub(crate) ChaCha8Rng);

impl Random {
    /// The generator for `seed`.
    pub fn new(seed: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        Self(ChaCha8Rng::from_seed(key))
    }

    /// Moves to word number `position`, so that one pattern can be drawn without those before it.
    pub fn seek(&mut self, position: u64) {
        self.0.set_word_pos(position.into());
    }

    /// The next raw word.
    pub fn word(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// Overwrites each of `values` with `value(the next word)`, faster than word by word.
    pub(crate) fn fill(&mut self, values: &mut [f32], value: impl Fn(u32) -> f32) {
        for values in values.chunks_mut(1024) {
            self.0.fill_bytes(bytemuck::cast_slice_mut(values));
            vectorized!(values.iter_mut().for_each(|v| *v = value(u32::from_le(v.to_bits()))));
        }
    }

    /// The top bit of the next word.
    pub fn bit(&mut self) -> bool {
        bit(self.word())
    }

    /// The top 24 bits of the next word, over 2²⁴: uniform in [0, 1).
    pub fn uniform(&mut self) -> f32 {
        uniform(self.word())
    }

    /// ⌊w·`bound` / 2⁶⁴⌋, where w is the next two words, low one first: uniform in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        let wide = u128::from(self.word()) | u128::from(self.word()) << 32;
        ((wide * bound as u128) >> 64) as usize
    }

    /// Fisher–Yates: for i from the last index down to 1, swaps item i with item `below(i + 1)`.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for i in (1..items.len()).rev() {
            items.swap(i, self.below(i + 1));
        }
    }

    /// A standard normal value, for simulations. Not part of any stored format.
    pub fn normal(&mut self) -> f32 {
        rand_distr::Distribution::sample(&rand_distr::StandardNormal, &mut self.0)
    }
}

/// [`Random::bit`] of a word.
#[inline(always)]
pub(crate) fn bit(word: u32) -> bool {
    word >> 31 == 1
}

/// [`Random::uniform`] of a word.
#[inline(always)]
pub(crate) fn uniform(word: u32) -> f32 {
    (word >> 8) as f32 / (1 << 24) as f32
}

/// Seeded values of mean 0 and variance 1, the same on every platform, for probing operators.
#[doc(hidden)]
pub fn white_noise(len: usize, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; len];
    draw(&mut values, seed, 0, |word| (uniform(word) - 0.5) * 12f32.sqrt());
    values
}

/// Overwrites `values` with ±1, by the [bits](Random::bit) of `seed` from word `position` on.
#[doc(hidden)]
pub fn draw_signs(values: &mut [f32], seed: u64, position: usize) {
    draw(values, seed, position, |word| if bit(word) { 1.0 } else { -1.0 });
}

fn draw(values: &mut [f32], seed: u64, position: usize, value: impl Fn(u32) -> f32 + Sync) {
    pieces::each(values, |start, piece| {
        let mut random = Random::new(seed);
        random.seek((position + start) as u64);
        random.fill(piece, &value);
    });
}
