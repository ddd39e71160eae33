//! Pooling independent values into the bins of a likelihood.

use super::likelihood::{BINS, Bin, Energies, Likelihood};
use imaging_kernels::{parallel, pieces};
use rayon::prelude::*;

/// One value's place in its array, its variance under the prior, and that over its noise's.
pub struct Value {
    pub place: u32,
    pub variance: f32,
    pub signal: f32,
}

#[derive(Debug)]
pub struct Pool {
    /// Bin after bin: places, and the weights of their squares, padded to fours.
    members: Vec<([u32; 4], [f32; 4])>,
    ends: Vec<usize>,
}

impl Pool {
    /// Bins `values` by signal, but for the strongest: that is the mean, which has been taken out.
    pub fn new(mut values: Vec<Value>) -> (Self, Likelihood) {
        // Positive numbers sort as their bits do.
        let key = |value: &Value| u64::from(!value.signal.to_bits()) << 32 | u64::from(value.place);
        pieces::sort_by_key(&mut values, &key);
        let values = values.get(1..).unwrap_or_default();
        let (mut pool, mut bins, mut start) =
            (Self { members: Vec::new(), ends: Vec::new() }, Vec::new(), 0);
        while start < values.len() {
            let len = start.min(values.len().div_ceil(BINS / 2)).max(1).next_multiple_of(4);
            let bin = &values[start..values.len().min(start + len)];
            let signal =
                bin.len() as f32 / bin.iter().map(|value| value.signal.recip()).sum::<f32>();
            pool.members.extend(bin.chunks(4).map(|four| {
                let place = |k: usize| four.get(k).unwrap_or(&four[0]).place;
                let weight = |k: usize| four.get(k).map_or(0.0, |value| signal / value.variance);
                (std::array::from_fn(place), std::array::from_fn(weight))
            }));
            pool.ends.push(pool.members.len());
            bins.push(Bin { count: bin.len() as f32, signal });
            start += len;
        }
        (pool, Likelihood::new(bins))
    }

    pub fn energies(&self, values: &[f32]) -> Energies {
        let mut energies = [0.0; BINS];
        let bins = energies.par_iter_mut().zip(&self.ends).enumerate();
        parallel::for_each(4 * self.members.len(), bins, |(bin, (energy, &end))| {
            let start = bin.checked_sub(1).map_or(0, |last| self.ends[last]);
            let mut sums = [0.0; 4];
            for (places, weights) in &self.members[start..end] {
                let at = |k: usize| values[places[k] as usize];
                let four = [at(0), at(1), at(2), at(3)];
                for k in 0..4 {
                    sums[k] += four[k] * four[k] * weights[k];
                }
            }
            *energy = sums.iter().sum();
        });
        energies
    }
}
