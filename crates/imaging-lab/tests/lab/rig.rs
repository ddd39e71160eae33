//! Video jobs on simulated rigs.

use imaging_lab::video::{Bayer, Calibration, Rig, Setup, Snapshots};
use imaging_lab::{Finding, Job, Result, Summary};
use imaging_methods::nonlocal::Effort;
use imaging_methods::video::{Camera, MaskDesign, MaskName, Method, Options};
use spi_core::random::Random;
use spi_core::{Control, Progress, Shape, Stack, scenes};
use std::ops::ControlFlow;

const SHAPE: Shape = Shape::video(8, 96, 96);

/// Masks for a mirror array that is larger than the sensor.
fn drawn(name: MaskName, seed: u64) -> Stack {
    MaskDesign { seed, ..MaskDesign::new(name) }.draw(Shape::video(8, 112, 112)).unwrap()
}

fn clip(snapshots: usize) -> Stack {
    scenes::moving(Shape { frames: 8 * snapshots, ..SHAPE }, 2).unwrap()
}

/// Stripes that slide sideways at `speed` pixels a frame.
fn waves(speed: f32) -> Stack {
    let phase = |t: usize, y: usize, x: usize| (x as f32 + 0.5 * y as f32 + speed * t as f32) / 5.0;
    Stack::from_fn(SHAPE, |t, y, x| 0.5 + 0.4 * phase(t, y, x).sin()).unwrap()
}

fn setup(masks: Stack, method: Method) -> Setup {
    let options = Options { effort: Effort::Low, ..Options::default() };
    Setup { method: Some(method), options, ..Setup::new(masks) }
}

/// The PSNR of the job against `truth`, and its summary.
fn score(setup: Setup, snapshots: &Stack, truth: &Stack) -> Result<(f64, Summary)> {
    let (frames, summary) = setup.plan(snapshots.clone().into())?.to_stack()?;
    Ok((imaging_metrics::psnr(truth.data(), frames.data(), truth.shape(), 1.0)?, summary))
}

fn quick(masks: Stack, snapshots: &Stack, truth: &Stack) -> Result<(f64, Summary)> {
    score(setup(masks, Method::GapTv), snapshots, truth)
}

#[test]
fn a_knock_is_measured_and_costs_little() {
    // Spread masks show only where the scene moves.
    let (rig, truth) = (Rig::typical(), waves(1.0));
    for name in [MaskName::Binary, MaskName::Spread] {
        let drawn = drawn(name, 1);
        let run = |rig: Rig| {
            let photographs = Rig::typical().masks(&drawn, SHAPE).unwrap();
            quick(photographs, &rig.film(&drawn, &truth, 3).unwrap(), &truth).unwrap()
        };
        let (exact, summary) = run(rig);
        assert_eq!(summary.findings, [], "{name}");
        for shift in [[0.4, 0.0], [-1.8, 2.4]] {
            let (psnr, summary) = run(Rig { shift, ..rig });
            let [Finding::MasksFitted { shift: found, .. }] = summary.findings[..] else {
                panic!("{name}: {:?}", summary.findings)
            };
            assert!(
                (0..2).all(|axis| (found[axis] - shift[axis]).abs() < 0.1),
                "{name}: {found:?}"
            );
            // What slid in over the edge was never photographed.
            assert!(
                psnr > exact - 0.3 - 0.7 * f64::from(shift[0].hypot(shift[1])),
                "{name}: {psnr} against {exact}"
            );
        }
    }
}

#[test]
fn drawn_masks_alone_show_their_cells_and_blur() {
    let drawn = MaskDesign::new(MaskName::Binary).draw(Shape::video(8, 48, 48)).unwrap();
    let (rig, truth) = (Rig::typical(), clip(1));
    let snapshot = rig.film(&drawn, &truth, 3).unwrap();
    let exact = quick(rig.masks(&drawn, SHAPE).unwrap(), &snapshot, &truth).unwrap().0;
    let (psnr, summary) = quick(drawn, &snapshot, &truth).unwrap();
    let [Finding::MasksFitted { cell, blur, .. }] = summary.findings[..] else {
        panic!("{summary:?}")
    };
    assert!((cell - 2.0).abs() < 0.01 && (blur - 0.65).abs() < 0.1, "{cell}, {blur}");
    assert!(psnr > exact - 0.5, "{psnr} against {exact}");
}

