//! The posterior mean of a whole snapshot: Equations 7 to 9 on overlapping blocks.

use super::batch::Batch;
use super::grid::{Band, Corner, Grids, MAX_GRIDS};
use super::kernels::{LANES, Offsets};
use super::prior::{Mixture, Scaling};
use super::search::Search;
use super::snapshot::Snapshot;
use super::survey::Survey;
use imaging_kernels::parallel::{self, PerThread};
use pulp::Simd;
use rayon::prelude::*;
use spi_core::{Capture, Error, LinearOperator, Noise, Result, Shape, TemporalMask, check};
use std::sync::{Arc, Mutex, PoisonError};

/// The most trials that one task solves.
const TASK_TRIALS: usize = 128;

/// Everything planned for one camera and one shape of prior. The prior's values may change.
/// Clones share the masks, the table and the scratch space.
#[derive(Debug, Clone)]
pub struct Posterior {
    pub snapshot: Snapshot,
    offsets: Offsets,
    search: Search,
    survey: Option<Survey>,
    grids: Grids,
    batches: Arc<PerThread<Batch>>,
    /// Those that no band is using.
    idle: Arc<Mutex<Vec<Worker>>>,
}

/// One component tried on one block.
#[derive(Debug, Clone, Copy)]
struct Trial {
    component: usize,
    block: usize,
    /// Where its solution is kept.
    slot: usize,
    /// A log weight at first.
    weight: f32,
    level: f32,
}

/// Room for the trials of one band.
#[derive(Debug, Default)]
struct Worker {
    trials: Vec<Trial>,
    solutions: Vec<f32>,
    pooled: Vec<f32>,
    ranking: Vec<usize>,
}

impl Posterior {
    pub fn new(
        camera: &TemporalMask,
        prior: &Mixture,
        grids: usize,
        noise: Noise,
        mut search: Search,
    ) -> Result<Self> {
        let (block, frames) = (prior.block(), camera.scene_shape().frames);
        if block.frames != frames {
            let problem = format!(
                "it has {} frames a block but the camera has {frames} masks; train one with {frames} \
                 frames, or use the built-in prior",
                block.frames
            );
            return Err(Error::mismatch("prior", problem));
        }
        check::at_least_one("block grids", grids)?;
        check::at_most("block grids", grids, MAX_GRIDS)?;
        let snapshot = Snapshot::new(camera, block, noise)?;
        let offsets = Offsets::new(prior.layout, block.height, block.width);
        let components = prior.weights.len();
        let survey = search
            .survey
            .filter(|_| components > 1)
            .map(|side| Survey::new(prior, snapshot.area, side, search.reach, camera.softness()));
        search.shortlist =
            if survey.is_some() { search.shortlist.min(components) } else { components };
        search.own = if search.shortlist == 1 { 0.0 } else { search.own };
        let grids = Grids::new(snapshot.area, block, grids, components);
        let batches = Arc::new(PerThread::new(|| Batch::new(&offsets)));
        Ok(Self { snapshot, offsets, search, survey, grids, batches, idle: Arc::default() })
    }

    /// Plans a table for the survey in at most `budget` bytes, for a prior of the size that a table takes.
    pub fn plan_table(&mut self, prior: &Mixture, noisy: bool, budget: usize) {
        if let Some(survey) = &mut self.survey {
            survey.plan_table(prior, &self.snapshot, noisy, budget);
        }
    }

    /// Writes the estimate for `capture` into `scene`, and returns the noise level.
    pub fn estimate(
        &mut self,
        prior: &Mixture,
        capture: Capture,
        scene: &mut [f32],
    ) -> Result<f32> {
        let sigma = self.snapshot.load(capture, prior.scaling)?;
        parallel::enter(usize::MAX, || {
            if let Some(survey) = &mut self.survey {
                survey.take(prior, &self.snapshot, capture);
            }
            let job = Job {
                prior,
                snapshot: &self.snapshot,
                offsets: &self.offsets,
                search: self.search,
                survey: self.survey.as_ref(),
                window: &self.grids.window,
                batches: &self.batches,
                most_trials: self.grids.bands[0].corners.len() * self.search.shortlist,
            };
            let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            let bands = self.grids.bands.par_iter_mut().with_max_len(1);
            parallel::for_each(usize::MAX, bands, |band| {
                let mut worker = idle().pop().unwrap_or_default();
                imaging_kernels::vectorized!(job.shortlist(&mut worker, &band.corners));
                if self.search.own > 0.0 {
                    worker.solutions.resize(job.most_trials * self.offsets.pixels(), 0.0);
                    job.try_all(&mut worker.trials, &mut worker.solutions, &band.corners);
                }
                job.weigh(&mut worker.trials);
                add_estimates(&job, &worker, band);
                idle().push(worker);
            });
            self.grids.blend(self.snapshot.gain, self.snapshot.scene, scene);
        });
        Ok(sigma)
    }
}

