//! How masks look on the sensor, after the optics have moved and blurred them.

use imaging_kernels::vectorized;
use rayon::prelude::*;
use spi_core::{Result, Shape, Stack};
use std::f32::consts::{PI, SQRT_2, TAU};

/// A quantity that changes smoothly over the picture: the coefficients of its [`terms`].
pub(super) type Field = [f32; 6];
/// The rows and columns that the free-form kernel reaches on each side.
pub(super) const REACH: usize = 2;
pub(super) const KERNEL_SIDE: usize = 2 * REACH + 1;
/// Interpolation weights are tabulated for this many positions between two pixels, and this many blurs.
const PHASES: usize = 256;
const BLURS: usize = 5;
/// The most pixels of the stated masks, along one axis, that reach one pixel of the sensor.
const MOST_TAPS: usize = 32;

/// 1, u, v, u², uv and v², where u (down) and v (across) run from −1 to 1 along the longer side.
pub(super) fn terms(sensor: Shape, row: f32, column: f32) -> Field {
    let half = sensor.height.max(sensor.width) as f32 / 2.0;
    let (u, v) = (
        (row + 0.5 - sensor.height as f32 / 2.0) / half,
        (column + 0.5 - sensor.width as f32 / 2.0) / half,
    );
    [1.0, u, v, u * u, u * v, v * v]
}

#[inline(always)]
fn value(field: &Field, terms: &Field) -> f32 {
    field.iter().zip(terms).map(|(a, b)| a * b).sum()
}

/// The map from stated masks to those that a sensor sees. The two share their centre.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Optics {
    pub sensor: Shape,
    /// Sensor pixels along the side of a stated one.
    pub cell: f32,
    /// Whether the stated pixels are sharp squares, as mirrors are. Otherwise they are samples of
    /// masks that were smooth already.
    pub drawn: bool,
    /// How far the masks have moved down and right, in sensor pixels.
    pub shift: [Field; 2],
    /// The variance of a Gaussian blur, in square sensor pixels. Below zero it sharpens smooth masks.
    pub blur: Field,
    /// What a kernel applied after that adds to the identity; it sums to zero.
    pub kernel: [f32; KERNEL_SIDE * KERNEL_SIDE],
    /// The share of an open mask's light that passes a shut one.
    pub leak: f32,
}

impl Optics {
    /// Optics that only enlarge each stated pixel to `cell` sensor pixels.
    pub fn new(sensor: Shape, cell: f32, drawn: bool) -> Self {
        let (shift, blur, kernel) = Default::default();
        Self { sensor, cell, drawn, shift, blur, kernel, leak: 0.0 }
    }

    /// Moves the masks by `shift`, after turning them clockwise by `turn` degrees and enlarging
    /// them by `zoom`, about the centre.
    pub fn place(&mut self, shift: [f32; 2], turn: f32, zoom: f32) {
        let half = self.sensor.height.max(self.sensor.width) as f32 / 2.0;
        let (sin, cos) = turn.to_radians().sin_cos();
        let (a, b) = (cos / zoom, sin / zoom);
        self.shift = [
            [a * shift[0] - b * shift[1], half * (1.0 - a), half * b, 0.0, 0.0, 0.0],
            [a * shift[1] + b * shift[0], -half * b, half * (1.0 - a), 0.0, 0.0, 0.0],
        ];
    }

    /// The shift, turn and zoom that [`place`](Self::place) would take for the linear part of this.
    pub fn placement(&self) -> ([f32; 2], f32, f32) {
        let [down, right] = self.shift;
        let side = self.sensor.height.max(self.sensor.width) as f32;
        let (a, b) = (1.0 - (down[1] + right[2]) / side, (down[2] - right[1]) / side);
        let square = a * a + b * b;
        let shift = [(a * down[0] + b * right[0]) / square, (a * right[0] - b * down[0]) / square];
        (shift, b.atan2(a).to_degrees(), square.sqrt().recip())
    }

