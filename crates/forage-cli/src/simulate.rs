//! `forage simulate`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::PossibleValuesParser;
use forage::{Encoder, Optimism, RenWeights};
use forage_lab::simulation::{self, Contestant, Log, Options, Results, WorldName};
use forage_store::{Sources, Store};
use indicatif::{ProgressBar, ProgressStyle};

use crate::import::{self, ReadArgs};
use crate::output::{self, Cell, Format};

const PAPER: &str = "paper";
const SIZE: &str = "Size of the world [defaults: the world's own]";
const ENGINE: &str = "Engine";

#[derive(clap::Args)]
pub struct Args {
    /// The world to play in; `paper` runs all of REN's experiments
    #[arg(value_parser = PossibleValuesParser::new(WorldName::ALL.map(WorldName::name).into_iter().chain([PAPER])))]
    world: String,
    /// The log that the world is made from, such as your own for `calendar`; may be repeated
    #[arg(long, value_name = "FILE")]
    events: Vec<PathBuf>,
    /// A catalogue for that log; may be repeated
    #[arg(long, value_name = "FILE", requires = "events")]
    items: Vec<PathBuf>,
    /// Who follows whom in that log; may be repeated
    #[arg(long, value_name = "FILE", requires = "events")]
    friends: Vec<PathBuf>,
    /// Policies to compare, such as default,ren,ren:0.005,oracle [default: those that the world was made for]
    #[arg(long, value_name = "P,Q", value_delimiter = ',')]
    policy: Vec<Contestant>,
    /// How many times to draw the world
    #[arg(long, value_name = "N", default_value_t = 5)]
    seeds: usize,
    /// Also write the results as a web page with charts
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    /// Items in a slate, or arms in `linear`
    #[arg(short, help_heading = SIZE)]
    n: Option<usize>,
    /// Visits, or rounds in slates, ratings, newcomers and trust
    #[arg(long, visible_alias = "rounds", value_name = "N", help_heading = SIZE)]
    steps: Option<usize>,
    /// Simulated users
    #[arg(long, value_name = "N", help_heading = SIZE)]
    users: Option<usize>,
    /// Items that each user likes, in likes and releases; the fewest, in newcomers
    #[arg(long, value_name = "N", help_heading = SIZE)]
    liked: Option<usize>,
    /// Visits by each user, in likes, releases and matrix
    #[arg(long, value_name = "N", help_heading = SIZE)]
    sweeps: Option<usize>,
    /// In calendar, the share of real likes that happen without a recommendation, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = 0.0, help_heading = SIZE)]
    organic: f32,

    /// The sequence model [default: gru]
    #[arg(long, help_heading = ENGINE)]
    encoder: Option<Encoder>,
    /// The length of its vectors [default: 32]
    #[arg(long, value_name = "N", help_heading = ENGINE)]
    width: Option<usize>,
    /// Passes over the log, in worlds that train before play [default: by validation]
    #[arg(long, value_name = "N", help_heading = ENGINE)]
    epochs: Option<usize>,
    /// Of fine-tuning during play [default: as in serving]
    #[arg(long, value_name = "X", help_heading = ENGINE)]
    learning_rate: Option<f32>,
    /// How much to explore, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = forage::DEFAULT_EXPLORE, help_heading = ENGINE)]
    explore: f32,
    /// REN's weight on diversity
    #[arg(long, value_name = "X", default_value_t = RenWeights::default().diversity, help_heading = ENGINE)]
    lambda_d: f32,
    /// REN's weight on uncertainty [default: √10 times --lambda-d]
    #[arg(long, value_name = "X", help_heading = ENGINE)]
    lambda_u: Option<f32>,
    /// Give base-ren and sup-ren the ridge estimate in place of the encoder's vector
    #[arg(long, help_heading = ENGINE)]
    ridge: bool,
    /// The factor on the bonus of linucb and isr: a number, or `radius` for ISR's equation 27
    #[arg(long, value_name = "C", value_parser = optimism, help_heading = ENGINE)]
    optimism: Option<Optimism>,

    #[command(flatten)]
    read: ReadArgs,
}

fn optimism(text: &str) -> Result<Optimism, &'static str> {
    match text {
        "radius" => Ok(Optimism::Radius),
        number => number.parse().map(Optimism::Fixed).map_err(|_| "expected a number or `radius`"),
    }
}

impl Args {
    fn options(&self, world: WorldName, seed: u64) -> Options {
        let &Self { seeds, n, steps, users, liked, sweeps, organic, .. } = self;
        let mut options = Options { seeds, n, steps, users, liked, sweeps, organic, ..Options::new(world) };
        let (settings, recipe) = (&mut options.settings, &mut options.recipe);
        (settings.seed, settings.explore, settings.ridge) = (seed, self.explore, self.ridge);
        settings.ren = RenWeights::paper(self.lambda_d);
        settings.ren.uncertainty = self.lambda_u.unwrap_or(settings.ren.uncertainty);
        settings.optimism = self.optimism.unwrap_or(settings.optimism);
        settings.learning_rate = self.learning_rate;
        recipe.encoder = self.encoder;
        (recipe.width, recipe.epochs) = (self.width.or(recipe.width), self.epochs);
        options
    }

