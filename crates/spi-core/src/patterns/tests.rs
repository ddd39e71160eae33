use super::*;
use crate::random::Random;
use crate::{LinearOperator, adjoint_mismatch};
use imaging_kernels::vector;
use std::sync::Arc;

const ORDERS: [Order; 5] =
    [Order::Natural, Order::Sequency, Order::ZigZag, Order::CakeCutting, Order::RussianDolls];
const OTHER_ORDERS: [Order; 4] =
    [Order::Grid, Order::DeepInverseSequency, Order::DeepInverseZigZag, Order::Blocks];

fn noise(len: usize) -> Vec<f32> {
    let mut random = Random::new(5);
    (0..len).map(|_| random.normal()).collect()
}

fn sign_changes<'a>(values: impl Iterator<Item = &'a f32> + Clone) -> usize {
    values.clone().zip(values.skip(1)).filter(|(a, b)| a != b).count()
}

/// Each pattern's sign changes down its first column and along its first row, as two digits.
fn sequencies(order: Order, height: usize, width: usize) -> Vec<usize> {
    let stack = Hadamard::new(order, height, width).unwrap().to_stack().unwrap();
    let digits =
        |p: &[f32]| 10 * sign_changes(p.iter().step_by(width)) + sign_changes(p[..width].iter());
    stack.frames().map(digits).collect()
}

#[test]
fn orders_match_cases_worked_on_paper() {
    let cases = [
        (Order::Natural, [0, 3, 1, 2, 30, 33, 31, 32, 10, 13, 11, 12, 20, 23, 21, 22]),
        (Order::ZigZag, [0, 1, 10, 20, 11, 2, 3, 12, 21, 30, 31, 22, 13, 23, 32, 33]),
        (Order::CakeCutting, [0, 1, 10, 2, 20, 3, 30, 11, 12, 21, 31, 13, 22, 32, 23, 33]),
        (Order::RussianDolls, [0, 10, 1, 11, 20, 30, 21, 31, 2, 3, 12, 13, 22, 23, 32, 33]),
    ];
    for (order, expected) in cases {
        assert_eq!(sequencies(order, 4, 4), expected, "{order:?}");
    }
    assert_eq!(sequencies(Order::ZigZag, 2, 4), [0, 1, 10, 11, 2, 3, 12, 13]);
    let walsh = Hadamard::new(Order::Sequency, 4, 8).unwrap().to_stack().unwrap();
    assert!(walsh.frames().map(|pattern| sign_changes(pattern.iter())).eq(0..32));
}

#[test]
fn every_order_is_a_permutation_that_starts_all_on() {
    for (height, width) in [(1, 1), (1, 8), (16, 2), (8, 32)] {
        for order in ORDERS.into_iter().chain(OTHER_ORDERS) {
            let mut rows = order.rows(Shape::image(height, width));
            assert_eq!(rows[0], 0);
            rows.sort_unstable();
            assert!(rows.into_iter().eq(0..(height * width) as u32), "{order:?}");
        }
    }
}

/// The fast operator gives the sums over the patterns shown, its adjoint and the Gram it claims.
fn check_against_patterns(camera: &dyn Basis) {
    let scene = noise(camera.scene_shape().len());
    let readings = camera.measure(&scene).unwrap();
    let mut pattern = vec![f32::NAN; scene.len()];
    for index in (0..readings.len()).step_by(1 + readings.len() / 23) {
        camera.fill(index, &mut pattern).unwrap();
        let error = f64::from(readings[index]) - vector::dot(&pattern, &scene);
        assert!(error.abs() < 1e-5 * (scene.len() as f64).sqrt(), "{} {index}", camera.shape());
        if let Some(gram) = camera.gram_diagonal() {
            let mut column = camera.measure(&pattern).unwrap();
            column[index] -= gram[index];
            assert!(column.iter().all(|value| value.abs() < 1e-5 * gram[index]));
        }
    }
    assert!(adjoint_mismatch(camera, 1).unwrap() < 1e-4);
}