#[test]
fn masks_that_move_during_a_recording_are_followed() {
    let (drawn, truth) = (drawn(MaskName::Binary, 1), clip(1));
    let film =
        |right| Rig { shift: [0.0, right], ..Rig::typical() }.film(&drawn, &truth, 3).unwrap();
    let values = [film(0.0).data().repeat(8), film(1.0).into_data()].concat();
    let snapshots = Stack::new(Shape { frames: 9, ..SHAPE }, values).unwrap();
    let job =
        setup(Rig::typical().masks(&drawn, SHAPE).unwrap(), Method::GapTv).plan(snapshots.into());
    let (frames, summary) = job.unwrap().to_stack().unwrap();
    let psnr = |at: usize| {
        imaging_metrics::psnr(
            truth.data(),
            &frames.data()[at * SHAPE.len()..][..SHAPE.len()],
            SHAPE,
            1.0,
        )
        .unwrap()
    };
    assert!(summary.findings.contains(&Finding::MasksDrifted(1)) && psnr(8) > psnr(0) - 0.7);
}

#[test]
fn threads_change_no_bit_of_a_recording_whose_masks_move() {
    let (shape, drawn) = (Shape::video(8, 64, 64), drawn(MaskName::Binary, 1));
    let truth = scenes::moving(shape, 2).unwrap();
    // Check 8 finds the move for `gmm-live`. `nonlocal` finds it in the middle of a window.
    let film = |number: u64| {
        let rig = Rig { shift: [0.0, f32::from(number >= 5)], ..Rig::typical() };
        rig.film(&drawn, &truth, number).unwrap().into_data()
    };
    let snapshots = Stack::new(Shape { frames: 12, ..shape }, (0..12).flat_map(film).collect());
    for (method, threads) in [(Method::GmmLive, 3), (Method::Nonlocal, 16)] {
        let [one, many] = [1, threads].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let setup = setup(Rig::typical().masks(&drawn, shape).unwrap(), method);
            let job = || setup.plan(snapshots.clone().unwrap().into()).unwrap().to_stack();
            pool.install(job).unwrap()
        });
        assert!(one.1.findings.contains(&Finding::MasksDrifted(1)), "{method}");
        assert!(one.0 == many.0 && one.1.findings == many.1.findings, "{method}");
    }
}

#[test]
fn turned_masks_are_put_right_and_others_are_refused() {
    let (rig, truth) = (Rig::typical(), clip(1));
    let snapshot = rig.film(&drawn(MaskName::Binary, 1), &truth, 3).unwrap();
    let exact = rig.masks(&drawn(MaskName::Binary, 1), SHAPE).unwrap();
    let best = quick(exact.clone(), &snapshot, &truth).unwrap().0;
    let at =
        |frame: usize, row: usize, column: usize| exact.data()[(frame * 96 + row) * 96 + column];
    let changes: [&dyn Fn(usize, usize, usize) -> f32; 3] =
        [&|t, y, x| at(t, x, y), &|t, y, x| at(t, y, 95 - x), &|t, y, x| 1.02 - at(t, y, x)];
    for change in changes {
        let (psnr, summary) =
            quick(Stack::from_fn(SHAPE, change).unwrap(), &snapshot, &truth).unwrap();
        assert!(matches!(summary.findings[0], Finding::MasksTurned { .. }), "{summary:?}");
        assert!(psnr > best - 0.3, "{psnr} against {best}");
    }
    let others = rig.masks(&drawn(MaskName::Binary, 2), SHAPE).unwrap();
    let refusal = quick(others.clone(), &snapshot, &truth).unwrap_err();
    assert!(refusal.to_string().contains("another seed"), "{refusal}");
    let calibration = Calibration { force: true, ..Calibration::default() };
    let forced = score(Setup { calibration, ..setup(others, Method::GapTv) }, &snapshot, &truth);
    assert!(forced.unwrap().1.findings.contains(&Finding::Forced));
    let swapped = quick(snapshot, &exact, &truth).unwrap_err();
    assert!(swapped.to_string().contains("swapped"), "{swapped}");
}

