//! `nonlocal` on luma and chroma together, through the masks and the mosaic.

use super::CHROMA;
use super::cells;
use crate::nonlocal::presets;
use crate::video::{Bayer, Options};
use cs_solvers::{Projection, Start};
use gmm_recon::nonlocal::{NonlocalDenoiser, NonlocalGroups};
use imaging_kernels::parallel;
use rayon::prelude::*;
use spi_core::{Denoiser, LinearOperator, Reconstructor, Result, Shape, Stack, TemporalMask};
use std::sync::Arc;

/// The start is rougher than for grey, so σ begins this many times higher.
const FIRST_SIGMA: f32 = 2.0;
/// σ for the mean of four pixels of chroma, over that for luma.
const CHROMA_SIGMA: f32 = 0.5;

/// Plans for the planes Y, U and V of each frame, from those that `start` gives.
///
/// A pixel of the mosaic reads Σₜ maskₜ·(Yₜ + u·Uₜ + v·Vₜ), where u and v depend on its colour. That is a
/// coded exposure of 3T frames, so the solver is the one for grey.
pub fn plan_jointly(
    masks: &TemporalMask,
    bayer: Bayer,
    start: impl Reconstructor + 'static,
    options: &Options,
) -> Result<impl Reconstructor + 'static> {
    let (shape @ Shape { frames, height, width }, [of_u, of_v]) = (masks.scene_shape(), CHROMA);
    let planes = Shape { frames: 3 * frames, ..shape };
    let composed = Stack::from_fn(planes, |plane, row, column| {
        masks.masks().data()[(plane / 3 * height + row) * width + column]
            * [[1.0; 3], of_u, of_v][plane % 3][bayer.channel(row, column)]
    })?;
    let (projection, groups) = presets::video(options.effort, masks);
    let (of_cells, small) = (NonlocalGroups { exposure: None, ..groups }, cells::shape(shape));
    let denoiser = ColourDenoiser {
        luma: Plane::new(groups.plan(shape)?),
        chromas: [Plane::new(of_cells.plan(small)?), Plane::new(of_cells.plan(small)?)],
    };
    let projection = Projection {
        noise: options.noise,
        planes: 3,
        first_sigma: projection.first_sigma * FIRST_SIGMA,
        non_negative: false,
        window: presets::window(planes),
        ..projection
    };
    projection.plan(Arc::new(TemporalMask::new(composed)?), denoiser, Start::From(Box::new(start)))
}

/// Denoises luma at full size. Each chroma is denoised as the means of its cells, in which the mosaic's
/// carrier cancels. That is better than at full size, and takes a quarter of the time.
struct ColourDenoiser {
    luma: Plane,
    chromas: [Plane; 2],
}

/// One of the three planes of every frame.
struct Plane {
    denoiser: NonlocalDenoiser,
    noisy: Vec<f32>,
    estimate: Vec<f32>,
}

impl Plane {
    fn new(denoiser: NonlocalDenoiser) -> Self {
        Self { denoiser, noisy: Vec::new(), estimate: Vec::new() }
    }

    /// Denoises plane `number` of the `noisy` frames and their guide, which are of `size`.
    fn denoise(
        &mut self,
        number: usize,
        frames: [&[f32]; 2],
        size: Shape,
        sigma: f32,
    ) -> Result<()> {
        let len = self.denoiser.shape().frame_len();
        for (own, all) in [&mut self.noisy, &mut self.estimate].into_iter().zip(frames) {
            own.resize(all.len() / (3 * size.len()) * len, 0.0);
            let pairs = own.par_chunks_mut(len).zip(all.par_chunks(3 * size.len()));
            parallel::for_each(all.len(), pairs, |(own, frame)| match number {
                0 => own.copy_from_slice(&frame[..len]),
                _ => cells::shrink(&frame[number * size.len()..][..size.len()], size, own),
            });
        }
        self.denoiser.denoise(&self.noisy, sigma, &mut self.estimate)
    }

    fn frame(&self, number: usize) -> &[f32] {
        let len = self.denoiser.shape().frame_len();
        &self.estimate[number * len..][..len]
    }
}

impl Denoiser for ColourDenoiser {
    fn shape(&self) -> Shape {
        let shape = self.luma.denoiser.shape();
        Shape { frames: 3 * shape.frames, ..shape }
    }

    fn denoise(&mut self, noisy: &[f32], sigma: f32, estimate: &mut [f32]) -> Result<()> {
        let (size, frames) = (self.shape().frame(), [noisy, &*estimate]);
        let Self { luma, chromas: [u, v] } = self;
        let planes = [(luma, sigma), (u, CHROMA_SIGMA * sigma), (v, CHROMA_SIGMA * sigma)];
        let mut outcomes = [Ok(()), Ok(()), Ok(())];
        let planes = planes.into_par_iter().zip(&mut outcomes).enumerate();
        parallel::for_each(usize::MAX, planes, |(number, ((plane, sigma), outcome))| {
            *outcome = plane.denoise(number, frames, size, sigma);
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        let Self { luma, chromas } = &*self;
        let frames = estimate.par_chunks_mut(3 * size.len()).enumerate();
        parallel::for_each(noisy.len(), frames, |(number, frame)| {
            let (y, planes) = frame.split_at_mut(size.len());
            y.copy_from_slice(luma.frame(number));
            for (plane, chroma) in planes.chunks_exact_mut(size.len()).zip(chromas) {
                cells::enlarge(chroma.frame(number), size, plane);
            }
        });
        Ok(())
    }

    fn reset(&mut self) {
        self.chromas.iter_mut().chain([&mut self.luma]).for_each(|plane| plane.denoiser.reset());
    }

    fn fork(&self) -> Option<Self> {
        let (Self { luma, chromas: [u, v] }, fork) =
            (self, |plane: &Plane| plane.denoiser.fork().map(Plane::new));
        Some(Self { luma: fork(luma)?, chromas: [fork(u)?, fork(v)?] })
    }
}
