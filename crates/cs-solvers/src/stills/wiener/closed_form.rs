//! The noiseless Wiener estimate in closed form, for the low-frequency corner of a separable basis.
//!
//! With a prior that is a product of one down and one across, the grid of coefficients has the
//! covariance (L ⊗ M)·(L ⊗ M)ᵀ, where L and M are triangular. Where every cell that was read has
//! those above it and to its left read too, Z = L⁻¹·Y·M⁻ᵀ on those cells needs no others. Its
//! entries are independent, so the estimate sets the rest to zero: four small matrix products.

use super::likelihood::Likelihood;
use super::pool::{Pool, Value};
use super::prior;
use imaging_kernels::algebra::Whitening;
use imaging_kernels::product::{Mirror, product};
use imaging_kernels::simd::Aligned;
use imaging_kernels::{parallel, pieces, vector};
use rayon::prelude::*;
use spi_core::Shape;
use spi_core::patterns::{self, Grid, Term, Waves};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct ClosedForm {
    model: Arc<Model>,
    /// Y, in which the cells that were not read stay zero; Z; and the product between steps.
    cells: Aligned,
    innovations: Aligned,
    halfway: Aligned,
}

#[derive(Debug)]
struct Model {
    /// Each reading's cell, or a spare one past the end for those in `combined`.
    places: Vec<u32>,
    /// Reading, cell and weight.
    combined: Vec<(usize, usize, f32)>,
    /// The cells read in each row, and the entries in each row of L⁻¹.
    lengths: Vec<usize>,
    triangle: Vec<usize>,
    /// 1 on the cells read.
    mask: Aligned,
    /// L⁻¹, M⁻ᵀ, and what turns Z into a picture from the left and from the right.
    whiten: [Aligned; 2],
    paint: [Aligned; 2],
    mirrors: [Mirror; 2],
    pool: Pool,
    likelihood: Likelihood,
}

impl ClosedForm {
    /// `None` unless the cells form a staircase once rows and columns are sorted by length.
    /// `variances` is the full prior, against which noise is judged.
    pub fn new(grid: &Grid, scene: Shape, count: usize, variances: &[f32]) -> Option<Self> {
        let Layout { orders, cells, lengths } = Layout::of(grid, scene, count)?;
        let (rows, width) = (lengths.len(), lengths[0].next_multiple_of(16));
        let (down, across) = parallel::join(
            scene.len(),
            || Axis::new(&grid.down, &orders[0], scene.height, rows),
            || Axis::new(&grid.across, &orders[1], scene.width, width),
        );
        let (down, across) = (down?, across?);
        let (mut places, mut combined) = (vec![(rows * width) as u32; count], Vec::new());
        for (&Term { reading, weight, .. }, [i, j]) in grid.terms.iter().zip(cells) {
            if weight == 1.0 {
                places[reading as usize] = (i * width + j) as u32;
            } else {
                combined.push((reading as usize, i * width + j, weight));
            }
        }
        let (mut halfway, mut expected) =
            (Aligned::zeros(rows * scene.width.max(width)), vec![0.0; rows * width]);
        let wide = &mut halfway[..rows * scene.width];
        product((&down.reach, None), variances, wide, scene.width, Mirror::Plain);
        let reach = transposed(&across.reach, scene.width);
        product((wide, None), &reach, &mut expected, width, Mirror::Plain);
        let (mut mask, mut values) = (Aligned::zeros(rows * width), Vec::with_capacity(count));
        for (i, j) in (0..rows).flat_map(|i| (0..lengths[i]).map(move |j| (i, j))) {
            let (place, noise) = (i * width + j, down.noise[i] * across.noise[j]);
            mask[place] = 1.0;
            values.push(Value {
                place: place as u32,
                variance: expected[place],
                signal: expected[place] / noise,
            });
        }
        let (pool, likelihood) = Pool::new(values);
        let model = Model {
            whiten: [down.whiten, transposed(&across.whiten, width)],
            paint: [transposed(&down.paint, scene.height), across.paint],
            mirrors: [(down.mirrored, Mirror::LeftColumns), (across.mirrored, Mirror::RightRows)]
                .map(|(mirrored, mirror)| if mirrored { mirror } else { Mirror::Plain }),
            triangle: (1..=rows).collect(),
            places,
            combined,
            lengths,
            mask,
            pool,
            likelihood,
        };
        let (cells, innovations) = (Aligned::zeros(rows * width + 1), Aligned::zeros(rows * width));
        Some(Self { model: Arc::new(model), cells, innovations, halfway })
    }

