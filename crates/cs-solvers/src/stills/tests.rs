use super::wiener::prior::variances;
use super::*;
use imaging_kernels::vector;
use spi_core::noise::add_gaussian;
use spi_core::patterns::{Dct, Hadamard, Order, Patterns, RandomPatterns};
use spi_core::{
    Control, Dense, LinearOperator, Noise, Reconstructor, Report, Shape, Stack, Stop, scenes,
};
use std::sync::Arc;

type Operator = Arc<dyn LinearOperator>;

fn dense(patterns: &dyn Patterns) -> Operator {
    Arc::new(Dense::new(patterns.to_stack().unwrap()).unwrap())
}

fn binary(count: usize, height: usize, width: usize) -> Operator {
    dense(&RandomPatterns::binary(Shape::video(count, height, width), 3).unwrap())
}

fn zig_zag(count: usize, height: usize, width: usize) -> Operator {
    Arc::new(Hadamard::new(Order::ZigZag, height, width).unwrap().first(count).unwrap())
}

fn run(mut solver: impl Reconstructor, readings: &[f32]) -> (Vec<f32>, Report) {
    let mut picture = vec![f32::NAN; solver.scene_shape().len()];
    let report = solver.reconstruct(readings, &mut picture).unwrap();
    (picture, report)
}

fn psnr(a: &[f32], b: &[f32]) -> f64 {
    -10.0 * (vector::squared_distance(a, b) / a.len() as f64).log10()
}

fn capture(camera: &Operator, sigma: f32) -> (Vec<f32>, Vec<f32>) {
    let Shape { height, width, .. } = camera.scene_shape();
    let scene = scenes::still(height, width, 2).unwrap().into_data();
    let mut readings = camera.measure(&scene).unwrap();
    add_gaussian(&mut readings, sigma, 1).unwrap();
    (scene, readings)
}

fn boxes(height: usize, width: usize) -> Vec<f32> {
    let level = |_, row: usize, column: usize| {
        0.2 + 0.6 * f32::from((4..13).contains(&row) && (6..15).contains(&column))
            + 0.3 * f32::from(row > 16 && column > 9)
    };
    Stack::from_fn(Shape::image(height, width), level).unwrap().into_data()
}

fn without_grid(camera: Operator) -> Operator {
    let ones = Stack::from_fn(camera.reading_shape(), |_, _, _| 1.0).unwrap();
    Arc::new(spi_core::Compose::new(Arc::new(spi_core::Scale::new(ones).unwrap()), camera).unwrap())
}

#[test]
fn least_squares_matches_answers_worked_on_paper() {
    let solve = |rows: &[[f32; 2]], readings: &[f32]| {
        let patterns = Stack::new(Shape::video(rows.len(), 1, 2), rows.concat()).unwrap();
        run(Direct.plan(dense(&patterns)).unwrap(), readings).0
    };
    // Too many readings, too few, and one pattern twice.
    assert!(
        psnr(&solve(&[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]], &[1.0, 2.0, 6.0]), &[2.0, 3.0]) > 100.0
    );
    assert!(psnr(&solve(&[[1.0, 2.0]], &[5.0]), &[1.0, 2.0]) > 100.0);
    assert!(psnr(&solve(&[[1.0, 1.0], [1.0, 1.0]], &[1.0, 3.0]), &[1.0, 1.0]) > 100.0);
}

#[test]
fn least_squares_leaves_a_residual_that_no_picture_explains() {
    let cut: Operator = Arc::new(Hadamard::scrambled(9, 11, 1).unwrap());
    for camera in [binary(300, 9, 11), binary(40, 9, 11), cut] {
        let (_, readings) = capture(&camera, 0.5);
        let fitted =
            camera.measure(&run(Direct.plan(camera.clone()).unwrap(), &readings).0).unwrap();
        let residual: Vec<f32> = readings.iter().zip(fitted).map(|(y, fit)| y - fit).collect();
        let mut back = [0.0; 99];
        camera.adjoint(&residual, &mut back, &mut vec![0.0; camera.scratch_len()]).unwrap();
        assert!(vector::rms(&back) < 2e-3);
    }
}

