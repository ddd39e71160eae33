//! A matrix of ±1 at one bit an entry, which multiplies vectors by table look-up.
//!
//! Four neighbouring inputs have 16 signed sums. Those are tabulated once for all rows, as in the
//! "Four Russians" method (Arlazarov et al. 1970), so that half a byte of a row picks its share of
//! the product. The sums are rounded to 21 bits and cut into three digits, since one AVX2 instruction
//! looks up 32 bytes. All instruction sets give the same bits.

use imaging_kernels::{parallel, simd, vectorized};
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Rows whose bytes lie side by side, and the rows of one task.
const GROUP: usize = 32;
const BLOCK: usize = 4 * GROUP;
/// Bytes of a row whose inputs share one scale, and whose tables stay in the first-level cache.
const TILE: usize = 64;
/// Bits in a digit. Two digits add up within a byte.
const DIGIT: u32 = 7;
/// Added to each sum, so that none is negative.
const BIAS: i32 = 1 << (3 * DIGIT - 1);

/// The same byte of each row of a group. Bit k stands for its input k, and is set for −1.
type Line = [u8; GROUP];
/// For the low and the high half of a byte: each digit of the 16 sums.
type Table = [[[u8; 16]; 3]; 2];
/// The sums of a group's even rows, and of its odd ones.
type Sums = [[i32; GROUP / 2]; 2];

/// The tables of a tile, and what their whole numbers count in: 0 if its inputs are all 0.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Tables {
    tables: [Table; TILE],
    unit: f32,
}

#[derive(Debug)]
pub(super) struct Signs {
    rows: usize,
    columns: usize,
    /// Block by block, tile by tile, group by group: in the order in which a product reads them.
    lines: Vec<Line>,
}

impl Signs {
    /// The matrix whose row r is −1 where `fill(r, row)` writes `negative`; `None` if `fill` fails.
    pub fn pack(
        [rows, columns]: [usize; 2],
        negative: f32,
        fill: impl Fn(usize, &mut [f32]) -> bool + Sync,
    ) -> Option<Self> {
        let failed = AtomicBool::new(false);
        let signs = Self::by_blocks(rows, columns, |first, block| {
            let mut values = vec![0.0; columns.next_multiple_of(8 * TILE)];
            let mut bytes = vec![0; values.len() / 8];
            for row in first..rows.min(first + BLOCK) {
                if failed.load(Relaxed) || !fill(row, &mut values[..columns]) {
                    return failed.store(true, Relaxed);
                }
                let words = bytes.as_chunks_mut().0.iter_mut().zip(values.as_chunks::<32>().0);
                vectorized!(for (word, values) in words {
                    let bits = (0..32).map(|k| u32::from(values[k] == negative) << k);
                    *word = bits.fold(0, |word, bit| word | bit).to_le_bytes();
                });
                let tiles = tiles(block.len(), columns, (row - first) / GROUP);
                for (tile, bytes) in tiles.zip(bytes.chunks(TILE)) {
                    let lines = block[tile].iter_mut().zip(bytes);
                    lines.for_each(|(line, &byte)| line[row % GROUP] = byte);
                }
            }
        });
        (!failed.into_inner()).then_some(signs)
    }

    /// The matrix whose blocks `fill(first row, lines)` writes.
    fn by_blocks(rows: usize, columns: usize, fill: impl Fn(usize, &mut [Line]) + Sync) -> Self {
        let bytes = columns.div_ceil(8);
        let mut lines = bytemuck::zeroed_vec(rows.div_ceil(GROUP) * bytes);
        let blocks = lines.par_chunks_mut(BLOCK / GROUP * bytes).enumerate();
        parallel::for_each(rows.saturating_mul(bytes), blocks, |(k, block)| fill(k * BLOCK, block));
        Self { rows, columns, lines }
    }

    fn block(&self, first: usize) -> &[Line] {
        let bytes = self.columns.div_ceil(8);
        let rest = &self.lines[first / GROUP * bytes..];
        &rest[..rest.len().min(BLOCK / GROUP * bytes)]
    }

    pub fn transposed(&self) -> Self {
        Self::by_blocks(self.columns, self.rows, |first, block| {
            let wanted = first / 8..self.columns.min(first + BLOCK).div_ceil(8);
            for top in (0..self.rows).step_by(GROUP) {
                let source = self.block(top - top % BLOCK);
                let start = place(source.len(), self.columns, top % BLOCK / GROUP, wanted.start);
                for (k, line) in source[start..][..wanted.len()].iter().enumerate() {
                    let to = place(block.len(), self.rows, 8 * k / GROUP, top / 8);
                    let squares = line.as_chunks().0.iter().take((self.rows - top).div_ceil(8));
                    for (line, &square) in block[to..].iter_mut().zip(squares) {
                        line.as_chunks_mut().0[k % (GROUP / 8)] = transposed(square);
                    }
                }
            }
        })
    }