    fn simulations(&self, seed: u64) -> anyhow::Result<Vec<Options>> {
        if self.world == PAPER {
            ensure!(self.policy.is_empty() && self.encoder.is_none(), "`paper` chooses its own policies and encoders");
            if self.events.is_empty() {
                eprintln!("Without --events, the experiments on real data (likes and slates) are left out.");
            }
            return Ok(simulation::paper(&self.options(WorldName::SynS, seed), !self.events.is_empty()));
        }
        let mut options = self.options(self.world.parse()?, seed);
        if !self.policy.is_empty() {
            options.contestants.clone_from(&self.policy);
        } else if self.report.is_some() && options.world.is_synthetic() {
            options.contestants.extend(simulation::sweep());
        }
        options.check(!self.events.is_empty())?;
        Ok(vec![options])
    }

    fn log(&self) -> anyhow::Result<Option<Log>> {
        if self.events.is_empty() {
            return Ok(None);
        }
        let sources = Sources::new(&self.events, &self.items, &self.friends);
        let mut store = Store::in_memory()?;
        import::load(&mut store, &sources, &self.read.options())?;
        Ok(Some(Log::read(&store)?))
    }
}

pub fn run(args: Args, common: &crate::Common, arguments: &[OsString]) -> anyhow::Result<()> {
    let simulations = args.simulations(common.seed)?;
    // Opened first, so that a bad path costs no run, but not emptied until there is a page to put in it.
    let report = args.report.as_deref().map(|path| Ok::<_, anyhow::Error>((path, draft_beside(path)?))).transpose()?;
    let log = args.log()?;

    let progress =
        ProgressBar::new(simulations.iter().map(|options| options.runs() as u64).fold(0, u64::saturating_add));
    progress.set_style(ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} runs, {elapsed}")?);
    progress.enable_steady_tick(std::time::Duration::from_millis(500));
    let play = |options: &Options| {
        progress.set_message(options.world.name());
        let log = log.as_ref().filter(|_| options.world.reads_log());
        // The paper's log is MovieLens, which has no impression lists.
        let log = log.filter(|_| args.world != PAPER || options.world != WorldName::Impressions);
        simulation::simulate(options, log, &|| progress.inc(1))
    };
    let results: Result<Vec<Results>, _> = simulations.iter().map(play).collect();
    progress.finish_and_clear();
    let results = results?;

    if let Some((path, mut draft)) = report {
        let command = format!("forage {}", arguments[1..].join(" ".as_ref()).display());
        draft.write_all(simulation::report(&results, &command)?.as_bytes())?;
        draft.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("Wrote {}.", path.display());
    }
    match &results[..] {
        [results] => print_one(results, common.format),
        all => print_all(all, common.format),
    }
}

fn draft_beside(path: &Path) -> anyhow::Result<tempfile::NamedTempFile> {
    let create = |draft: &Path| std::fs::File::create_new(draft);
    let folder = std::path::absolute(path)?.with_file_name("");
    tempfile::Builder::new().make_in(folder, create).with_context(|| format!("cannot write {}", path.display()))
}

const SUMMARY_COLUMNS: [&str; 4] = ["policy", "mean", "stderr", "final"];

fn summary_cells((contestant, summary): &(Contestant, simulation::Summary)) -> Vec<Cell<'_>> {
    let numbers = [summary.mean, summary.stderr, summary.last].map(Cell::Number);
    [Cell::Text(&contestant.name)].into_iter().chain(numbers).collect()
}

fn print_one(results: &Results, format: Format) -> anyhow::Result<()> {
    eprintln!("Measure: {} ({}). Seeds: {}.", results.measure, results.world.definition(), results.seeds);
    let measures = results.measure_names();
    let columns: Vec<&str> =
        SUMMARY_COLUMNS.into_iter().chain(measures.iter().copied()).chain(["decisions/s"]).collect();
    let rows = results.policies.iter().zip(&results.decisions_per_second).map(|(policy, (_, speed))| {
        let measure = |name: &&str| policy.1.measures.get(*name).map_or(Cell::Text(""), |&value| Cell::Number(value));
        summary_cells(policy)
            .into_iter()
            .chain(measures.iter().map(measure))
            .chain([Cell::Count(*speed as u64)])
            .collect()
    });
    output::print(format, results, &columns, rows)?;
    if !results.verdict.is_empty() {
        eprintln!("{}", results.verdict);
    }
    Ok(())
}

fn print_all(all: &[Results], format: Format) -> anyhow::Result<()> {
    let columns: Vec<&str> = ["world", "encoder", "measure"].into_iter().chain(SUMMARY_COLUMNS).collect();
    let encoders: Vec<String> = all.iter().map(|results| results.encoder.to_string()).collect();
    let rows = all.iter().zip(&encoders).flat_map(|(results, encoder)| {
        let setting = [results.world.name(), encoder, results.measure];
        let row = move |policy| setting.map(Cell::Text).into_iter().chain(summary_cells(policy)).collect();
        results.policies.iter().map(row)
    });
    Ok(output::print(format, &serde_json::json!({ "simulations": all }), &columns, rows)?)
}
