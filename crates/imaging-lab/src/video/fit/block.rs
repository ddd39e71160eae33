//! One block of a snapshot, explained as masks × a smooth scene.
//!
//! The scene is a few polynomials in space times a few cosines in time. What they leave is mostly
//! the scene's texture, which has nothing to do with the masks; an error in the masks adds a part
//! that has. Everything is high-passed first, which makes texture nearly white.

use super::super::optics::{Field, KERNEL_SIDE, REACH};
use imaging_kernels::{vector, vectorized};
use std::f32::consts::PI;

/// The ways in which the masks may be wrong, each of which changes the readings by one column of
/// the Jacobian. A column for each part of the exposure follows, and then the kernel's taps.
pub const DOWN: usize = 0;
pub const RIGHT: usize = 1;
pub const BLUR: usize = 2;
pub const LEAK: usize = 3;
pub const BLACK: usize = 4;
pub const LIGHT: usize = 5;

/// The pixels around a block that its masks must cover: one for the high pass, and the kernel's reach.
pub const MARGIN: usize = 1 + REACH;
/// The high pass takes this share of each of its four neighbours from a pixel.
const NEIGHBOUR: f32 = 0.2;
/// Values after a block's pixels that record the coefficients of a fit, and their scale.
const TAIL: usize = 24;
const TRACE: f32 = 1e-3;
/// First and second differences, as the weights of the pixels one and two away.
const SLOPE: [f32; 2] = [0.85, -0.22];
const CURVE: [f32; 2] = [4.0 / 3.0, -1.0 / 12.0];
/// The six polynomials of up to second degree, and the three ways in which a 2×2 mosaic alternates.
const POLYNOMIALS: usize = 6;
const SITES: usize = 3;

/// Cosine number `mode` over the exposure, at `time` from 0 to 1.
pub fn cosine(mode: usize, time: f32) -> f32 {
    (PI * mode as f32 * time).cos()
}

/// What all blocks of one fit share.
pub struct Layout {
    pub side: usize,
    /// The polynomials and the mosaic's signs, on the block and one pixel around it.
    shapes: Vec<Vec<f32>>,
    /// The scene's terms, as a cosine and a shape; the mosaic's come last.
    terms: Vec<[usize; 2]>,
}

/// The masks of one block, and how the exposure's parts make up its light.
pub struct Masks<'a> {
    /// For each part, its masks on the block and its [`MARGIN`].
    pub parts: &'a [f32],
    /// Masks like these that cannot have made the block; if empty, these turned by half a turn.
    pub decoys: &'a [f32],
    /// Each part's light, and the middle of its time.
    pub light: &'a [f32],
    pub times: &'a [f32],
    /// Σₜ maskₜ if all were open.
    pub open: f32,
}

/// How well a block's masks explain its readings, and how that would change with them.
pub struct Block {
    /// Where it lies in the picture.
    pub place: Field,
    /// The sum of the squared residuals, and its degrees of freedom.
    pub residual: f64,
    pub freedom: f64,
    /// A variance that stands for rounding, so that a perfect block has a finite weight.
    pub floor: f64,
    /// The residual's variance without any masks, and with the decoys.
    pub plain: f64,
    pub decoy: f64,
    /// How strongly the masks' sum shows in the readings: 1 if as the light asks, and 0 if not at all.
    pub imprint: f64,
    /// What a mosaic explains, over the residual's variance.
    pub mosaic: f64,
    /// The first two cosines' share of the brightness.
    pub trend: [f32; 2],
    /// JᵀJ and Jᵀr, for the Jacobian J with the scene's freedom taken out.
    pub gram: Vec<f32>,
    pub moments: Vec<f32>,
}

impl Block {
    /// The logarithm of the variance of a `residual`, which is what the fit minimises: each block
    /// then counts by how well it can be explained at all.
    pub fn cost(&self, residual: f64) -> f64 {
        (residual.max(0.0) / self.freedom + self.floor).ln()
    }
}