    /// Values of scratch space for a product.
    pub fn scratch_len(&self) -> usize {
        self.columns.div_ceil(8 * TILE) * size_of::<Tables>() / size_of::<f32>()
    }

    /// Overwrites `out` with `offset` + `gain` × this matrix × `inputs`.
    pub fn multiply(
        &self,
        inputs: &[f32],
        [offset, gain]: [f64; 2],
        out: &mut [f32],
        scratch: &mut [f32],
    ) {
        let tables: &mut [Tables] = bytemuck::cast_slice_mut(&mut scratch[..self.scratch_len()]);
        let pieces = tables.par_iter_mut().zip(inputs.par_chunks(8 * TILE));
        parallel::for_each(parallel::short_job(8 * inputs.len()), pieces, |(tables, inputs)| {
            vectorized!(tables.fill(inputs))
        });
        let work = parallel::short_job(4 * self.lines.len());
        parallel::for_each(work, out.par_chunks_mut(BLOCK).enumerate(), |(k, out)| {
            let block = self.block(k * BLOCK);
            let totals = match simd::arch() {
                #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
                pulp::Arch::V3(simd) => x86::totals(simd, block, self.columns, tables),
                #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
                pulp::Arch::V4(simd) => x86::totals(*simd, block, self.columns, tables),
                _ => totals(block, self.columns, tables, look_up),
            };
            for (row, value) in out.iter_mut().enumerate() {
                *value = (offset + gain * totals[row / GROUP][row % 2][row % GROUP / 2]) as f32;
            }
        });
    }
}

/// Where `group` has this `byte`, in a block of `len` lines of a matrix with so many `columns`.
#[inline(always)]
fn place(len: usize, columns: usize, group: usize, byte: usize) -> usize {
    let (bytes, tile) = (columns.div_ceil(8), byte - byte % TILE);
    tile * (len / bytes) + group * TILE.min(bytes - tile) + byte % TILE
}

/// The places of each tile of `group`.
fn tiles(len: usize, columns: usize, group: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let bytes = columns.div_ceil(8);
    (0..bytes).step_by(TILE).map(move |byte| {
        let start = place(len, columns, group, byte);
        start..start + TILE.min(bytes - byte)
    })
}

/// Transposes 8×8 bits by swapping ever larger squares (Warren 2012, section 7-3).
fn transposed(square: [u8; 8]) -> [u8; 8] {
    let steps = [(7, 0x00AA_00AA_00AA_00AA), (14, 0x0000_CCCC_0000_CCCC), (28, 0xF0F0_F0F0)];
    let swap = |bits: u64, (shift, mask): (u32, u64)| {
        let change = (bits ^ bits >> shift) & mask;
        bits ^ change ^ change << shift
    };
    steps.into_iter().fold(u64::from_le_bytes(square), swap).to_le_bytes()
}

impl Tables {
    #[inline(always)]
    fn fill(&mut self, given: &[f32]) {
        let mut inputs = [0.0; 8 * TILE];
        inputs[..given.len()].copy_from_slice(given);
        // As whole numbers, sizes keep their order, and NaN is the largest.
        let size = |four: &[f32; 4]| four.iter().map(|x| x.abs()).sum::<f32>().to_bits() << 1 >> 1;
        let largest = f32::from_bits(inputs.as_chunks().0.iter().map(size).fold(0, u32::max));
        if largest == 0.0 || !largest.is_finite() {
            self.unit = largest * 0.0;
            return;
        }
        // A power of two scales without rounding. The margin keeps rounded sums below the bias.
        let below = (largest * 1.001).clamp(1e-30, f32::MAX).to_bits() >> 23 << 23;
        self.unit = f32::from_bits(below) / (BIAS / 2) as f32;
        let (gain, fours) = (self.unit.recip(), &inputs.as_chunks::<4>().0);
        let halves = self.tables[..given.len().div_ceil(8)].as_flattened_mut();
        for (digits, four) in halves.iter_mut().zip(*fours) {
            let mut sums = [0; 16];
            for (entry, sum) in sums.iter_mut().enumerate() {
                let term = |k: usize| if entry >> k & 1 == 0 { gain } else { -gain } * four[k];
                // From 2²³ on, a float's last bits are a whole number.
                *sum = ((term(0) + term(1)) + (term(2) + term(3)) + (BIAS + (1 << 23)) as f32)
                    .to_bits();
            }
            for (digit, shift) in digits.iter_mut().zip([0, DIGIT, 2 * DIGIT]) {
                (0..16).for_each(|k| digit[k] = (sums[k] >> shift) as u8 & ((1 << DIGIT) - 1));
            }
        }
    }
}

