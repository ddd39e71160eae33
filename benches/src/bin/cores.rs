//! How many cores each method could use: its total work over its longest chain of dependent tasks.

use anyhow::Result;
use clap::Parser;
use compressive_imaging::lab::video::Setup;
use compressive_imaging::methods::single_pixel::{Camera, Method, Options};
use compressive_imaging::prelude::*;
use compressive_imaging::{Control, Report, Shape, Stack, TemporalMask, scenes};
use imaging_kernels::chain::{self, Times};
use std::sync::Arc;

const SNAPSHOT: Shape = Shape::video(8, 256, 256);
/// The side of the single-pixel picture, and the methods that make it.
const SIDE: usize = 1024;
const STILL_METHODS: [&str; 3] = ["wiener", "tv", "auto"];

/// Prints Markdown tables. Each job runs on one thread, and is cut up as if there were many.
#[derive(Parser)]
struct Arguments {
    /// The video methods [default: all, and then the single-pixel table].
    methods: Vec<VideoMethod>,
    /// The threads that the jobs are cut up for.
    #[arg(long, default_value_t = 64)]
    threads: usize,
    /// Snapshots in the recording; 1 leaves its columns empty.
    #[arg(long, default_value_t = 64)]
    snapshots: usize,
    /// Only the single-pixel table.
    #[arg(long, conflicts_with = "methods")]
    still: bool,
}

fn main() -> Result<()> {
    let Arguments { mut methods, threads, snapshots, still } = Arguments::parse();
    let has_still = methods.is_empty();
    if !still {
        if methods.is_empty() {
            methods.extend(VideoMethod::ALL.iter().map(|&(_, method)| method));
        }
        let camera = Arc::new(TemporalMask::bernoulli(SNAPSHOT, 7)?);
        let recording = record(&camera, snapshots)?;
        println!(
            "| Method | One {SNAPSHOT} snapshot | {snapshots} in a batch | With calibration |\n|---|---|---|---|"
        );
        for method in methods {
            let row = chain::measure(threads, || video(method, &camera, &recording))?.0?;
            println!(
                "| `{method}` | {} |",
                row.into_iter().map(cell).collect::<Vec<_>>().join(" | ")
            );
        }
    }
    if has_still {
        println!("\n| Method | One {SIDE}x{SIDE} picture |\n|---|---|");
        for name in STILL_METHODS {
            println!(
                "| `{name}` | {} |",
                cell(chain::measure(threads, || picture(name.parse()?))?.0?)
            );
        }
    }
    Ok(())
}

/// Snapshots of a made-up clip, which starts again after every eight.
fn record(camera: &TemporalMask, count: usize) -> Result<Stack> {
    let clip = scenes::moving(Shape { frames: 8 * SNAPSHOT.frames, ..SNAPSHOT }, 8)?;
    let snapshots = clip.data().chunks(SNAPSHOT.len()).cycle().take(count);
    let snapshots: Result<Vec<_>, _> = snapshots.map(|scene| camera.measure(scene)).collect();
    Ok(Stack::new(Shape { frames: count, ..SNAPSHOT }, snapshots?.concat())?)
}

/// A warm solver's times for one snapshot, and for the `recording`, bare and through the calibration.
fn video(method: VideoMethod, camera: &Arc<TemporalMask>, recording: &Stack) -> Result<Vec<Times>> {
    let count = recording.shape().frames;
    let (mut scenes, mut reports) =
        (vec![1.0; count * SNAPSHOT.len()], vec![Report::default(); count]);
    let mut batch = |solver: &mut dyn Reconstructor, count: usize| {
        let readings = &recording.data()[..count * SNAPSHOT.frame_len()];
        let (scenes, reports) = (&mut scenes[..count * SNAPSHOT.len()], &mut reports[..count]);
        warm(|| {
            solver.reset();
            solver.reconstruct_batch(readings, scenes, reports, &mut Control::default())
        })
    };
    let mut solver = method.plan(camera.clone(), &VideoOptions::default())?;
    let mut row = vec![batch(&mut *solver, 1)?];
    if count > 1 {
        row.push(batch(&mut *solver, count)?);
        drop(solver);
        let setup = Setup { method: Some(method), ..Setup::new(camera.masks().clone()) };
        row.push(batch(&mut setup.solver(recording.clone().into())?, count)?);
    }
    Ok(row)
}

/// A warm solver's times for a quarter of the zig-zag Hadamard basis.
fn picture(method: Method) -> Result<Times> {
    let camera = Camera::named("hadamard-zigzag".parse()?, SIDE, SIDE, Some(SIDE * SIDE / 4), 7)?;
    let readings = camera.measure(scenes::still(SIDE, SIDE, 8)?.data())?;
    let (mut solver, mut scene) =
        (method.plan(&camera, &Options::default())?, vec![1.0; SIDE * SIDE]);
    warm(|| solver.reconstruct(&readings, &mut scene))
}

/// The times of a second run of `job`.
fn warm<T>(mut job: impl FnMut() -> compressive_imaging::Result<T>) -> Result<Times> {
    job()?;
    let (outcome, times) = chain::timed(job);
    Ok(outcome.map(|_| times)?)
}

/// The ratio, and the milliseconds of work.
fn cell(Times { work, chain }: Times) -> String {
    format!("{:.1} ({:.0} ms)", work.div_duration_f64(chain), 1e3 * work.as_secs_f64())
}
