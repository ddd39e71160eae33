//! What each effort stands for. All of it was tuned on training clips and pictures.

use super::Effort;
use cs_solvers::Projection;
use gmm_recon::nonlocal::{GroupFilter, NonlocalGroups, Opening};
use imaging_kernels::vector;
use spi_core::{LinearOperator, Shape, TemporalMask};

/// The most snapshots solved together, and the most pixels that several may hold in all.
const WINDOW: usize = 8;
const WINDOW_PIXELS: usize = 1 << 23;

/// The snapshots of this `scene` that are solved together.
pub fn window(scene: Shape) -> usize {
    (WINDOW_PIXELS / scene.len()).clamp(1, WINDOW)
}

/// The patches behind sharp masks, where larger ones pay.
const SHARP_PATCHES: &[Shape] = &[
    Shape::video(1, 7, 7),
    Shape::video(1, 10, 8),
    Shape::video(2, 6, 6),
    Shape::video(2, 5, 5),
    Shape::video(1, 8, 10),
    Shape::video(1, 8, 8),
];
/// Softer masks give neighbouring patches like errors, which a filter across the group lets through.
const SHARP: f32 = 0.3;
/// The softness of the rig that [`SOFT`] was tuned on.
const RIG_SOFTNESS: f32 = 0.72;

/// The settings that were tuned together: ln σ in the first and last round, momentum, relaxation,
/// motion and leak in the first and last round, how far τ follows contrast and misfit, and its strength.
type Tuning = [f32; 11];

/// For eight frames or more behind sharp masks, at each effort.
const LOW: Tuning = [0.55, -1.7, 0.69, 1.57, 0.58, 0.05, 0.01, 0.06, 0.44, 0.4, 1.0];
const MEDIUM: Tuning = [0.71, -2.3, 0.68, 1.18, 0.46, 0.22, 0.06, 0.24, 0.24, 0.67, 0.88];
const HIGH: Tuning = [0.93, -2.04, 0.64, 1.15, 0.43, 0.1, 0.02, 0.33, 0.27, 0.74, 0.86];
/// For three frames or fewer, and for soft masks, at any effort.
const FEW: Tuning = [-0.15, -2.69, 0.54, 1.0, 0.45, 0.02, 0.03, 0.21, 0.22, 0.45, 1.0];
const SOFT: Tuning = [0.77, -2.31, 0.68, 1.0, 0.38, 0.38, 0.02, 0.04, 0.27, 0.54, 1.0];
/// For masks so soft that neighbouring pixels are the same.
const SOFTEST: Tuning = [0.96, -2.25, 0.75, 1.0, 0.45, 0.45, 0.01, 0.02, 0.27, 0.61, 1.0];

