//! The Wiener estimate by an eigendecomposition of A·C·Aᵀ = U·S·Uᵀ, which serves every noise level.

use super::blocks::Blocks;
use super::likelihood::{Energies, Likelihood};
use super::pool::{Pool, Value};
use super::prior::Cosines;
use crate::system::{MOST_ENTRIES, System};
use imaging_kernels::algebra::{Symmetric, combine_rows};
use imaging_kernels::simd::Aligned;
use imaging_kernels::vector;
use spi_core::{Dense, LinearOperator, Result, Shape, Stack};
use std::sync::Arc;

/// The largest block to decompose, and the most orthogonal patterns to search for blocks.
const LARGEST_BLOCK: usize = 1536;
const MOST_READINGS: usize = 4096;
/// Readings correlated less than this are so by rounding alone.
const UNRELATED: f32 = 1e-3;

#[derive(Debug, Clone)]
pub struct Factorised {
    model: Arc<Model>,
    cosines: Cosines,
    /// The readings, then the weights w = U·(S + r)⁻¹·Uᵀ·y, each with one more value for padding.
    padded: Aligned,
    slots: Aligned,
    projections: Aligned,
    gains: Aligned,
    weights: Aligned,
}

#[derive(Debug)]
struct Model {
    blocks: Blocks,
    /// 1 / S.
    clean_gains: Vec<f32>,
    synthesis: Synthesis,
    pool: Pool,
}

/// How C·Aᵀ·w is formed.
#[derive(Debug)]
enum Synthesis {
    /// Through the operator, and these gains on unscaled DCT coefficients.
    Operator(Arc<Vec<f32>>),
    /// From the DCT of C·Aᵀ·u for each eigenvector u. Patterns that are not orthogonal need it:
    /// rounding in w would swamp their picture.
    Table(Dense),
}

impl Factorised {
    /// `None` if the problem is too large.
    pub fn new(system: &mut System, variances: &[f32]) -> Result<Option<(Self, Likelihood)>> {
        let (count, pixels) = (system.readings, system.scene.len());
        let most = if system.is_orthogonal() { MOST_READINGS } else { LARGEST_BLOCK };
        if count > most || count * pixels > MOST_ENTRIES {
            return Ok(None);
        }
        let mut cosines = Cosines::new(system.scene)?;
        let decompose = if system.is_orthogonal() { by_blocks } else { as_a_whole };
        let Some((blocks, synthesis)) = decompose(system, &mut cosines, variances)? else {
            return Ok(None);
        };
        let values = &blocks.values;
        let value = |(&variance, place)| Value { place, variance, signal: variance };
        let kept = values.iter().zip(0..).map(value).filter(|value| value.variance.is_finite());
        let (pool, likelihood) = Pool::new(kept.collect());
        let clean_gains = values.iter().map(|value| value.recip()).collect();
        let slots = || Aligned::zeros(values.len());
        let (slots, projections, gains, weights) = (slots(), slots(), slots(), slots());
        let model = Arc::new(Model { blocks, clean_gains, synthesis, pool });
        let padded = Aligned::zeros(count + 1);
        let engine = Self { model, cosines, padded, slots, projections, gains, weights };
        Ok(Some((engine, likelihood)))
    }

    /// Projects `readings` on the eigenvectors.
    pub fn survey(&mut self, readings: &[f32]) -> Energies {
        let Model { blocks, clean_gains, synthesis, pool } = &*self.model;
        let padded = &mut *self.padded;
        padded[..readings.len()].copy_from_slice(readings);
        padded[readings.len()] = 0.0;
        self.slots
            .iter_mut()
            .zip(&blocks.readings)
            .for_each(|(slot, &k)| *slot = padded[k as usize]);
        // The weights for no noise cost little while the eigenvectors are in cache.
        let weights = matches!(synthesis, Synthesis::Operator(_)).then_some(&mut *self.weights);
        blocks.apply(Some(&self.slots), &mut self.projections, clean_gains, weights);
        pool.energies(&self.projections)
    }

    /// The estimate for the readings last surveyed.
    pub fn solve(&mut self, system: &mut System, ratio: f32, scene: &mut [f32]) -> Result<()> {
        let Model { blocks, synthesis, .. } = &*self.model;
        let (values, gains) = (&blocks.values, &mut *self.gains);
        match synthesis {
            Synthesis::Table(table) => {
                vector::update(gains, &self.projections, values, move |_, z, s| z / (s + ratio));
                let rank = table.reading_shape().len();
                table.adjoint(&gains[..rank], &mut self.cosines.coefficients, &mut [])?;
            }
            Synthesis::Operator(covariance) => {
                if ratio > 0.0 {
                    vector::update(gains, values, values, move |_, s, _| 1.0 / (s + ratio));
                    blocks.apply(None, &mut self.projections, gains, Some(&mut self.weights));
                }
                let padded = &mut *self.padded;
                self.weights
                    .iter()
                    .zip(&blocks.readings)
                    .for_each(|(&w, &k)| padded[k as usize] = w);
                system.adjoint(&padded[..system.readings], scene)?;
                self.cosines.analyse(scene)?;
                self.cosines.scale(covariance);
            }
        }
        self.cosines.synthesise(scene)
    }
}

