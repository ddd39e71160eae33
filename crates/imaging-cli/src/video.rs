//! Reconstructs video from the snapshots of a coded-exposure camera.

use crate::console::{Console, flag};
use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use compressive_imaging::gmm::mixture::Mixture;
use compressive_imaging::io::{SampleType, WriteOptions, read_stack, write_stack};
use compressive_imaging::lab::Job;
use compressive_imaging::lab::export::Manifest;
use compressive_imaging::lab::video::{
    Bayer, Calibration, MaskKind, Recording, Saturation, Setup, Shift, Snapshots,
};
use compressive_imaging::methods::nonlocal::Effort;
use compressive_imaging::methods::{VideoMethod, VideoOptions};
use compressive_imaging::noise::SensorNoise;
use compressive_imaging::{Noise, Shape, Stack};
use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Reconstructs video from the snapshots of a coded-exposure camera.
///
/// If the snapshots' file has the true frames as `orig`, PSNR and SSIM are printed. Ctrl-C keeps the
/// frames that are finished.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// One snapshot or many: .mat, .npy, .npz, TIFF, a picture, text, or a folder of frames
    snapshots: PathBuf,
    /// The masks, or a folder written by `patterns` [default: `mask` beside the snapshots]
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// The frames of all snapshots: .npy, .mat, .tif, .gif, .y4m, or .png for a contact sheet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How to reconstruct
    #[arg(long, value_name = "M", default_value_t, ignore_case = true, value_parser = method_names())]
    method: VideoMethod,
    /// Time against quality, for nonlocal: low, medium, high or highest
    #[arg(long, default_value_t)]
    effort: Effort,
    /// The noise's standard deviation, in the snapshots' units [default: estimated]
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f32>,
    /// What one photoelectron adds to a pixel, for noise that grows with the light [default: estimated]
    #[arg(long, value_name = "COUNTS", conflicts_with = "noise", help_heading = "Method")]
    gain: Option<f32>,
    /// The noise's standard deviation in the dark, with --gain [default: 0]
    #[arg(long, value_name = "SIGMA", requires = "gain", help_heading = "Method")]
    read_noise: Option<f32>,
    /// A prior from `train-gmm`, for the Wiener and mixture methods
    #[arg(long, value_name = "FILE", help_heading = "Method")]
    prior: Option<PathBuf>,
    /// Use the method as Zhou, Ke and Lam (2019) set it up
    #[arg(long, help_heading = "Method")]
    paper: bool,
    /// Stop work on each snapshot after this long, and keep the best frames so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    deadline: Option<Duration>,

    /// The snapshots' name in a .mat, .npz or HDF5 file [default: meas]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    variable: Option<String>,
    /// The masks' name in such a file [default: mask]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    mask_variable: Option<String>,
    /// The snapshots' channel in a TIFF hyperstack, from 1
    #[arg(long, value_name = "N", help_heading = "Input")]
    channel: Option<NonZero<usize>>,
    /// Only snapshots A to B - 1, counting from 0; either end may be left out
    #[arg(long = "snapshots", value_name = "A..B", value_parser = range, help_heading = "Input")]
    range: Option<Range<usize>>,
    /// The snapshots are headerless samples of this type (u8, u16, u16be, f32...), sized as the masks
    #[arg(long, value_name = "TYPE", conflicts_with = "variable", help_heading = "Input")]
    raw: Option<SampleType>,
    /// The brightest possible value of `orig`, for PSNR and SSIM [default: 1, 255 or its greatest]
    #[arg(long, help_heading = "Input")]
    peak: Option<f32>,

    /// Even out the light between a snapshot's frames, as measured from the snapshots
    #[arg(long, help_heading = "Calibration")]
    level: bool,
    /// Even it out as measured from this snapshot of a still, evenly lit card
    #[arg(long, value_name = "FILE", help_heading = "Calibration")]
    light: Option<PathBuf>,
    /// Pictures taken with no light, or the level that they read [default: found in the snapshots]
    #[arg(long, value_name = "FILE|LEVEL", help_heading = "Calibration")]
    dark: Option<PathBuf>,
    /// Pictures of an even light with every mirror open; dead pixels are found from them
    #[arg(long, value_name = "FILE", help_heading = "Calibration")]
    flat: Option<PathBuf>,
    /// What the masks are, given --dark or --flat: photographs or transmissions [default: found from their values]
    #[arg(long, value_name = "KIND", help_heading = "Calibration")]
    mask_kind: Option<MaskKind>,
    /// A picture that is not 0 at pixels to leave out of the fit
    #[arg(long, value_name = "FILE", help_heading = "Calibration")]
    bad_pixels: Option<PathBuf>,
    /// Leave out pixels that read this or more; inf for none [default: found in each snapshot]
    #[arg(long, value_name = "LEVEL", help_heading = "Calibration")]
    saturation: Option<f32>,
    /// The mask is one pattern that moves by this many pixels between frames
    #[arg(long, value_name = "DOWN,RIGHT", value_parser = step, allow_hyphen_values = true, requires = "frames", help_heading = "Calibration")]
    shift: Option<(f32, f32)>,
    /// Frames in a snapshot: with --shift, or where each mask was photographed several times
    #[arg(long, value_name = "T", help_heading = "Calibration")]
    frames: Option<usize>,
    /// Sensor pixels along the side of a pixel of the masks [default: what fills the picture]
    #[arg(long, value_name = "PIXELS", conflicts_with = "shift", help_heading = "Calibration")]
    cell: Option<f32>,
    /// Use the masks as they are, without fitting their place and blur to the snapshots
    #[arg(long, help_heading = "Calibration")]
    fixed_masks: bool,
    /// Go on with masks that do not fit the snapshots
    #[arg(long, help_heading = "Calibration")]
    force: bool,
    /// The masks run backwards in every second snapshot
    #[arg(long, help_heading = "Calibration")]
    alternate: bool,
    /// Make colour video from a sensor with this mosaic: rggb, grbg, gbrg or bggr
    #[arg(long, value_name = "LAYOUT", help_heading = "Calibration")]
    bayer: Option<Bayer>,

    /// Also write the masks as they were calibrated and fitted
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save_masks: Option<PathBuf>,
    /// Frames a second in .gif and .y4m
    #[arg(long, default_value_t = WriteOptions::default().frame_rate, help_heading = "Output")]
    fps: f32,
    /// Write TIFF and PNG as 16-bit integers, in place of floats and 8 bits
    #[arg(long, help_heading = "Output")]
    sixteen_bit: bool,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    console
        .check_outputs(arguments.save_masks.iter().chain([&arguments.out]), &arguments.inputs())?;
    let (out, job) = (&arguments.out, arguments.job()?);
    let summary = console.with_progress(arguments.method.name(), |control| {
        job.write(out, &arguments.write_options(), control)
    })?;
    summary.findings.iter().for_each(|finding| console.warn(finding.explain(flag)));
    if let Some((path, masks)) = arguments.save_masks.as_ref().zip(summary.masks.as_ref()) {
        write_stack(path, masks.masks())?;
    }
    console.report(&summary.to_json(flag))?;
    let Some(out) = &summary.file else { return Ok(()) };
    // The standard output may be carrying the video.
    let say = |line: String| match out == Path::new("-") {
        true if !console.quiet => console.warn(line),
        _ => console.say(line),
    };
    let (planning, seconds) =
        (summary.planning.as_secs_f64(), summary.solving.as_secs_f64() / summary.captures as f64);
    let shape = Shape { frames: summary.captures * summary.patterns, ..summary.pictures };
    let fit = summary.fit.map_or("cannot be tested".into(), |fit| {
        format!("explain {:.0}% of the fine detail", 100.0 * fit)
    });
    say(format!("noise {:.3e}; the masks {fit}", summary.report.noise.unwrap_or(0.0)));
    say(format!(
        "{}: {shape} by {}, {planning:.3} s to plan and {seconds:.3} s a snapshot",
        out.display(),
        summary.method
    ));
    summary.score.iter().for_each(|score| say(score.to_string()));
    Ok(())
}

