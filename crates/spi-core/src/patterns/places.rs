//! Moving values between a whole spectrum and the places of it that are read.

use imaging_kernels::parallel::CHUNK;
use imaging_kernels::pieces;
use std::sync::OnceLock;

/// Neighbours moved together by the [strided](Places::gather_strided) walks, and how many such runs
/// they take in turn.
const RUN: usize = 8;

/// Places in a spectrum, which all differ.
#[derive(Debug, Clone)]
pub(super) struct Places {
    list: Vec<u32>,
    /// For each [`CHUNK`] of the spectrum: the places in it, each with its number in the list.
    by_chunk: OnceLock<Vec<Vec<(u16, u32)>>>,
}

impl Places {
    pub fn new(list: Vec<u32>) -> Self {
        Self { list, by_chunk: OnceLock::new() }
    }

    /// Sets `picked[k] = all[self[k]]`.
    pub fn gather(&self, all: &[f32], picked: &mut [f32]) {
        pieces::each(picked, |start, picked| {
            let places = picked.iter_mut().zip(&self[start..]);
            places.for_each(|(value, &place)| *value = all[place as usize]);
        });
    }

    /// [`gather`](Self::gather) for places in bit-reversed order. Neighbours in `all` are then far
    /// apart in `picked`, and taking them in turn uses each cache line whole.
    pub fn gather_strided(&self, all: &[f32], picked: &mut [f32]) {
        let (count, stride) = (self.len(), all.len().div_ceil(RUN).next_multiple_of(RUN));
        for first in (0..stride.min(count)).step_by(RUN) {
            for start in (first..count).step_by(stride) {
                (start..count.min(start + RUN)).for_each(|k| picked[k] = all[self[k] as usize]);
            }
        }
    }

    /// The transpose of [`gather`](Self::gather).
    pub fn scatter(&self, picked: &[f32], all: &mut [f32]) {
        let len = all.len();
        pieces::each(all, |start, part| self.scatter_part(picked, len, start, part));
    }

    /// Writes whole chunks from `start` on of what [`scatter`](Self::scatter) gives a spectrum of `len`.
    pub fn scatter_part(&self, picked: &[f32], len: usize, start: usize, part: &mut [f32]) {
        part.fill(0.0);
        if part.len() == len {
            return picked.iter().zip(&self.list).for_each(|(&y, &place)| part[place as usize] = y);
        }
        let by_chunk = self.by_chunk.get_or_init(|| {
            let mut chunks = vec![Vec::new(); len.div_ceil(CHUNK)];
            for (&place, k) in self.iter().zip(0..) {
                chunks[place as usize / CHUNK].push(((place as usize % CHUNK) as u16, k));
            }
            chunks
        });
        for (chunk, places) in part.chunks_mut(CHUNK).zip(&by_chunk[start / CHUNK..]) {
            places.iter().for_each(|&(place, k)| chunk[usize::from(place)] = picked[k as usize]);
        }
    }
}

impl std::ops::Deref for Places {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        &self.list
    }
}
