//! `forage train`, and the training options that other commands share.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::ensure;
use forage::{Effort, Encoder, Engine, Progress, Recipe, Settings, Trained};
use forage_store::ImportReport;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::import;
use crate::output::{self, Cell};

#[derive(clap::Args)]
#[group(id = "train")]
pub struct Args {
    #[command(flatten)]
    import: import::Args,
    #[command(flatten)]
    recipe: RecipeArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub struct RecipeArgs {
    /// `quick` takes seconds; `best` takes minutes, and tries two encoders
    #[arg(long, default_value_t, value_name = "quick|normal|best")]
    effort: Effort,
    /// How a history is read: gru, tcn, hrnn or attention [default: gru]
    #[arg(long)]
    encoder: Option<Encoder>,
    /// Passes over the log [default: by validation]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// The length of a user's and an item's vector [default: 64]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Whether items that a user has seen may come again [default: as last given, or else learned from the log]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    repeats: Option<bool>,
    /// How much an event type counts; may be repeated [default: as last given, or else purchase=4, cart=2, others 1]
    #[arg(long = "weight", value_name = "TYPE=X", value_parser = type_and_weight)]
    weights: Vec<(String, f32)>,
}

impl RecipeArgs {
    pub fn recipe(&self) -> forage::Result<Recipe> {
        let &Self { effort, encoder, epochs, width, repeats, .. } = self;
        let recipe =
            Recipe { effort, encoder, epochs, width, repeats, weights: self.weights.iter().cloned().collect() };
        recipe.check().map(|()| recipe)
    }
}

fn type_and_weight(text: &str) -> Result<(String, f32), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(kind, weight)| Some((kind.to_owned(), weight.parse().ok()?)));
    parsed.ok_or("expected TYPE=X, such as purchase=5")
}

pub fn run(args: Args, common: &crate::Common) -> anyhow::Result<()> {
    let (recipe, started, args) = (args.recipe.recipe()?, Instant::now(), args.import);
    if args.dry_run {
        return import::dry_run(&args.input, common.format);
    }
    let location = args.place.location()?;
    let (store, imported) = if args.input.sources().is_empty() {
        (location.open_existing()?, ImportReport::default())
    } else {
        import::open_and_load(&args)?
    };
    let (total, users, items) = (store.event_count()?, store.identity_count()?, store.item_count()?);
    ensure!(items > 0, "{location} has no events or items to train on: give an event log");
    let (kinds, recipe) = (store.kinds()?, recipe.after(forage::stored_recipe(&store)?));
    if kinds.len() > 1 {
        let rules = store.event_rules()?;
        let weights =
            Vec::from_iter(kinds.iter().map(|kind| format!("{kind:?} {}", recipe.weight_under(&rules, kind))));
        eprintln!("Event types count as follows (set with --weight): {}.", weights.join(", "));
    }

    let engine = Engine::for_training(store, Settings { seed: common.seed, ..Settings::default() })?;
    engine.set_recipe(recipe)?;
    let trained = with_progress(|progress| engine.train(progress))?;
    describe(&trained);

    let (epoch_seconds, seconds) =
        (trained.model.as_ref().map_or(&[][..], |model| &model.epoch_seconds), started.elapsed());
    let json = json!({
        "events": imported.events, "skipped": imported.skipped, "already_present": imported.already_present,
        "total_events": total, "users": users, "items": items, "epoch_seconds": epoch_seconds,
        "seconds": seconds.as_secs_f64(), "repeats": trained.repeats, "model": trained.model, "files": imported.files,
    });
    let counts =
        [imported.events, imported.skipped, total as u64, users as u64, items as u64, epoch_seconds.len() as u64];
    let columns = ["events", "skipped", "total_events", "users", "items", "epochs", "seconds"];
    let row = counts.into_iter().chain([seconds.as_secs_f64().ceil() as u64]).map(Cell::Count).collect();
    Ok(output::print(common.format, &json, &columns, [row])?)
}

/// Runs `work` with a callback that draws a progress bar.
pub fn with_progress<T>(work: impl FnOnce(&mut dyn FnMut(&Progress) -> ControlFlow<()>) -> T) -> T {
    const STEPS: u64 = 1000;
    let style = ProgressStyle::with_template("training {bar:30} {percent:>3}%  {msg}  {eta} left");
    let bar = ProgressBar::new(STEPS).with_style(style.expect("the template is valid"));
    let result = work(&mut |progress| {
        bar.set_position((progress.fraction * STEPS as f64) as u64);
        bar.set_message(format!("epoch {} of {}, loss {:.3}", progress.epoch, progress.epochs, progress.loss));
        ControlFlow::Continue(())
    });
    bar.finish_and_clear();
    result
}

/// Tells standard error what training decided.
pub fn describe(trained: &Trained) {
    let Trained { model, repeats } = trained;
    for trial in model.iter().flat_map(|model| &model.trials) {
        let (settings, validation) = (trial.settings, trial.validation);
        eprintln!(
            "Tried {} of width {}: NDCG {:.4} on held-out likes at epoch {}.",
            settings.encoder, settings.width, validation.ndcg, validation.epoch
        );
    }
    match model {
        Some(model) => eprintln!(
            "Trained {} of width {} for {} epochs in {:.1} s.",
            model.settings.encoder,
            model.settings.width,
            model.epoch_seconds.len(),
            model.epoch_seconds.iter().sum::<f64>()
        ),
        None => eprintln!("The log is too small to train on, so recommendations go by popularity."),
    }
    let rule = if repeats.allowed { "may be recommended again" } else { "are not recommended again" };
    eprintln!("{:.1}% of likes are repeats. Seen items {rule} (set with --repeats).", 100.0 * repeats.share);
    trained.warnings().iter().for_each(|warning| eprintln!("Warning: {warning}"));
}