    /// Whether the two put the masks within a pixel or so of each other, all over the picture.
    pub fn is_near(&self, other: &Self) -> bool {
        let pairs = self.shift.as_flattened().iter().zip(other.shift.as_flattened());
        self.cell == other.cell && pairs.into_iter().all(|(own, other)| (own - other).abs() < 0.75)
    }

    /// The standard deviation of the blur in the middle of the picture; negative if it sharpens.
    pub fn blur_width(&self) -> f32 {
        let offset = |at: usize| at.abs_diff(REACH).pow(2) as f32;
        let taps = self.kernel.iter().enumerate();
        let spread: f32 =
            taps.map(|(k, tap)| tap * (offset(k / KERNEL_SIDE) + offset(k % KERNEL_SIDE))).sum();
        let variance = self.blur[0].max(self.least_blur()) + spread / 2.0;
        variance.abs().sqrt().copysign(variance)
    }

    /// Sharp squares cannot be sharpened, and samples only a little before their noise takes over.
    pub fn least_blur(&self) -> f32 {
        if self.drawn { 0.0 } else { -0.5 }
    }

    /// Where a sensor pixel with these `terms` looks at masks of size `stated`, in their pixels.
    #[inline(always)]
    fn source(&self, stated: Shape, pixel: [f32; 2], terms: &Field) -> [f32; 2] {
        let along = |axis: usize, sensor: usize, stated: usize| {
            let centred = pixel[axis] + 0.5 - sensor as f32 / 2.0 - value(&self.shift[axis], terms);
            centred / self.cell + stated as f32 / 2.0 - 0.5
        };
        [along(0, self.sensor.height, stated.height), along(1, self.sensor.width, stated.width)]
    }

    /// Whether masks of size `stated` say what this pixel sees. Nothing is known beyond their edge.
    pub fn covers(&self, stated: Shape, row: usize, column: usize) -> bool {
        let pixel = [row as f32, column as f32];
        let source = self.source(stated, pixel, &terms(self.sensor, pixel[0], pixel[1]));
        // A pixel whose middle is this far inside takes little light from outside.
        let margin = (0.4 + 0.5 * self.blur[0].max(0.0).sqrt()) / self.cell - 0.5;
        source
            .iter()
            .zip([stated.height, stated.width])
            .all(|(&at, len)| at >= margin && at <= len as f32 - 1.0 - margin)
    }

    /// The share of a stated pixel's value that reaches a sensor pixel `distance` sensor pixels away.
    fn weight(&self, distance: f32, variance: f32, radius: f32) -> f32 {
        if self.drawn {
            // The square, the pixel and the Gaussian, convolved: differences of a blurred ramp.
            let sigma = variance.max(1e-14).sqrt();
            let ramp = |x: f32| {
                let z = x / sigma;
                0.5 * x * libm::erfcf(-z / SQRT_2) + sigma * (-0.5 * z * z).exp() / TAU.sqrt()
            };
            let edge = |x: f32| ramp(x + 0.5) - ramp(x - 0.5);
            return edge(self.cell / 2.0 - distance.abs())
                - edge(-self.cell / 2.0 - distance.abs());
        }
        // The Gaussian's spectrum up to the samples' limit, under a window.
        const STEPS: usize = 48;
        let wave = |step: usize| {
            let cycles = (step as f32 + 0.5) / (2 * STEPS) as f32 / self.cell;
            (-2.0 * PI * PI * variance * cycles * cycles).exp() * (TAU * cycles * distance).cos()
        };
        let window = (1.0 - (distance / radius).powi(4)).max(0.0).powi(2);
        window * (0..STEPS).map(wave).sum::<f32>()
    }
}

/// [`Optics`], ready to draw any part of the sensor.
pub(super) struct Renderer<'a> {
    optics: &'a Optics,
    stated: &'a Stack,
    /// The value of an open mask.
    open: f32,
    /// Blurs × phases × taps; empty if the masks are seen as they are.
    weights: Vec<f32>,
    taps: usize,
    /// The least and the greatest variance.
    blurs: [f32; 2],
}

