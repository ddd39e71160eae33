use super::group::Group;
use super::layout::{Area, Place};
use super::search::Search;
use super::*;
use imaging_kernels::vector::squared_distance;
use nalgebra::DMatrix;
use pulp::{Simd, WithSimd};
use spi_core::random::Random;
use spi_core::{Stack, noise, scenes};

fn round(settings: NonlocalGroups, shape: Shape, number: usize) -> Round {
    let mut round = Round::new(settings, shape);
    round.number = number;
    round.prepare(shape);
    round
}

fn normals(len: usize, seed: u64) -> Vec<f32> {
    let mut random = Random::new(seed);
    (0..len).map(|_| random.normal()).collect()
}

/// Compares one group with the Wiener filter C(C + τI)⁻¹, for the covariance between its pixels or,
/// if its patches are large, between them.
#[derive(Clone, Copy)]
struct FilterCheck<'a>(&'a Round);

impl WithSimd for FilterCheck<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let round = self.0;
        let (size, patch, len) = (round.settings.group_size, round.patch, round.layout.len());
        let (guide, residual) = (normals(len, 1), normals(len, 2));
        let place = |k| Place { frame: 0, row: k / 8 * 10, column: k % 8 * 10 };
        let matches: Vec<usize> = (0..size).map(|k| round.layout.index(place(k))).collect();
        let (mut group, mut sums) = (Group::new(size, patch.len()), vec![0.0; len]);
        group.gather::<S>(round, [&guide, &residual], &matches);
        group.filter(simd, round);
        group.scatter::<S>(round, &mut sums, matches.iter().copied(), &round.lines);

        let columns = |values: &[f32]| {
            DMatrix::from_fn(patch.len(), size, |i, k| {
                f64::from(values[matches[k] + round.lines[i / patch.width] + i % patch.width])
            })
        };
        let centring =
            DMatrix::identity(size, size) - DMatrix::repeat(size, size, 1.0 / size as f64);
        let (x, v) = (columns(&guide), columns(&guide) + columns(&residual));
        let wiener = |covariance: DMatrix<f64>| {
            let noise = DMatrix::identity(covariance.nrows(), covariance.nrows());
            &covariance * (&covariance + noise).try_inverse().unwrap()
        };
        let (spread, centred) = (&x * &centring / (size as f64).sqrt(), &v * &centring);
        let filtered = if patch.len() >= round.settings.across_from {
            &centred * wiener(spread.transpose() * &spread)
        } else {
            wiener(&spread * spread.transpose()) * &centred
        };
        let expected = filtered + v - centred;
        assert!((x + columns(&sums) - expected).amax() < 1e-4, "{patch}");
    }
}

#[test]
fn a_group_gets_its_wiener_filter() {
    let filter = GroupFilter { contrast: 0.0, misfit: 0.0, leak: 0.0, weighted: false };
    for (number, group_size) in [(0, 32), (1, 24), (2, 8), (3, 48), (4, 64), (5, 16)] {
        for across_from in [0, usize::MAX] {
            let settings =
                NonlocalGroups { group_size, filter, across_from, ..NonlocalGroups::video() };
            lanes::on_every_width(FilterCheck(&round(settings, Shape::video(3, 80, 80), number)));
        }
    }
}

/// A texture slides 3 rows and 5 columns a frame, so it soon leaves a window that stands still.
/// Its features wrap around.
#[derive(Clone, Copy)]
struct TrackCheck;

impl WithSimd for TrackCheck {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let settings = NonlocalGroups { group_size: 8, ..NonlocalGroups::video() };
        let round = round(settings, Shape::video(8, 48, 64), 0);
        let (texture, mut features) = (normals(128 * 128, 3), vec![0; round.layout.len()]);
        for (frame, pixel) in (0..8).flat_map(|frame| (0..48 * 64).map(move |i| (frame, i))) {
            let (row, column) = (pixel / 64, pixel % 64);
            features[round.layout.index(Place { frame, row, column })] = (32_700.0
                + 100.0 * texture[(row + 40 - 3 * frame) * 128 + column + 40 - 5 * frame])
                as i32
                as i16;
        }
        let path = |frame| Place { frame, row: 6 + 3 * frame, column: 9 + 5 * frame };
        let (mut matches, area) = ([Place::default(); 8], Area { rows: 0..41, columns: 0..57 });
        let mut search = Search::new(settings.window.len(), 64, 8);
        search.run(simd, (&round, &features), path(2), &area, &mut matches);
        matches.sort_by_key(|place| place.frame);
        assert_eq!(matches, std::array::from_fn(path));
    }
}

