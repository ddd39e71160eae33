//! The coded-exposure camera.

use crate::random::{Random, white_noise};
use crate::{Error, LinearOperator, Result, Shape, Stack, check};
use imaging_kernels::vector;
use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;
use std::sync::Arc;

/// Pixels handled at once, so that a piece of the snapshot stays in the first-level cache.
const PIECE: usize = 2048;

/// T masks in one exposure: y = Σₜ maskₜ ⊙ xₜ (Zhou, Ke and Lam 2019, Eq. 1).
///
/// Masks may be binary or grey, in any units. A·Aᵀ is diagonal and equals Σₜ maskₜ². Clones share the masks.
///
/// ```
/// use spi_core::{LinearOperator, Shape, Stack, TemporalMask};
///
/// let masks = Stack::new(Shape::video(2, 1, 2), vec![1.0, 0.0, 0.5, 1.0])?;
/// let camera = TemporalMask::new(masks)?;
/// assert_eq!(camera.measure(&[10.0, 20.0, 30.0, 40.0])?, [25.0, 40.0]);
/// # Ok::<(), spi_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct TemporalMask {
    masks: Arc<Stack>,
    exposure: Arc<Vec<f32>>,
    energy: Arc<Vec<f32>>,
}

impl TemporalMask {
    /// A camera with these T × height × width masks.
    pub fn new(masks: impl Into<Arc<Stack>>) -> Result<Self> {
        let masks = masks.into();
        check::finite("masks", masks.data())?;
        let mut exposure = vec![0.0; masks.shape().frame_len()];
        let mut energy = exposure.clone();
        for mask in masks.frames() {
            for ((exposure, energy), &m) in exposure.iter_mut().zip(&mut energy).zip(mask) {
                *exposure += m;
                *energy += m * m;
            }
        }
        check::finite("squared masks", &energy)?;
        if energy.iter().all(|&e| e == 0.0) {
            return Err(Error::invalid("masks", "every value is 0, so the camera sees nothing"));
        }
        Ok(Self { masks, exposure: exposure.into(), energy: energy.into() })
    }

    /// The masks of `operator`, if it is a coded-exposure camera: those that it declares, or else
    /// Aᵀ·1, if they give the operator's own snapshot of a random scene.
    pub fn of(operator: &dyn LinearOperator) -> Result<Option<Self>> {
        let (scene, count) = (operator.scene_shape(), operator.reading_shape().len());
        if let Some(declared) = operator.coded_exposure() {
            let found = declared.scene_shape();
            check::that(found == scene, "the declared masks", &scene.to_string(), found)?;
            return Ok(Some(declared));
        }
        if scene.frames == 1 || count != scene.frame_len() {
            return Ok(None);
        }
        let masks = Stack::new(scene, operator.back_project(&vec![1.0; count])?)?;
        let (Ok(masks), probe) = (Self::new(masks), white_noise(scene.len(), 0)) else {
            return Ok(None);
        };
        let (ours, theirs) = (masks.measure(&probe)?, operator.measure(&probe)?);
        let agree = vector::squared_distance(&ours, &theirs) <= 1e-10 * vector::dot(&ours, &ours);
        Ok(agree.then_some(masks))
    }

    /// A camera whose pixels are each open (1) or shut (0) with probability ½: one
    /// [`Random::bit`] a pixel, in storage order. The same seed always gives the same masks.
    pub fn bernoulli(shape: Shape, seed: u64) -> Result<Self> {
        let mut random = Random::new(seed);
        Self::new(Stack::from_fn(shape, |_, _, _| f32::from(random.bit()))?)
    }

    /// The masks.
    pub fn masks(&self) -> &Stack {
        &self.masks
    }

    /// Σₜ maskₜ for each pixel: the snapshot of a scene of ones.
    pub fn exposure(&self) -> &[f32] {
        &self.exposure
    }

    /// Σₜ maskₜ² for each pixel; 0 where no mask opens.
    pub fn energy(&self) -> &[f32] {
        &self.energy
    }

    /// The correlation between neighbouring pixels of the masks, less what chance gives: 0 for
    /// independent ones, and about 0.7 for cells of 2×2 pixels behind a lens.
    pub fn softness(&self) -> f32 {
        let all = self.masks.data();
        let masks = &all[all.len().saturating_sub(1 << 17) / 2..][..all.len().min(1 << 17)];
        let mean = vector::sum(masks) / masks.len() as f64;
        let covariance =
            |lag| vector::sum_pairs(masks, &masks[lag..], |a, b| (a - mean) * (b - mean));
        let correlation = covariance(1) / covariance(0).max(f64::MIN_POSITIVE);
        (correlation - 0.02 - 3.0 / (masks.len() as f64).sqrt()).max(0.0) as f32
    }