    /// Finds Z for `readings`.
    pub fn whiten(&mut self, readings: &[f32]) {
        let Model { places, combined, lengths, triangle, mask, whiten, .. } = &*self.model;
        let (cells, width) = (&mut *self.cells, mask.len() / lengths.len());
        combined.iter().for_each(|&(_, cell, _)| cells[cell] = 0.0);
        places.iter().zip(readings).for_each(|(&place, &reading)| cells[place as usize] = reading);
        combined
            .iter()
            .for_each(|&(reading, cell, weight)| cells[cell] += weight * readings[reading]);
        let halfway = &mut self.halfway[..mask.len()];
        product((cells, Some(lengths)), &whiten[1], halfway, width, Mirror::Plain);
        product((&whiten[0], Some(triangle)), halfway, &mut self.innovations, width, Mirror::Plain);
        vector::update(&mut self.innovations, mask, mask, |z, read, _| z * read);
    }

    /// Whether noise makes the readings last whitened e^`proof` times likelier.
    pub fn suspects_noise(&self, proof: f32) -> bool {
        self.model.likelihood.estimate(&self.model.pool.energies(&self.innovations), proof) > 0.0
    }

    /// The estimate for the readings last whitened.
    pub fn paint(&mut self, scene: &mut [f32]) {
        let Model { lengths, paint, mirrors, .. } = &*self.model;
        let width = scene.len() / (paint[0].len() / lengths.len());
        let halfway = &mut self.halfway[..lengths.len() * width];
        product((&self.innovations, Some(lengths)), &paint[1], halfway, width, mirrors[1]);
        product((&paint[0], None), halfway, scene, width, mirrors[0]);
    }
}

/// The cells that were read, with rows and columns sorted from the longest.
struct Layout {
    /// The wave of each row, and of each column.
    orders: [Vec<usize>; 2],
    /// Each term's row and column.
    cells: Vec<[usize; 2]>,
    lengths: Vec<usize>,
}

impl Layout {
    fn of(grid: &Grid, scene: Shape, count: usize) -> Option<Self> {
        let waves = [grid.down.len() / scene.height, grid.across.len() / scene.width];
        let inside = |term: &Term| {
            (term.reading as usize) < count
                && (0..2).all(|axis| (term.cell[axis] as usize) < waves[axis])
        };
        if grid.terms.is_empty() || !grid.terms.iter().all(inside) {
            return None;
        }
        let (mut read, mut counts) =
            (vec![false; waves[0] * waves[1]], waves.map(|len| vec![0; len]));
        for [i, j] in grid.terms.iter().map(|term| term.cell.map(|wave| wave as usize)) {
            if !std::mem::replace(&mut read[i * waves[1] + j], true) {
                counts[0][i] += 1;
                counts[1][j] += 1;
            }
        }
        let orders = counts.each_ref().map(|counts| {
            let mut order: Vec<usize> =
                (0..counts.len()).filter(|&wave| counts[wave] > 0).collect();
            order.sort_by_key(|&wave| std::cmp::Reverse(counts[wave]));
            order
        });
        let ranks = [0, 1].map(|axis| {
            let mut ranks = vec![0; waves[axis]];
            orders[axis].iter().enumerate().for_each(|(rank, &wave)| ranks[wave] = rank);
            ranks
        });
        let lengths: Vec<usize> = orders[0].iter().map(|&wave| counts[0][wave]).collect();
        let cell = |term: &Term| {
            let [i, j] = [0, 1].map(|axis| ranks[axis][term.cell[axis] as usize]);
            // What a combination leaves unknown is taken for zero, which will do only at the edge.
            let edge = j + 2 >= lengths[i] || i + 2 >= counts[1][term.cell[1] as usize];
            (j < lengths[i] && (term.weight == 1.0 || edge)).then_some([i, j])
        };
        let cells = grid.terms.iter().map(cell).collect::<Option<_>>()?;
        // The free mean needs the flat pattern to come first.
        (orders[0][0] == 0 && orders[1][0] == 0).then_some(Self { orders, cells, lengths })
    }
}