#[test]
fn the_search_follows_motion() {
    lanes::on_every_width(TrackCheck);
}

#[test]
fn every_pixel_of_any_shape_is_averaged_with_unit_weight() {
    let shapes = [(1, 1, 1), (3, 2, 40), (2, 33, 7), (1, 65, 30), (1, 131, 300), (11, 17, 29)];
    for settings in [NonlocalGroups::video(), NonlocalGroups::still()] {
        for (frames, height, width) in shapes {
            let shape = Shape::video(frames, height, width);
            let mut denoiser = NonlocalGroups { step: 2, ..settings }.plan(shape).unwrap();
            for _ in 0..4 {
                let mut estimate = vec![3.0; shape.len()];
                denoiser.denoise(&vec![5.0; shape.len()], 0.5, &mut estimate).unwrap();
                assert!(estimate.iter().all(|x| (x - 5.0).abs() < 1e-4), "{shape}");
            }
        }
    }
}

#[test]
fn noise_falls_and_a_reset_repeats_the_result() {
    let shape = Shape::video(3, 70, 45);
    let clean = scenes::moving(shape, 1).unwrap().into_data();
    let (mut noisy, mut guide) = (clean.clone(), clean.clone());
    noise::add_gaussian(&mut noisy, 0.1, 2).unwrap();
    noise::add_gaussian(&mut guide, 0.02, 3).unwrap();
    for exposure in [None, Some(3)] {
        let mut denoiser =
            NonlocalGroups { exposure, ..NonlocalGroups::video() }.plan(shape).unwrap();
        let [first, second] = [(); 2].map(|()| {
            denoiser.reset();
            let mut estimate = guide.clone();
            (0..2).for_each(|_| denoiser.denoise(&noisy, 0.1, &mut estimate).unwrap());
            estimate
        });
        let left = squared_distance(&first, &clean) / squared_distance(&noisy, &clean);
        assert!(left < 0.15, "{left}");
        assert!(first == second);
    }
}

#[test]
fn references_rest_only_where_the_picture_is_certain() {
    let settings = NonlocalGroups { focus: 1.0, ..NonlocalGroups::video() };
    let (shape, mut volume) = (Shape::image(20, 64), Volume::default());
    let (round_of, zeros) = (|number| round(settings, shape, number), vec![0.0; shape.len()]);
    volume.reserve(&round_of(1).layout);
    // Four bands of columns, whose mean is 1.
    volume.uncertainty = (0..shape.len()).map(|at| [0.0, 0.8, 1.0, 2.2][at % 64 / 16]).collect();
    volume.load(&round_of(1), &zeros, &zeros, 1.0);
    for (column, share) in [(0, 0.25), (16, 0.64), (32, 1.0), (48, 1.0)] {
        let place = Place { frame: 0, row: 0, column };
        let turns = (2..202).filter(|&number| !volume.rests(&round_of(number), place)).count();
        assert!((turns as f32 / 200.0 - share).abs() < 0.02, "{turns} turns at {column}");
    }
}

#[test]
fn threads_change_no_bit() {
    let shape = Shape::video(2, 70, 100);
    let guide = scenes::moving(shape, 1).unwrap().into_data();
    let mut noisy = guide.clone();
    noise::add_gaussian(&mut noisy, 0.1, 2).unwrap();
    let [one, many] = [1, 5].map(|threads| {
        let (mut denoiser, mut estimate) =
            (NonlocalGroups::video().plan(shape).unwrap(), guide.clone());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| (0..2).try_for_each(|_| denoiser.denoise(&noisy, 0.1, &mut estimate)))
            .unwrap();
        estimate
    });
    assert!(one == many);
}

#[test]
fn bad_settings_and_lengths_are_named() {
    let (video, shape) = (NonlocalGroups::video(), Shape::image(20, 20));
    for (settings, name) in [
        (NonlocalGroups { patches: &[], ..video }, "patches"),
        (NonlocalGroups { group_size: 12, ..video }, "group size"),
        (NonlocalGroups { step: 0, ..video }, "step"),
        (NonlocalGroups { window: Shape::video(99, 15, 16), ..video }, "window"),
    ] {
        assert!(settings.plan(shape).err().unwrap().to_string().starts_with(name));
    }
    let mut estimate = Stack::zeros(shape).unwrap();
    let mut denoiser = video.plan(shape).unwrap();
    assert!(denoiser.denoise(&[0.0; 399], 1.0, estimate.data_mut()).is_err());
    assert!(denoiser.denoise(&[0.0; 400], f32::NAN, estimate.data_mut()).is_err());
}
