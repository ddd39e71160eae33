//! What every video method promises.

use imaging_methods::{VideoMethod, VideoOptions};
use spi_core::random::Random;
use spi_core::{LinearOperator, Shape, Stack, TemporalMask, scenes};
use std::sync::Arc;

fn solve(method: VideoMethod, masks: &Stack, scene: &[f32]) -> Vec<f32> {
    let camera = Arc::new(TemporalMask::new(masks.clone()).unwrap());
    let snapshot = camera.measure(scene).unwrap();
    let mut frames = vec![f32::NAN; scene.len()];
    method
        .plan(camera, &VideoOptions::default())
        .unwrap()
        .reconstruct(&snapshot, &mut frames)
        .unwrap();
    frames
}

fn masks(shape: Shape) -> Stack {
    TemporalMask::bernoulli(shape, 3).unwrap().masks().clone()
}

fn scaled(values: &[f32], factor: f32) -> Vec<f32> {
    values.iter().map(|value| value * factor).collect()
}

#[test]
fn a_short_recording_gets_no_table() {
    let shape = Shape::video(8, 48, 48);
    let camera = Arc::new(TemporalMask::bernoulli(shape, 1).unwrap());
    let snapshot = camera.measure(scenes::moving(shape, 2).unwrap().data()).unwrap();
    let frames = |options: VideoOptions| {
        let mut frames = vec![0.0; shape.len()];
        let mut solver = VideoMethod::GmmLive.plan(camera.clone(), &options).unwrap();
        solver.reconstruct(&snapshot, &mut frames).unwrap();
        frames
    };
    let of = |count| frames(VideoOptions { snapshots: Some(count), ..VideoOptions::default() });
    // This holds the method, but not its table of 4 MB.
    let untabled = frames(VideoOptions { memory: Some(1_000_000), ..VideoOptions::default() });
    assert!(of(5) == untabled && of(6) != untabled && of(6) == frames(VideoOptions::default()));
}

#[test]
fn pictures_are_good_through_binary_and_grey_masks_in_any_units() {
    let shape = Shape::video(5, 67, 93);
    let truth = scenes::moving(shape, 1).unwrap().into_data();
    let psnr = |a: &[f32], b: &[f32]| imaging_metrics::psnr(a, b, shape, 1.0).unwrap();
    let mut random = Random::new(2);
    let grey = Stack::from_fn(shape, |_, _, _| random.uniform().powi(2)).unwrap();
    for &(_, method) in VideoMethod::ALL {
        for masks in [masks(shape), grey.clone()] {
            let frames = solve(method, &masks, &truth);
            assert!(psnr(&truth, &frames) > 25.0, "{method}: {} dB", psnr(&truth, &frames));
            for (scene_unit, mask_unit) in [(1e6, 255.0), (1e-6, 0.01)] {
                let masks = Stack::new(shape, scaled(masks.data(), mask_unit)).unwrap();
                let other =
                    scaled(&solve(method, &masks, &scaled(&truth, scene_unit)), scene_unit.recip());
                assert!(
                    (psnr(&truth, &other) - psnr(&truth, &frames)).abs() < 0.2,
                    "{method} at {scene_unit}"
                );
            }
        }
    }
}

#[test]
fn flat_and_black_scenes_come_back_at_any_size() {
    for &(_, method) in VideoMethod::ALL {
        for shape in [
            Shape::video(1, 20, 33),
            Shape::video(6, 3, 5),
            Shape::video(3, 1, 40),
            Shape::video(17, 13, 9),
        ] {
            for level in [0.0, 700.0] {
                let frames = solve(method, &masks(shape), &vec![level; shape.len()]);
                let worst = frames
                    .iter()
                    .map(|pixel| (pixel - level).abs())
                    .max_by(f32::total_cmp)
                    .unwrap();
                assert!(worst <= 0.05 * level, "{method}, {shape}: {worst} from {level}");
            }
        }
    }
}

#[test]
fn names_round_trip_and_bad_snapshots_are_named() {
    let shape = Shape::video(2, 16, 24);
    for &(_, method) in VideoMethod::ALL {
        assert_eq!(method.to_string().to_uppercase().parse(), Ok(method));
        let mut solver = method
            .plan(Arc::new(TemporalMask::bernoulli(shape, 1).unwrap()), &VideoOptions::default())
            .unwrap();
        let mut refusal = |snapshot: &[f32]| {
            solver.reconstruct(snapshot, &mut vec![0.0; shape.len()]).unwrap_err().to_string()
        };
        assert!(refusal(&[]).contains("expected 384 values, got 0"), "{method}");
        assert!(refusal(&[f32::NAN; 384]).contains("NaN"), "{method}");
    }
    assert!("gap".parse::<VideoMethod>().unwrap_err().to_string().contains("gap-tv"));
}

#[test]
fn gap_tv_beats_a_blurred_still_with_very_many_frames() {
    let shape = Shape::video(160, 48, 48);
    let wave = |t: usize, y: usize, x: usize| (x as f32 + t as f32 / 8.0) / 5.0 + y as f32 / 9.0;
    let clip = spi_core::Stack::from_fn(shape, |t, y, x| 0.5 + 0.3 * wave(t, y, x).sin()).unwrap();
    let camera = std::sync::Arc::new(spi_core::TemporalMask::bernoulli(shape, 1).unwrap());
    let (snapshot, mut frames) = (camera.measure(clip.data()).unwrap(), vec![0.0; shape.len()]);
    let mut solver =
        imaging_methods::VideoMethod::GapTv.plan(camera.clone(), &Default::default()).unwrap();
    solver.reconstruct(&snapshot, &mut frames).unwrap();
    let still: Vec<f32> =
        snapshot.iter().zip(camera.exposure()).map(|(y, open)| y / open).collect();
    let [found, blurred] = [frames, still.repeat(160)]
        .map(|video| imaging_metrics::psnr(clip.data(), &video, shape, 1.0).unwrap());
    assert!(found > blurred + 1.0, "{found} against {blurred}");
}
