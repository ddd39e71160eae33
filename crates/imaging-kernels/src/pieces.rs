//! Passes over one long slice, which threads share out in pieces.

use crate::parallel::{self, CHUNK};
use rayon::prelude::*;

/// Calls `body(start, piece)` on each [`CHUNK`] of `values`.
pub fn each<T: Send>(values: &mut [T], body: impl Fn(usize, &mut [T]) + Sync + Send) {
    let work = parallel::short_job(values.len());
    let pieces = values.par_chunks_mut(CHUNK).enumerate();
    parallel::for_each(work, pieces, |(piece, values)| body(piece * CHUNK, values));
}

/// Calls `body(number, row)` on each row of a matrix that is `width` wide.
pub fn each_row(matrix: &mut [f32], width: usize, body: impl Fn(usize, &mut [f32]) + Sync + Send) {
    let (work, height) = (parallel::short_job(matrix.len()), (CHUNK / 4).div_ceil(width));
    parallel::for_each(work, matrix.par_chunks_mut(height * width).enumerate(), |(piece, rows)| {
        rows.chunks_exact_mut(width).zip(piece * height..).for_each(|(row, i)| body(i, row));
    });
}

/// Overwrites `to` with the start of `from`.
pub fn copy(from: &[f32], to: &mut [f32]) {
    each(to, |start, piece| piece.copy_from_slice(&from[start..][..piece.len()]));
}

/// Sets all `values` to 0.
pub fn clear(values: &mut [f32]) {
    each(values, |_, piece| piece.fill(0.0));
}

/// Sorts `items` by keys that must all differ.
pub fn sort_by_key<T: Send>(items: &mut [T], key: &(impl Fn(&T) -> u64 + Sync)) {
    // Sorting an item costs at least as much as eight values of a plain pass.
    let work = 8 * items.len();
    if !parallel::worthwhile(work) {
        return items.sort_unstable_by_key(key);
    }
    let (low, _, high) = items.select_nth_unstable_by_key(items.len() / 2, key);
    parallel::join(work, || sort_by_key(low, key), || sort_by_key(high, key));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_gets_its_number_and_sorting_undoes_a_shuffle() {
        const PRIME: usize = 100_003;
        let job = || {
            let mut matrix = vec![0.0; 3 * PRIME];
            each_row(&mut matrix, 3, |i, row| row.fill((i * 777 % PRIME) as f32));
            sort_by_key(matrix.as_chunks_mut::<3>().0, &|row| row[0] as u64);
            matrix
        };
        let matrix = crate::chain::measure(8, job).unwrap().0;
        assert!(matrix.iter().enumerate().all(|(k, &value)| value == (k / 3) as f32));
    }
}
