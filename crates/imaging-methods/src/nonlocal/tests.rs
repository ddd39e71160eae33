use super::*;
use cs_solvers::GapTv;
use spi_core::patterns::{Patterns, RandomPatterns};
use spi_core::{Control, Dense, Report, Shape, Stop, noise, scenes};
use std::time::Instant;

const SHAPE: Shape = Shape::video(6, 48, 56);

fn psnr(truth: &[f32], found: &[f32]) -> f64 {
    imaging_metrics::psnr(truth, found, Shape::vector(truth.len()), 1.0).unwrap()
}

fn solve(mut solver: impl Reconstructor, readings: &[f32]) -> Vec<f32> {
    let mut scene = vec![f32::NAN; solver.scene_shape().len()];
    solver.reconstruct(readings, &mut scene).unwrap();
    scene
}

fn film() -> (Arc<TemporalMask>, Vec<f32>, Vec<f32>) {
    let camera = Arc::new(TemporalMask::bernoulli(SHAPE, 1).unwrap());
    let truth = scenes::moving(SHAPE, 2).unwrap().into_data();
    let snapshot = camera.measure(&truth).unwrap();
    (camera, truth, snapshot)
}

fn at(effort: Effort) -> Nonlocal {
    Nonlocal { effort, ..Nonlocal::default() }
}

#[test]
fn video_beats_gap_tv_with_and_without_noise() {
    let (camera, truth, mut snapshot) = film();
    for sigma in [0.0, 0.04] {
        noise::add_gaussian(&mut snapshot, sigma, 3).unwrap();
        let tv = psnr(&truth, &solve(GapTv::default().plan(camera.clone()).unwrap(), &snapshot));
        let ours = solve(Nonlocal::default().plan(camera.clone()).unwrap(), &snapshot);
        assert!(psnr(&truth, &ours) > tv + 1.5, "{} against {tv}", psnr(&truth, &ours));
    }
}

#[test]
fn neighbouring_snapshots_help_and_leave_no_trace() {
    let (camera, ..) = film();
    let truth = scenes::moving(Shape { frames: 3 * SHAPE.frames, ..SHAPE }, 2).unwrap().into_data();
    let snapshots: Vec<_> = truth.chunks(SHAPE.len()).map(|x| camera.measure(x).unwrap()).collect();
    let plan = || at(Effort::Low).plan(camera.clone()).unwrap();
    let alone: Vec<f32> = snapshots.iter().flat_map(|snapshot| solve(plan(), snapshot)).collect();
    let (mut solver, mut together) = (plan(), vec![f32::NAN; truth.len()]);
    let (reports, control) = (&mut [Report::default(); 3], &mut Control::default());
    solver.reconstruct_batch(&snapshots.concat(), &mut together, reports, control).unwrap();
    assert!(psnr(&truth, &together) > psnr(&truth, &alone) + 0.1);
    assert!(solve(solver, &snapshots[0]) == alone[..SHAPE.len()]);
}

#[test]
fn a_passed_deadline_still_gives_a_picture() {
    let (camera, truth, snapshot) = film();
    let start = solve(GmmOffline::default().plan(camera.clone()).unwrap(), &snapshot);
    let mut solver = at(Effort::Highest).plan(camera).unwrap();
    let (mut scene, mut control) =
        (start.clone(), Control::default().with_deadline(Instant::now()));
    let report = solver.reconstruct_with(&snapshot, &mut scene, &mut control).unwrap();
    assert_eq!((report.stop, report.iterations), (Stop::Deadline, 1));
    assert!(psnr(&truth, &scene) > psnr(&truth, &start));
}

#[test]
fn stills_beat_tv_through_patterns_that_are_not_orthogonal() {
    let truth = scenes::still(32, 32, 1).unwrap().into_data();
    let patterns = RandomPatterns::binary(Shape::video(300, 32, 32), 1).unwrap();
    let camera = Arc::new(Dense::new(patterns.to_stack().unwrap()).unwrap());
    let readings = camera.measure(&truth).unwrap();
    let mut scene = solve(Tv::default().plan(camera.clone()).unwrap(), &readings);
    let tv = psnr(&truth, &scene);
    Nonlocal::default().plan(camera).unwrap().reconstruct(&readings, &mut scene).unwrap();
    assert!(psnr(&truth, &scene) > tv, "{} against {tv}", psnr(&truth, &scene));
}

#[test]
fn the_default_for_stills_keeps_up_with_tv_under_heavy_noise() {
    use crate::single_pixel::{Camera, Method, Options};
    let camera = Camera::named("fourier-3".parse().unwrap(), 64, 64, Some(1032), 0).unwrap();
    let truth = scenes::still(64, 64, 1).unwrap().into_data();
    let mut readings = camera.measure(&truth).unwrap();
    noise::add_gaussian(&mut readings, 20.0, 3).unwrap();
    let [tv, ours] = [Method::Tv, Method::Auto].map(|method| {
        let mut scene = truth.clone();
        method
            .plan(&camera, &Options::default())
            .unwrap()
            .reconstruct(&readings, &mut scene)
            .unwrap();
        psnr(&truth, &scene)
    });
    assert!(ours > tv - 0.5, "{ours} against {tv}");
}

#[test]
fn masks_that_are_mostly_or_partly_open_do_not_make_the_rounds_swing() {
    let shape = Shape::video(8, 48, 48);
    let truth = scenes::moving(shape, 2).unwrap().into_data();
    let draws = spi_core::random::white_noise(shape.len(), 1);
    // 85% open; and half open, but for a strip that the masks miss.
    for (least, strip) in [(-1.2, 0), (0.0, 4)] {
        let open = |t, y, x| f32::from(x < strip || draws[(t * 48 + y) * 48 + x] > least);
        let masks = spi_core::Stack::from_fn(shape, open).unwrap();
        let camera = Arc::new(TemporalMask::new(masks).unwrap());
        let snapshot = camera.measure(&truth).unwrap();
        let start = solve(GmmOffline::default().plan(camera.clone()).unwrap(), &snapshot);
        for effort in [Effort::Low, Effort::Medium, Effort::High] {
            let ours = solve(at(effort).plan(camera.clone()).unwrap(), &snapshot);
            assert!(psnr(&truth, &ours) > psnr(&truth, &start), "{effort}, {strip}");
        }
    }
}

#[test]
fn every_effort_has_valid_settings_for_any_masks() {
    for &(_, effort) in Effort::ALL {
        for (frames, cell) in [(1, 1), (3, 1), (5, 2), (8, 1), (8, 8), (20, 3)] {
            let shape = Shape::video(frames, 32, 32);
            let cells = spi_core::random::white_noise(shape.len(), 1);
            let open = |t, y, x| f32::from(cells[(t * 32 + y / cell) * 32 + x / cell] > 0.0);
            let masks = TemporalMask::new(spi_core::Stack::from_fn(shape, open).unwrap()).unwrap();
            assert_eq!(at(effort).plan(Arc::new(masks)).unwrap().scene_shape(), shape);
        }
    }
}

#[test]
fn efforts_parse_from_their_names() {
    for &(_, effort) in Effort::ALL {
        assert_eq!(effort.to_string().to_uppercase().parse(), Ok(effort));
    }
    assert!("most".parse::<Effort>().unwrap_err().to_string().contains("highest"));
}
