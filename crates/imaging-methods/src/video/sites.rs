//! Colour video from a grey method: each of a mosaic's four sites alone, and then a demosaic.

use super::Bayer;
use super::colour::demosaic;
use imaging_kernels::parallel;
use rayon::prelude::*;
use spi_core::{
    Capture, Control, LinearOperator, Reconstructor, Report, Result, Shape, Stack, TemporalMask,
};
use std::sync::Arc;

/// Reconstructs three planes for each frame: luma and two chromas.
pub(super) struct SiteSolver {
    /// T × the sensor's size.
    shape: Shape,
    bayer: Bayer,
    sites: Vec<(Site, Box<dyn Reconstructor>)>,
    /// For a batch: one site's readings, weights, frames and reports, and the frames of all sites.
    readings: Vec<f32>,
    weights: Vec<f32>,
    earlier: Vec<f32>,
    frames: Vec<f32>,
    reports: Vec<Report>,
    mosaics: Vec<f32>,
}

/// The pixels at one place in each 2×2 cell of a sensor.
#[derive(Clone, Copy)]
struct Site {
    sensor: Shape,
    row: usize,
    column: usize,
}

impl Site {
    /// Appends this site's pixels of each of `frames` to `own`.
    fn extract(self, frames: &[f32], own: &mut Vec<f32>) {
        for frame in frames.chunks_exact(self.sensor.frame_len()) {
            for line in frame.chunks_exact(self.sensor.width).skip(self.row).step_by(2) {
                own.extend(line[self.column..].iter().step_by(2));
            }
        }
    }

    /// The reverse of [`extract`](Self::extract).
    fn place(self, own: &[f32], frames: &mut [f32]) {
        let mut own = own.chunks_exact(self.shape().width);
        for frame in frames.chunks_exact_mut(self.sensor.frame_len()) {
            for (line, own) in
                frame.chunks_exact_mut(self.sensor.width).skip(self.row).step_by(2).zip(&mut own)
            {
                line[self.column..]
                    .iter_mut()
                    .step_by(2)
                    .zip(own)
                    .for_each(|(to, from)| *to = *from);
            }
        }
    }

    fn shape(self) -> Shape {
        let Shape { frames, height, width } = self.sensor;
        Shape::video(frames, (height - self.row).div_ceil(2), (width - self.column).div_ceil(2))
    }
}

impl SiteSolver {
    /// `plan` gives the grey method for one site's masks.
    pub fn new(
        masks: &TemporalMask,
        bayer: Bayer,
        plan: impl Fn(Arc<TemporalMask>) -> Result<Box<dyn Reconstructor>>,
    ) -> Result<Self> {
        let shape = masks.scene_shape();
        let site = |at: usize| {
            let (site, mut own) = (Site { sensor: shape, row: at / 2, column: at % 2 }, Vec::new());
            site.extract(masks.masks().data(), &mut own);
            Ok((site, plan(Arc::new(TemporalMask::new(Stack::new(site.shape(), own)?)?))?))
        };
        Ok(Self::of_sites(shape, bayer, (0..4).map(site).collect::<Result<_>>()?))
    }

    fn of_sites(shape: Shape, bayer: Bayer, sites: Vec<(Site, Box<dyn Reconstructor>)>) -> Self {
        let (readings, weights, earlier, frames, reports, mosaics) = Default::default();
        Self { shape, bayer, sites, readings, weights, earlier, frames, reports, mosaics }
    }
}

impl Reconstructor for SiteSolver {
    spi_core::takes_captures!(batched);

    fn scene_shape(&self) -> Shape {
        Shape { frames: 3 * self.shape.frames, ..self.shape }
    }

    fn reading_shape(&self) -> Shape {
        self.shape.frame()
    }

    fn batch_len(&self) -> usize {
        self.sites[0].1.batch_len()
    }

    fn reset(&mut self) {
        self.sites.iter_mut().for_each(|(_, solver)| solver.reset());
    }

    fn fork(&self) -> Option<Box<dyn Reconstructor>> {
        let sites = self.sites.iter().map(|(site, solver)| Some((*site, solver.fork()?)));
        Some(Box::new(Self::of_sites(self.shape, self.bayer, sites.collect::<Option<_>>()?)))
    }

    fn solve_batch(
        &mut self,
        captures: Capture,
        scenes: &mut [f32],
        reports: &mut [Report],
        control: &mut Control,
    ) -> Result<()> {
        self.check_captures(captures, scenes, reports.len())?;
        let Self { shape, bayer, readings, weights, earlier, frames, mosaics, .. } = self;
        mosaics.resize(reports.len() * shape.len(), 0.0);
        self.reports.resize(reports.len(), Report::default());
        reports.fill(Report::default());
        for (number, (site, solver)) in self.sites.iter_mut().enumerate() {
            for (whole, own) in [
                (captures.readings, &mut *readings),
                (captures.weights, &mut *weights),
                (captures.earlier, &mut *earlier),
            ] {
                own.clear();
                site.extract(whole, own);
            }
            frames.resize(reports.len() * site.shape().len(), 0.0);
            let own = Capture { readings, weights, earlier, ..captures };
            control.share(number, 4, |control| {
                solver.solve_batch(own, frames, &mut self.reports, control)
            })?;
            site.place(frames, mosaics);
            for (report, &own) in reports.iter_mut().zip(&self.reports) {
                *report = std::cmp::max_by_key(*report, own, |report| report.stop);
            }
        }
        let (values, size) = (scenes.len(), shape.frame());
        let frames = mosaics.par_chunks(size.len()).zip(scenes.par_chunks_mut(3 * size.len()));
        parallel::for_each(values, frames, |(mosaic, planes)| {
            demosaic(*bayer, size, mosaic, planes)
        });
        Ok(())
    }
}
