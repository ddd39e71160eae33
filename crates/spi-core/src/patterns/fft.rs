//! One axis of a separable transform, by FFT.
//!
//! Two neighbouring real columns are read as one complex column. Every wave is the real part of
//! γ·exp(−2πi·f·place(t) / n), so its coefficient mixes the FFT's outputs f and n − f. For the
//! cosines, place(t) is Makhoul's (1980) reordering.

use super::Waves;
use imaging_kernels::{parallel, vectorized};
use pulp::Simd;
use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

/// Complex columns transformed together: one cache line of each row.
const PAIRS: usize = 8;
/// The most pieces, each with its own buffer, that threads share out.
const PIECES: usize = 64;

type Line = [Complex32; PAIRS];
/// An FFT input, and the two waves that feed it with their weights.
type Feed = (usize, [(usize, Complex32); 2]);

/// Transforms the columns of a matrix into the rows of another.
pub struct Axis {
    fft: Arc<dyn Fft<f32>>,
    waves: Waves,
    /// Half of each wave's γ.
    gammas: Vec<Complex32>,
    /// Only for the inputs that any wave feeds.
    feeds: Vec<Feed>,
}

impl std::fmt::Debug for Axis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Axis({} of {} {:?} waves)", self.gammas.len(), self.fft.len(), self.waves)
    }
}

impl Axis {
    /// The first `count` waves on `len` samples.
    pub fn new(waves: Waves, len: usize, count: usize) -> Self {
        let tap = |k: usize| {
            let f = if waves == Waves::Cosine { k } else { k.div_ceil(2) };
            let angle = match waves {
                Waves::Cosine => -FRAC_PI_2 * f as f64 / len as f64,
                Waves::Fourier => FRAC_PI_2 * (k % 2) as f64 - PI * f as f64 / len as f64,
            };
            ([f, (len - f) % len], Complex32::new(angle.cos() as f32, angle.sin() as f32) / 2.0)
        };
        let taps: Vec<_> = (0..count).map(tap).collect();
        let mut feeds: Vec<Option<[_; 2]>> = vec![None; len];
        for (k, &(places, gamma)) in taps.iter().enumerate() {
            for (place, weight) in places.into_iter().zip([gamma, gamma.conj()]) {
                match &mut feeds[place] {
                    Some([_, second]) => *second = (k, weight),
                    empty => *empty = Some([(k, weight), (k, Complex32::ZERO)]),
                }
            }
        }
        let mut feeds: Vec<Feed> =
            (0..len).filter_map(|place| Some((place, feeds[place]?))).collect();
        // Inputs f and n − f read the same rows.
        feeds.sort_by_key(|&(place, _)| place.min(len - place));
        let gammas = taps.iter().map(|&(_, gamma)| gamma).collect();
        Self { fft: FftPlanner::new().plan_fft_forward(len), waves, gammas, feeds }
    }

    /// Values of scratch space for up to `columns` columns.
    pub fn scratch_len(&self, columns: usize) -> usize {
        columns.div_ceil(2 * PAIRS).min(PIECES) * self.buffer_len()
    }

    fn buffer_len(&self) -> usize {
        (2 * (PAIRS * self.pitch() + self.fft.get_inplace_scratch_len())).next_multiple_of(16)
    }

    /// The distance between a buffer's columns, padded so that they fall in different cache sets.
    fn pitch(&self) -> usize {
        self.fft.len().next_multiple_of(8) + 8
    }

    /// Writes the coefficients of each column of `samples` to a row of `coefficients`.
    pub fn analyse(&self, samples: &[f32], coefficients: &mut [f32], scratch: &mut [f32]) {
        let (len, count, pitch) = (self.fft.len(), self.gammas.len(), self.pitch());
        let columns = samples.len() / len;
        let fill = |first: usize, buffer: &mut [Complex32]| {
            for (t, row) in samples.chunks_exact(columns).enumerate() {
                let place = match (self.waves, t % 2) {
                    (Waves::Fourier, _) => t,
                    (Waves::Cosine, 0) => t / 2,
                    (Waves::Cosine, _) => len - 1 - t / 2,
                };
                spread(read(&row[first..]), &mut buffer[place..], pitch);
            }
        };
        self.run(coefficients, count, scratch, fill, |spectrum, part, row| {
            vectorized!(match part {
                0 => self.mix(spectrum, row, |g, z, w| g.re * (z.re + w.re) - g.im * (z.im - w.im)),
                _ => self.mix(spectrum, row, |g, z, w| g.re * (z.im + w.im) + g.im * (z.re - w.re)),
            })
        });
    }

    /// Sets each coefficient to `value(half its γ, output f, output n − f)`.
    #[inline(always)]
    fn mix(
        &self,
        spectrum: &[Complex32],
        row: &mut [f32],
        value: impl Fn(Complex32, Complex32, Complex32) -> f32,
    ) {
        row[0] = value(self.gammas[0], spectrum[0], spectrum[0]);
        let (row, gammas, spectrum) = (&mut row[1..], &self.gammas[1..], &spectrum[1..]);
        let outputs = spectrum.iter().zip(spectrum.iter().rev());
        if self.waves == Waves::Cosine {
            for ((out, &gamma), (&z, &w)) in row.iter_mut().zip(gammas).zip(outputs) {
                *out = value(gamma, z, w);
            }
            return;
        }
        let ((pairs, last), (gamma_pairs, last_gamma)) =
            (row.as_chunks_mut::<2>(), gammas.as_chunks::<2>());
        for ((out, gammas), (&z, &w)) in pairs.iter_mut().zip(gamma_pairs).zip(outputs) {
            *out = [value(gammas[0], z, w), value(gammas[1], z, w)];
        }
        if let ([out], &[gamma]) = (last, last_gamma) {
            *out = value(gamma, spectrum[pairs.len()], spectrum[spectrum.len() - 1 - pairs.len()]);
        }
    }

