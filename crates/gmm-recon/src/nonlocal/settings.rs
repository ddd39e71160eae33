//! The denoiser's settings, and their limits.

use super::group::MOST_COLUMNS;
use super::matrix::MOST_PATCHES;
use super::search::{BLOCK_COLUMNS, BLOCK_ROWS, MOST_CANDIDATES};
use spi_core::{Result, Shape, check};

const VIDEO_PATCHES: &[Shape] = &[
    Shape::video(1, 7, 7),
    Shape::video(1, 10, 6),
    Shape::video(2, 5, 5),
    Shape::video(2, 6, 6),
    Shape::video(3, 4, 4),
    Shape::video(1, 8, 8),
    Shape::video(1, 6, 10),
    Shape::video(1, 10, 10),
];
const STILL_PATCHES: &[Shape] =
    &[Shape::image(6, 6), Shape::image(5, 5), Shape::image(8, 8), Shape::image(4, 4)];

/// How patches are gathered into groups. Start from [`video`](Self::video) or
/// [`still`](Self::still); the [module](super) has an example.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NonlocalGroups {
    /// The shapes that successive calls use, in turn. Sides are from 2 to 12, with 1 to 12 frames.
    pub patches: &'static [Shape],
    /// K, the patches in a group: 8, 16, … 64.
    pub group_size: usize,
    /// Pixels between references.
    pub step: usize,
    /// A reference is skipped once this many grouped patches start within a pixel of it.
    pub cover: usize,
    /// With it, calls dwell where earlier ones were least certain: a reference whose uncertainty is
    /// u times the mean takes part in a share (u / `focus`)² of the calls, and at least in a quarter.
    /// With 0, all take part.
    pub focus: f32,
    /// The places searched: a height that is a multiple of 5, a width that is one of 16, and at most
    /// 8,192 in all.
    pub window: Shape,
    /// Whether to compare patches by their 2×2 sums, which takes a quarter of the work.
    pub coarse: bool,
    /// T, if noisy − guide is always a projection onto coded exposures of T frames. The denoiser then
    /// moves that step, pixel by pixel, towards the frames that earlier calls found least certain.
    pub exposure: Option<usize>,
    /// With `exposure`, from 0 to below 1: how far that step is turned from what all frames share
    /// towards what changes between them. Blurred masks otherwise print themselves into still detail.
    pub motion: f32,
    /// How each group is filtered.
    pub filter: GroupFilter,
    /// Patches of at least this many pixels are filtered across their group, and smaller ones within
    /// each patch. The two ways pass different detail, so taking turns converges faster than either.
    pub across_from: usize,
    /// From 0 to 2: noisy − guide is multiplied by this. A little above 1, a projection solver converges
    /// faster where the denoiser passes little of its step, as behind half-open masks, and diverges elsewhere.
    pub relaxation: f32,
    /// A factor on τ. Where τ follows contrast and misfit closely, σ hardly changes it.
    pub strength: f32,
    /// How the first calls differ.
    pub opening: Opening,
}

/// Values for the first call after a reset. They move in a straight line to the usual ones.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Opening {
    /// The calls until they get there.
    pub calls: usize,
    /// In place of [`NonlocalGroups::motion`].
    pub motion: f32,
    /// In place of [`GroupFilter::leak`].
    pub leak: f32,
}

/// The noise variance τ that a group is filtered for, and how its estimates count.
///
/// τ = σ²·(c/σ² + 0.001)^`contrast`·(10·m/σ² + 0.01)^`misfit`, where c and m are the variances over
/// the group of the guide and of noisy − guide.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GroupFilter {
    /// From 0 to 1: how far τ follows the group's contrast.
    pub contrast: f32,
    /// From 0 to 1: how far τ follows the error that the readings show there.
    pub misfit: f32,
    /// From 0 to 1: the share of noisy − guide that joins the guide, so that new detail can enter.
    pub leak: f32,
    /// Whether to favour groups with few degrees of freedom, and their least typical patches.
    /// It keeps edges sharp in stills.
    pub weighted: bool,
}

