//! The Wiener estimate by conjugate gradients, for many readings.

use super::Clean;
use super::likelihood::{BINS, Bin, Energies, Likelihood};
use super::prior::Cosines;
use crate::system::{System, divide};
use imaging_kernels::conjugate::{ConjugateGradients, Limits};
use imaging_kernels::simd::Aligned;
use imaging_kernels::statistics::quantile;
use imaging_kernels::{parallel, pieces, vector};
use spi_core::random::draw_signs;
use spi_core::{Capture, Control, Report, Result, Stop};
use std::ops::Range;
use std::sync::Arc;

/// When to stop, for each of the two systems.
const CONSTRAINED: Limits = Limits { iterations: 100, tolerance: 7e-3 };
const PENALISED: Limits = Limits { iterations: 300, tolerance: 3e-4 };
/// Fewer patterns than pixels that are not orthogonal leave an error that hides that of a looser rule,
/// and that of assuming noise of at least this share of the variance at the cut-off.
const FEW: Limits = Limits { tolerance: 2e-3, ..PENALISED };
const LEAST_RATIO: f32 = 0.05;
/// The prior is held level this far below its cut-off, which bounds the condition number.
const FLOOR: f32 = 1.0 / 50.0;

#[derive(Debug, Clone)]
pub struct Iterative {
    /// Balanced, with a bound on its norm.
    pub system: System,
    pub norm: f32,
    /// The gains of C⁻¹ on unscaled DCT coefficients.
    precision: Arc<Vec<f32>>,
    /// The variance of the weakest coefficient that so many readings could tell.
    cut_off: f32,
    /// Each DCT coefficient's band of like variance, from the strongest; the last is the mean's.
    bands: Arc<Vec<u8>>,
    /// The diagonal of Aᵀ·A on each band, and the typical one of A·Aᵀ.
    coverage: [f32; BINS + 1],
    row_energy: f32,
    /// The bands that are evidence, and what turns their energies into those of the readings.
    evidence: Vec<(usize, f32)>,

    cosines: Cosines,
    solver: ConjugateGradients,
    /// The unknowns: pixels and then scaled errors of the readings, or DCT coefficients.
    unknowns: Aligned,
    preconditioner: Aligned,
    target: Aligned,
    fitted: Aligned,
}

impl Iterative {
    pub fn new(system: &System, variances: &[f32]) -> Result<Self> {
        let (count, pixels) = (system.readings, system.scene.len());
        let (system, norm) = system.clone().balanced()?;
        let mut room = vec![0.0; pixels];
        pieces::copy(variances, &mut room);
        let cut_off = quantile(&mut room, 1.0 - count as f32 / pixels as f32);
        // The last coefficient is the finest.
        let floor = FLOOR * cut_off;
        let (weakest, mut bands) = (variances[pixels - 1].max(floor), vec![0; pixels]);
        pieces::each(&mut bands, |start, bands| {
            for (band, variance) in bands.iter_mut().zip(&variances[start..]) {
                *band = (BINS - 1).saturating_sub((2.5 * (variance / weakest).ln()) as usize) as u8;
            }
        });
        bands[0] = BINS as u8;
        let cosines = Cosines::new(system.scene)?;
        let mut engine = Self {
            system,
            norm,
            precision: cosines
                .table(variances, |variance, energy| 1.0 / (variance.max(floor) * energy)),
            cut_off,
            bands: Arc::new(bands),
            coverage: [0.0; BINS + 1],
            row_energy: 0.0,
            evidence: Vec::new(),
            cosines,
            solver: ConjugateGradients::new(pixels + count),
            unknowns: Aligned::zeros(pixels + count),
            preconditioner: Aligned::zeros(pixels),
            target: Aligned::zeros(count),
            fitted: Aligned::zeros(count),
        };
        let (mut signs, back) = (vec![0.0; count], &mut room);
        draw_signs(&mut signs, 0, 0);
        engine.system.adjoint(&signs, back)?;
        engine.row_energy = (vector::dot(back, back) / count as f64) as f32;
        let (seen, sizes) = (engine.band_energies(back)?, engine.band_sums(|_, _| 1.0));
        let mean = engine.row_energy * count as f32 / pixels as f32;
        // Bands of few coefficients lean on the mean.
        engine.coverage = std::array::from_fn(|b| (seen[b] + 8.0 * mean) / (sizes[b] + 8.0));
        Ok(engine)
    }

    /// Σ `term(coefficient's number, energy of its unscaled wave)` over each band.
    fn band_sums(&self, term: impl Fn(usize, f32) -> f32 + Sync) -> [f32; BINS + 1] {
        self.band_sums_of(0..self.system.scene.height, &term).map(|sum| sum as f32)
    }

