//! Each kernel against a plain twin.

use forage_math::*;

/// Irregular values between -1 and 1.
fn values(count: usize, seed: usize) -> Vec<f32> {
    (0..count).map(|at| ((at * at + 31 * seed) as f64 * 0.618).sin() as f32).collect()
}

#[track_caller]
fn assert_close<T: Copy + Into<f64>>(actual: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (at, (&a, &b)) in actual.iter().zip(expected).enumerate() {
        assert!((a.into() - b.into()).abs() <= tolerance, "{} is not {} at {at}", a.into(), b.into());
    }
}

#[test]
fn products_match_plain_loops_at_every_edge() {
    for (m, k, n) in [1, 2, 5, 8, 31, 247].into_iter().flat_map(|m| {
        [1, 7, 64, 200].into_iter().flat_map(move |k| [1, 8, 19, 64, 111, 192].into_iter().map(move |n| (m, k, n)))
    }) {
        let (a, b, bias) = (values(m * k, 1), values(k * n, 2), values(n, 3));
        let plain: Vec<f32> =
            (0..m * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect();
        let (mut a_t, mut b_t) = (a.clone(), b.clone());
        Mat::new(&a, k).t().copy_to(&mut a_t);
        Mat::new(&b, n).t().copy_to(&mut b_t);
        for a in [Mat::new(&a, k), Mat::new(&a_t, m).t()] {
            for b in [Mat::new(&b, n), Mat::new(&b_t, k).t()] {
                let mut out = vec![f32::NAN; m * n];
                matmul(&mut out, a, b);
                assert_close(&out, &plain, 1e-3);
                matmul_bias(&mut out, a, b, &bias);
                matmul_add(&mut out, a, b);
                let twice: Vec<f32> = plain.iter().enumerate().map(|(at, value)| 2.0 * value + bias[at % n]).collect();
                assert_close(&out, &twice, 1e-3);
            }
        }
        let mut first_row = vec![f32::NAN; n];
        gemv(&mut first_row, &b_t, &a[..k]);
        assert_close(&first_row, &plain[..n], 1e-3);
        assert_close(&[dot(&a[..k], &b_t[..k])], &plain[..1], 1e-3);
    }
}

#[test]
fn scattered_rows_match_plain_loops() {
    for (width, count) in [1, 7, 64, 70, 128].into_iter().flat_map(|width| [0, 1, 4, 11].map(|count| (width, count))) {
        let (table, x, scales) = (values(9 * width, 1), values(width, 2), values(count, 3));
        let rows: Vec<u32> = (0..count as u32).map(|at| at * 5 % 9).collect();
        let (mut plain_dots, mut plain_sum, mut plain_table) = (vec![0.0; count], x.clone(), table.clone());
        for (k, column) in (0..count).flat_map(|k| (0..width).map(move |column| (k, column))) {
            let at = rows[k] as usize * width + column;
            plain_dots[k] += table[at] * x[column];
            plain_sum[column] += scales[k] * table[at];
            plain_table[at] += scales[k] * x[column];
        }
        let (mut dots, mut sum, mut added) = (vec![f32::NAN; count], x.clone(), table.clone());
        dot_rows(&mut dots, &table, &rows, &x);
        add_rows(&mut sum, &table, &rows, &scales);
        add_to_rows(&mut added, &rows, &scales, &x);
        assert_close(&[dots, sum, added].concat(), &[plain_dots, plain_sum, plain_table].concat(), 1e-4);
    }
}

#[test]
fn a_product_over_no_rows_is_zero() {
    let mut out = [f32::NAN; 6];
    matmul(&mut out, Mat::new(&[], 2).t(), Mat::new(&[], 3));
    assert_eq!(out, [0.0; 6]);
}

#[test]
fn exp_is_accurate_over_its_range() {
    for x in (-8600..8800).map(|at| at as f32 / 100.0) {
        assert!((inline::exp(x) / x.exp() - 1.0).abs() < 4e-6, "{x}");
        assert!((inline::ln(x.exp()) - x).abs() < 2e-7 * (1.0 + x.abs()), "{x}");
        assert!((inline::tanh(x) - x.tanh()).abs() < 1e-6, "{x}");
    }
    let mut edges = [f32::NEG_INFINITY, 0.0, 1e9, f32::NAN];
    exp(&mut edges);
    assert_eq!(edges[..3], [0.0, 1.0, f32::INFINITY]);
    assert!(edges[3].is_nan());
}

#[test]
fn softmax_leaves_out_excluded_logits() {
    let mut logits: Vec<f32> = values(1003, 4).iter().map(|value| 100.0 + 5.0 * value).collect();
    logits[17] = f32::NEG_INFINITY;
    let normaliser = logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln() as f32;
    let expected: Vec<f32> = logits.iter().map(|logit| (logit - normaliser).exp()).collect();
    assert_close(&[log_sum_exp(&logits), softmax(&mut logits)], &[normaliser; 2], 1e-4);
    assert_close(&logits, &expected, 1e-6);

    let mut excluded = [f32::NEG_INFINITY; 3];
    assert_eq!([log_sum_exp(&excluded), softmax(&mut excluded)], [f32::NEG_INFINITY; 2]);
    assert_eq!(excluded, [0.0; 3]);
}

#[test]
fn the_largest_value_is_no_nan() {
    let mut scores = values(203, 5);
    (scores[3], scores[130], scores[202]) = (f32::NAN, 2.0, 2.0);
    assert_eq!(max(&scores), 2.0);
}

#[test]
fn symmetric_solvers_agree_with_hand_results() {
    let matrix = [4.0, 2.0, 2.0, 7.0];
    assert_close(&spd_solve(&matrix, &[8.0, 16.0]).unwrap(), &[1.0, 2.0], 1e-12);
    let eigen = symmetric_eigen(&matrix, 2).unwrap();
    assert_close(&eigen.values, &[3.0, 8.0], 1e-12);
    assert_close(&[eigen.vectors[3] / eigen.vectors[2]], &[2.0], 1e-12);
    assert!(spd_solve(&[1.0, 2.0, 2.0, 1.0], &[1.0, 1.0]).is_none());
}

#[test]
fn quantised_products_are_near_the_exact_ones() {
    let wave = |at: usize| ((at * at % 1009) as f32).sin() + ((at * 7 % 613) as f32).cos();
    for width in [2, 7, 64, 1024] {
        let rows = 200;
        // Rows and columns of unlike sizes.
        let size = |at: usize| (1 + at / width % 3) as f32 * (1 + at % width % 4) as f32;
        let table: Vec<f32> = (0..rows * width).map(|at| size(at) * wave(at)).collect();
        let mut quantised = forage_math::Quantised::new(&table[..150 * width], width, 150);
        quantised.grow(rows);
        table.clone().chunks_exact_mut(width).enumerate().for_each(|(row, vector)| quantised.set_row(row, vector));
        let x: Vec<f32> = (0..width).map(|at| wave(at + 5000)).collect();
        let (mut exact, query) = (vec![0.0; rows], quantised.query(&x));
        forage_math::gemv(&mut exact, &table, &x);
        let rough = quantised.all_products(&query);
        let spread: f32 = exact.iter().map(|exact| exact.powi(2)).sum();
        let error: f32 = exact.iter().zip(&rough).map(|(exact, rough)| (exact - rough).powi(2)).sum();
        assert!((error / spread).sqrt() < 0.16, "width {width}: {error} of {spread}");
        assert!((error / rows as f32).sqrt() < 1.5 * query.error, "width {width}: {error} for {query:?}");
        assert!(rough[rows..].iter().all(|&product| product == 0.0));
    }
}