/// The noiseless estimate is the one picture that gives the readings and whose C⁻¹·x is a
/// combination of the patterns.
#[test]
fn wiener_meets_its_optimality_conditions() {
    let scrambled = |count, height, width| -> Operator {
        Arc::new(Hadamard::scrambled(height, width, 1).unwrap().first(count).unwrap())
    };
    let cosines = Arc::new(Dct::new(80, 72).unwrap().first(4200).unwrap());
    let cases = [
        (zig_zag(150, 16, 32), 2e-3),
        (scrambled(100, 16, 32), 2e-3),
        (binary(90, 15, 12), 2e-3),
        (zig_zag(4200, 64, 128), 0.1),
        (scrambled(3000, 64, 128), 0.2),
        (cosines, 1e-2),
    ];
    for (camera, tolerance) in cases {
        // A composed operator tells nothing of its grid, so the full prior applies.
        let camera = without_grid(camera);
        let (shape, (_, readings)) = (camera.scene_shape(), capture(&camera, 0.0));
        let picture =
            run(Wiener { noise: Noise::Given(0.0) }.plan(camera.clone()).unwrap(), &readings).0;
        let misfit = vector::squared_distance(&camera.measure(&picture).unwrap(), &readings);
        assert!(misfit < 1e-8 * vector::dot(&readings, &readings), "{shape} {misfit}");

        let (dct, variances) = (Dct::new(shape.height, shape.width).unwrap(), variances(shape));
        let grid = Stack::from_fn(shape, |_, i, j| (i * shape.width + j) as f32).unwrap();
        let mut cells: Vec<usize> = grid.data().iter().map(|&cell| cell as usize).collect();
        cells.sort_by_key(|cell| {
            let (i, j) = (cell / shape.width, cell % shape.width);
            (i + j, if (i + j) % 2 == 1 { i } else { j })
        });
        let mut coefficients = dct.measure(&picture).unwrap();
        coefficients.iter_mut().zip(&cells).for_each(|(value, &cell)| *value /= variances[cell]);
        coefficients[0] = 0.0;
        let slope = run(Direct.plan(Arc::new(dct)).unwrap(), &coefficients).0;
        let inside = run(Direct.plan(camera.clone()).unwrap(), &camera.measure(&slope).unwrap()).0;
        let outside =
            (vector::squared_distance(&slope, &inside) / vector::dot(&slope, &slope)).sqrt();
        assert!(outside < tolerance, "{shape} {} {outside}", readings.len());
    }
}

#[test]
fn the_closed_form_is_as_good_as_the_full_prior() {
    let orders = [Order::ZigZag, Order::Natural, Order::CakeCutting, Order::RussianDolls];
    let walsh = orders.map(|order| -> Operator {
        Arc::new(Hadamard::new(order, 32, 64).unwrap().first(411).unwrap())
    });
    for camera in walsh
        .into_iter()
        .chain([Arc::new(Dct::new(21, 13).unwrap().first(70).unwrap()) as Operator])
    {
        let (scene, readings) = capture(&camera, 0.0);
        let picture = |camera: Operator| {
            run(Wiener { noise: Noise::Given(0.0) }.plan(camera).unwrap(), &readings).0
        };
        let (closed, full) = (picture(camera.clone()), picture(without_grid(camera.clone())));
        let misfit = vector::squared_distance(&camera.measure(&closed).unwrap(), &readings);
        assert!(misfit < 1e-10 * vector::dot(&readings, &readings));
        assert!(
            psnr(&closed, &scene) > psnr(&full, &scene) - 0.3,
            "{} {}",
            psnr(&closed, &scene),
            psnr(&full, &scene)
        );
    }
}

#[test]
fn noise_is_found_and_removed_on_every_path() {
    let cut: Operator = Arc::new(Hadamard::scrambled(30, 40, 1).unwrap());
    let cases = [
        (zig_zag(600, 32, 64), 8.0),
        (zig_zag(1500, 32, 64), 4.0),
        (zig_zag(2048, 32, 64), 6.0),
        (zig_zag(5000, 128, 128), 20.0),
        (binary(500, 15, 12), 1.0),
        (cut, 5.0),
    ];
    for (camera, sigma) in cases {
        let (scene, readings) = capture(&camera, sigma);
        let plain = psnr(&run(Direct.plan(camera.clone()).unwrap(), &readings).0, &scene);
        let results = [
            run(Wiener::default().plan(camera.clone()).unwrap(), &readings),
            run(Tv::default().plan(camera.clone()).unwrap(), &readings),
            run(TvAlm::default().plan(camera.clone()).unwrap(), &readings),
        ];
        for (picture, report) in results {
            assert!((report.noise.unwrap() / sigma - 1.0).abs() < 0.2, "{sigma} {report:?}");
            assert!(psnr(&picture, &scene) > plain + 1.5, "{sigma} {report:?}");
        }
    }
}

#[test]
fn a_capture_is_believed_about_its_noise_unless_the_readings_are_too_quiet() {
    let camera = zig_zag(600, 32, 64);
    let mut solver = Wiener::default().plan(camera.clone()).unwrap();
    let (mut scene, readings) = capture(&camera, 0.5);
    for (level, expected) in [(Some(0.5), 0.5), (Some(100.0), 0.0), (None, 0.0)] {
        let capture = spi_core::Capture::new(&readings).with_noise(level);
        let report = solver.solve(capture, &mut scene, &mut Control::default()).unwrap();
        assert!((report.noise.unwrap() - expected).abs() < 1e-5);
    }
}

