//! Colour video from a mosaic, held as luma and two chromas.
//!
//! (R, G, B) = Y·(1, 1, 1) + 0.55·U·(1, 0, −1) + 0.32·V·(1, −2, 1). A scene's detail is nearly
//! all in Y, which every pixel of a mosaic sees. U and V are smoother.

mod cells;
mod demosaic;
mod joint;

pub(super) use demosaic::demosaic;
pub(super) use joint::plan_jointly;

use crate::opponent_axis;
use imaging_kernels::{parallel, vectorized};
use rayon::prelude::*;

/// What a unit of U and of V adds to red, green and blue. Both are under half as long as luma's
/// (1, 1, 1), so that a solver that takes the shortest step moves mostly luma.
const CHROMA: [[f32; 3]; 2] = [opponent_axis(1, 0.55), opponent_axis(2, 0.32)];

/// Turns each frame's planes of Y, U and V, of so many `pixels`, into red, green and blue.
pub(super) fn to_rgb(frames: &mut [f32], pixels: usize) {
    let [of_u, of_v] = CHROMA;
    parallel::for_each(frames.len(), frames.par_chunks_mut(3 * pixels), |frame| {
        let (luma, chromas) = frame.split_at_mut(pixels);
        let (first, second) = chromas.split_at_mut(pixels);
        vectorized!(for ((y, u), v) in luma.iter_mut().zip(first).zip(second) {
            [*y, *u, *v] = [0, 1, 2].map(|channel| *y + *u * of_u[channel] + *v * of_v[channel]);
        })
    });
}