    /// The correlation between the first two masks: about 0 for unrelated ones, and 0.6 for a soft
    /// one that slides by a pixel.
    pub fn neighbour_correlation(&self) -> f32 {
        let mut masks = self.masks.frames();
        let Some((first, second)) = masks.next().zip(masks.next()) else { return 0.0 };
        let covariance = |a: &[f32], b: &[f32]| {
            let (of_a, of_b) = (vector::sum(a) / a.len() as f64, vector::sum(b) / b.len() as f64);
            vector::sum_pairs(a, b, |a, b| (a - of_a) * (b - of_b))
        };
        let spreads = (covariance(first, first) * covariance(second, second)).sqrt();
        (covariance(first, second) / spreads.max(f64::MIN_POSITIVE)) as f32
    }

    /// Whether the masks pass light, as real ones do. Photographs of them may dip a little below
    /// zero, but differences of masks go as far below as above.
    pub fn is_of_light(&self) -> bool {
        let masks = self.masks.data();
        vector::sum_pairs(masks, masks, |mask, _| mask.min(0.0).powi(2))
            < 0.02 * vector::sum(&self.energy)
    }

    /// The same camera, blind at the pixels whose weight is 0.
    pub fn without(&self, weights: &[f32]) -> Result<Self> {
        check::length("weights", weights, self.exposure.len())?;
        let mut masks = Stack::clone(&self.masks);
        for mask in masks.data_mut().chunks_exact_mut(weights.len()) {
            vector::update(
                mask,
                weights,
                weights,
                |m, weight, _| if weight > 0.0 { m } else { 0.0 },
            );
        }
        Self::new(masks)
    }

    /// [`forward`](Self::forward) in two halves, the early frames into `readings` and the late ones into
    /// `spare`, which is then added. Between steps that work frame by frame, this leaves each
    /// frame in the cache of the core that has it.
    #[doc(hidden)]
    pub fn forward_by_halves(
        &self,
        scene: &[f32],
        readings: &mut [f32],
        spare: &mut [f32],
    ) -> Result<()> {
        self.check_lengths(scene, readings, &[])?;
        check::length("spare readings", spare, readings.len())?;
        let middle = self.masks.shape().frames / 2 * readings.len();
        let (masks, frames) = (self.masks.data().split_at(middle), scene.split_at(middle));
        let halves = [(masks.0, frames.0, &mut *readings), (masks.1, frames.1, &mut *spare)];
        parallel::for_each(scene.len(), halves.into_par_iter(), |(masks, frames, sums)| {
            expose(masks, frames, sums)
        });
        vectorized!(readings.iter_mut().zip(&*spare).for_each(|(sum, late)| *sum += late));
        Ok(())
    }

    /// Overwrites `out` with `scene` + Aᵀ·`readings`, in one pass.
    #[doc(hidden)]
    pub fn add_adjoint(&self, scene: &[f32], readings: &[f32], out: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, &[])?;
        check::length("result", out, scene.len())?;
        let pixels = readings.len();
        let frames = out.par_chunks_mut(pixels).zip(scene.par_chunks(pixels));
        parallel::for_each(
            scene.len(),
            frames.zip(self.masks.data().par_chunks(pixels)),
            |((out, frame), mask)| {
                vectorized!(for (((out, x), m), y) in
                    out.iter_mut().zip(frame).zip(mask).zip(readings)
                {
                    *out = x + m * y;
                })
            },
        );
        Ok(())
    }
}

impl LinearOperator for TemporalMask {
    fn scene_shape(&self) -> Shape {
        self.masks.shape()
    }

    fn reading_shape(&self) -> Shape {
        self.masks.shape().frame()
    }

    fn forward(&self, scene: &[f32], readings: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        expose(self.masks.data(), scene, readings);
        Ok(())
    }

    fn adjoint(&self, readings: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        self.check_lengths(scene, readings, scratch)?;
        let (values, pixels) = (scene.len(), readings.len());
        let frames = scene.par_chunks_mut(pixels).zip(self.masks.data().par_chunks(pixels));
        parallel::for_each(values, frames, |(frame, mask)| {
            vectorized!(for ((x, m), y) in frame.iter_mut().zip(mask).zip(readings) {
                *x = m * y;
            })
        });
        Ok(())
    }

    fn gram_diagonal(&self) -> Option<&[f32]> {
        Some(&self.energy)
    }

    fn coded_exposure(&self) -> Option<TemporalMask> {
        Some(self.clone())
    }
}

/// `sums` = Σ mask ⊙ frame.
fn expose(masks: &[f32], frames: &[f32], sums: &mut [f32]) {
    let pixels = sums.len();
    parallel::for_each(frames.len(), sums.par_chunks_mut(PIECE).enumerate(), |(piece, sums)| {
        let sums_len = sums.len();
        let terms = |frame: usize| {
            let start = frame * pixels + piece * PIECE;
            masks[start..][..sums_len].iter().zip(&frames[start..][..sums_len])
        };
        let count = frames.len() / pixels;
        if count == 0 {
            sums.fill(0.0);
        }
        vectorized!(for frame in 0..count {
            for (sum, (m, x)) in sums.iter_mut().zip(terms(frame)) {
                *sum = if frame > 0 { *sum + m * x } else { m * x };
            }
        })
    });
}