    /// Writes the sum of the waves times each column of `coefficients` to a row of `samples`.
    pub fn synthesise(&self, coefficients: &[f32], samples: &mut [f32], scratch: &mut [f32]) {
        let (len, pitch) = (self.fft.len(), self.pitch());
        let columns = coefficients.len() / self.gammas.len();
        let fill = |first: usize, buffer: &mut [Complex32]| {
            if self.feeds.len() < len {
                buffer.fill(Complex32::ZERO);
            }
            feed(&self.feeds, coefficients, [first, columns], buffer, pitch);
        };
        self.run(samples, len, scratch, fill, |column, part, row| {
            vectorized!(match part {
                0 => self.unpack(column, row, |z| z.re),
                _ => self.unpack(column, row, |z| z.im),
            })
        });
    }

    #[inline(always)]
    fn unpack(&self, column: &[Complex32], row: &mut [f32], part: impl Fn(&Complex32) -> f32) {
        if self.waves == Waves::Fourier {
            return row.iter_mut().zip(column).for_each(|(value, z)| *value = part(z));
        }
        let (pairs, last) = row.as_chunks_mut::<2>();
        for ((pair, even), odd) in pairs.iter_mut().zip(column).zip(column.iter().rev()) {
            *pair = [part(even), part(odd)];
        }
        last.fill(part(&column[column.len() / 2]));
    }

    /// For each block of output rows: `fill`s a buffer from the input columns that start at the same
    /// index, transforms it, and has `finish` write each row from the real (0) or imaginary (1) part.
    fn run(
        &self,
        out: &mut [f32],
        row_len: usize,
        scratch: &mut [f32],
        fill: impl Fn(usize, &mut [Complex32]) + Sync,
        finish: impl Fn(&[Complex32], usize, &mut [f32]) + Sync,
    ) {
        let (len, pitch, rows) = (self.fft.len(), self.pitch(), out.len() / row_len);
        // Few threads reuse few buffers. The cuts fall between blocks, so they change no bit.
        let piece_rows =
            rows.div_ceil(PIECES.min(4 * parallel::threads())).next_multiple_of(2 * PAIRS);
        let buffers = scratch.par_chunks_exact_mut(self.buffer_len());
        let pieces = out.par_chunks_mut(piece_rows * row_len).zip(buffers).enumerate();
        parallel::for_each(
            parallel::short_job(2 * rows * len),
            pieces,
            |(piece, (out, buffer))| {
                let (buffer, spare) = bytemuck::cast_slice_mut(buffer).split_at_mut(PAIRS * pitch);
                for (block, out) in out.chunks_mut(2 * PAIRS * row_len).enumerate() {
                    fill(piece * piece_rows + block * 2 * PAIRS, buffer);
                    for (pair, column) in out.chunks_mut(2 * row_len).zip(buffer.chunks_mut(pitch))
                    {
                        self.fft.process_with_scratch(&mut column[..len], spare);
                        for (part, row) in pair.chunks_exact_mut(row_len).enumerate() {
                            finish(&column[..len], part, row);
                        }
                    }
                }
            },
        );
    }
}

/// Fills `buffer` with the FFT inputs for the columns from `first` on.
#[pulp::with_simd(feed = imaging_kernels::simd::arch())]
#[inline(always)]
fn feed_with<S: Simd>(
    simd: S,
    feeds: &[Feed],
    coefficients: &[f32],
    span: [usize; 2],
    buffer: &mut [Complex32],
    pitch: usize,
) {
    let [first, columns] = span;
    for &(place, [(j, u), (k, v)]) in feeds {
        let mut line = read(&coefficients[j * columns..][first..columns]);
        let other = read(&coefficients[k * columns..][first..columns]);
        let (u, v) = (simd.splat_c32s(u), simd.splat_c32s(v));
        for (a, &b) in S::as_mut_simd_c32s(&mut line).0.iter_mut().zip(S::as_simd_c32s(&other).0) {
            *a = simd.mul_add_e_c32s(*a, u, simd.mul_e_c32s(b, v));
        }
        spread(line, &mut buffer[place..], pitch);
    }
}

/// The start of `row`, padded with zeros.
#[inline(always)]
fn read(row: &[f32]) -> Line {
    if let Some(&line) = row.first_chunk::<{ 2 * PAIRS }>() {
        return bytemuck::cast(line);
    }
    let mut padded = [0.0; 2 * PAIRS];
    padded[..row.len()].copy_from_slice(row);
    bytemuck::cast(padded)
}

#[inline(always)]
fn spread(line: Line, buffer: &mut [Complex32], pitch: usize) {
    for (pair, value) in line.iter().enumerate() {
        buffer[pair * pitch] = *value;
    }
}