impl<'a> Renderer<'a> {
    pub fn new(optics: &'a Optics, stated: &'a Stack, open: f32) -> Self {
        let swing: f32 = optics.blur[1..].iter().map(|term| term.abs()).sum();
        let blurs =
            [-swing, swing].map(|change| (optics.blur[0] + change).max(optics.least_blur()));
        let spread = 3.5 * blurs[1].max(0.0).sqrt() / optics.cell;
        let radius = if optics.drawn { 0.5 + 0.5 / optics.cell + spread } else { spread.max(4.0) };
        let taps = (2 * radius.ceil() as usize).next_power_of_two().clamp(8, MOST_TAPS);
        let mut renderer = Self { optics, stated, open, weights: Vec::new(), taps, blurs };
        let unmoved =
            (optics.cell, optics.shift, optics.blur) == (1.0, Default::default(), Field::default());
        if unmoved && stated.shape().frame() == optics.sensor {
            return renderer;
        }
        renderer.weights = vec![0.0; if swing > 0.0 { BLURS } else { 1 } * PHASES * taps];
        renderer.weights.par_chunks_mut(taps).enumerate().for_each(|(row, weights)| {
            let variance =
                blurs[0] + (blurs[1] - blurs[0]) * (row / PHASES) as f32 / (BLURS - 1) as f32;
            for (tap, weight) in weights.iter_mut().enumerate() {
                let offset =
                    tap as f32 + 1.0 - (taps / 2) as f32 - (row % PHASES) as f32 / PHASES as f32;
                *weight =
                    optics.weight(offset * optics.cell, variance, (taps / 2) as f32 * optics.cell);
            }
            let total: f32 = weights.iter().sum();
            // Rounding must not open a shut mask.
            weights
                .iter_mut()
                .for_each(|w| *w = if w.abs() > 1e-5 * total { *w / total } else { 0.0 });
        });
        renderer
    }

    /// All masks on the whole sensor.
    pub fn masks(&self) -> Result<Stack> {
        const ROWS: usize = 16;
        let shape = Shape { frames: self.stated.shape().frames, ..self.optics.sensor };
        let mut masks = Stack::zeros(shape)?;
        let mut bands: Vec<Vec<&mut [f32]>> =
            (0..shape.height.div_ceil(ROWS)).map(|_| Vec::new()).collect();
        for mask in masks.data_mut().chunks_exact_mut(shape.frame_len()) {
            bands
                .iter_mut()
                .zip(mask.chunks_mut(ROWS * shape.width))
                .for_each(|(band, rows)| band.push(rows));
        }
        bands.into_par_iter().enumerate().for_each(|(number, band)| {
            let size = Shape::image(band[0].len() / shape.width, shape.width);
            let patch = self.patch([(number * ROWS) as isize, 0], size);
            band.into_iter()
                .zip(patch.chunks(size.len()))
                .for_each(|(to, from)| to.copy_from_slice(from));
        });
        Ok(masks)
    }

    /// All masks on the pixels of `size` from `corner` on. They continue their edges outwards.
    pub fn patch(&self, corner: [isize; 2], size: Shape) -> Vec<f32> {
        let Optics { kernel, leak, .. } = self.optics;
        let margin = if kernel.iter().any(|&tap| tap != 0.0) { REACH } else { 0 };
        let wide = Shape::video(
            self.stated.shape().frames,
            size.height + 2 * margin,
            size.width + 2 * margin,
        );
        let corner = corner.map(|at| at - margin as isize);
        let mut values = vec![0.0; wide.len()];
        vectorized!(match (self.weights.len(), self.taps) {
            (0, _) => self.copy(corner, wide, &mut values),
            (_, 8) => self.resample::<8>(corner, wide, &mut values),
            (_, 16) => self.resample::<16>(corner, wide, &mut values),
            _ => self.resample::<MOST_TAPS>(corner, wide, &mut values),
        });
        if margin > 0 {
            let rough = std::mem::replace(&mut values, vec![0.0; wide.frames * size.len()]);
            vectorized!(for (line, out) in values.chunks_exact_mut(size.width).enumerate() {
                let first = line / size.height * wide.frame_len() + line % size.height * wide.width;
                for (k, tap) in kernel.iter().enumerate() {
                    let (tap, from) = (
                        tap + f32::from(k == kernel.len() / 2),
                        &rough[first + k / KERNEL_SIDE * wide.width + k % KERNEL_SIDE..],
                    );
                    out.iter_mut().zip(from).for_each(|(out, from)| *out += tap * from);
                }
            });
        }
        values.iter_mut().for_each(|value| *value += leak * (self.open - *value));
        values
    }

