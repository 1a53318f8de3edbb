//! `forage import`, and the file options that other commands share.

mod account;
mod follow;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use forage_data::{DateOrder, Delimiter, Mappings, Meaning, ReadOptions, Role, TextEncoding};
use forage_store::{ImportReport, Location, Sources, Store};
use indicatif::{HumanCount, ProgressBar};

use crate::output::{self, Cell, Format};
use crate::place::PlaceArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub place: PlaceArgs,
    /// Show how the files would be read, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub input: InputArgs,
}

/// The options that `train` does not share.
#[derive(clap::Args)]
pub struct Command {
    /// Store the events on standard input as they come, one to a line, until it ends
    #[arg(long, conflicts_with_all = ["dry_run", "items", "friends", "users"])]
    follow: bool,
    #[command(flatten)]
    args: Args,
}

/// Files to import, and how to read them.
#[derive(clap::Args)]
pub struct InputArgs {
    /// Event logs: CSV or other delimited text, JSON, Parquet, Arrow, Excel, a zip or a folder of parts, or an export; - is standard input
    events: Vec<PathBuf>,
    /// A catalogue: an id and any fields; may be repeated
    #[arg(long, value_name = "FILE")]
    items: Vec<PathBuf>,
    /// Hide the items that the catalogue lacks, until a later one has them again
    #[arg(long, requires = "items")]
    replace_items: bool,
    /// Who follows whom, with optional weights; may be repeated
    #[arg(long, value_name = "FILE")]
    friends: Vec<PathBuf>,
    /// Users' attributes, such as their country or interests: an id and any fields; may be repeated
    #[arg(long, value_name = "FILE")]
    users: Vec<PathBuf>,
    #[command(flatten)]
    pub read: ReadArgs,
}

impl InputArgs {
    pub fn sources(&self) -> Sources {
        Sources {
            users: self.users.iter().cloned().map(Into::into).collect(),
            replace_items: self.replace_items,
            ..Sources::new(&self.events, &self.items, &self.friends)
        }
    }

    pub fn options(&self) -> ReadOptions {
        self.read.options()
    }
}

const READING: &str = "Reading files";

/// How to read files, where they do not make it plain.
#[derive(clap::Args)]
pub struct ReadArgs {
    /// Say which column is which, by name, path or number: user=CustomerID, item=items[].sku, item=2, or rating= for none
    ///
    /// Roles in event logs: user, session, item, time, clock, type, status, rating, quantity, value, amount, price,
    /// liked, impressions, history, clicked, position, propensity, description. In catalogues: id, title. In lists of friends: follower, friend, weight.
    #[arg(long = "column", value_name = "ROLE=NAME", value_parser = role_and_name, help_heading = READING)]
    columns: Vec<(Role, String)>,
    /// A TOML file that says how to read the files, as --dry-run prints it
    #[arg(long, value_name = "FILE", value_parser = |path: &str| Mappings::load(path.as_ref()), help_heading = READING)]
    mapping: Option<Mappings>,
    /// Say what an event type means: teaser=impression
    ///
    /// Meanings: purchase, intent, like, view, rating, dislike, undo, impression, skip, nothing.
    #[arg(long = "type", value_name = "TYPE=MEANING", value_parser = type_and_meaning, help_heading = READING)]
    types: Vec<(String, Meaning)>,
    /// The lowest rating that is a like [default: by the scale, such as 4 of 5 or 7 of 10]
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite, help_heading = READING)]
    min_rating: Option<f32>,
    /// day-first, month-first or year-first, for dates such as 01/02/24
    #[arg(long, value_name = "ORDER", help_heading = READING)]
    date_order: Option<DateOrder>,
    /// What separates cells: a character, ::, tab or space
    #[arg(long, value_name = "D", help_heading = READING)]
    delimiter: Option<Delimiter>,
    /// The text's encoding, such as utf-8 or windows-1250
    #[arg(long, value_name = "NAME", help_heading = READING)]
    encoding: Option<TextEncoding>,
    /// The first row is data, whatever it looks like
    #[arg(long, help_heading = READING)]
    no_header: bool,
    /// Each row of a list of friends stands for both directions
    #[arg(long, help_heading = READING)]
    mutual_friends: bool,
}

impl ReadArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            columns: self.columns.clone(),
            min_rating: self.min_rating,
            mappings: self.mapping.clone().unwrap_or_default(),
            types: self.types.clone(),
            date_order: self.date_order,
            delimiter: self.delimiter,
            encoding: self.encoding,
            no_header: self.no_header,
            mutual_friends: self.mutual_friends,
            ..ReadOptions::default()
        }
    }
}