struct Job<'a> {
    prior: &'a Mixture,
    snapshot: &'a Snapshot,
    offsets: &'a Offsets,
    search: Search,
    survey: Option<&'a Survey>,
    window: &'a [f32],
    batches: &'a PerThread<Batch>,
    most_trials: usize,
}

impl Job<'_> {
    /// Lists the components to try on each block, sorted by component.
    #[inline(always)]
    fn shortlist(&self, worker: &mut Worker, corners: &[Corner]) {
        let Worker { trials, pooled, ranking, .. } = worker;
        let components = self.prior.weights.len();
        trials.clear();
        trials.reserve(self.most_trials);
        ranking.reserve(components.saturating_sub(ranking.len()));
        pooled.clear();
        pooled.resize(components, 0.0);
        for (block, &corner) in corners.iter().enumerate() {
            if let Some(survey) = self.survey {
                survey.pool(corner, self.prior.block(), pooled);
            }
            let best = pooled.iter().copied().fold(f32::MIN, f32::max);
            ranking.clear();
            ranking.extend((0..pooled.len()).filter(|&k| pooled[k] >= best - self.search.margin));
            if ranking.len() > self.search.shortlist {
                ranking.select_nth_unstable_by(self.search.shortlist, |&a, &b| {
                    pooled[b].total_cmp(&pooled[a])
                });
                ranking.truncate(self.search.shortlist);
            }
            for &component in &*ranking {
                let weight = self.prior.weights[component].ln()
                    + self.search.pooled * (pooled[component] - best);
                trials.push(Trial { component, block, slot: 0, weight, level: 0.0 });
            }
        }
        trials.sort_unstable_by_key(|trial| (trial.component, trial.block));
        trials.iter_mut().enumerate().for_each(|(slot, trial)| trial.slot = slot);
    }

    /// Runs [`try_components`] on `trials`, as tasks that leave no more lanes empty than one would.
    fn try_all(&self, trials: &mut [Trial], solutions: &mut [f32], corners: &[Corner]) {
        if trials.len() <= TASK_TRIALS {
            return try_components(self, &mut self.batches.lock(), trials, solutions, corners);
        }
        let half = trials.len() / 2;
        let first = trials.partition_point(|trial| trial.component < trials[half].component);
        let middle = half - (half - first) % LANES;
        let trials = trials.split_at_mut(middle);
        let solutions = solutions.split_at_mut(middle * self.offsets.pixels());
        parallel::join(
            usize::MAX,
            || self.try_all(trials.0, solutions.0, corners),
            || self.try_all(trials.1, solutions.1, corners),
        );
    }

    /// Eq. 7: turns log weights into weights, and drops the trials that weigh too little.
    fn weigh(&self, trials: &mut Vec<Trial>) {
        trials.sort_unstable_by_key(|trial| (trial.block, trial.component));
        for trials in trials.chunk_by_mut(|a, b| a.block == b.block) {
            let best = trials.iter().fold(f32::MIN, |best, trial| best.max(trial.weight));
            let mut total = 0.0;
            for trial in &mut *trials {
                let weight = (trial.weight - best).exp();
                trial.weight = if weight >= self.search.cutoff { weight } else { 0.0 };
                total += trial.weight;
            }
            trials.iter_mut().for_each(|trial| trial.weight /= total);
        }
        trials.retain(|trial| trial.weight > 0.0);
        trials.sort_unstable_by_key(|trial| (trial.component, trial.block));
    }
}

#[inline(always)]
fn corners_of(trials: &[Trial], corners: &[Corner]) -> [Corner; LANES] {
    std::array::from_fn(|lane| corners[trials[lane.min(trials.len() - 1)].block])
}

