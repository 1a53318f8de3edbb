//! The mixers and the activation against their equations, written plainly.

use forage_data::Step;
use rand::SeedableRng;

use super::*;

const WIDTH: usize = 6;
const STEPS: usize = 70;

type Rows = Vec<Vec<f32>>;

/// `x·W + b`, for the `outputs`-wide layer whose weights start `weights`. They are taken off it.
fn affine(weights: &mut &[f32], x: &Rows, outputs: usize) -> Rows {
    let matrix = weights.split_off(..x[0].len() * outputs).unwrap();
    let bias = weights.split_off(..outputs).unwrap();
    let entry =
        |x: &[f32], at: usize| bias[at] + (0..x.len()).map(|row| x[row] * matrix[row * outputs + at]).sum::<f32>();
    x.iter().map(|x| (0..outputs).map(|at| entry(x, at)).collect()).collect()
}

/// x·Φ(x), with the normal density integrated by the midpoint rule.
fn plain_gelu(x: f32) -> f32 {
    let density = |at: f32| (-at * at / 2.0).exp() / std::f32::consts::TAU.sqrt();
    x * (0.5 + (0..400).map(|at| density((at as f32 + 0.5) * x / 400.0) * x / 400.0).sum::<f32>())
}

/// Random weights and inputs, and a pack of one history whose last state is wanted.
fn case(layout: &Layout) -> (Vec<f32>, Rows, crate::pack::Pack) {
    let mut random = Random::seed_from_u64(0);
    let mut values = |count: usize| (0..count).map(|_| random.random_range(-0.5..0.5)).collect::<Vec<f32>>();
    let mut pack = crate::pack::Pack::default();
    let reading = crate::reading::Reading { steps: vec![Step::default(); STEPS].into(), ends: (1..=STEPS).collect() };
    pack.fill(&[&reading], false, |item| item.0);
    pack.want(0, STEPS, crate::VisitQuery::default());
    (values(layout.len()), (0..STEPS).map(|_| values(WIDTH)).collect(), pack)
}

#[track_caller]
fn assert_close(fast: &[f32], plain: &[f32], tolerance: f32) {
    assert!(fast.iter().zip(plain).all(|(fast, plain)| (fast - plain).abs() < tolerance), "{fast:?} is not {plain:?}");
}

#[test]
fn gelu_is_x_times_the_normal_distribution() {
    let x: Vec<f32> = (-100..100).map(|at| at as f32 / 10.0).collect();
    let mut fast = x.clone();
    gelu::forward(&mut fast, &mut [0.0; 200]);
    assert_close(&fast, &x.into_iter().map(plain_gelu).collect::<Vec<_>>(), 1e-4);
}

#[test]
fn the_gru_follows_its_equations() {
    let mut layout = Layout::default();
    let gru = Gru::new(&mut layout, WIDTH);
    let (weights, x, pack) = case(&layout);
    let mut fast = [0.0; WIDTH];
    gru.forward(&weights, &pack, &x.concat(), &mut fast, &mut GruTrace::default());

    let (mut recurrent, mut h) = (&weights[..], vec![0.0; WIDTH]);
    for i in affine(&mut recurrent, &x, 3 * WIDTH) {
        let c = affine(&mut { recurrent }, &vec![h.clone()], 3 * WIDTH).remove(0);
        let gate = |at: usize| 1.0 / (1.0 + (-i[at] - c[at]).exp());
        for (at, h) in h.iter_mut().enumerate() {
            let n = (i[2 * WIDTH + at] + gate(at) * c[2 * WIDTH + at]).tanh();
            *h = (1.0 - gate(WIDTH + at)) * n + gate(WIDTH + at) * *h;
        }
    }
    assert_close(&fast, &h, 1e-4);
}

#[test]
fn attention_is_a_weighted_mean_of_all_earlier_values() {
    let mut layout = Layout::default();
    let attention = Attention::new(&mut layout, WIDTH);
    let (weights, first, pack) = case(&layout);
    let mut fast = first[STEPS - 1].clone();
    attention.forward(&weights, &pack, (&first.concat(), &mut fast), Dropout::NONE, &mut AttentionTrace::default());

    let (mut weights, mut x) = (&weights[..], first);
    while !weights.is_empty() {
        let (gain, bias) = weights.split_off(..2 * WIDTH).unwrap().split_at(WIDTH);
        let normalise = |x: &Vec<f32>| {
            let mean = x.iter().sum::<f32>() / WIDTH as f32;
            let deviation = (x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / WIDTH as f32).sqrt();
            (0..WIDTH).map(|at| (x[at] - mean) / deviation * gain[at] + bias[at]).collect()
        };
        let normal = x.iter().map(normalise).collect();
        let (written, mut gated) = (affine(&mut weights, &normal, 2 * WIDTH), affine(&mut weights, &normal, WIDTH));
        for (now, at) in (0..STEPS).flat_map(|now| (0..WIDTH).map(move |at| (now, at))) {
            let keep = |time: usize| 1.0 / (1.0 + (-written[time][at]).exp());
            let heed = |then: usize| (1.0 - keep(then)) * (then + 1..=now).map(keep).product::<f32>();
            let mean: f32 = (0..=now).map(|then| heed(then) * written[then][WIDTH + at]).sum();
            gated[now][at] = mean * plain_gelu(gated[now][at]);
        }
        let branch = affine(&mut weights, &gated, WIDTH);
        x.iter_mut().flatten().zip(branch.concat()).for_each(|(x, branch)| *x += branch);
    }
    assert_close(&fast, &x[STEPS - 1], 1e-3);
}

#[test]
fn the_tcn_matches_convolutions_over_every_step() {
    let mut layout = Layout::default();
    let tcn = Tcn::new(&mut layout, WIDTH);
    let (weights, mut x, pack) = case(&layout);
    let mut fast = [0.0; WIDTH];
    tcn.forward(&weights, &pack, &x.concat(), &mut fast, &mut TcnTrace::default());

    let mut weights = &weights[..];
    for dilation in [1, 2, 4, 8] {
        let tapped = |x: &Rows| -> Rows {
            let tap = |time: usize, back| time.checked_sub(back).map_or(vec![0.0; x[0].len()], |at| x[at].clone());
            (0..STEPS).map(|time| [0, dilation, 2 * dilation].map(|back| tap(time, back)).concat()).collect()
        };
        let mut hidden = affine(&mut weights, &tapped(&x), WIDTH / 2);
        hidden.iter_mut().flatten().for_each(|value| *value = plain_gelu(*value));
        let branch = affine(&mut weights, &tapped(&hidden), WIDTH);
        x.iter_mut().flatten().zip(branch.concat()).for_each(|(x, branch)| *x += branch);
    }
    assert_close(&fast, &x[STEPS - 1], 1e-3);
}
