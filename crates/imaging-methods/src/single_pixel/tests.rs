use super::*;
use imaging_kernels::vector;
use spi_core::patterns::Patterns;
use spi_core::random::Random;
use spi_core::{Control, LinearOperator, Noise, Report, Shape, Stack, noise, scenes};

pub(super) fn named(name: &str, height: usize, width: usize, count: Option<usize>) -> Camera {
    Camera::named(name.parse().unwrap(), height, width, count, 5).unwrap()
}

pub(super) fn run(method: Method, camera: &Camera, readings: &[f32]) -> (Vec<f32>, Report) {
    let mut picture = vec![f32::NAN; camera.scene_shape().len()];
    let mut solver = method.plan(camera, &Options::default()).unwrap();
    let report = solver.reconstruct(readings, &mut picture).unwrap();
    (picture, report)
}

fn psnr(a: &[f32], b: &[f32]) -> f64 {
    -10.0 * (vector::squared_distance(a, b) / a.len() as f64).log10()
}

fn scene(height: usize, width: usize) -> Vec<f32> {
    scenes::still(height, width, 4).unwrap().into_data()
}

/// What a detector reads while a projector shows `patterns`, and their complements if `paired`.
fn projected(patterns: &dyn Patterns, scene: &[f32], paired: bool) -> Vec<f32> {
    let ([black, white], mut readings) = (patterns.range(), Vec::new());
    for pattern in patterns.to_stack().unwrap().frames() {
        let sum = |light: &(dyn Fn(f64) -> f64 + Sync)| {
            vector::sum_pairs(pattern, scene, |p, x| light(p) * x) as f32
        };
        let (black, white) = (f64::from(black), f64::from(white));
        let lit = |p: f64| white * (p - black) / (white - black);
        if paired {
            readings.extend([sum(&lit), sum(&|p| white - lit(p))]);
        } else {
            readings.push(sum(&|p| p));
        }
    }
    readings
}

/// Names whose patterns need no training.
fn bases() -> impl Iterator<Item = &'static str> {
    PatternName::ALL.iter().map(|&(name, _)| name).filter(|name| !name.starts_with("dcan"))
}

const METHODS: [Method; 6] =
    [Method::Direct, Method::Ghost, Method::Wiener, Method::Tv, Method::TvAlm, Method::Twist];

#[test]
fn every_whole_basis_gives_the_scene_in_any_units() {
    for (height, width) in [(8, 16), (15, 12), (7, 7), (1, 2)] {
        let scene = scene(height, width);
        for name in bases().filter(|name| height > 1 || !["random-binary", "raster"].contains(name))
        {
            let Ok(camera) = Camera::named(name.parse().unwrap(), height, width, None, 5) else {
                assert!(!(height * width).is_power_of_two(), "{name}");
                continue;
            };
            for (camera, unit) in
                [(camera.clone(), 1e-6), (camera.clone(), 1e6), (camera.paired(), 1.0)]
            {
                let mut readings =
                    projected(camera.patterns().unwrap(), &scene, camera.is_paired());
                assert!(psnr(&camera.measure(&scene).unwrap(), &readings) > 80.0, "{name}");
                readings.iter_mut().for_each(|reading| *reading *= unit);
                for method in [Method::Direct, Method::Wiener, Method::Tv, Method::TvAlm] {
                    let picture: Vec<f32> =
                        run(method, &camera, &readings).0.iter().map(|x| x / unit).collect();
                    let score = psnr(&picture, &scene);
                    assert!(score >= 70.0, "{name} {height}x{width} {unit} {method} {score}");
                }
            }
        }
    }
}

#[test]
fn a_speckled_scene_is_not_taken_for_noise() {
    let mut random = Random::new(1);
    let scene: Vec<f32> = (0..2048).map(|_| random.uniform()).collect();
    let camera = named("hadamard-zigzag", 32, 64, None);
    assert!(psnr(&run(Method::Tv, &camera, &camera.measure(&scene).unwrap()).0, &scene) > 70.0);
}

