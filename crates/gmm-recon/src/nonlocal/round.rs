//! What one call of the denoiser works with.

use super::NonlocalGroups;
use super::layout::{Layout, Place};
use super::runs::RUN;
use spi_core::Shape;
use std::ops::Range;

pub struct Round {
    pub settings: NonlocalGroups,
    pub layout: Layout,
    /// Calls since the last reset.
    pub number: usize,
    /// These settings, as far as the opening has got.
    pub motion: f32,
    pub leak: f32,
    pub patch: Shape,
    /// Where the patch fits.
    pub places: Shape,
    /// The offset of each row of a patch from its first pixel.
    pub lines: Vec<usize>,
    /// The offsets, rising, of the features that patches are compared by.
    pub taps: Vec<usize>,
    columns: [[f32; RUN]; 2],
}

impl Round {
    pub fn new(settings: NonlocalGroups, scene: Shape) -> Self {
        let layout = Layout::new(scene, settings.least_shape());
        let most = settings.largest_patch();
        let (lines, taps) = (Vec::with_capacity(most), Vec::with_capacity(most));
        Self {
            settings,
            layout,
            number: 0,
            motion: 0.0,
            leak: 0.0,
            patch: scene,
            places: scene,
            lines,
            taps,
            columns: [[0.0; RUN]; 2],
        }
    }

    /// Sets up round `self.number`.
    pub fn prepare(&mut self, scene: Shape) {
        let layout = Layout::new(scene, self.settings.least_shape());
        let NonlocalGroups { opening, motion, filter, .. } = self.settings;
        let early = opening.calls.saturating_sub(self.number) as f32 / opening.calls.max(1) as f32;
        [self.motion, self.leak] = [(motion, opening.motion), (filter.leak, opening.leak)]
            .map(|(usual, first)| usual + early * (first - usual));
        let mut patch = self.settings.patches[self.number % self.settings.patches.len()];
        patch.frames = patch.frames.min(scene.frames);
        (self.layout, self.patch, self.places) = (layout, patch, layout.places(patch));
        self.columns = [[0.0; RUN]; 2];
        self.columns.as_flattened_mut()[..patch.width].fill(1.0);
        // Features that are 2×2 sums tile the patch; the last overlaps if a side is odd.
        let side = self.settings.feature_side();
        let tiles = |len: usize| (0..len).step_by(side).map(move |at| at.min(len - side));
        self.lines.clear();
        self.taps.clear();
        for frame in 0..patch.frames {
            let line = move |row| layout.index(Place { frame, row, column: 0 });
            self.lines.extend((0..patch.height).map(line));
            for row in tiles(patch.height) {
                self.taps.extend(tiles(patch.width).map(|column| line(row) + column));
            }
        }
        self.taps.sort_unstable();
    }

    /// The one or two runs that a row of the patch takes: 1 in its columns, and 0 past them.
    #[inline(always)]
    pub fn runs(&self) -> &[[f32; RUN]] {
        &self.columns[..self.patch.width.div_ceil(RUN)]
    }

    /// The rows (`axis` 0) or columns (1) of the references `within` a span: both borders, and a
    /// grid that shifts from round to round.
    pub fn grid(&self, axis: usize, within: Range<usize>) -> impl Iterator<Item = usize> + use<> {
        let (step, last) = (self.settings.step, [self.places.height, self.places.width][axis] - 1);
        let hash = (self.number as u32).wrapping_mul(0x9E37_79B1) >> (24 - 8 * axis);
        let shift = hash as usize % step;
        (within.start..within.end.min(last + 1))
            .filter(move |&at| at == 0 || at == last || at % step == shift)
    }
}