    fn band_sums_of(
        &self,
        rows: Range<usize>,
        term: &(impl Fn(usize, f32) -> f32 + Sync),
    ) -> [f64; BINS + 1] {
        let (values, middle) =
            (rows.len() * self.system.scene.width, rows.start.midpoint(rows.end));
        if values > parallel::CHUNK && rows.len() > 1 {
            let half = |rows| move || self.band_sums_of(rows, term);
            let (top, bottom) =
                parallel::join(2 * values, half(rows.start..middle), half(middle..rows.end));
            return std::array::from_fn(|band| top[band] + bottom[band]);
        }
        // Four sums for each band, so that neighbours do not wait for each other.
        let (mut sums, bands) = ([[0.0; 4]; BINS + 1], &self.bands[..]);
        for i in rows {
            self.cosines.along_row(i, |_, k, energy| {
                sums[bands[k] as usize][k % 4] += f64::from(term(k, energy));
            });
        }
        sums.map(|sums| sums.iter().sum())
    }

    /// Simulates scenes drawn from the prior, and pure noise, to learn what each leaves in each band
    /// of the noiseless estimate. `clean` gives that estimate, if there is a quicker way to it.
    pub fn calibrate(
        &mut self,
        variances: &[f32],
        mut clean: Option<&mut Clean>,
    ) -> Result<Likelihood> {
        let (count, pixels, gram) = (self.system.readings, variances.len(), self.system.gram());
        let sizes = self.band_sums(|_, _| 1.0);
        let prior = self.band_sums(|k, _| variances[k].max(FLOOR * self.cut_off));
        let (mut scene, mut readings) = (vec![0.0; pixels], vec![0.0; count]);
        let mut drawn = count;
        let mut signs = |values: &mut [f32]| {
            draw_signs(values, 0, drawn);
            drawn += values.len();
        };
        let draws = if gram.is_some() && count < pixels { (16384 / count).clamp(1, 4) } else { 1 };
        let (mut signal, mut noise) = ([0.0; BINS], [0.0; BINS]);
        for (from_prior, energies) in [(true, &mut signal), (false, &mut noise)] {
            for _ in 0..draws {
                // Signs on the coefficients give each band exactly its share.
                signs(&mut scene);
                let (precision, mut coefficients) =
                    (&self.precision[..], std::mem::take(&mut self.cosines.coefficients));
                self.cosines.write(&mut coefficients, |k, energy| {
                    scene[k] / if from_prior { precision[k].sqrt() * energy } else { energy.sqrt() }
                });
                coefficients[0] = 0.0;
                self.cosines.coefficients = coefficients;
                self.cosines.synthesise(&mut scene)?;
                self.system.measure(&scene, &mut readings)?;
                match (&gram, from_prior) {
                    (_, true) => {}
                    (Some(gram), _) => vector::update(&mut readings, gram, gram, move |y, g, _| {
                        divide(y, g.sqrt())
                    }),
                    (None, _) => signs(&mut readings),
                }
                match &mut clean {
                    Some(clean) => clean.solve(readings[..].into(), &mut scene)?,
                    None => {
                        self.solve(readings[..].into(), 0.0, &mut scene, &mut Control::default())?
                    }
                };
                let found = self.band_energies(&scene)?;
                energies
                    .iter_mut()
                    .zip(found)
                    .for_each(|(sum, energy)| *sum += energy / draws as f32);
            }
        }
        // A band counts for as many values as the estimate recovers of it.
        let bin = |b: usize| {
            let count = sizes[b] * (signal[b] / prior[b]).min(1.0);
            (b, Bin { count, signal: signal[b] / noise[b] })
        };
        let mut bins: Vec<_> =
            (0..BINS).filter(|&b| signal[b] > 0.0 && noise[b] > 0.0).map(bin).collect();
        bins.retain(|&(b, bin)| bin.count >= 0.2 * sizes[b]);
        bins.sort_by(|a, b| b.1.signal.total_cmp(&a.1.signal));
        self.evidence = bins.iter().map(|&(b, bin)| (b, bin.count / noise[b])).collect();
        Ok(Likelihood::new(bins.into_iter().map(|(_, bin)| bin).collect()))
    }

    /// The energy of `scene` in each band.
    fn band_energies(&mut self, scene: &[f32]) -> Result<[f32; BINS + 1]> {
        self.cosines.analyse(scene)?;
        let coefficients = &*self.cosines.coefficients;
        Ok(self.band_sums(|k, energy| coefficients[k].powi(2) * energy.recip()))
    }

    /// The evidence in `scene`, which is the estimate for no noise.
    pub fn survey(&mut self, scene: &[f32]) -> Result<Energies> {
        let (found, mut energies) = (self.band_energies(scene)?, [0.0; BINS]);
        energies
            .iter_mut()
            .zip(&self.evidence)
            .for_each(|(energy, &(b, gain))| *energy = found[b] * gain);
        Ok(energies)
    }

    pub fn solve(
        &mut self,
        capture: Capture,
        ratio: f32,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        self.system.load(capture, &mut self.target);
        let partial = capture.readings.len() - capture.missing() < scene.len();
        // Noise as strong as the signal at the cut-off has this ratio.
        let even = self.row_energy * self.cut_off;
        match self.system.gram() {
            Some(gram) if ratio == 0.0 || (ratio < 0.05 * even && partial) => {
                self.constrained(&gram, ratio, scene, control)
            }
            Some(_) => self.penalised(ratio, PENALISED, scene, control),
            None if partial => self.penalised(ratio.max(LEAST_RATIO * even), FEW, scene, control),
            None => self.penalised(ratio.max(0.01 * even), PENALISED, scene, control),
        }
    }