#[test]
fn every_method_scales_with_its_readings_and_copes_with_darkness() {
    let scene = scene(16, 32);
    for name in ["hadamard-cake", "dct", "fourier-3", "random-binary", "random-grey"] {
        let camera = named(name, 16, 32, Some(200));
        let readings = camera.measure(&scene).unwrap();
        for method in METHODS {
            let mut solver = method.plan(&camera, &Options::default()).unwrap();
            let [plain, small, large, dark] = [1.0, 1e-6, 1e6, 0.0].map(|unit: f32| {
                let mut picture = vec![f32::NAN; scene.len()];
                solver
                    .reconstruct(
                        &readings.iter().map(|y| y * unit).collect::<Vec<_>>(),
                        &mut picture,
                    )
                    .unwrap();
                picture.iter().map(|x| x / unit.max(1e-30)).collect::<Vec<_>>()
            });
            let least = if matches!(method, Method::Direct | Method::Ghost) { 7.0 } else { 21.0 };
            let scores = [psnr(&plain, &scene), psnr(&plain, &small), psnr(&plain, &large)];
            assert!(
                scores[0] > least && scores[1].min(scores[2]) > 45.0,
                "{name} {method} {scores:?}"
            );
            assert!(dark.iter().all(|&x| x == 0.0), "{name} {method}");
        }
    }
}

#[test]
fn any_count_of_readings_gives_a_finite_picture() {
    let scene = scene(4, 8);
    for (name, count) in bases().flat_map(|name| [1, 2, 3, 5, 31].map(|count| (name, count))) {
        let camera = named(name, 4, 8, Some(count));
        for method in METHODS {
            let picture = run(method, &camera, &camera.measure(&scene).unwrap()).0;
            assert!(picture.iter().all(|x| x.abs() < 10.0), "{name} {count} {method}");
        }
    }
}

#[test]
fn gaps_repeats_and_any_order_give_the_same_picture() {
    let (scene, mut random) = (scene(16, 32), Random::new(8));
    for name in ["hadamard-zigzag", "dct", "fourier-4", "random-binary", "random-grey"] {
        let camera = named(name, 16, 32, Some(300));
        let mut kept: Vec<usize> = (0..300).filter(|k| k % 11 != 7).collect();
        let picture = |camera: Camera, kept: &[usize]| {
            let camera = camera.select(kept).unwrap();
            run(Method::Direct, &camera, &camera.measure(&scene).unwrap()).0
        };
        let sorted = picture(camera.clone(), &kept);
        kept.extend([3, 3, 50]);
        random.shuffle(&mut kept);
        assert!(psnr(&picture(camera.clone(), &kept), &sorted) > 70.0, "{name}");
        let stack = camera.patterns().unwrap().to_stack().unwrap();
        let operator = std::sync::Arc::new(spi_core::Dense::new(stack.clone()).unwrap());
        assert!(
            psnr(&picture(Camera::from_patterns(stack).unwrap(), &kept), &sorted) > 60.0,
            "{name}"
        );
        assert!(psnr(&picture(Camera::from_operator(operator), &kept), &sorted) > 60.0, "{name}");
        let front = FrontEnd::new(&camera.select(&kept).unwrap()).unwrap();
        assert_eq!(front.operator().gram_diagonal().is_none(), name.starts_with("random"));
    }
}

#[test]
fn a_missing_all_on_reading_costs_only_the_mean() {
    let scene = scene(16, 32);
    let mean = (vector::sum(&scene) / 512.0) as f32;
    let centred: Vec<f32> = scene.iter().map(|x| x - mean).collect();
    let camera = named("hadamard-zigzag", 16, 32, None).select(&Vec::from_iter(1..512)).unwrap();
    for method in [Method::Direct, Method::Ghost, Method::Wiener, Method::Tv] {
        let score = psnr(&run(method, &camera, &camera.measure(&scene).unwrap()).0, &centred);
        assert!(score > 60.0, "{method} {score}");
    }
}

#[test]
fn redundant_readings_reveal_weak_noise_in_raw_units() {
    let scene = scene(32, 32);
    for camera in [
        named("hadamard-zigzag", 32, 32, Some(400)).paired(),
        named("fourier-3", 32, 32, Some(900)),
    ] {
        let mut readings = camera.measure(&scene).unwrap();
        noise::add_gaussian(&mut readings, 0.05, 2).unwrap();
        assert!((run(Method::Tv, &camera, &readings).1.noise.unwrap() - 0.05).abs() < 0.01);
        let options = Options { noise: Noise::Given(0.2), ..Options::default() };
        let report = Method::Wiener
            .plan(&camera, &options)
            .unwrap()
            .reconstruct(&readings, &mut [0.0; 1024]);
        assert!((report.unwrap().noise.unwrap() - 0.2).abs() < 1e-6);
    }
}