#[test]
fn flat_patches_are_recovered_from_signed_and_unsigned_patterns_alike() {
    let (shape, scene) = (Shape::video(220, 24, 27), boxes(24, 27));
    let mut signed = RandomPatterns::binary(shape, 3).unwrap().to_stack().unwrap();
    signed.data_mut().iter_mut().for_each(|value| *value = 2.0 * *value - 1.0);
    let iterations = [binary(220, 24, 27), dense(&signed)].map(|camera| {
        let readings = camera.measure(&scene).unwrap();
        let alm = run(TvAlm::default().plan(camera.clone()).unwrap(), &readings);
        let (picture, report) = run(Tv::default().plan(camera).unwrap(), &readings);
        let scores = [psnr(&alm.0, &scene), psnr(&picture, &scene)];
        assert!(scores.iter().all(|&score| score > 50.0), "{scores:?} {report:?}");
        report.iterations
    });
    assert!(2 * iterations[0] < 3 * iterations[1], "{iterations:?}");
}

/// For A = I and a step between two halves, each half moves towards the other by λ / its width.
#[test]
fn tv_with_a_weight_has_the_known_minimiser() {
    let identity =
        Stack::from_fn(Shape::video(40, 5, 8), |k, i, j| f32::from(k == 8 * i + j)).unwrap();
    let step = |low: f32, high: f32| -> Vec<f32> {
        (0..40).map(|p| if p % 8 < 4 { low } else { high }).collect()
    };
    let (weight, noise) = (Some(0.4), Noise::Given(0.0));
    let tv = Tv { weight, noise, iterations: 3000, tolerance: 0.0 }.plan(dense(&identity)).unwrap();
    let alm =
        TvAlm { weight, noise, iterations: 1000, tolerance: 0.0 }.plan(dense(&identity)).unwrap();
    assert!(psnr(&run(tv, &step(0.0, 1.0)).0, &step(0.1, 0.9)) > 70.0);
    assert!(psnr(&run(alm, &step(0.0, 1.0)).0, &step(0.1, 0.9)) > 70.0);
}

#[test]
fn results_do_not_depend_on_the_units_of_the_patterns() {
    let patterns =
        RandomPatterns::binary(Shape::video(100, 14, 17), 3).unwrap().to_stack().unwrap();
    let pictures = [1.0, 65535.0, 1e-4].map(|unit| {
        let mut patterns = patterns.clone();
        patterns.data_mut().iter_mut().for_each(|value| *value *= unit);
        let camera = dense(&patterns);
        let tv = Tv { noise: Noise::Given(0.3 * unit), ..Tv::default() };
        run(tv.plan(camera.clone()).unwrap(), &capture(&camera, 0.3 * unit).1).0
    });
    assert!(psnr(&pictures[0], &pictures[1]) > 60.0 && psnr(&pictures[0], &pictures[2]) > 60.0);
}

#[test]
fn balancing_and_weights_keep_the_adjoint_and_the_bound_on_the_norm() {
    let camera = binary(50, 7, 9);
    let (mut system, norm) =
        crate::system::System::new(camera.clone()).unwrap().balanced().unwrap();
    assert!(norm < spi_core::operator_norm(&*camera).unwrap() / 2.0);
    system.weigh(&(0..50).map(|k| [0.0, 0.3, 1.0, 5.0][k % 4]).collect::<Vec<_>>());
    let (mut x, y, mut back, mut image) =
        (vec![1.0; 63], spi_core::random::white_noise(50, 1), [0.0; 63], [0.0; 50]);
    system.adjoint(&y, &mut back).unwrap();
    for _ in 0..30 {
        vector::normalise(&mut x);
        system.forward(&x, &mut image).unwrap();
        assert!((vector::dot(&image, &y) - vector::dot(&x, &back)).abs() < 1e-3);
        assert!(vector::normalise(&mut image) < norm);
        system.adjoint(&image, &mut x).unwrap();
    }
}

#[test]
fn a_cancelled_run_leaves_a_picture() {
    let camera = zig_zag(300, 32, 32);
    let ((scene, readings), mut picture) = (capture(&camera, 0.0), [f32::NAN; 1024]);
    let mut cancel = |_| std::ops::ControlFlow::Break(());
    let mut control = Control::default().with_progress(&mut cancel);
    let report =
        Tv::default().plan(camera).unwrap().reconstruct_with(&readings, &mut picture, &mut control);
    assert_eq!(report.unwrap().stop, Stop::Cancelled);
    assert!(psnr(&picture, &scene) > 22.0);
}
