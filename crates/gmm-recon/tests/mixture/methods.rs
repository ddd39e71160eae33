//! The planned methods on whole pictures.

use crate::{psnr, quality, solve};
use gmm_recon::mixture::{GmmLive, GmmOffline, GmmOnline, GmmWiener, Learning, Wiener};
use spi_core::{
    Control, LinearOperator, Noise, Reconstructor, Report, Shape, Stack, Stop, TemporalMask, noise,
    scenes,
};
use std::ops::ControlFlow;
use std::sync::Arc;

fn camera(shape: Shape) -> Arc<TemporalMask> {
    Arc::new(TemporalMask::bernoulli(shape, 1).unwrap())
}

fn all(camera: &Arc<TemporalMask>) -> Vec<Box<dyn Reconstructor>> {
    vec![
        Box::new(Wiener::default().plan(camera.clone()).unwrap()),
        Box::new(Wiener::paper().plan(camera.clone()).unwrap()),
        Box::new(GmmLive::default().plan(camera.clone()).unwrap()),
        Box::new(GmmOffline::default().plan(camera.clone()).unwrap()),
        Box::new(GmmOffline::paper().plan(camera.clone()).unwrap()),
        Box::new(GmmWiener::default().plan(camera.clone()).unwrap()),
        Box::new(GmmWiener::paper().plan(camera.clone()).unwrap()),
        Box::new(GmmOnline::default().plan(camera.clone()).unwrap()),
        Box::new(GmmOnline::paper().plan(camera.clone()).unwrap()),
    ]
}

#[test]
fn no_size_leaves_a_dark_border() {
    for shape in [Shape::video(4, 21, 35), Shape::video(3, 5, 19), Shape::video(5, 9, 9)] {
        let ramp =
            Stack::from_fn(shape, |_, row, column| 1.0 + 0.004 * (row + column) as f32).unwrap();
        let camera = camera(shape);
        for (index, method) in all(&camera).iter_mut().enumerate() {
            for _ in 0..2 {
                let frames = solve(&mut **method, &camera.measure(ramp.data()).unwrap());
                assert!(
                    frames.iter().zip(ramp.data()).all(|(a, b)| (a - b).abs() < 0.03),
                    "method {index} at {shape}"
                );
            }
        }
    }
}

#[test]
fn each_refinement_improves_the_picture() {
    let shape = Shape::video(6, 96, 96);
    let (camera, scene) = (camera(shape), scenes::moving(shape, 4).unwrap());
    let scores: Vec<f64> = all(&camera)
        .iter_mut()
        .map(|method| quality(&mut **method, &camera, scene.data()))
        .collect();
    let [wiener, plain_wiener, live, offline, plain_offline, trained, _, online, _] = scores[..]
    else {
        panic!()
    };
    assert!(plain_wiener < wiener && wiener < live && live < offline, "{scores:?}");
    assert!(plain_offline < offline && offline < trained && offline < online, "{scores:?}");
}

#[test]
fn noise_is_estimated_reported_and_suppressed() {
    let shape = Shape::video(4, 96, 96);
    let (camera, scene) = (camera(shape), scenes::moving(shape, 4).unwrap());
    let mut snapshot = camera.measure(scene.data()).unwrap();
    noise::add_gaussian(&mut snapshot, 0.08, 1).unwrap();
    let deaf = GmmOffline { noise: Noise::Given(0.0), ..GmmOffline::default() };
    let baseline = psnr(scene.data(), &solve(&mut deaf.plan(camera.clone()).unwrap(), &snapshot));
    for index in [2, 3, 5] {
        let mut frames = vec![0.0; shape.len()];
        let report = all(&camera)[index].reconstruct(&snapshot, &mut frames).unwrap();
        assert!((report.noise.unwrap() - 0.08).abs() < 0.02);
        assert!(psnr(scene.data(), &frames) > baseline + 2.0, "method {index}");
    }
}