#[test]
fn operators_agree_with_their_patterns() {
    for (height, width) in [(1, 1), (2, 1), (4, 8), (4, 16), (16, 16), (32, 64), (256, 512)] {
        for order in ORDERS {
            let count = (height * width / 3usize).max(1);
            check_against_patterns(
                &Hadamard::new(order, height, width).unwrap().first(count).unwrap(),
            );
        }
    }
    for (height, width) in [(1, 1), (1, 7), (15, 12), (16, 32), (37, 70), (101, 98), (3, 200)] {
        check_against_patterns(&Hadamard::scrambled(height, width, 3).unwrap());
        let dct = Dct::new(height, width).unwrap();
        check_against_patterns(&dct);
        let some: Vec<usize> = (0..(height * width).div_ceil(2)).rev().step_by(3).collect();
        check_against_patterns(&dct.select(&some).unwrap());
    }
}

#[test]
fn haar_raster_and_s_matrix_agree_with_their_patterns() {
    for (height, width) in [(1, 1), (2, 1), (4, 16), (15, 17), (32, 32), (37, 70), (128, 256)] {
        let mut sets: Vec<Arc<dyn Basis>> = vec![
            Arc::new(Raster::new(height, width).unwrap()),
            Arc::new(SMatrix::new(height, width).unwrap()),
        ];
        sets.extend(Haar::new(height, width).ok().map(|haar| Arc::new(haar) as Arc<dyn Basis>));
        for set in sets {
            check_against_patterns(&*set);
            let some: Vec<usize> = (0..height * width).rev().step_by(3).collect();
            check_against_patterns(&*set.subset(&some).unwrap());
        }
    }
}

#[test]
fn haar_wavelets_are_as_drawn_on_paper() {
    let haar = Haar::new(2, 4).unwrap().to_stack().unwrap();
    let drawn: Vec<String> = haar
        .frames()
        .map(|pattern| pattern.iter().map(|&v| ['-', '0', '+'][(v + 1.0) as usize]).collect())
        .collect();
    assert_eq!(
        drawn.join(" "),
        "++++++++ ++--++-- +-00+-00 00+-00+- ++++---- ++----++ +-00-+00 00+-00-+"
    );
}

#[test]
fn the_s_matrix_slides_a_maximum_length_sequence() {
    // From scipy.signal.max_len_seq(4).
    let sequence = [1, 1, 1, 1, 0, 1, 0, 1, 1, 0, 0, 1, 0, 0, 0].map(|bit: u8| f32::from(bit));
    for (k, pattern) in SMatrix::new(3, 5).unwrap().to_stack().unwrap().frames().enumerate() {
        assert!(pattern.iter().eq(sequence.iter().cycle().skip(k).take(15)));
    }
    // Every pattern lights just over half of the pixels only if the taps give the longest period.
    for degree in 1..=18 {
        let len = (1 << degree) - 1;
        let lit = SMatrix::new(1, len).unwrap().measure(&vec![1.0; len]).unwrap();
        assert!(lit.iter().all(|&count| count == (1 << (degree - 1)) as f32), "{degree}");
    }
}

/// A sum that changes with the place of each of `rows`.
fn checksum(rows: Vec<u32>) -> u64 {
    rows.into_iter().zip(1..).map(|(row, place)| u64::from(row) * place * place).sum()
}

/// The sums come from DeepInverse 0.5.0 and SPyRiT 3.1.1, by `benches/peers/orders.py`.
#[test]
fn other_programs_orders_are_theirs() {
    let sums = |shape| OTHER_ORDERS.map(|order| checksum(order.rows(shape)));
    assert_eq!(
        sums(Shape::image(32, 32)),
        [183617946880, 183613617408, 185270456640, 186844409008]
    );
    assert_eq!(sums(Shape::image(8, 32))[1..3], [734190912, 730529218]);
}

/// The sums come from a separate implementation of ChaCha8 and of the documented rule.
#[test]
fn the_graded_order_never_changes() {
    let sums = [(8, 16), (128, 128), (128, 512)]
        .map(|(height, width)| checksum(order::graded(Shape::image(height, width), 7)));
    assert_eq!(sums, [48050393, 12065257493514572, 3090007550184722104]);
}

