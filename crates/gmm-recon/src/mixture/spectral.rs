//! Stationary covariances, transformed along time, where each frequency stands alone.
//!
//! With the T frequencies ω = π(j + ½)/T, a covariance at a lag of τ frames is Σ Re(K(ω)·e^(iωτ)).
//! An entry of ΦΛΦᵀ then costs 6T products instead of T² + T. Each K(ω), as a matrix over pixels,
//! is Hermitian and equals its own reflection, so with the reversal J and U = (1 + iJ)/√2 the matrix
//! U*KU = Re K − Im K · J is real, and Λ times a block costs 2T products a pair of pixels, not T².

use super::kernels::{Column, Offsets, PANEL, panel_start};
use super::prior::Layout;
use pulp::Simd;
use std::array::from_fn;
use std::f32::consts::PI;

/// A complex number in each lane.
pub type Complex<S> = [<S as Simd>::f32s; 2];

/// Rows of a real matrix that are stored together.
const ROWS: usize = 8;

/// The transforms of a stationary mixture's covariances.
#[derive(Debug, Clone, PartialEq)]
pub struct Spectra {
    frames: usize,
    pixels: usize,
    /// e^(iωt), as frequencies × frames.
    waves: Vec<[f32; 2]>,
    /// K(ω), as components × spatial lags × frequencies.
    lags: Vec<[f32; 2]>,
    lags_len: usize,
    /// ½·U*KU, as components × frequencies × groups of rows × columns.
    real: Vec<[f32; ROWS]>,
}

impl Spectra {
    pub fn new(layout: Layout, tables: &[f32]) -> Self {
        let (frames, pixels, line) =
            (layout.block.frames, layout.block.frame_len(), layout.lags()[2]);
        let wave = |j: usize, t: f32| {
            let (sin, cos) = (PI * ((j as f32 + 0.5) * t / frames as f32 % 2.0)).sin_cos();
            [cos, sin]
        };
        let waves = (0..frames * frames).map(|i| wave(i / frames, (i % frames) as f32)).collect();
        let inverse: Vec<[f32; 2]> = (0..frames * line)
            .map(|i| wave(i / line, (frames - 1) as f32 - (i % line) as f32))
            .collect();
        let transform = |values: &[f32], waves: &[[f32; 2]]| -> [f32; 2] {
            from_fn(|part| {
                values.iter().zip(waves).map(|(k, wave)| k * wave[part]).sum::<f32>()
                    / frames as f32
            })
        };
        let lags: Vec<[f32; 2]> = tables
            .chunks_exact(line)
            .flat_map(|values| inverse.chunks_exact(line).map(|waves| transform(values, waves)))
            .collect();

        let lags_len = layout.table_len() / line * frames;
        let places: Vec<usize> = (0..pixels).map(|p| layout.column(p) / line * frames).collect();
        let mut real =
            Vec::with_capacity(lags.len() / lags_len * frames * pixels.div_ceil(ROWS) * pixels);
        for lags in lags.chunks_exact(lags_len) {
            for j in 0..frames {
                for first in (0..pixels).step_by(ROWS) {
                    let rows: [usize; ROWS] =
                        from_fn(|r| places[(pixels - 1).saturating_sub(first + r)] + j);
                    real.extend(places.iter().zip(places.iter().rev()).map(|(p, reflected)| {
                        rows.map(|row| 0.5 * (lags[row + p][0] - lags[row + reflected][1]))
                    }));
                }
            }
        }
        Self { frames, pixels, waves, lags, lags_len, real }
    }

    /// Σₜ maskₜ·e^(iωt) for each pixel and frequency.
    #[inline(always)]
    pub fn transform<S: Simd>(&self, simd: S, masks: &[S::f32s], spectra: &mut [Complex<S>]) {
        let frames = self.frames;
        for (masks, spectra) in
            masks.chunks_exact(PANEL * frames).zip(spectra.chunks_exact_mut(PANEL * frames))
        {
            let masks = panel_rows(masks, frames);
            for (j, waves) in self.waves.chunks_exact(frames).enumerate() {
                let (waves, mut sums) = (&waves[..frames], [[simd.splat_f32s(0.0); 2]; PANEL]);
                for t in 0..frames {
                    for r in 0..PANEL {
                        for part in 0..2 {
                            let wave = simd.splat_f32s(waves[t][part]);
                            sums[r][part] = simd.mul_add_e_f32s(masks[r][t], wave, sums[r][part]);
                        }
                    }
                }
                for r in 0..PANEL {
                    spectra[r * frames + j] = sums[r];
                }
            }
        }
    }