#[test]
fn live_is_as_good_without_room_for_its_table() {
    let shape = Shape::video(8, 70, 83);
    let (camera, scene) = (camera(shape), scenes::moving(shape, 4).unwrap());
    for sigma in [0.0, 0.04] {
        let mut snapshot = camera.measure(scene.data()).unwrap();
        noise::add_gaussian(&mut snapshot, sigma, 1).unwrap();
        let [whole, none] = [GmmLive::default().memory, 0].map(|memory| {
            let mut method = GmmLive { memory, ..GmmLive::default() }.plan(camera.clone()).unwrap();
            psnr(scene.data(), &solve(&mut method, &snapshot))
        });
        assert!((whole - none).abs() < 0.2, "{whole} {none}");
    }
}

#[test]
fn online_remembers_a_scene_but_not_a_cut_or_the_previous_file() {
    let shape = Shape::video(3, 64, 64);
    let camera = camera(shape);
    let film = |seed| -> Vec<Vec<f32>> {
        let clip = scenes::moving(Shape { frames: 6, ..shape }, seed).unwrap();
        clip.data().chunks(shape.len()).map(|scene| camera.measure(scene).unwrap()).collect()
    };
    let (first, other) = (film(1), film(2));
    for settings in [GmmOnline::default(), GmmOnline::paper()] {
        let fresh = |snapshot: &[f32]| solve(&mut settings.plan(camera.clone()).unwrap(), snapshot);
        let mut method = settings.plan(camera.clone()).unwrap();
        solve(&mut method, &first[0]);
        assert!(solve(&mut method, &first[1]) != fresh(&first[1]));
        // The paper has no test for cuts.
        assert_eq!(solve(&mut method, &other[0]) == fresh(&other[0]), !settings.learning.exact);
        method.reset();
        assert!(solve(&mut method, &other[1]) == fresh(&other[1]));
    }
}

#[test]
fn two_passes_train_on_the_batch_and_keep_nothing() {
    let shape = Shape::video(3, 48, 48);
    let (camera, clip) = (camera(shape), scenes::moving(Shape { frames: 15, ..shape }, 1).unwrap());
    let snapshots: Vec<f32> =
        clip.data().chunks(shape.len()).flat_map(|scene| camera.measure(scene).unwrap()).collect();
    let (first, truth) = (&snapshots[..48 * 48], &clip.data()[..shape.len()]);
    let mut method = GmmWiener { window: 4, ..GmmWiener::default() }.plan(camera.clone()).unwrap();
    let alone = solve(&mut method, first);
    let (mut frames, mut reports) = (vec![f32::NAN; clip.data().len()], [Report::default(); 5]);
    method
        .reconstruct_batch(&snapshots, &mut frames, &mut reports, &mut Control::default())
        .unwrap();
    assert!(
        frames[..shape.len()] != alone && psnr(clip.data(), &frames) > psnr(truth, &alone) - 2.0
    );
    assert!(solve(&mut method, first) == alone);

    let mut cancel = |_| ControlFlow::Break(());
    let (mut control, mut frames) = (Control::default().with_progress(&mut cancel), alone);
    let report = method.reconstruct_with(first, &mut frames, &mut control).unwrap();
    assert_eq!(report.stop, Stop::Cancelled);
    assert!(frames == solve(&mut GmmOffline::default().plan(camera).unwrap(), first));
}

#[test]
fn bad_settings_are_refused() {
    let camera = camera(Shape::video(2, 16, 16));
    for grids in [0, 65] {
        assert!(GmmOffline { grids, ..GmmOffline::default() }.plan(camera.clone()).is_err());
    }
    assert!(
        Wiener { noise: Noise::Given(f32::NAN), ..Wiener::default() }.plan(camera.clone()).is_err()
    );
    assert!(GmmOnline { window: 0, ..GmmOnline::default() }.plan(camera.clone()).is_err());
    let learning = Learning { patches: 50, ..Learning::paper() };
    let error = GmmWiener { learning, ..GmmWiener::default() }.plan(camera).err().unwrap();
    assert!(error.to_string().contains("use at least 100"), "{error}");
}
