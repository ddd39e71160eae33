//! A mixture that is refitted to reconstructions, and the second pass that uses it.

use super::adaptive::Learning;
use super::em::PATCHES_PER_COMPONENT;
use super::patches::{cut, places};
use super::posterior::Posterior;
use super::prior::{Layout, Mixture, Scaling};
use super::search::Search;
use super::trainer::{Regularizer, Trainer};
use imaging_kernels::vector;
use spi_core::{
    Capture, Control, Error, LinearOperator, Noise, Result, Shape, Stop, TemporalMask, check,
};

/// The most values in all the covariances, and in all the patches: 128 MiB each. Long blocks get
/// fewer components and patches.
const MAX_VALUES: usize = 1 << 25;

/// Added to the diagonal of each covariance, for patches whose values are about one.
const RIDGE: f32 = 3e-5;
/// A reconstruction lacks the detail that its snapshot left open, and a component may have few
/// patches. The built-in covariance makes up for both.
const BACKGROUND_SHARE: f32 = 0.02;
const PSEUDO_PATCHES: f32 = 20.0;
/// The second pass's share of the result.
const SECOND_SHARE: f32 = 0.85;

impl Learning {
    /// The most bytes that its patches and covariances take, for snapshots of so many `frames`.
    pub fn bytes(&self, frames: usize) -> usize {
        let len = frames.saturating_mul(self.side).saturating_mul(self.side);
        let values = |count: usize| count.saturating_mul(len).min(MAX_VALUES);
        size_of::<f32>() * (values(self.patches) + 3 * values(self.components.saturating_mul(len)))
    }
}

/// A training set of `slots` reconstructions, the mixture fitted to it, and its posterior.
#[derive(Debug, Clone)]
pub struct Learner {
    learning: Learning,
    scene: Shape,
    /// Patches of the reconstructions, in equal slots.
    patches: Vec<f32>,
    capacity: usize,
    background: Vec<f32>,
    trainer: Trainer,
    prior: Mixture,
    posterior: Posterior,
    second: Vec<f32>,
}

impl Learner {
    /// `None` if the scene is too small to learn from.
    pub fn new(
        camera: &TemporalMask,
        learning: Learning,
        noise: Noise,
        slots: usize,
    ) -> Result<Option<Self>> {
        let scene = camera.scene_shape();
        let block = Shape::video(scene.frames, learning.side, learning.side);
        Layout::stationary(block, learning.components)?;
        check::at_most("patches", learning.patches, Shape::MAX_LEN)?;
        check::at_least_one("snapshots in the training window", slots)?;
        let needed = PATCHES_PER_COMPONENT * learning.components * slots;
        if learning.patches < needed {
            let problem = format!(
                "{} are too few for {} components and a window of {slots}; use at least {needed}",
                learning.patches, learning.components
            );
            return Err(Error::invalid("patches", problem));
        }
        let capacity = learning
            .patches
            .min(MAX_VALUES / block.len())
            .min(places(scene, block).saturating_mul(slots));
        let components = (learning.components)
            .min(MAX_VALUES / block.len().pow(2))
            .min(capacity / slots / PATCHES_PER_COMPONENT);
        if components == 0 {
            return Ok(None);
        }
        let (scaling, search) = match learning.exact {
            true => (Scaling::Brightness, Search::EXACT),
            false => (Scaling::Contrast, Search::SECOND_PASS),
        };
        let trainer = Trainer::new(block, scaling, components, capacity);
        let prior = trainer.blank();
        Ok(Some(Self {
            learning,
            scene,
            patches: vec![0.0; capacity * block.len()],
            capacity,
            background: if learning.exact {
                Vec::new()
            } else {
                Mixture::sliding_pooled(block)?.matrix(0)
            },
            posterior: Posterior::new(camera, &prior, learning.grids, noise, search)?,
            trainer,
            prior,
            second: vec![0.0; scene.len()],
        }))
    }

    /// Values in each of `slots` slots.
    fn slot_len(&self, slots: usize) -> usize {
        let block = self.prior.block();
        (self.capacity / slots).min(places(self.scene, block)) * block.len()
    }

    /// Fills slot `slot` of `slots` with patches of `scene`.
    pub fn remember(&mut self, scene: &[f32], slot: usize, slots: usize) {
        let len = self.slot_len(slots);
        let patches = &mut self.patches[slot * len..][..len];
        cut(scene, self.scene, self.prior.block(), self.prior.scaling, slot as u64, patches);
    }

    /// Fits the mixture to the first `filled` of `slots` slots, unless `control` stops it first.
    /// Its iterations are steps `done..` of `total`.
    pub fn train(
        &mut self,
        filled: usize,
        slots: usize,
        control: &mut Control,
        done: usize,
        total: usize,
    ) -> Option<Stop> {
        let patches = &self.patches[..filled * self.slot_len(slots)];
        let regularizer = Regularizer {
            ridge: RIDGE,
            background: &self.background,
            share: BACKGROUND_SHARE,
            pseudo_patches: PSEUDO_PATCHES,
        };
        self.trainer.seed(patches, 0);
        self.trainer.maximize(patches, regularizer);
        for iteration in 1..=self.learning.iterations {
            let log_likelihood = self.trainer.expect(patches);
            if let Some(stop) = control.step(done + iteration, total, Some(-log_likelihood)) {
                return Some(stop);
            }
            self.trainer.maximize(patches, regularizer);
        }
        self.trainer.export(1.0, &mut self.prior);
        None
    }

    /// Replaces the first pass in `scene` by the estimate under the fitted mixture, or by default
    /// blends the two. Returns the noise level.
    pub fn improve(&mut self, capture: Capture, scene: &mut [f32]) -> Result<f32> {
        if self.learning.exact {
            return self.posterior.estimate(&self.prior, capture, scene);
        }
        let sigma = self.posterior.estimate(&self.prior, capture, &mut self.second)?;
        vector::combine(scene, 1.0 - SECOND_SHARE, &self.second, SECOND_SHARE);
        Ok(sigma)
    }
}