impl Layout {
    /// For blocks of `side` pixels. Masks whose sum is `constant` show only in what moves, so the
    /// scene then gets more freedom in time.
    pub fn new(side: usize, constant: bool) -> Self {
        let shape = |number: usize| {
            let value = |at: usize| {
                let (row, column) = (at / (side + 2), at % (side + 2));
                let [u, v] = [row, column].map(|at| (2 * at) as f32 / (side + 1) as f32 - 1.0);
                let [down, across] = [row, column].map(|at| if at % 2 == 0 { 1.0 } else { -1.0 });
                [1.0, u, v, u * u - 0.3, u * v, v * v - 0.3, down, across, down * across][number]
            };
            (0..(side + 2).pow(2)).map(value).collect()
        };
        let counts: &[usize] = if constant { &[6, 6, 3, 1] } else { &[6, 3, 1] };
        let terms = counts
            .iter()
            .enumerate()
            .flat_map(|(mode, &count)| (0..count).map(move |shape| [mode, shape]));
        let terms =
            terms.chain((POLYNOMIALS..POLYNOMIALS + SITES).map(|shape| [0, shape])).collect();
        Self { side, shapes: (0..POLYNOMIALS + SITES).map(shape).collect(), terms }
    }

    /// Fits the block whose `readings`, with one pixel around it, are NaN where they are missing.
    /// The Jacobian gets its first `columns` columns. `None` if too little is there, or all is black.
    pub fn fit(
        &self,
        place: Field,
        readings: &[f32],
        masks: &Masks,
        columns: usize,
    ) -> Option<Block> {
        vectorized!(self.fit_inline(place, readings, masks, columns))
    }