fn method_names() -> impl TypedValueParser<Value = VideoMethod> {
    PossibleValuesParser::new(VideoMethod::ALL.iter().map(|&(name, _)| name))
        .try_map(|name| name.parse::<VideoMethod>())
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn range(text: &str) -> Result<Range<usize>> {
    let (start, end) = text.split_once("..").context("expected a range, as in 100..200")?;
    let number = |text: &str, otherwise| match text.trim() {
        "" => Ok(otherwise),
        text => text.parse(),
    };
    Ok(number(start, 0)?..number(end, usize::MAX)?)
}

fn step(text: &str) -> Result<(f32, f32)> {
    let (down, right) = text.split_once(',').context("expected two numbers, as in 0,1")?;
    Ok((down.trim().parse()?, right.trim().parse()?))
}

impl Arguments {
    /// The job that the flags describe. Python runs the same one, so a flag that changes the
    /// frames takes effect here.
    pub fn job(&self) -> Result<impl Job + use<>> {
        let (setup, snapshots) = self.read()?;
        Ok(setup.plan(snapshots)?)
    }

    pub fn read(&self) -> Result<(Setup, Snapshots)> {
        let recording = Recording {
            variable: self.variable.clone(),
            mask_variable: self.mask_variable.clone(),
            channel: self.channel.map(|channel| channel.get() - 1),
            raw: self.raw,
            peak: self.peak,
        };
        let (snapshots, masks) = recording.open(&self.snapshots, self.mask.as_deref())?;
        let snapshots = self.range.clone().into_iter().try_fold(snapshots, Snapshots::only)?;
        Ok((self.setup(masks)?, snapshots))
    }

    /// Every file and folder that is read.
    fn inputs(&self) -> Vec<PathBuf> {
        let given =
            [&self.mask, &self.prior, &self.light, &self.dark, &self.flat, &self.bad_pixels];
        let export = self.mask.iter().filter(|path| Manifest::is_at(path)).flat_map(Manifest::open);
        let given = given.into_iter().flatten().chain([&self.snapshots]).cloned();
        given.chain(export.flat_map(|manifest| manifest.files())).collect()
    }

    fn setup(&self, masks: Stack) -> Result<Setup> {
        let card = |path| Recording::default().read(path, masks.shape())?.first(6);
        Ok(Setup {
            calibration: self.calibration()?,
            level: self.level,
            light: self.light.as_ref().map(card).transpose()?,
            method: Some(self.method),
            options: self.options()?,
            deadline: self.deadline,
            ..Setup::new(masks)
        })
    }

    fn calibration(&self) -> Result<Calibration> {
        let read = |path: &Option<PathBuf>| path.as_ref().map(read_stack).transpose();
        let black = self
            .dark
            .as_ref()
            .filter(|path| !path.exists())
            .and_then(|path| path.to_str()?.parse().ok());
        Ok(Calibration {
            dark: if black.is_some() { None } else { read(&self.dark)? },
            black,
            frames: self.frames,
            cell: self.cell,
            fixed_masks: self.fixed_masks,
            force: self.force,
            flat: read(&self.flat)?,
            bad_pixels: read(&self.bad_pixels)?,
            saturation: self.saturation.map_or(Saturation::Detect, Saturation::Level),
            masks: match self.mask_kind {
                Some(kind) => kind,
                None if self.mask.as_ref().is_some_and(Manifest::is_at) => MaskKind::Transmissions,
                None => MaskKind::Detect,
            },
            shift: self.shift.zip(self.frames).map(|((down, right), frames)| Shift {
                frames,
                down,
                right,
            }),
            alternate: self.alternate,
            bayer: self.bayer,
        })
    }

    fn options(&self) -> Result<VideoOptions> {
        Ok(VideoOptions {
            noise: self.noise.map_or(Noise::Estimated, Noise::Given),
            sensor: self
                .gain
                .map(|gain| SensorNoise { gain, read: self.read_noise.unwrap_or(0.0) }),
            prior: self.prior.as_ref().map(Mixture::load).transpose()?.map(Arc::new),
            paper: self.paper,
            effort: self.effort,
            ..VideoOptions::default()
        })
    }

    fn write_options(&self) -> WriteOptions {
        WriteOptions {
            sixteen_bit: self.sixteen_bit,
            frame_rate: self.fps,
            name: "video".into(),
            keep_frame_axis: true,
            ..WriteOptions::default()
        }
    }
}