    #[inline(always)]
    fn copy(&self, [top, left]: [isize; 2], size: Shape, out: &mut [f32]) {
        let Shape { height, width, .. } = self.stated.shape();
        for (line, out) in out.chunks_exact_mut(size.width).enumerate() {
            let row = inside(top + (line % size.height) as isize, height);
            let from = &self.stated.data()[(line / size.height * height + row) * width..][..width];
            out.iter_mut().zip(left..).for_each(|(out, column)| *out = from[inside(column, width)]);
        }
    }

    #[inline(always)]
    fn resample<const TAPS: usize>(&self, [top, left]: [isize; 2], size: Shape, out: &mut [f32]) {
        let (stated, table) = (self.stated.shape(), self.weights.as_chunks::<TAPS>().0);
        let masks: Vec<&[f32]> = self.stated.frames().collect();
        let mut products = vec![[0.0; TAPS]; masks.len()];
        for pixel in 0..size.frame_len() {
            let place = [
                (top + (pixel / size.width) as isize) as f32,
                (left + (pixel % size.width) as isize) as f32,
            ];
            let terms = terms(self.optics.sensor, place[0], place[1]);
            let share = (value(&self.optics.blur, &terms) - self.blurs[0])
                / (self.blurs[1] - self.blurs[0]).max(1e-9);
            let level = share.clamp(0.0, 0.999) * (table.len() / PHASES - 1) as f32;
            let source = self.optics.source(stated, place, &terms);
            let (mut first, mut weights) = ([0; 2], [[0.0; TAPS]; 2]);
            for axis in 0..2 {
                let steps = (source[axis].clamp(-1e6, 1e6) * PHASES as f32).round() as isize;
                let row = level as usize * PHASES + steps.rem_euclid(PHASES as isize) as usize;
                let (low, high) = (&table[row], &table[(row + PHASES).min(table.len() - 1)]);
                first[axis] = steps.div_euclid(PHASES as isize) + 1 - TAPS as isize / 2;
                weights[axis] =
                    std::array::from_fn(|tap| low[tap] + level.fract() * (high[tap] - low[tap]));
            }
            // Where each row that counts begins in a mask, and its weight.
            let (mut rows, mut count) = ([(0, 0.0); TAPS], 0);
            for (row, &weight) in (first[0]..).zip(&weights[0]) {
                rows[count] = (inside(row, stated.height) * stated.width, weight);
                count += usize::from(weight != 0.0);
            }
            let within = first[1] >= 0 && first[1] as usize + TAPS <= stated.width;
            for (mask, products) in masks.iter().zip(&mut products) {
                let mut sums = [0.0; TAPS];
                let mut add = |weight: f32, values: &[f32; TAPS]| {
                    (0..TAPS).for_each(|tap| sums[tap] += weight * values[tap]);
                };
                if within {
                    for &(start, weight) in &rows[..count] {
                        let line = &mask[start + first[1] as usize..];
                        add(weight, line.first_chunk().unwrap_or(&[0.0; TAPS]));
                    }
                } else {
                    for &(start, weight) in &rows[..count] {
                        let at = |tap| mask[start + inside(first[1] + tap as isize, stated.width)];
                        add(weight, &std::array::from_fn(at));
                    }
                }
                (0..TAPS).for_each(|tap| products[tap] = sums[tap] * weights[1][tap]);
            }
            // Inside the loop above, this sum would keep the compiler from using whole vectors.
            for (frame, products) in products.iter().enumerate() {
                out[frame * size.frame_len() + pixel] = products.iter().sum();
            }
        }
    }
}

#[inline(always)]
fn inside(at: isize, len: usize) -> usize {
    at.clamp(0, len as isize - 1) as usize
}