    #[inline(always)]
    fn fit_inline(
        &self,
        place: Field,
        readings: &[f32],
        masks: &Masks,
        columns: usize,
    ) -> Option<Block> {
        let (pixels, wide) = (self.side.pow(2), self.side + 2 * MARGIN);
        let len = pixels + TAIL;
        let mut target = vec![0.0; len];
        self.high_pass(readings, &vec![1.0; pixels], &mut target);
        let present: Vec<f32> =
            target[..pixels].iter().map(|value| f32::from(!value.is_nan())).collect();
        let count = present.iter().sum::<f32>();
        let known = readings.iter().map(|value| if value.is_nan() { 0.0 } else { value.abs() });
        let unit = known.fold(0.0, f32::max);
        if count < (3 * self.terms.len()) as f32 || !unit.is_normal() {
            return None;
        }
        target
            .iter_mut()
            .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value / unit });

        let mode = |parts: &[f32], mode: usize| {
            let mut sum = vec![0.0; wide * wide];
            for ((part, light), &time) in
                parts.chunks_exact(sum.len()).zip(masks.light).zip(masks.times)
            {
                let gain = light * cosine(mode, time) / masks.open;
                sum.iter_mut().zip(part).for_each(|(sum, value)| *sum += gain * value);
            }
            sum
        };
        let last = self.terms.iter().map(|term| term[0]).max()?;
        let modes_of = |parts| -> Vec<Vec<f32>> { (0..=last).map(|k| mode(parts, k)).collect() };
        let modes = modes_of(masks.parts);
        let squares = |values: &[f32]| {
            f64::from(vector::lane_sum(&values[..pixels], &values[..pixels], |a, b| a * b))
                * f64::from(unit).powi(2)
        };
        let variance = |modes: &[Vec<f32>]| {
            // A closure does not inherit the instruction set.
            let (basis, rank) = vectorized!(self.basis(modes, &present));
            let mut rest = target.clone();
            vector::remove_components(&mut rest, &basis);
            squares(&rest) / f64::from(count - rank)
        };
        let decoys = match masks.decoys {
            [] => modes.iter().map(|mode| mode.iter().rev().copied().collect()).collect(),
            decoys => modes_of(decoys),
        };
        let (plain, decoy) = (variance(&[vec![1.0; wide * wide]]), variance(&decoys));

        let imprint = self.imprint(&modes[0], &target[..pixels], &present);

        let (basis, rank) = self.basis(&modes, &present);
        let (smooth, sites) = basis.split_at(basis.len() - SITES * len);
        vector::remove_components(&mut target, smooth);
        let before = squares(&target);
        vector::remove_components(&mut target, sites);
        let (residual, freedom, floor) =
            (squares(&target), f64::from(count - rank), (3e-4 * f64::from(unit)).powi(2));
        let coefficient = |term: usize| -target[pixels + term] / TRACE;
        let mut scene = vec![vec![0.0; readings.len()]; modes.len()];
        for (term, &[mode, shape]) in self.terms.iter().enumerate() {
            scene[mode]
                .iter_mut()
                .zip(&self.shapes[shape])
                .for_each(|(sum, value)| *sum += coefficient(term) * value);
        }
        let level = |mode: usize| {
            self.terms.iter().position(|&term| term == [mode, 0]).map_or(0.0, coefficient)
        };

        let (mut jacobian, mut change) = (vec![0.0; columns * len], vec![0.0; readings.len()]);
        for (number, column) in jacobian.chunks_exact_mut(len).enumerate() {
            self.change(number, masks, &modes, &scene, &mut change);
            self.high_pass(&change, &present, column);
            vector::remove_components(column, &basis);
        }
        // The black level is in the readings' own units, and all else in those of the block.
        let scale = |column: usize| if column == BLACK { 1.0 } else { unit };
        let own = |column: usize| &jacobian[column * len..][..pixels];
        let mut gram = vec![0.0; columns * columns];
        for (i, j) in (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            gram[i * columns + j] =
                scale(i) * scale(j) * vector::lane_sum(own(i), own(j), |a, b| a * b);
            gram[j * columns + i] = gram[i * columns + j];
        }
        let moments = (0..columns)
            .map(|i| scale(i) * unit * vector::lane_sum(own(i), &target[..pixels], |a, b| a * b))
            .collect();
        let mosaic = (before - residual) / (residual / freedom + floor);
        Some(Block {
            place,
            residual,
            freedom,
            floor,
            plain,
            decoy,
            imprint,
            mosaic,
            trend: [1, 2].map(|mode| level(mode) / level(0)),
            gram,
            moments,
        })
    }

    /// The slope of the high-passed readings against the masks' `sum`, each relative to its mean.
    #[inline(always)]
    fn imprint(&self, sum: &[f32], target: &[f32], present: &[f32]) -> f64 {
        let (mut wide, mut fine) = (vec![0.0; self.shapes[0].len()], vec![0.0; target.len()]);
        self.add_product(sum, [0, 0], 1.0, &self.shapes[0], &mut wide);
        self.high_pass(&wide, present, &mut fine);
        let [light, open, count] = [target, &fine, present].map(vector::sum);
        let [shared, own] = [target, &fine].map(|values| vector::dot(values, &fine) / open);
        (shared / light - 1.0 / count) / (own / open - 1.0 / count)
    }

    /// The readings of the scene's terms through `modes`, made orthonormal, and how many count.
    #[inline(always)]
    fn basis(&self, modes: &[Vec<f32>], present: &[f32]) -> (Vec<f32>, f32) {
        let len = present.len() + TAIL;
        let (mut basis, mut product) =
            (vec![0.0; self.terms.len() * len], vec![0.0; self.shapes[0].len()]);
        for (term, (vector, &[mode, shape])) in
            basis.chunks_exact_mut(len).zip(&self.terms).enumerate()
        {
            if let Some(mode) = modes.get(mode) {
                product.fill(0.0);
                self.add_product(mode, [0, 0], 1.0, &self.shapes[shape], &mut product);
                self.high_pass(&product, present, vector);
                vector[present.len() + term] = TRACE;
            }
        }
        vector::orthonormalise(&mut basis, len);
        let rank = basis
            .chunks_exact(len)
            .map(|vector| {
                vector::lane_sum(&vector[..present.len()], &vector[..present.len()], |a, b| a * b)
            })
            .sum();
        (basis, rank)
    }

    /// Writes how the readings change with the error that has this `column` of the Jacobian.
    #[inline(always)]
    fn change(
        &self,
        column: usize,
        masks: &Masks,
        modes: &[Vec<f32>],
        scene: &[Vec<f32>],
        out: &mut [f32],
    ) {
        out.fill(f32::from(column == BLACK));
        let mut taps = [([0, 0], 0.0); 9];
        let arms = |axis: usize, [near, far]: [f32; 2], sign: f32| {
            [(-1, near), (-2, far), (1, sign * near), (2, sign * far)]
                .map(|(step, gain)| (if axis == DOWN { [step, 0] } else { [0, step] }, gain))
        };
        match column {
            DOWN | RIGHT => taps[..4].copy_from_slice(&arms(column, SLOPE, -1.0)),
            BLUR => {
                let half = CURVE.map(|gain| gain / 2.0);
                taps[..8].copy_from_slice(
                    [arms(DOWN, half, 1.0), arms(RIGHT, half, 1.0)].as_flattened(),
                );
            }
            LEAK => out.copy_from_slice(&scene[0]),
            BLACK => {}
            _ if column - LIGHT < masks.light.len() => {
                let (part, len) = (column - LIGHT, modes[0].len());
                self.add_product(
                    &masks.parts[part * len..][..len],
                    [0, 0],
                    masks.light[part] / masks.open,
                    &scene[0],
                    out,
                );
            }
            _ => {
                let tap = column - LIGHT - masks.light.len();
                taps[0] = (
                    [tap / KERNEL_SIDE, tap % KERNEL_SIDE].map(|at| at as isize - REACH as isize),
                    1.0,
                );
            }
        }
        // A tap in the middle only scales the scene, so the fit takes it out anyway.
        for (offset, gain) in taps.into_iter().filter(|tap| tap.1 != 0.0) {
            modes
                .iter()
                .zip(scene)
                .for_each(|(mode, scene)| self.add_product(mode, offset, gain, scene, out));
        }
    }

    /// Adds `gain` × `wide`, read `offset` pixels away, × `factor` to `out`. The first covers the
    /// whole margin, and the others one pixel of it.
    #[inline(always)]
    fn add_product(
        &self,
        wide: &[f32],
        offset: [isize; 2],
        gain: f32,
        factor: &[f32],
        out: &mut [f32],
    ) {
        let (width, [top, left]) = (self.side + 2, offset.map(|by| REACH.wrapping_add_signed(by)));
        let lines = wide.chunks_exact(self.side + 2 * MARGIN).skip(top);
        for ((out, factor), line) in
            out.chunks_exact_mut(width).zip(factor.chunks_exact(width)).zip(lines)
        {
            for ((out, factor), value) in out.iter_mut().zip(factor).zip(&line[left..]) {
                *out += gain * factor * value;
            }
        }
    }

    /// Writes the high pass of `values`, which have one pixel around the block, times `present`.
    #[inline(always)]
    fn high_pass(&self, values: &[f32], present: &[f32], out: &mut [f32]) {
        let (side, width) = (self.side, self.side + 2);
        for (row, (out, present)) in
            out.chunks_exact_mut(side).zip(present.chunks_exact(side)).enumerate()
        {
            let [above, left, here, right, below] = [1, width, width + 1, width + 2, 2 * width + 1]
                .map(|at| &values[row * width + at..][..side]);
            for i in 0..side {
                out[i] =
                    present[i] * (here[i] - NEIGHBOUR * (above[i] + left[i] + right[i] + below[i]));
            }
        }
    }
}