fn role_and_name(text: &str) -> anyhow::Result<(Role, String)> {
    let (role, name) = text.split_once('=').context("expected ROLE=NAME, such as user=CustomerID")?;
    Ok((role.parse()?, name.to_owned()))
}

fn type_and_meaning(text: &str) -> anyhow::Result<(String, Meaning)> {
    let (kind, meaning) = text.rsplit_once('=').context("expected TYPE=MEANING, such as teaser=impression")?;
    Ok((kind.to_owned(), meaning.parse()?))
}

fn finite(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|number: &f32| number.is_finite()).ok_or("expected a number")
}

pub fn run(Command { follow, args }: Command, common: &crate::Common) -> anyhow::Result<()> {
    if follow {
        ensure!(args.input.events.iter().all(|path| path == "-"), "--follow reads standard input, and takes no file");
        return print_totals(&follow::run(&args.place.location()?, &args.input.options())?, common.format);
    }
    if args.dry_run {
        return dry_run(&args.input, common.format);
    }
    require_files(&args.input)?;
    print_totals(&open_and_load(&args)?.1, common.format)
}

/// If the store's directory is new and the files are refused, nothing is left behind.
pub fn open_and_load(Args { place, input, .. }: &Args) -> anyhow::Result<(Store, ImportReport)> {
    let fill = |store: &mut Store| load(store, &input.sources(), &input.options());
    match place.location()? {
        Location::Dir(dir) => Store::open_with(dir, fill),
        database => {
            database.open().map_err(Into::into).and_then(|mut store| fill(&mut store).map(|report| (store, report)))
        }
    }
}

/// Imports the files, and tells standard error how each was read.
pub fn load(store: &mut Store, sources: &Sources, options: &ReadOptions) -> anyhow::Result<ImportReport> {
    let report = import_with_progress(store, sources, options)?;
    eprint!("{}", account(&report));
    Ok(report)
}

/// A few lines on each file of an import: how it was read, and what was stored and skipped.
pub fn account(report: &ImportReport) -> String {
    report.files.iter().map(account::of).chain(undescribed(report)).chain(missing(report)).collect()
}

/// Imports into a store that is thrown away, and shows the first rows as they were understood.
pub fn dry_run(input: &InputArgs, format: Format) -> anyhow::Result<()> {
    require_files(input)?;
    let scratch = tempfile::tempdir()?;
    let mut report = import_with_progress(&mut Store::open(scratch.path())?, &input.sources(), &input.options())?;
    for file in &mut report.files {
        file.rejects = None;
        eprint!("{}{}{}", account::of(file), account::first_entries(file), account::mapping(file));
    }
    eprintln!("{}This was a dry run: nothing was stored.", undescribed(&report).unwrap_or_default());
    print_totals(&report, format)
}

fn undescribed(report: &ImportReport) -> Option<String> {
    let count = report.undescribed_items;
    (count > 0).then(|| format!("Items that have events but are not in the catalogue: {}\n", HumanCount(count)))
}

fn missing(&ImportReport { missing_items, hid_missing_items, .. }: &ImportReport) -> Option<String> {
    let fate = if hid_missing_items {
        "They are now hidden."
    } else {
        "They are still recommended; --replace-items hides them."
    };
    (missing_items > 0)
        .then(|| format!("Stored items that are missing from this catalogue: {}. {fate}\n", HumanCount(missing_items)))
}

fn require_files(input: &InputArgs) -> anyhow::Result<()> {
    ensure!(
        !input.sources().is_empty(),
        "give at least one file: an event log, --items FILE, --users FILE or --friends FILE"
    );
    Ok(())
}

fn import_with_progress(store: &mut Store, sources: &Sources, options: &ReadOptions) -> anyhow::Result<ImportReport> {
    let spinner = ProgressBar::new_spinner();
    spinner.enable_steady_tick(Duration::from_millis(100));
    let report = store.import(sources, options, |input, rows| {
        spinner.set_message(format!("{input}: {} rows", HumanCount(rows)));
        ControlFlow::Continue(())
    });
    spinner.finish_and_clear();
    Ok(report?)
}

fn print_totals(report: &ImportReport, format: Format) -> anyhow::Result<()> {
    let columns = ["events", "already_present", "slates", "items", "friends", "skipped"];
    let totals = [report.events, report.already_present, report.slates, report.items, report.friends, report.skipped];
    Ok(output::print(format, report, &columns, [totals.map(Cell::Count).into()])?)
}