#[test]
fn real_fourier_transform_matches_its_definition_and_inverts() {
    for (height, width) in [(5, 4), (16, 33), (100, 99), (7, 128)] {
        let shape = Shape::image(height, width);
        let transform = Separable::new(Waves::Fourier, shape, shape).unwrap();
        let (scene, mut scratch) = (noise(shape.len()), vec![f32::NAN; transform.scratch_len()]);
        let (mut band, mut back) = (scene.clone(), scene.clone());
        transform.analyse(&scene, &mut band, &mut scratch).unwrap();
        let angle = |t: usize, len: usize| std::f64::consts::TAU * (t as f64 + 0.5) / len as f64;
        let wave =
            |p: usize| (2.0 * angle(p / width, height)).sin() * angle(p % width, width).cos();
        let expected: f64 = (0..shape.len()).map(|p| f64::from(scene[p]) * wave(p)).sum();
        assert!((f64::from(band[3 * width + 2]) - expected).abs() < 1e-3);
        (0..shape.len()).for_each(|p| band[p] /= transform.energy(p / width, p % width));
        transform.synthesise(&band, &mut back, &mut scratch).unwrap();
        assert!(vector::squared_distance(&scene, &back) < 1e-10 * shape.len() as f64);
    }
}

#[test]
fn bad_requests_name_their_cause() {
    let message = Hadamard::new(Order::ZigZag, 15, 16).unwrap_err().to_string();
    assert!(message.contains("15x16") && message.contains("hadamard-scrambled"));
    let basis = Hadamard::new(Order::ZigZag, 4, 4).unwrap();
    let message = basis.first(17).unwrap_err().to_string();
    assert!(message.contains("17") && message.contains("16"));
    assert!(basis.first(0).is_err() && basis.select(&[3, 3]).is_err());
    assert!(basis.select(&[16]).is_err() && basis.fill(16, &mut [0.0; 16]).is_err());
    assert!(matches!(Dct::new(1 << 20, 1 << 20), Err(Error::TooLarge { .. })));
}

#[test]
fn packed_patterns_read_as_dense_ones() {
    for shape in
        [(1, 1, 1), (7, 15, 12), (42, 33, 40), (677, 19, 31)].map(|(n, h, w)| Shape::video(n, h, w))
    {
        let patterns = RandomPatterns::binary(shape, 4).unwrap();
        let all: Vec<usize> = (0..shape.frames).collect();
        let packed = Binary::pack(&patterns, &all).unwrap().unwrap();
        let scene = noise(shape.frame_len());
        let expected = Dense::new(patterns.to_stack().unwrap()).unwrap().measure(&scene).unwrap();
        let error = vector::squared_distance(&packed.measure(&scene).unwrap(), &expected);
        assert!(error <= 1e-11 * vector::dot(&expected, &expected), "{shape}: {error}");
        let (mut unit, mut last) = (vec![0.0; shape.frames], vec![0.0; shape.frame_len()]);
        unit[shape.frames - 1] = 1.0;
        patterns.fill(shape.frames - 1, &mut last).unwrap();
        assert_eq!(packed.back_project(&unit).unwrap(), last);
        unit[0] = f32::NAN;
        assert!(packed.back_project(&unit).unwrap().iter().all(|value| value.is_nan()));
        assert!(adjoint_mismatch(&packed.with_levels(-3.0, 7.0), 1).unwrap() < 1e-4);
        assert!(Binary::pack(&RandomPatterns::grey(shape, 4).unwrap(), &all).unwrap().is_none());
    }
}

/// The expected values come from a separate implementation of ChaCha8 and of the documented rules.
#[test]
fn seeded_patterns_never_change() {
    let shape = Shape::video(2, 2, 4);
    let binary = RandomPatterns::binary(shape, 7).unwrap().to_stack().unwrap();
    assert_eq!(
        binary.data(),
        [0, 1, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1, 0].map(|bit: u8| f32::from(bit))
    );
    let grey = RandomPatterns::grey(shape, 7).unwrap().to_stack().unwrap();
    assert_eq!(
        grey.data()[8..11],
        [5788447, -1910489, 5808354].map(|n: i32| n as f32 / 8_388_608.0)
    );
    let scrambled = Hadamard::scrambled(2, 3, 7).unwrap();
    assert_eq!(
        scrambled.measure(&[1.0, 2.0, 4.0, 8.0, 16.0, 32.0]).unwrap(),
        [63.0, 41.0, 19.0, 5.0, 25.0, 15.0, 35.0, 53.0]
    );
}