impl GroupFilter {
    /// τ, with all three variances in units of σ².
    #[inline(always)]
    pub(super) fn variance(&self, contrast: f32, misfit: f32) -> f32 {
        (contrast + 1e-3).powf(self.contrast) * (10.0 * misfit + 0.01).powf(self.misfit)
    }
}

impl NonlocalGroups {
    /// Settings for video.
    pub const fn video() -> Self {
        Self {
            patches: VIDEO_PATCHES,
            group_size: 32,
            step: 4,
            cover: 1,
            focus: 0.0,
            window: Shape::video(9, 10, 16),
            coarse: true,
            exposure: None,
            motion: 0.0,
            filter: GroupFilter { contrast: 0.25, misfit: 0.33, leak: 0.05, weighted: false },
            across_from: usize::MAX,
            relaxation: 1.0,
            strength: 1.0,
            opening: Opening { calls: 0, motion: 0.0, leak: 0.0 },
        }
    }

    /// Settings for one picture.
    pub const fn still() -> Self {
        Self {
            patches: STILL_PATCHES,
            group_size: 24,
            window: Shape::image(30, 32),
            coarse: false,
            filter: GroupFilter { contrast: 0.05, misfit: 0.0, leak: 0.0, weighted: true },
            across_from: 36,
            ..Self::video()
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { patches, group_size, window, filter, .. } = self;
        let fits = |patch: &Shape| {
            (1..=MOST_COLUMNS).contains(&patch.frames)
                && [patch.height, patch.width].iter().all(|side| (2..=MOST_COLUMNS).contains(side))
        };
        let holds = !patches.is_empty() && patches.iter().all(fits);
        check::that(holds, "patches", "sides from 2 to 12, and 1 to 12 frames", patches)?;
        let holds = group_size.is_multiple_of(8) && (8..=MOST_PATCHES).contains(group_size);
        check::that(holds, "group size", "a multiple of 8 up to 64", group_size)?;
        let holds = window.height.is_multiple_of(BLOCK_ROWS)
            && window.width.is_multiple_of(BLOCK_COLUMNS)
            && (1..=MOST_CANDIDATES).contains(&window.len());
        check::that(
            holds,
            "window",
            "multiples of 5 rows and 16 columns, 8192 places at most",
            window,
        )?;
        let shares = [filter.contrast, filter.misfit, filter.leak, self.opening.leak];
        check::that(
            shares.iter().all(|share| (0.0..=1.0).contains(share)),
            "filter",
            "0 to 1",
            filter,
        )?;
        for motion in [self.motion, self.opening.motion] {
            check::that((0.0..1.0).contains(&motion), "motion", "0 to below 1", motion)?;
        }
        let relaxation = self.relaxation;
        check::that((0.0..=2.0).contains(&relaxation), "relaxation", "0 to 2", relaxation)?;
        check::positive("strength", self.strength)?;
        check::non_negative("focus", self.focus)?;
        check::at_least_one("step", self.step)?;
        check::at_least_one("cover", self.cover)?;
        check::at_least_one("exposure", self.exposure.unwrap_or(1))
    }

    /// The pixels in the largest patch.
    pub(super) fn largest_patch(&self) -> usize {
        self.patches.iter().map(|patch| patch.len()).max().unwrap_or(0)
    }

    /// The most rows or columns of any patch.
    pub(super) fn longest_side(&self) -> usize {
        self.patches.iter().map(|patch| patch.height.max(patch.width)).max().unwrap_or(1)
    }

    /// The smallest frame in which every patch has one block of candidates.
    pub(super) fn least_shape(&self) -> Shape {
        Shape::image(self.longest_side() + BLOCK_ROWS - 1, self.longest_side() + BLOCK_COLUMNS - 1)
    }

    /// The side of the squares of pixels that patches are compared by.
    #[inline(always)]
    pub(super) fn feature_side(&self) -> usize {
        1 + usize::from(self.coarse)
    }
}