    /// Minimises xᵀC⁻¹x + κ‖e‖² over A·x + s·e = y with s² = κ·r, by projecting each step on that
    /// plane. It stays well conditioned as r goes to 0, and needs orthogonal rows.
    fn constrained(
        &mut self,
        gram: &[f32],
        ratio: f32,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        let Self { system, cosines, precision, solver, unknowns, target, fitted, .. } = self;
        let (pixels, kappa) = (scene.len(), 4.0 / self.cut_off);
        let s = (kappa * ratio).sqrt();
        let (x, e) = unknowns.split_at_mut(pixels);
        vector::update(fitted, target, gram, move |_, y, g| divide(y, g + s * s));
        system.adjoint(fitted, x)?;
        vector::update(e, fitted, fitted, move |_, w, _| s * w);
        let whole_slope = std::cell::Cell::new(None);
        let mut apply = |step: &[f32], image: &mut [f32]| {
            let ((x, e), (image_x, image_e)) = (step.split_at(pixels), image.split_at_mut(pixels));
            cosines.analyse(x)?;
            cosines.scale(precision);
            cosines.synthesise(image_x)?;
            whole_slope.set(whole_slope.get().or_else(|| Some(vector::dot(image_x, image_x))));
            system.forward(image_x, fitted)?;
            vector::update(fitted, e, gram, move |ax, e, g| divide(ax + s * kappa * e, g + s * s));
            system.adjoint(fitted, scene)?;
            vector::update(image_x, scene, scene, move |value, back, _| value - back);
            vector::update(image_e, e, fitted, move |_, e, w| kappa * e - s * w);
            Ok(())
        };
        apply(unknowns, &mut solver.image)?;
        vector::update(&mut solver.residual, &solver.image, &solver.image, move |_, slope, _| {
            -slope
        });
        // Where the start is the answer, as for cosine patterns, the slope along the plane is rounding.
        let along = vector::dot(&solver.residual, &solver.residual).max(f64::MIN_POSITIVE);
        let tolerance =
            CONSTRAINED.tolerance.max(3e-3 * (whole_slope.get().unwrap_or(0.0) / along).sqrt());
        let report =
            run(solver, unknowns, &mut apply, None, Limits { tolerance, ..CONSTRAINED }, control)?;
        pieces::copy(unknowns, scene);
        Ok(report)
    }

    /// Solves (AᵀA + r·C⁻¹)·x = Aᵀy for the DCT of x, preconditioned by the diagonal.
    fn penalised(
        &mut self,
        ratio: f32,
        limits: Limits,
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        let Self { system, cosines, precision, solver, target, fitted, preconditioner, .. } = self;
        let unknowns = &mut self.unknowns[..scene.len()];
        // Scaled so that the diagonal is near 1 whatever the patterns' units.
        let scale = (self.row_energy + ratio / self.cut_off).recip();
        let (bands, coverage, damping) = (&self.bands[..], &self.coverage, ratio * scale);
        let precision = &precision[..];
        cosines.write(preconditioner, |k, energy| {
            let diagonal = scale * coverage[bands[k] as usize] + damping * precision[k] * energy;
            (diagonal * energy).recip()
        });
        system.adjoint(target, scene)?;
        cosines.analyse(scene)?;
        let slope = &cosines.coefficients;
        vector::update(&mut solver.residual, slope, slope, move |_, slope, _| scale * slope);
        pieces::clear(unknowns);
        let mut apply = |step: &[f32], image: &mut [f32]| {
            pieces::copy(step, &mut cosines.coefficients);
            cosines.synthesise(scene)?;
            system.forward(scene, fitted)?;
            system.adjoint(fitted, scene)?;
            cosines.analyse(scene)?;
            let found = &*cosines.coefficients;
            cosines.write(image, |k, energy| {
                scale * found[k] + damping * precision[k] * energy * energy * step[k]
            });
            Ok(())
        };
        let report = run(solver, unknowns, &mut apply, Some(preconditioner), limits, control)?;
        pieces::copy(unknowns, &mut cosines.coefficients);
        cosines.synthesise(scene).map(|()| report)
    }
}

/// Conjugate gradients, with each iteration a step of `control`.
fn run(
    solver: &mut ConjugateGradients,
    x: &mut [f32],
    apply: &mut impl FnMut(&[f32], &mut [f32]) -> Result<()>,
    preconditioner: Option<&[f32]>,
    limits: Limits,
    control: &mut Control,
) -> Result<Report> {
    let (mut stop, most) = (None, limits.iterations);
    let go_on = |done| {
        stop = control.step(done, most, None);
        stop.is_none()
    };
    let iterations = solver.solve(x, apply, preconditioner, limits, go_on)?;
    let ended = if iterations < most { Stop::Converged } else { Stop::Iterations };
    Ok(Report { stop: stop.unwrap_or(ended), iterations, noise: None })
}
