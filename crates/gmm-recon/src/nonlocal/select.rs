//! Picks the smallest few of a few thousand distances, by counting rather than by sorting.

use super::lanes::below;
use pulp::Simd;

/// Above every distance. It pads them to whole chunks.
pub const CEILING: i16 = i16::MAX;
/// Distances that are looked through at once.
pub const CHUNK: usize = 64;

/// Fills `chosen` with the indices of the smallest `distances`, which are not negative. Of equal
/// ones it takes the first.
///
/// `guess` is a bound near the largest that will be chosen, and becomes the true one. It changes
/// only the time taken.
#[inline(always)]
pub fn smallest<S: Simd>(simd: S, distances: &[i16], guess: &mut i16, chosen: &mut [usize]) {
    let wanted = chosen.len();
    // Fewer than `wanted` lie below `low`, and at least as many below `high`.
    let (mut low, mut fewer, mut high) = (0, 0, CEILING);
    let mut bound = (*guess).clamp(1, CEILING - 1);
    while high - low > 1 {
        let count = count_below(distances, bound);
        if count == wanted {
            (low, fewer, high) = (bound, count, bound);
            break;
        }
        (low, fewer, high) = std::hint::select_unpredictable(
            count < wanted,
            (bound, count, high),
            (low, fewer, bound),
        );
        // Doubles until the answer is bracketed, then bisects.
        bound = low.midpoint(high).min(bound.saturating_mul(2));
    }
    *guess = high;
    let (mut kept, mut ties) = (0, wanted - fewer);
    for (chunk, first) in distances.as_chunks::<CHUNK>().0.iter().zip((0..).step_by(CHUNK)) {
        let halves = chunk.as_chunks().0;
        let bound = if ties > 0 { high } else { low };
        let mut hits = u64::from(below(simd, &halves[0], bound))
            | u64::from(below(simd, &halves[1], bound)) << 32;
        while hits != 0 {
            let at = hits.trailing_zeros() as usize % CHUNK;
            let tied = chunk[at] >= low;
            if !tied || ties > 0 {
                chosen[kept] = first + at;
                (kept, ties) = (kept + 1, ties - usize::from(tied));
            }
            hits &= hits - 1;
        }
    }
}

#[inline(always)]
fn count_below(distances: &[i16], bound: i16) -> usize {
    distances.iter().map(|&distance| u16::from(distance < bound)).sum::<u16>().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use spi_core::random::Random;

    #[derive(Clone, Copy)]
    struct Check(usize, usize, usize);

    impl pulp::WithSimd for Check {
        type Output = ();

        fn with_simd<S: Simd>(self, simd: S) {
            let Self(count, wanted, levels) = self;
            let mut random = Random::new(count as u64);
            let mut distances: Vec<i16> =
                (0..count).map(|_| CEILING - 1 - random.below(levels) as i16).collect();
            distances[3] = 0;
            let mut expected: Vec<usize> = (0..count).collect();
            expected.sort_by_key(|&index| distances[index]);
            expected[..wanted].sort();
            distances.resize(count.next_multiple_of(CHUNK), CEILING);
            for mut guess in [0, 900, CEILING] {
                let mut chosen = vec![0; wanted];
                smallest(simd, &distances, &mut guess, &mut chosen);
                assert_eq!(chosen, expected[..wanted]);
            }
        }
    }

    #[test]
    fn the_choice_is_that_of_a_stable_sort() {
        for (count, wanted) in [(80, 64), (160, 32), (240, 8), (1280, 32), (7680, 48)] {
            for levels in [1, 20, CEILING as usize] {
                crate::nonlocal::lanes::on_every_width(Check(count, wanted, levels));
            }
        }
    }
}
