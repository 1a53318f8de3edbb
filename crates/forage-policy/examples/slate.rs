//! Times one REN slate for `bench/run slate`, from the user's vector to the last pick.
//!
//! Reads an instance as JSON on standard input, and prints the slate and its median time.

use std::hint::black_box;
use std::time::Instant;

use forage_policy::papers::{RenRequest, RenWeights, ren_slate, row_norms};

const REPEATS: usize = 101;

#[derive(serde::Deserialize)]
struct Instance {
    items: Vec<f32>,
    history: Vec<u32>,
    user: Vec<f32>,
    impressions: Vec<f32>,
    weight: f32,
    picks: usize,
}

fn main() -> serde_json::Result<()> {
    let instance: Instance = serde_json::from_reader(std::io::stdin().lock())?;
    let width = instance.user.len();
    // The engine too computes these once for a model, not once for a request.
    let norms = row_norms(&instance.items, width);
    let (mut times, mut slate) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        let started = Instant::now();
        let mut relevance = vec![0.0; norms.len()];
        forage_math::gemv(&mut relevance, &instance.items, black_box(&instance.user));
        forage_math::softmax(&mut relevance);
        slate = black_box(ren_slate(&RenRequest {
            vectors: &instance.items,
            width,
            norms: &norms,
            relevance: &relevance,
            shown: &instance.impressions,
            history: &instance.history,
            weights: RenWeights { diversity: instance.weight, uncertainty: instance.weight },
            n: instance.picks,
        }));
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    let slate: Vec<u32> = slate.iter().map(|pick| pick.item).collect();
    println!("{}", serde_json::json!({ "ms": times[REPEATS / 2], "slate": slate }));
    Ok(())
}
