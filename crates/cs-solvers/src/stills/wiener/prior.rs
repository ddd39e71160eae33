//! The stationary prior of natural pictures.

use imaging_kernels::simd::Aligned;
use imaging_kernels::{pieces, vector, vectorized};
use spi_core::patterns::{Separable, Waves};
use spi_core::{Result, Shape};
use std::sync::Arc;

/// How fast optics and resampling cut the power, as exp(−ROLL_OFF·f²).
const ROLL_OFF: f32 = 1.6;

/// The variance of each orthonormal DCT coefficient, up to a common factor.
///
/// The curve was fitted to the mean spectra of the STL-10 training pictures and of the 400 training
/// crops of the Berkeley set: a power law, flat below 1.4 half-cycles a picture, higher along the axes.
pub fn variances(shape: Shape) -> Vec<f32> {
    let unit = (shape.len() as f32).sqrt().recip();
    let (knee, axis) = (1.4 * unit, 0.1 * unit);
    let variance = |down: f32, across: f32| {
        let square = down * down + across * across;
        let slant = (down + axis) * (across + axis) / (square + 2.0 * axis * axis);
        (-1.17 * (square + knee * knee).ln() - 0.3 * slant.ln() - ROLL_OFF * square).exp()
    };
    let mut variances = vec![0.0; shape.len()];
    pieces::each_row(&mut variances, shape.width, |i, row| {
        for (j, value) in row.iter_mut().enumerate() {
            *value = variance(i as f32 / shape.height as f32, j as f32 / shape.width as f32);
        }
    });
    // The mean is all but free.
    variances[0] = 60.0 * variance(0.0, unit);
    variances
}

/// The variance of cosine `k` of `len` in the separable prior, whose products stand in for
/// [`variances`] where that gives a closed form. Its pictures are all but as good.
pub fn along_axis(k: usize, len: usize, waves: usize) -> f32 {
    // A product fits best where it levels off at a third of the `waves` that are read.
    let knee = waves as f32 / (3 * len) as f32;
    let square = (k as f32 / len as f32).powi(2);
    (-1.15 * (square + knee * knee).ln() - ROLL_OFF * square).exp()
}

/// The whole DCT of a picture, with its buffers.
#[derive(Debug, Clone)]
pub struct Cosines {
    transform: Separable,
    pub coefficients: Aligned,
    scratch: Aligned,
}

impl Cosines {
    pub fn new(shape: Shape) -> Result<Self> {
        let transform = Separable::new(Waves::Cosine, shape, shape)?;
        let scratch = Aligned::zeros(transform.scratch_len());
        Ok(Self { transform, coefficients: Aligned::zeros(shape.len()), scratch })
    }

    /// `value(variance, energy)` for each coefficient, where the energy is that of its unscaled wave.
    pub fn table(
        &self,
        variances: &[f32],
        value: impl Fn(f32, f32) -> f32 + Sync,
    ) -> Arc<Vec<f32>> {
        let mut table = vec![0.0; variances.len()];
        self.write(&mut table, |k, energy| value(variances[k], energy));
        Arc::new(table)
    }

    /// Overwrites `out` with `value(index, energy of its unscaled wave)` for each coefficient.
    #[inline(always)]
    pub fn write(&self, out: &mut [f32], value: impl Fn(usize, f32) -> f32 + Sync) {
        pieces::each_row(out, self.transform.scene().width, |i, row| {
            vectorized!(self.along_row(i, |j, k, energy| row[j] = value(k, energy)))
        });
    }

    /// Calls `visit(column, index, energy of its unscaled wave)` for each coefficient of row `i`.
    #[inline(always)]
    pub fn along_row(&self, i: usize, mut visit: impl FnMut(usize, usize, f32)) {
        let width = self.transform.scene().width;
        visit(0, i * width, self.transform.energy(i, 0));
        let energy = self.transform.energy(i, 1);
        (1..width).for_each(|j| visit(j, i * width + j, energy));
    }

    pub fn analyse(&mut self, scene: &[f32]) -> Result<()> {
        self.transform.analyse(scene, &mut self.coefficients, &mut self.scratch)
    }

    pub fn scale(&mut self, gains: &[f32]) {
        vector::update(&mut self.coefficients, gains, gains, |value, gain, _| value * gain);
    }

    pub fn synthesise(&mut self, scene: &mut [f32]) -> Result<()> {
        self.transform.synthesise(&self.coefficients, scene, &mut self.scratch)
    }
}