/// The products of the rows of `block`, arranged as [`Sums`] are.
#[inline(always)]
fn totals(
    block: &[Line],
    columns: usize,
    tables: &[Tables],
    look_up: impl Fn(&[Line], &[Table]) -> Sums,
) -> [[[f64; GROUP / 2]; 2]; BLOCK / GROUP] {
    let mut totals = [[[0.0; GROUP / 2]; 2]; BLOCK / GROUP];
    let groups = block.len() / columns.div_ceil(8);
    for (tile, Tables { tables, unit }) in block.chunks(groups * TILE).zip(tables) {
        // Skipping zeros makes one row, as the adjoint of a unit vector, cheap.
        if *unit == 0.0 {
            continue;
        }
        for (lines, totals) in tile.chunks_exact(tile.len() / groups).zip(&mut totals) {
            let (sums, bias) = (look_up(lines, tables), 2 * lines.len() as i32 * BIAS);
            for (total, sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *total += f64::from(*unit) * f64::from(sum - bias);
            }
        }
    }
    totals
}

#[inline(always)]
fn from_digits(digits: [impl Into<i32>; 3]) -> i32 {
    let [low, middle, high] = digits;
    low.into() + (middle.into() << DIGIT) + (high.into() << (2 * DIGIT))
}

fn look_up(lines: &[Line], tables: &[Table]) -> Sums {
    let mut sums = [[0; GROUP / 2]; 2];
    for (line, table) in lines.iter().zip(tables) {
        let [low, high]: [[i32; 16]; 2] =
            table.map(|[a, b, c]| std::array::from_fn(|k| from_digits([a[k], b[k], c[k]])));
        for (row, &byte) in line.iter().enumerate() {
            sums[row % 2][row / 2] += low[usize::from(byte & 15)] + high[usize::from(byte >> 4)];
        }
    }
    sums
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod x86 {
    use super::{BLOCK, GROUP, Line, Sums, Table, Tables, from_digits};
    use pulp::cast;
    use pulp::x86::V3;

    pub fn totals(
        simd: V3,
        block: &[Line],
        columns: usize,
        tables: &[Tables],
    ) -> [[[f64; GROUP / 2]; 2]; BLOCK / GROUP] {
        simd.vectorize(imaging_kernels::simd::once(
            #[inline(always)]
            || {
                super::totals(
                    block,
                    columns,
                    tables,
                    #[inline(always)]
                    |lines, tables| look_up(simd, lines, tables),
                )
            },
        ))
    }

    #[inline(always)]
    fn look_up(V3 { avx2, .. }: V3, lines: &[Line], tables: &[Table]) -> Sums {
        // Neighbouring bytes are added as one word, and the odd rows' bytes by themselves too.
        let (mut both, mut odd) = ([cast([0u8; 32]); 3], [cast([0u8; 32]); 3]);
        let mask = cast([15u8; 32]);
        for (&line, [low, high]) in lines.iter().zip(tables) {
            let lows = avx2._mm256_and_si256(cast(line), mask);
            let highs = avx2._mm256_and_si256(avx2._mm256_srli_epi16::<4>(cast(line)), mask);
            for digit in 0..3 {
                let low = avx2._mm256_broadcastsi128_si256(cast(low[digit]));
                let high = avx2._mm256_broadcastsi128_si256(cast(high[digit]));
                let bytes = avx2._mm256_add_epi8(
                    avx2._mm256_shuffle_epi8(low, lows),
                    avx2._mm256_shuffle_epi8(high, highs),
                );
                both[digit] = avx2._mm256_add_epi16(both[digit], bytes);
                odd[digit] = avx2._mm256_add_epi16(odd[digit], avx2._mm256_srli_epi16::<8>(bytes));
            }
        }
        let mut sums = [[0; GROUP / 2]; 2];
        for (even, odd) in both.iter_mut().zip(odd) {
            *even = avx2._mm256_sub_epi16(*even, avx2._mm256_slli_epi16::<8>(odd));
        }
        for (sums, digits) in sums.iter_mut().zip([both, odd]) {
            let [a, b, c]: [[u16; 16]; 3] = bytemuck::cast(digits);
            (0..16).for_each(|k| sums[k] = from_digits([a[k], b[k], c[k]]));
        }
        sums
    }
}
