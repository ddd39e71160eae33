//! The snapshots of a batch, side by side on the threads.

use imaging_methods::nonlocal::Effort;
use imaging_methods::video::{Bayer, Camera, Method, Options};
use spi_core::{Control, Progress, Reconstructor, Report, Shape, Stop, noise, scenes};
use std::ops::ControlFlow;

fn on<R: Send>(threads: usize, job: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(job)
}

fn camera() -> Camera {
    Camera::named("temporal-binary".parse().unwrap(), Shape::video(3, 24, 30), 1).unwrap()
}

/// Snapshots whose noise grows from one to the next.
fn film(camera: &Camera, count: usize) -> Vec<f32> {
    let snapshot = |number: usize| {
        let scene = scenes::moving(camera.scene_shape(), number as u64).unwrap();
        let mut readings = camera.measure(scene.data()).unwrap();
        noise::add_gaussian(&mut readings, 0.003 * number as f32, 1).unwrap();
        readings
    };
    (0..count).flat_map(snapshot).collect()
}

fn solve(
    solver: &mut dyn Reconstructor,
    readings: &[f32],
    control: &mut Control,
) -> (Vec<f32>, Vec<Report>) {
    let count = readings.len() / solver.reading_shape().len();
    let mut scenes = vec![f32::NAN; count * solver.scene_shape().len()];
    let mut reports = vec![Report::default(); count];
    solver.reconstruct_batch(readings, &mut scenes, &mut reports, control).unwrap();
    (scenes, reports)
}

#[test]
fn a_batch_on_many_threads_has_the_bits_of_its_windows_on_one() {
    let options = Options { effort: Effort::Low, ..Options::default() };
    for camera in [camera(), camera().with_mosaic(Bayer::Rggb).unwrap()] {
        for &(name, method) in Method::ALL {
            let (window, threads, count) =
                if method == Method::Nonlocal { (8, 16, 11) } else { (1, 3, 5) };
            let readings = film(&camera, count);
            let apart: Vec<f32> = on(1, || {
                let mut solver = method.plan(&camera, &options).unwrap();
                let windows = readings.chunks(window * readings.len() / count);
                windows
                    .flat_map(|own| solve(&mut *solver, own, &mut Control::default()).0)
                    .collect()
            });
            on(threads, || {
                let mut solver = method.plan(&camera, &options).unwrap();
                assert_eq!(solver.window_len(), window, "{name}");
                assert_eq!(solver.batch_len(), if name.ends_with("online") { 1 } else { threads });
                assert!(name.ends_with("online") || solver.fork().is_some(), "{name}");
                assert!(
                    solve(&mut *solver, &readings, &mut Control::default()).0 == apart,
                    "{name}"
                );
            });
        }
    }
}

#[test]
fn memory_bounds_the_snapshots_in_a_batch() {
    let batch_len = |memory| {
        let options = Options { memory, ..Options::default() };
        on(8, || Method::GapTv.plan(camera(), &options).unwrap().batch_len())
    };
    // One snapshot takes about 0.1 MB.
    assert_eq!([Some(150_000), Some(600_000), None].map(batch_len), [1, 3, 8]);
}

#[test]
fn progress_only_rises_and_cancelling_stops_all_that_are_left() {
    let (readings, mut seen) = (film(&camera(), 7), Vec::new());
    let mut watch = |Progress { done, total, .. }| {
        seen.push(done as f32 / total as f32);
        if 2 * done < total { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let (_, reports) = on(3, || {
        let mut solver = Method::GapTv.plan(camera(), &Options::default()).unwrap();
        solve(&mut *solver, &readings, &mut Control::default().with_progress(&mut watch))
    });
    assert!(seen.is_sorted(), "{seen:?}");
    let stops: Vec<_> = reports.iter().map(|report| report.stop).collect();
    assert_eq!(stops, [[Stop::Iterations; 3].as_slice(), &[Stop::Cancelled; 4]].concat());
}
