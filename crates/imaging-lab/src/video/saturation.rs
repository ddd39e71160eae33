//! Finding the level at which a sensor clips.

use imaging_kernels::vectorized;

/// The raw value from which a pixel is saturated, and so left out of the fit.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Saturation {
    /// A snapshot's greatest value, if pixels that the masks expose differently pile up there.
    #[default]
    Detect,
    /// This value. Infinity turns the test off.
    Level(f32),
}

impl Saturation {
    /// The level for a `raw` snapshot, infinite if nothing is saturated. `exposure` gives Σ mask
    /// for a pixel, and those that are `bad` do not count.
    pub(super) fn level(self, raw: &[f32], exposure: &[f32], bad: &[bool]) -> f32 {
        const FEWEST: usize = 4;
        if let Self::Level(level) = self {
            return level;
        }
        // Each pixel's value, or 0 if it does not count, and its exposure.
        let seen = || {
            raw.iter().zip(exposure).zip(bad).map(|((&value, &exposure), &bad)| {
                (if (exposure > 0.0) & !bad { value } else { 0.0 }, exposure)
            })
        };
        // Positive floats are ordered as their bits are, and a greatest integer vectorises.
        let greatest_below = |limit: f32| {
            let bits =
                seen().map(|(value, _)| if value < limit { value.to_bits() as i32 } else { 0 });
            f32::from_bits(vectorized!(bits.fold(0, i32::max)) as u32)
        };
        let holders =
            |level: f32| seen().filter(move |pixel| pixel.0 == level).map(|pixel| pixel.1);
        let top = greatest_below(f32::INFINITY);
        let count = vectorized!(holders(top).count());
        if count < FEWEST || top <= 0.0 {
            return f32::INFINITY;
        }
        // A flat white area reaches its greatest value only where the exposure is greatest.
        let (least, most) =
            holders(top).fold((f32::INFINITY, 0.0), |(least, most), e| (e.min(least), e.max(most)));
        // A scene of a few flat tones has ties, but no values just below them.
        let next = greatest_below(top);
        let piles_up = next >= 0.98 * top && count >= FEWEST * holders(next).count();
        let is_full_scale = (10..=16).any(|bits| top == ((1 << bits) - 1) as f32);
        if least < 0.95 * most && (piles_up || is_full_scale) { top } else { f32::INFINITY }
    }
}