#[test]
fn few_masks_of_another_seed_and_cropped_snapshots_are_refused() {
    for frames in [2, 4] {
        let shape = Shape::video(frames, 48, 64);
        let masks =
            |seed| MaskDesign { seed, ..MaskDesign::new(MaskName::Binary) }.draw(shape).unwrap();
        let truth = scenes::moving(shape, 2).unwrap();
        let snapshot = Rig::default().film(&masks(1), &truth, 3).unwrap();
        assert!(
            quick(masks(1), &snapshot, &truth).is_ok()
                && quick(masks(2), &snapshot, &truth).is_err()
        );
        let cropped = Stack::from_fn(Shape::image(48, 63), |_, y, x| snapshot.data()[y * 64 + x]);
        assert!(setup(masks(1), Method::GapTv).plan(cropped.unwrap().into()).is_err());
    }
}

#[test]
fn spread_masks_of_another_seed_are_refused_where_the_scene_moves() {
    let rig = Rig { read_noise: 0.01, ..Rig::default() };
    let run = |seed, truth: Stack| {
        let snapshot = rig.film(&drawn(MaskName::Spread, 1), &truth, 3).unwrap();
        quick(rig.masks(&drawn(MaskName::Spread, seed), SHAPE).unwrap(), &snapshot, &truth)
    };
    assert!(run(1, waves(1.0)).unwrap().1.fit > Some(0.8));
    assert!(run(2, waves(1.0)).is_err());
    assert_eq!(run(1, waves(0.0)).unwrap().1.fit, None);
}

#[test]
fn spread_masks_are_not_refused_where_still_texture_hides_them() {
    let (rig, mut random) = (Rig::typical(), Random::new(4));
    let texture = Stack::from_fn(SHAPE.frame(), |_, _, _| random.uniform()).unwrap();
    let shade = |t: usize, y: usize| 0.1 * (0.4 * t as f32 + y as f32 / 9.0).sin();
    let light = |t, y, x| 0.1 + 0.8 * texture.data()[96 * y + x] + 0.4 * shade(t, y);
    let truth = Stack::from_fn(Shape { frames: 16, ..SHAPE }, light).unwrap();
    let snapshots = rig.film(&drawn(MaskName::Spread, 1), &truth, 3).unwrap();
    let run =
        |seed| quick(rig.masks(&drawn(MaskName::Spread, seed), SHAPE).unwrap(), &snapshots, &truth);
    assert!(run(1).is_ok() && run(2).is_err());
}

#[test]
fn inverted_spread_masks_are_put_right_and_a_fan_is_not_taken_for_them() {
    let shown = drawn(MaskName::Spread, 1);
    let inverse = shown.data().iter().map(|open| 1.0 - open).collect();
    let inverse = Stack::new(shown.shape(), inverse).unwrap();
    let is_turned = |finding: &Finding| matches!(finding, Finding::MasksTurned { .. });
    let sliding = |radians_a_frame: f32| {
        let phase = |t, y, x| (x as f32 + 0.5 * y as f32) / 5.0 + radians_a_frame * t as f32;
        let shape = Shape { frames: 24, ..SHAPE };
        Stack::from_fn(shape, |t, y, x| 0.5 + 0.4 * phase(t, y, x).sin()).unwrap()
    };
    for rig in [Rig { read_noise: 0.01, ..Rig::default() }, Rig::typical()] {
        let run = |stated: &Stack, shown: &Stack, truth: &Stack| {
            let snapshots = rig.film(shown, truth, 3).unwrap();
            quick(rig.masks(stated, SHAPE).unwrap(), &snapshots, truth).unwrap()
        };
        let truth = sliding(0.15);
        for (right, wrong) in [(&shown, &inverse), (&inverse, &shown)] {
            let (exact, (psnr, summary)) = (run(right, right, &truth).0, run(wrong, right, &truth));
            assert!(psnr > exact - 1.0, "{psnr} against {exact}: {:?}", summary.findings);
        }
        // These repeat after 2 to 0.5 exposures.
        for speed in [0.4, 0.6, 0.75, 0.85, 1.0, 1.2, 1.5] {
            let findings = run(&shown, &shown, &sliding(speed)).1.findings;
            assert!(!findings.iter().any(is_turned), "{speed}: {findings:?}");
        }
    }
}

#[test]
fn still_graph_paper_stays_still() {
    let (rig, drawn) = (Rig::typical(), drawn(MaskName::Binary, 1));
    let ink = |_, row, column| if row % 8 == 0 || column % 8 == 0 { 0.2 } else { 0.9 };
    let paper = Stack::from_fn(SHAPE, ink).unwrap();
    let snapshot = rig.film(&drawn, &paper, 3).unwrap();
    for method in [Method::GmmOffline, Method::GmmLive, Method::Nonlocal] {
        let setup = setup(rig.masks(&drawn, SHAPE).unwrap(), method);
        let psnr = score(setup, &snapshot, &paper).unwrap().0;
        assert!(psnr > 35.0, "{method}: {psnr}");
    }
}

