//! Readings that repeat, as they do when the first patterns of a set are shown again and again.

/// The fewest readings that count as a capture.
const SHORTEST: usize = 16;
/// Readings on which a period is tried before all are compared.
const HEAD: usize = 128;
/// The first steps, which are the strongest, whose signs must mostly agree.
const SIGNS: usize = 32;
/// Periods that are compared on all readings, at most.
const TRIALS: usize = 16;
/// Readings one period apart differ by less than this share of their energy. Unrelated ones differ by all of it.
const ALIKE: f64 = 0.25;

/// The least multiple of `group`, below `longest`, after which `readings` repeat.
///
/// It compares the steps from each reading to its like in the next group, which leaves out drift and
/// whatever all pairs or cycles of phases share.
pub(super) fn find(readings: &[f32], group: usize, longest: usize) -> Option<usize> {
    let step = |(a, b): (&f32, &f32)| if (b - a).is_finite() { f64::from(b - a) } else { 0.0 };
    let steps: Vec<f64> = readings.iter().zip(readings.get(group..)?).map(step).collect();
    let repeats = |lag: usize, span: usize| {
        let pairs = steps.iter().zip(&steps[lag..]).take(span);
        let (mut cross, mut energy) = (0.0, 0.0);
        pairs.for_each(|(a, b)| (cross, energy) = (cross + a * b, energy + a * a + b * b));
        2.0 * cross > (1.0 - ALIKE) * energy
    };
    // Two lone spikes, such as dropouts, are alike by chance. It takes a third, or the signs around them.
    let is_proven = |period: usize| {
        let products = steps.iter().zip(&steps[period..]).take(SIGNS).map(|(a, b)| a * b);
        let agreeing = products.clone().filter(|&product| product > 0.0).count();
        readings.len() >= 3 * period || 5 * agreeing >= 4 * products.count()
    };
    let mut periods = (SHORTEST.next_multiple_of(group)..longest)
        .step_by(group)
        .take_while(|&period| period + period.min(HEAD) <= readings.len() && period < steps.len())
        .filter(|&period| repeats(period, HEAD) && is_proven(period))
        .take(TRIALS);
    // What changes slowly is alike at any short lag.
    periods.find(|&period| repeats(period, steps.len())).filter(|_| !repeats(group, steps.len()))
}
