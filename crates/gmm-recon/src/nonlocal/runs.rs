//! Moves patches between a picture and the rows of a matrix.
//!
//! Each row of a patch moves as one or two whole runs, which reach past its end, so that one piece
//! of code serves every width. Arrays therefore have a run to spare after each row.

/// The values in a run.
pub const RUN: usize = 8;

/// The run that starts at `values[at]`.
#[inline(always)]
pub fn run_at(values: &mut [f32], at: usize) -> &mut [f32; RUN] {
    &mut values[at..at + RUN].as_chunks_mut().0[0]
}

/// Adds `gain` times `terms` to `sums`.
#[inline(always)]
pub fn add_run(sums: &mut [f32; RUN], mut terms: [f32; RUN], gain: f32) {
    terms.iter_mut().zip(&*sums).for_each(|(term, sum)| *term = sum + gain * *term);
    *sums = terms;
}

/// Copies the patches at `matches` of two pictures into rows of `long` values, padded with zeros.
/// A patch has a row of `width` values, or `N` runs, at each of `lines`.
#[inline(always)]
pub fn gather<const N: usize>(
    [patches, residuals]: [&mut [f32]; 2],
    [width, long]: [usize; 2],
    [guide, residual]: [&[f32]; 2],
    matches: &[usize],
    lines: &[usize],
) {
    // Equal lengths let each pair share its bounds checks.
    let (residuals, residual) = (&mut residuals[..patches.len()], &residual[..guide.len()]);
    for (k, &at) in matches.iter().enumerate() {
        let mut to = k * long;
        for &line in lines {
            let from = at + line..at + line + N * RUN;
            patches[to..to + N * RUN].copy_from_slice(&guide[from.clone()]);
            residuals[to..to + N * RUN].copy_from_slice(&residual[from]);
            to += width;
        }
        patches[to..to + 2 * RUN].fill(0.0);
        residuals[to..to + 2 * RUN].fill(0.0);
    }
}

/// Adds `weight` times a `patch` of this `width` to `lines` of `picture`. `inside` is 0 past that width.
#[inline(always)]
pub fn scatter(
    (patch, width): (&[f32], usize),
    weight: f32,
    inside: &[[f32; RUN]],
    picture: &mut [f32],
    lines: &[usize],
) {
    for (run, mut weights) in inside.iter().copied().enumerate() {
        weights.iter_mut().for_each(|inside| *inside *= weight);
        let mut from = run * RUN;
        for &line in lines {
            let mut terms = weights;
            terms.iter_mut().zip(&patch[from..from + RUN]).for_each(|(term, value)| *term *= value);
            add_run(run_at(picture, line + run * RUN), terms, 1.0);
            from += width;
        }
    }
}