#[test]
fn shot_noise_is_found_although_shut_pixels_read_zero() {
    let (rig, truth) = (Rig { photons: Some(20.0), ..Rig::default() }, clip(1));
    let drawn = drawn(MaskName::Binary, 1);
    let snapshot = rig.film(&drawn, &truth, 3).unwrap();
    let expected = (snapshot.data().iter().sum::<f32>() / (96.0 * 96.0 * 20.0)).sqrt();
    let summary = quick(rig.masks(&drawn, SHAPE).unwrap(), &snapshot, &truth).unwrap().1;
    let found = summary.report.noise.unwrap();
    assert!((found / expected - 1.0).abs() < 0.15, "{found} for {expected}");
}

#[test]
fn hot_and_nan_pixels_and_a_black_level_cost_nothing() {
    let (rig, drawn, truth) = (Rig::typical(), drawn(MaskName::Binary, 1), clip(1));
    let masks = rig.masks(&drawn, SHAPE).unwrap();
    let run = |snapshot: Stack| quick(masks.clone(), &snapshot, &truth).unwrap();
    let film = |rig: Rig| rig.film(&drawn, &truth, 3).unwrap();
    let (clean, mut holed) = (run(film(rig)).0, film(rig));
    holed.data_mut().iter_mut().step_by(301).for_each(|value| *value = f32::NAN);
    for snapshot in [film(Rig { hot_pixels: 0.003, ..rig }), film(Rig { black: 0.8, ..rig }), holed]
    {
        let (psnr, summary) = run(snapshot);
        assert!(psnr > clean - 0.5, "{psnr} against {clean}: {:?}", summary.findings);
    }
}

#[test]
fn sparks_on_black_get_no_holes() {
    let spark = |frame: usize, row: usize, column: usize| {
        let away = |at: usize, speed: usize| ((at + speed * frame) % 24) as f32 - 12.0;
        (-(away(row, 1).powi(2) + away(column, 0).powi(2)) / 1.62).exp()
    };
    let (truth, drawn) = (Stack::from_fn(SHAPE, spark).unwrap(), drawn(MaskName::Binary, 1));
    let rig = Rig { photons: Some(3000.0), ..Rig::default() };
    let job = setup(rig.masks(&drawn, SHAPE).unwrap(), Method::Nonlocal);
    let (frames, _) =
        job.plan(rig.film(&drawn, &truth, 3).unwrap().into()).unwrap().to_stack().unwrap();
    assert!(frames.data().iter().all(|&value| value >= 0.0));
    assert!(imaging_metrics::psnr(truth.data(), frames.data(), SHAPE, 1.0).unwrap() > 37.0);
}

#[test]
fn steady_light_is_neither_levelled_nor_pointed_out_behind_wide_cells() {
    let (rig, truth) = (Rig { cell: 4.0, ..Rig::typical() }, clip(1));
    let drawn = drawn(MaskName::Binary, 1);
    let (masks, snapshot) =
        (rig.masks(&drawn, SHAPE).unwrap(), rig.film(&drawn, &truth, 3).unwrap());
    let (plain, summary) = quick(masks.clone(), &snapshot, &truth).unwrap();
    let levelled = score(Setup { level: true, ..setup(masks, Method::GapTv) }, &snapshot, &truth);
    assert!(summary.findings.is_empty() && levelled.unwrap().0 > plain - 0.3);
}

#[test]
fn repeated_photographs_are_averaged_in_either_order() {
    let (rig, drawn, truth) = (Rig::typical(), drawn(MaskName::Binary, 1), clip(1));
    let (exact, snapshot) =
        (rig.masks(&drawn, SHAPE).unwrap(), rig.film(&drawn, &truth, 3).unwrap());
    let best = quick(exact.clone(), &snapshot, &truth).unwrap().0;
    for split in [|at| (at / 2, at % 2), |at| (at % 8, at / 8)] as [fn(usize) -> (usize, usize); 2]
    {
        // The two photographs of a mask have opposite errors.
        let photographs = Stack::from_fn(Shape { frames: 16, ..SHAPE }, |at, row, column| {
            let ((frame, repeat), pixel) = (split(at), row * 96 + column);
            let error = Random::new(pixel as u64).uniform() / 10.0;
            exact.data()[frame * 96 * 96 + pixel] + [error, -error][repeat]
        });
        let calibration = Calibration { frames: Some(8), ..Calibration::default() };
        let setup = Setup { calibration, ..setup(photographs.unwrap(), Method::GapTv) };
        assert!((score(setup, &snapshot, &truth).unwrap().0 - best).abs() < 0.01);
    }
}