#[test]
fn a_batch_gives_the_bits_of_single_captures_on_any_threads() {
    for (camera, captures) in [
        (named("fourier-4", 20, 24, Some(400)), 5),
        (named("hadamard-zigzag", 256, 256, Some(9000)), 2),
    ] {
        let shape = Shape { frames: captures, ..camera.scene_shape() };
        let clip = scenes::moving(shape, 1).unwrap();
        let mut readings: Vec<f32> =
            clip.frames().flat_map(|frame| camera.measure(frame).unwrap()).collect();
        noise::add_gaussian(
            &mut readings[camera.reading_count()..],
            1e-3 * shape.frame_len() as f32,
            1,
        )
        .unwrap();
        let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let plan = || Method::Tv.plan(&camera, &Options::default()).unwrap();
        let (mut singly, mut batched) =
            (Stack::zeros(shape).unwrap(), Stack::zeros(shape).unwrap());
        pool(1).install(|| {
            let (mut solver, pictures) = (plan(), singly.data_mut().chunks_mut(shape.frame_len()));
            for (readings, picture) in readings.chunks(camera.reading_count()).zip(pictures) {
                solver.reconstruct(readings, picture).unwrap();
            }
        });
        let reports = &mut vec![Report::default(); captures];
        pool(2)
            .install(|| {
                plan().reconstruct_batch(
                    &readings,
                    batched.data_mut(),
                    reports,
                    &mut Control::default(),
                )
            })
            .unwrap();
        assert!(singly == batched);
    }
}

#[test]
fn names_parse_in_any_case_and_errors_give_both_numbers() {
    for &(name, patterns) in PatternName::ALL {
        assert_eq!(
            (name.to_uppercase().parse(), patterns.to_string()),
            (Ok(patterns), name.into())
        );
    }
    assert_eq!("TV_ALM".parse(), Ok(Method::TvAlm));
    assert!("tikhonov".parse::<Method>().unwrap_err().to_string().contains("wiener"));
    let refusal =
        |camera: Camera, readings| camera.for_readings(readings).err().unwrap().to_string();
    let camera = named("dct", 5, 6, None);
    assert!(["31", "30"].iter().all(|number| refusal(camera.clone(), 31).contains(number)));
    assert!(
        ["41", "40"].iter().all(|number| refusal(camera.clone().paired(), 41).contains(number))
    );
    let mut solver = Method::Tv.plan(&camera, &Options::default()).unwrap();
    assert!(solver.reconstruct(&[f32::NAN; 30], &mut [0.0; 30]).is_err());
    assert!(solver.reconstruct(&[1.0; 29], &mut [0.0; 30]).is_err());
    assert!(solver.reconstruct(&[1.0; 30], &mut [0.0; 29]).is_err());
    assert!(
        Method::Tv.plan(&named("random-binary", 1024, 1024, None), &Options::default()).is_err()
    );
    let blank = Camera::from_patterns(Stack::zeros(Shape::video(3, 4, 4)).unwrap()).unwrap();
    assert!(METHODS.iter().all(|method| method.plan(&blank, &Options::default()).is_err()));
}

#[test]
fn plans_for_the_same_stored_patterns_share_them() {
    let camera = Camera::named("random-binary".parse().unwrap(), 8, 8, Some(20), 0).unwrap();
    let operator = |camera: Camera| FrontEnd::new(&camera).unwrap().operator().clone();
    let first = operator(camera.clone());
    assert!(std::sync::Arc::ptr_eq(&first, &operator(camera.clone())));
    let read = |operator: &dyn LinearOperator| operator.measure(&[1.0; 64]).unwrap();
    let (plain, paired) = (read(&*first), operator(camera.clone().paired()));
    assert_eq!(read(&*paired), Vec::from_iter(plain.iter().map(|lit| 2.0 * lit - 64.0)));
    assert_eq!(read(&*operator(camera.paired().select(&[7]).unwrap())), [2.0 * plain[7] - 64.0]);
}

#[test]
fn one_large_picture_has_the_same_bits_on_any_threads_and_meets_its_readings() {
    let scene = scenes::still(256, 512, 1).unwrap();
    for name in ["hadamard-zigzag", "dct"] {
        let camera = named(name, 256, 512, Some(20_000));
        let readings = camera.measure(scene.data()).unwrap();
        for method in [Method::Wiener, Method::Tv] {
            let [one, five] = [1, 5].map(|threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| run(method, &camera, &readings).0)
            });
            assert!(one == five, "{name} {method:?}");
            let error = vector::squared_distance(&camera.measure(&one).unwrap(), &readings);
            assert!(error < 1e-6 * vector::dot(&readings[1..], &readings[1..]), "{name} {error}");
        }
    }
}