    /// The lower triangle of ΦΛΦᵀ, from the [`transform`](Self::transform) of the masks.
    #[inline(always)]
    pub fn gram<S: Simd>(
        &self,
        simd: S,
        component: usize,
        offsets: &Offsets,
        masks: &[Complex<S>],
        matrix: &mut [Column<S>],
    ) {
        let frames = self.frames;
        let lags = &self.lags[component * self.lags_len..][..self.lags_len];
        for (panel, starts) in offsets.pixel_rows.as_chunks::<PANEL>().0.iter().enumerate() {
            let rows = panel_rows(&masks[PANEL * panel * frames..], frames);
            let columns = masks.chunks_exact(frames).zip(&offsets.pixel_columns);
            for (out, (column, start)) in
                matrix[panel_start(panel)..panel_start(panel + 1)].iter_mut().zip(columns)
            {
                let (lags, column) = (runs(&lags[*start..], *starts, frames), &column[..frames]);
                let mut sums = [simd.splat_f32s(0.0); PANEL];
                for j in 0..frames {
                    let [re, im] = column[j];
                    for r in 0..PANEL {
                        let (a, b) =
                            (simd.splat_f32s(lags[r][j][0]), simd.splat_f32s(lags[r][j][1]));
                        let real = simd.negate_mul_add_e_f32s(b, im, simd.mul_f32s(a, re));
                        let imaginary = simd.mul_add_e_f32s(b, re, simd.mul_f32s(a, im));
                        sums[r] = simd.mul_add_e_f32s(real, rows[r][j][0], sums[r]);
                        sums[r] = simd.mul_add_e_f32s(imaginary, rows[r][j][1], sums[r]);
                    }
                }
                *out = sums;
            }
        }
    }

    /// `out` = ΛΦᵀ · `solution`. It uses up `masks`, the [`transform`](Self::transform) of the masks.
    #[inline(always)]
    pub fn spread<S: Simd>(
        &self,
        simd: S,
        component: usize,
        solution: &[S::f32s],
        masks: &mut [Complex<S>],
        work: &mut [Complex<S>],
        out: &mut [S::f32s],
    ) {
        let (frames, pixels) = (self.frames, self.pixels);
        let matrix_len = pixels.div_ceil(ROWS) * pixels;
        let (input, output) = work.split_at_mut(pixels);
        let matrices = self.real[component * frames * matrix_len..].chunks_exact(matrix_len);
        for (j, matrix) in matrices.take(frames).enumerate() {
            for (p, input) in input.iter_mut().enumerate() {
                let q = pixels - 1 - p;
                let ([a, b], [c, d]) = (masks[p * frames + j], masks[q * frames + j]);
                *input = [
                    simd.mul_add_e_f32s(d, solution[q], simd.mul_f32s(a, solution[p])),
                    simd.negate_mul_add_e_f32s(c, solution[q], simd.mul_f32s(b, solution[p])),
                ];
            }
            for (rows, output) in matrix.chunks_exact(pixels).zip(output.as_chunks_mut().0) {
                if S::REGISTER_COUNT >= 32 {
                    multiply::<S, 0, 8>(simd, rows, input, output);
                } else {
                    multiply::<S, 0, 4>(simd, rows, input, output);
                    multiply::<S, 4, 8>(simd, rows, input, output);
                }
            }
            for p in 0..pixels {
                let ([a, b], [c, d]) = (output[p], output[pixels - 1 - p]);
                masks[p * frames + j] = [simd.sub_f32s(a, d), simd.add_f32s(b, c)];
            }
        }
        for (spectra, out) in
            masks.chunks_exact(PANEL * frames).zip(out.chunks_exact_mut(PANEL * frames))
        {
            let spectra = panel_rows(spectra, frames);
            for t in 0..frames {
                let mut sums = [[simd.splat_f32s(0.0); 2]; PANEL];
                for (j, waves) in (0..frames).zip(self.waves.chunks_exact(frames)) {
                    let wave = waves[t];
                    for r in 0..PANEL {
                        for part in 0..2 {
                            let wave = simd.splat_f32s(wave[part]);
                            sums[r][part] =
                                simd.mul_add_e_f32s(spectra[r][j][part], wave, sums[r][part]);
                        }
                    }
                }
                for r in 0..PANEL {
                    out[r * frames + t] = simd.add_f32s(sums[r][0], sums[r][1]);
                }
            }
        }
    }
}

/// A run of `len` values from each of `starts`. Written out, so that loops over them need no bounds checks.
#[inline(always)]
fn runs<T>(values: &[T], [a, b, c, d]: [usize; PANEL], len: usize) -> [&[T]; PANEL] {
    [&values[a..][..len], &values[b..][..len], &values[c..][..len], &values[d..][..len]]
}

/// The first four rows of `len` values.
#[inline(always)]
fn panel_rows<T>(values: &[T], len: usize) -> [&[T]; PANEL] {
    runs(values, [0, len, 2 * len, 3 * len], len)
}

/// Rows `FROM..TO` of a real matrix times a complex vector.
#[inline(always)]
fn multiply<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    rows: &[[f32; ROWS]],
    input: &[Complex<S>],
    output: &mut [Complex<S>; ROWS],
) {
    let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
    for (entries, value) in rows.iter().zip(input) {
        for r in FROM..TO {
            for part in 0..2 {
                sums[r][part] =
                    simd.mul_add_e_f32s(simd.splat_f32s(entries[r]), value[part], sums[r][part]);
            }
        }
    }
    output[FROM..TO].copy_from_slice(&sums[FROM..TO]);
}