type Parts = Option<(Blocks, Synthesis)>;

/// For orthogonal patterns: finds which readings are correlated, and decomposes each such group.
fn by_blocks(system: &mut System, cosines: &mut Cosines, variances: &[f32]) -> Result<Parts> {
    let covariance = cosines.table(variances, |variance, energy| variance / energy);
    let count = system.readings;
    let (mut unit, mut scene) = (vec![0.0; count], Aligned::zeros(system.scene.len()));
    let mut column = vec![0.0; count];
    // The lower triangle, row by row, and each reading's block so far, named by one of its members.
    let (mut lower, mut spreads) = (Vec::<Vec<f32>>::new(), Vec::new());
    let (mut labels, mut sizes): (Vec<usize>, _) = ((0..count).collect(), vec![1; count]);
    for i in 0..count {
        system.row(i, &mut unit, &mut scene)?;
        cosines.analyse(&scene)?;
        cosines.scale(&covariance);
        cosines.synthesise(&mut scene)?;
        system.forward(&scene, &mut column)?;
        spreads.push(column[i].max(0.0).sqrt());
        for j in 0..i {
            let (kept, joined) = (labels[j], labels[i]);
            if (column[j].abs() > UNRELATED * spreads[i] * spreads[j]) & (kept != joined) {
                let first = if joined == i { i } else { 0 };
                labels[first..=i]
                    .iter_mut()
                    .filter(|label| **label == joined)
                    .for_each(|label| *label = kept);
                sizes[kept] += sizes[joined];
            }
        }
        // The largest block keeps about the same share of the readings to the end.
        if sizes[labels[i]] > LARGEST_BLOCK.min(100 + LARGEST_BLOCK * i / count) {
            return Ok(None);
        }
        lower.push(column[..=i].to_vec());
    }
    let singles = (0..count).filter(|&i| sizes[labels[i]] == 1);
    let seen = |value: f32| if value > 0.0 { value } else { f32::INFINITY };
    let mut blocks = Blocks::new(singles.map(|i| (i, seen(lower[i][i]))), count);
    for label in (0..count).filter(|&i| labels[i] == i && sizes[i] > 1) {
        let members: Vec<usize> = (0..count).filter(|&i| labels[i] == label).collect();
        let entry = |i: usize, j: usize| lower[members[i.max(j)]][members[i.min(j)]].into();
        let Some(pairs) = Symmetric::from_fn(members.len(), &entry).eigen(1e-8) else {
            return Ok(None);
        };
        blocks.push(&members, &pairs, count);
    }
    Ok(Some((blocks, Synthesis::Operator(covariance))))
}

/// For any patterns: A·C·Aᵀ = B·Bᵀ in `f64`, where B holds their DCTs times the prior's spreads.
fn as_a_whole(system: &mut System, cosines: &mut Cosines, variances: &[f32]) -> Result<Parts> {
    let spreads = cosines.table(variances, |variance, energy| (variance / energy).sqrt());
    let (count, pixels) = (system.readings, system.scene.len());
    let mut rows = system.matrix()?;
    for row in rows.chunks_exact_mut(pixels) {
        cosines.analyse(row)?;
        vector::update(row, &cosines.coefficients, &spreads, |_, value, spread| value * spread);
    }
    let pairs = Symmetric::gram(&rows, pixels, true).eigen(1e-14);
    let Some(mut pairs) = pairs.filter(|pairs| !pairs.is_empty()) else { return Ok(None) };
    pairs.drain(..pairs.len().saturating_sub(pixels));
    combine_rows(&pairs, &mut rows, pixels);
    for row in rows.chunks_exact_mut(pixels) {
        vector::update(row, &spreads, &spreads, |value, spread, _| value * spread);
    }
    let table = Dense::new(Stack::new(Shape { frames: pairs.len(), ..system.scene }, rows)?)?;
    let mut blocks = Blocks::default();
    blocks.push(&(0..count).collect::<Vec<_>>(), &pairs, count);
    Ok(Some((blocks, Synthesis::Table(table))))
}
