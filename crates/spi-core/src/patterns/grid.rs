//! Patterns as cells in a grid of products of waves.

/// Patterns of the form downᵢ(row)·acrossⱼ(column), for
/// [`LinearOperator::grid`](crate::LinearOperator::grid). Each axis's waves are orthogonal.
#[derive(Debug, Clone)]
pub struct Grid {
    /// The waves down, one after another, each as long as the picture is high.
    pub down: Vec<f32>,
    /// The waves across, each as long as the picture is wide.
    pub across: Vec<f32>,
    /// A reading is one term of weight 1, or several whose weights have unit length.
    pub terms: Vec<Term>,
}

/// What one cell of a [`Grid`] adds to one reading.
#[derive(Debug, Clone, Copy)]
pub struct Term {
    /// The reading.
    pub reading: u32,
    /// The wave down, and the wave across.
    pub cell: [u32; 2],
    /// The cell's factor.
    pub weight: f32,
}

impl Grid {
    /// The longest picture side for which the built-in patterns give a grid.
    pub const LONGEST_SIDE: usize = 2048;

    /// The grid of `terms` on a picture of `sides`, where `wave(k, t, len)` is wave k at sample t.
    pub(super) fn new(
        sides: [usize; 2],
        terms: impl Iterator<Item = Term>,
        wave: impl Fn(usize, usize, usize) -> f32 + Sync,
    ) -> Option<Self> {
        if sides.iter().any(|&side| side > Self::LONGEST_SIDE) {
            return None;
        }
        let terms: Vec<Term> = terms.collect();
        let [down, across] = [0, 1].map(|axis| {
            let count = terms.iter().map(|term| term.cell[axis] as usize + 1).max().unwrap_or(0);
            let len = sides[axis];
            let mut waves = vec![0.0; count * len];
            imaging_kernels::pieces::each_row(&mut waves, len, |k, row| {
                row.iter_mut().enumerate().for_each(|(t, value)| *value = wave(k, t, len));
            });
            waves
        });
        Some(Self { down, across, terms })
    }
}

impl Term {
    /// A reading that is `cell` of a grid `width` wide, times `weight`.
    pub fn new(reading: usize, cell: usize, width: usize, weight: f32) -> Self {
        Self {
            reading: reading as u32,
            cell: [(cell / width) as u32, (cell % width) as u32],
            weight,
        }
    }
}