#[test]
fn a_mosaic_is_pointed_out_and_is_best_solved_jointly() {
    let (grey, masks) =
        (clip(1), Rig::default().masks(&drawn(MaskName::Binary, 1), SHAPE).unwrap());
    let truth = Stack::from_fn(Shape { frames: 24, ..SHAPE }, |plane, row, column| {
        [1.0, 0.6, 0.1 + column as f32 / 200.0][plane % 3]
            * grey.data()[(plane / 3 * 96 + row) * 96 + column]
    });
    let camera = Camera::from_masks(masks.clone()).unwrap().with_mosaic(Bayer::Grbg).unwrap();
    let truth = truth.unwrap();
    let snapshot = Stack::new(SHAPE.frame(), camera.measure(truth.data()).unwrap()).unwrap();
    assert!(quick(masks.clone(), &snapshot, &grey).unwrap().1.findings.contains(&Finding::Mosaic));
    let [apart, joint] = [Method::GmmOffline, Method::Nonlocal].map(|method| {
        let calibration = Calibration { bayer: Some(Bayer::Grbg), ..Calibration::default() };
        score(Setup { calibration, ..setup(masks.clone(), method) }, &snapshot, &truth).unwrap().0
    });
    assert!(joint > apart + 2.0, "{joint} against {apart}");
}

#[test]
fn tiles_are_as_good_as_the_whole_and_too_little_memory_is_refused() {
    let shape = Shape::video(8, 150, 201);
    let (truth, masks) =
        (scenes::moving(shape, 2).unwrap(), MaskDesign::new(MaskName::Binary).draw(shape).unwrap());
    let snapshot = Rig::default().film(&masks, &truth, 3).unwrap();
    let run = |memory| {
        let options = Options { memory: Some(memory), ..Options::default() };
        score(Setup { options, ..setup(masks.clone(), Method::GmmOffline) }, &snapshot, &truth)
    };
    let (whole, tiled) = (run(1 << 30).unwrap().0, run(6_000_000).unwrap().0);
    assert!(whole != tiled && (whole - tiled).abs() < 0.15, "{tiled} against {whole}");
    assert!(run(1_000_000).unwrap_err().to_string().contains("needs 4 MB"));
}

#[test]
fn an_interrupted_run_and_the_rest_by_range_make_the_whole() {
    let (folder, drawn) = (tempfile::tempdir().unwrap(), drawn(MaskName::Binary, 1));
    let snapshots = Snapshots::from(Rig::default().film(&drawn, &clip(5), 3).unwrap());
    let write = |snapshots: Snapshots, name: &str, stop_at: f32| {
        let job =
            setup(Rig::default().masks(&drawn, SHAPE).unwrap(), Method::GapTv).plan(snapshots);
        let mut stop = |Progress { done, total, .. }| match done as f32 > stop_at * total as f32 {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let mut control = Control::default().with_progress(&mut stop);
        let summary = job
            .unwrap()
            .write(folder.path().join(name), &Default::default(), &mut control)
            .unwrap();
        (imaging_io::read_stack(summary.file.as_ref().unwrap()).unwrap().into_data(), summary)
    };
    let (whole, _) = write(snapshots.clone(), "video.npy", 1.0);
    let (start, summary) = write(snapshots.clone(), "video.npy", 0.5);
    assert_eq!(summary.findings, [Finding::Interrupted(2..5)]);
    assert!(summary.file.unwrap().ends_with("video-partial.npy"));
    let (rest, _) = write(snapshots.clone().only(2..).unwrap(), "rest.npy", 1.0);
    assert!([start, rest].concat() == whole);
    assert!(imaging_io::read_stack(folder.path().join("video.npy")).unwrap().data() == whole);
    assert!(snapshots.only(5..).is_err());
}