/// One axis's matrices, with a row for each wave and zeros up to a padded count.
struct Axis {
    /// L⁻¹.
    whiten: Aligned,
    /// The covariance of each innovation with each sample.
    paint: Aligned,
    /// The square of each innovation's share of each orthonormal cosine.
    reach: Aligned,
    /// Each innovation's variance under white noise of variance 1.
    noise: Vec<f32>,
    /// Whether the waves are even and odd in turn. The prior is symmetric, so the innovations are too.
    mirrored: bool,
}

impl Axis {
    fn new(waves: &[f32], order: &[usize], len: usize, padded: usize) -> Option<Self> {
        let count = order.len();
        if count > len {
            return None;
        }
        let dct = patterns::Axis::new(Waves::Cosine, len, len);
        let mut scratch = vec![0.0; dct.scratch_len(count)];
        let spreads: Vec<f32> = (0..len).map(|k| prior::along_axis(k, len, count).sqrt()).collect();
        let gains: Vec<f32> =
            (0..len).map(|k| spreads[k] / Waves::Cosine.energy(k, len).sqrt()).collect();
        // B holds each wave's DCT times the prior's spreads, so that L·Lᵀ = B·Bᵀ.
        let (mut reach, mut paint) = (Aligned::zeros(padded * len), Aligned::zeros(padded * len));
        let (shares, spare) = (&mut reach[..count * len], &mut paint[..count * len]);
        let mut rows = Aligned::zeros(count * len);
        pieces::each_row(&mut rows, len, |k, row| {
            row.copy_from_slice(&waves[order[k] * len..][..len])
        });
        transpose(&rows, len, spare);
        dct.analyse(spare, &mut rows, &mut scratch);
        pieces::each_row(&mut rows, len, |_, row| vector::multiply(row, &gains));
        // The prior spans few decades over the waves that are read, so single precision is enough.
        let (gram, mut whiten) = (&mut shares[..count * count], Aligned::zeros(padded * padded));
        transpose(&rows, len, spare);
        product((&rows, None), spare, gram, count, Mirror::Plain);
        Whitening::new(count).invert_factor(gram, &mut whiten[..count * count])?;
        let inverse = &mut spare[..count * count];
        transpose(&whiten[..count * count], count, inverse);
        pieces::each_row(&mut whiten[..count * padded], padded, |k, row| {
            row[..count].copy_from_slice(&inverse[k * count..][..count]);
            row[count..].fill(0.0);
        });
        let noise = inverse.chunks_exact(count).map(|row| vector::dot(row, row) as f32).collect();
        product((inverse, Some(&Vec::from_iter(1..=count))), &rows, shares, len, Mirror::Plain);
        pieces::each_row(spare, len, |k, row| {
            vector::update(row, &shares[k * len..], &gains, |_, share, gain| share * gain);
        });
        transpose(spare, len, &mut rows);
        dct.synthesise(&rows, spare, &mut scratch);
        pieces::each_row(shares, len, |_, row| {
            vector::update(row, &spreads, &spreads, |share, spread, _| (share / spread).powi(2));
        });
        let mirrored = order.iter().zip([1.0, -1.0].iter().cycle()).all(|(&wave, sign)| {
            let wave = &waves[wave * len..][..len];
            let slack = 1e-6 * vector::rms(wave);
            wave.iter().zip(wave.iter().rev()).all(|(a, b)| (a - sign * b).abs() <= slack)
        });
        Some(Self { whiten, paint, reach, noise, mirrored })
    }
}

fn transposed(matrix: &[f32], width: usize) -> Aligned {
    let mut result = Aligned::zeros(matrix.len());
    transpose(matrix, width, &mut result);
    result
}

fn transpose(matrix: &[f32], width: usize, result: &mut [f32]) {
    let height = matrix.len() / width;
    // A strip takes one cache line from each row.
    let strips = result.par_chunks_mut(16 * height).enumerate();
    parallel::for_each(matrix.len(), strips, |(strip, rows)| {
        for (i, line) in matrix[16 * strip..].chunks(width).enumerate() {
            rows[i..].iter_mut().step_by(height).zip(line).for_each(|(to, &value)| *to = value);
        }
    });
}