/// Adds each trial's log-likelihood to its log weight, and keeps its solution.
#[pulp::with_simd(try_components = imaging_kernels::simd::arch())]
#[inline(always)]
fn try_components_with<S: Simd>(
    simd: S,
    job: &Job<'_>,
    batch: &mut Batch,
    trials: &mut [Trial],
    solutions: &mut [f32],
    corners: &[Corner],
) {
    let (prior, offsets, pixels) = (job.prior, job.offsets, job.offsets.pixels());
    let mut solutions = solutions.chunks_exact_mut(pixels);
    for trials in trials.chunk_by_mut(|a, b| a.component == b.component) {
        for trials in trials.chunks_mut(S::F32_LANES) {
            batch.gather(simd, prior, job.snapshot, offsets, &corners_of(trials, corners));
            batch.solve(simd, prior, trials[0].component, offsets);
            let scores = batch.log_likelihoods::<S>(prior.scaling, offsets);
            for (lane, (trial, solution)) in trials.iter_mut().zip(&mut solutions).enumerate() {
                for (value, vector) in
                    solution.iter_mut().zip(batch.solution.chunks_exact(S::F32_LANES))
                {
                    *value = vector[lane];
                }
                trial.level = batch.levels[lane];
                trial.weight += job.search.own * scores[lane];
            }
        }
    }
}

/// Eq. 8 and 9: adds the weighted estimate of each trial to the band.
#[pulp::with_simd(add_estimates = imaging_kernels::simd::arch())]
#[inline(always)]
fn add_estimates_with<S: Simd>(simd: S, job: &Job<'_>, worker: &Worker, band: &mut Band) {
    let (Worker { trials, solutions, .. }, batch) = (worker, &mut *job.batches.lock());
    let (prior, offsets, pixels) = (job.prior, job.offsets, job.offsets.pixels());
    let Shape { frames, width, .. } = prior.block();
    band.sums.fill(0.0);
    for trials in trials.chunk_by(|a, b| a.component == b.component) {
        let component = trials[0].component;
        let mean = &prior.means[component * pixels * frames..][..pixels * frames];
        for trials in trials.chunks(S::F32_LANES) {
            let corners = corners_of(trials, &band.corners);
            let mut weights = [0.0; LANES];
            weights.iter_mut().zip(trials).for_each(|(weight, trial)| *weight = trial.weight);
            if job.search.own > 0.0 {
                batch.gather_masks(simd, prior, job.snapshot, offsets, &corners);
                for (lane, trial) in trials.iter().enumerate() {
                    batch.levels[lane] = trial.level;
                    let solution = &solutions[trial.slot * pixels..][..pixels];
                    for (vector, &value) in
                        batch.solution.chunks_exact_mut(S::F32_LANES).zip(solution)
                    {
                        vector[lane] = value;
                    }
                }
            } else {
                batch.gather(simd, prior, job.snapshot, offsets, &corners);
                batch.solve(simd, prior, component, offsets);
            }
            batch.spread(simd, prior, component, offsets);

            let (weights, levels) = (
                imaging_kernels::simd::load::<S>(&weights, 0),
                imaging_kernels::simd::load::<S>(&batch.levels, 0),
            );
            let estimate: &mut [S::f32s] = bytemuck::cast_slice_mut(&mut batch.estimate);
            for (p, (values, &window)) in
                estimate.chunks_exact_mut(frames).zip(job.window).enumerate()
            {
                let weights = simd.mul_f32s(weights, simd.splat_f32s(window));
                for (t, value) in values.iter_mut().enumerate() {
                    let centre = match prior.scaling {
                        Scaling::Contrast => levels,
                        _ => simd.splat_f32s(mean[t * pixels + p]),
                    };
                    *value = simd.mul_f32s(simd.add_f32s(*value, centre), weights);
                }
            }
            let lines = batch.estimate.chunks_exact(width * frames * S::F32_LANES);
            for (r, vectors) in lines.take(offsets.height).enumerate() {
                for (lane, [row, column]) in
                    corners.iter().enumerate().take(trials.len().min(S::F32_LANES))
                {
                    let start =
                        ((row + r - band.rows.start) * job.snapshot.area.width + column) * frames;
                    for (sum, vector) in
                        band.sums[start..].iter_mut().zip(vectors.chunks_exact(S::F32_LANES))
                    {
                        *sum += vector[lane];
                    }
                }
            }
        }
    }
}