/// The schedule for `frames` that share a snapshot, behind masks of this `softness`.
fn schedule(effort: Effort, frames: usize, softness: f32) -> (Projection, NonlocalGroups) {
    let (tuning, rounds, focus, step, window) = match effort {
        Effort::Low => (LOW, 8.0, 1.5, 7, Shape::video(9, 10, 16)),
        Effort::Medium => (MEDIUM, 24.0, 1.4, 6, Shape::video(9, 10, 16)),
        Effort::High => (HIGH, 60.0, 0.9, 6, Shape::video(9, 20, 32)),
        Effort::Highest => (HIGH, 60.0, 0.0, 4, Shape::video(11, 20, 32)),
    };
    // The shares that `SOFT` and `FEW` have in the settings, and that of the effort's own.
    let soft = (softness / RIG_SOFTNESS).min(1.0);
    let few = (1.0 - soft) * ((8.0 / frames as f32).ln() / (8.0f32 / 3.0).ln()).clamp(0.0, 1.0);
    let own = 1.0 - soft - few;
    let softer = ((softness - RIG_SOFTNESS) / (1.0 - RIG_SOFTNESS)).clamp(0.0, 1.0);
    let mixed: Tuning = std::array::from_fn(|k| {
        own * tuning[k] + few * FEW[k] + soft * (SOFT[k] + softer * (SOFTEST[k] - SOFT[k]))
    });
    let [first, last, momentum, relaxation, first_motion, motion, rest @ ..] = mixed;
    let [first_leak, leak, contrast, misfit, strength] = rest;
    // Behind soft masks, errors of motion hardly show in the readings, and take more rounds to
    // remove. An even count ends on a large patch, which leaves few pixels uncovered.
    let rounds = 2 * (rounds / 2.0 * (1.0 + soft + 0.6 * softer)).round() as usize;
    let projection = Projection {
        rounds,
        first_sigma: first.exp(),
        last_sigma: last.exp(),
        momentum,
        noise_floor: 0.35 + 0.18 * (soft + softer),
        doubt: 12.0 - 8.0 * soft,
        by_contrast: true,
        final_projection: true,
        ..Projection::default()
    };
    let usual = NonlocalGroups::video();
    let (patches, across_from) =
        if softness < SHARP { (SHARP_PATCHES, 80) } else { (usual.patches, usual.across_from) };
    let groups = NonlocalGroups {
        patches,
        across_from,
        group_size: if effort == Effort::Low { 24 } else { usual.group_size },
        step: if own < 0.5 { step - 1 } else { step },
        // More rounds than those of `High` gain nothing, but more groups in each do.
        cover: if effort == Effort::Highest { 4 } else { usual.cover },
        focus: focus * own.max(0.0),
        window,
        relaxation,
        strength,
        motion,
        opening: Opening { calls: rounds, motion: first_motion, leak: first_leak },
        filter: GroupFilter { contrast, misfit, leak, ..usual.filter },
        ..usual
    };
    (projection, groups)
}

/// Lowers relaxation and momentum where they would make the rounds swing ever wider.
///
/// A share `smooth` of a projection's step is smooth, and passes the denoiser whole, as the leak does.
/// If g passes in all, rounds with full feedback are stable while (1.5·g − 1)(1 + 2·momentum) < 1.
fn steadied(
    (projection, groups): (Projection, NonlocalGroups),
    smooth: f32,
) -> (Projection, NonlocalGroups) {
    // The filter itself passes about this much more.
    const FILTERED: f32 = 0.1;
    // With that, this much is stable at any momentum that is used.
    const MOST_PASSED: f32 = 0.82;
    let smooth = smooth * (1.0 - groups.motion) / (1.0 - groups.motion * smooth);
    let passed = smooth + (1.0 - smooth) * groups.filter.leak;
    let relaxation = groups.relaxation.min(MOST_PASSED / passed).max(1.0);
    let swing = (1.5 * (relaxation * passed + FILTERED).min(1.0) - 1.0).max(f32::EPSILON);
    let momentum = projection.momentum.min((swing.recip() - 1.0) / 2.0);
    (Projection { momentum, ..projection }, NonlocalGroups { relaxation, ..groups })
}

/// For any camera of several frames. Nothing is known of its errors, so it is treated as half soft,
/// and as if all of each step were smooth.
pub fn frames(effort: Effort, scene: Shape) -> (Projection, NonlocalGroups) {
    steadied(schedule(effort, scene.frames, RIG_SOFTNESS / 2.0), 1.0)
}

/// For coded-exposure masks.
pub fn video(effort: Effort, camera: &TemporalMask) -> (Projection, NonlocalGroups) {
    let scene = camera.scene_shape();
    let (masks, softness) = (camera.masks().data(), camera.softness());
    // The masks' mean is smooth. So is the rest, where they stay alike over several pixels.
    let energy = masks.len() as f64 * vector::dot(masks, masks);
    let even = (vector::sum(masks).powi(2) / energy.max(f64::MIN_POSITIVE)) as f32;
    let smooth = (even + (1.0 - even) * softness.powi(4)).min(1.0);
    // Masks that are well over half open hide motion as soft ones do.
    let softness = softness.max(1.6 * (even - 0.55));
    let (projection, groups) = steadied(schedule(effort, scene.frames, softness), smooth);
    let projection = Projection {
        window: window(scene),
        non_negative: camera.is_of_light(),
        // The errors of one mask that slides add up along its path, into stripes.
        smoothing: 0.09 * (camera.neighbour_correlation() - 0.15).max(0.0),
        ..projection
    };
    (projection, NonlocalGroups { exposure: Some(scene.frames), ..groups })
}
