//! What to simulate.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use forage::{Recipe, Settings};
use serde::{Serialize, Serializer};

use super::{Contestant, Error, Result};

const PAPERS_WIDTH: usize = 32;

/// A kind of world. `docs/research/simulation.md` gives each one's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorldName {
    /// The smallest of REN's generated worlds.
    SynS,
    /// The middle one.
    SynM,
    /// The largest.
    SynL,
    /// Users of a log click the items that they really liked, and the engine starts from nothing.
    Likes,
    /// A log of what was shown is replayed, and each list is ranked again.
    Impressions,
    /// A trained, frozen model serves users whom it has not met.
    Slates,
    /// ISR's linear bandit, whose contexts are given.
    Linear,
    /// Newcomers who have friends and no history.
    Newcomers,
    /// Newcomers of whose friends only some share their taste.
    Trust,
    /// New items arrive in a warm shop.
    Releases,
    /// Items' click rates change as time passes.
    Drift,
    /// Every user's answer to every item was observed, and the engine starts from nothing.
    Matrix,
    /// A model trained on a log of ratings meets newcomers who rated everything.
    Ratings,
    /// A log is replayed with its real arrivals of users and items.
    Calendar,
}

impl WorldName {
    /// Every world.
    pub const ALL: [Self; 14] = [
        Self::SynS,
        Self::SynM,
        Self::SynL,
        Self::Likes,
        Self::Impressions,
        Self::Slates,
        Self::Linear,
        Self::Newcomers,
        Self::Trust,
        Self::Releases,
        Self::Drift,
        Self::Matrix,
        Self::Ratings,
        Self::Calendar,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::SynS => "syn-s",
            Self::SynM => "syn-m",
            Self::SynL => "syn-l",
            Self::Likes => "likes",
            Self::Impressions => "impressions",
            Self::Slates => "slates",
            Self::Linear => "linear",
            Self::Newcomers => "newcomers",
            Self::Trust => "trust",
            Self::Releases => "releases",
            Self::Drift => "drift",
            Self::Matrix => "matrix",
            Self::Ratings => "ratings",
            Self::Calendar => "calendar",
        }
    }

    /// What `mean` and `final` measure.
    pub fn measure(self) -> &'static str {
        match self {
            Self::SynS | Self::SynM | Self::SynL => "reward",
            Self::Likes | Self::Slates | Self::Releases | Self::Matrix | Self::Ratings => "precision",
            Self::Calendar => "clicks a visit",
            Self::Impressions => "reciprocal rank",
            Self::Linear => "regret a round",
            Self::Newcomers | Self::Trust => "hits a user",
            Self::Drift => "click rate",
        }
    }

    /// What [`measure`](Self::measure) means, for a reader who is new to it.
    pub fn definition(self) -> &'static str {
        match self {
            Self::SynS | Self::SynM | Self::SynL => "how well the item that the user took suits them, at most 0.8165",
            Self::Likes | Self::Slates | Self::Releases | Self::Matrix | Self::Ratings | Self::Drift => {
                "the share of the recommended items that were clicked"
            }
            Self::Calendar => "the recommended items that the user really liked that day or in the next four weeks",
            Self::Impressions => "1 over the position of the clicked item, or 0 if it was not shown",
            Self::Linear => "the reward lost against the best choice, so lower is better",
            Self::Newcomers | Self::Trust => "how many of a newcomer's first ten slates' items they liked",
        }
    }

    /// Whether it is one of REN's generated worlds.
    pub fn is_synthetic(self) -> bool {
        matches!(self, Self::SynS | Self::SynM | Self::SynL)
    }

    /// Whether it follows a paper's protocol, in which each slate is answered at once and in full, and the world says
    /// when to learn. In the others only clicks are sent, as by a shop, and the engine learns on the server's schedule.
    pub fn is_lockstep(self) -> bool {
        self.is_synthetic() || matches!(self, Self::Impressions | Self::Linear | Self::Newcomers | Self::Trust)
    }

    /// Whether a log makes any difference to this world.
    pub fn reads_log(self) -> bool {
        !self.is_synthetic() && !matches!(self, Self::Linear | Self::Trust | Self::Drift)
    }

    /// The policies that the world was made to compare.
    fn contestants(self) -> Vec<Contestant> {
        Contestant::built_in(match self {
            Self::SynS | Self::SynM | Self::SynL => "default ren ren-diversity ren-uncertainty ren-greedy oracle",
            Self::Likes | Self::Impressions => "default greedy ren ren-greedy click-ucb",
            Self::Slates => "default greedy ren ren-greedy oracle",
            Self::Linear => "base-ren sup-ren linucb random",
            Self::Newcomers => "default isr isr-equal linucb friends-popular popular",
            Self::Trust => "default isr isr-equal linucb friends-popular",
            Self::Releases => "default greedy",
            Self::Matrix | Self::Ratings => "default greedy click-ucb",
            Self::Calendar => "default greedy recent-popular",
            Self::Drift => "default greedy click-ucb oracle",
        })
    }
}

impl fmt::Display for WorldName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for WorldName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || Error::UnknownWorld { name: name.to_owned(), known: Self::ALL.map(Self::name).join(", ") };
        Self::ALL.into_iter().find(|world| world.name() == name).ok_or_else(unknown)
    }
}

impl Serialize for WorldName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// One simulation. A size that is `None` is the world's own, and a world ignores those that it has no use for.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where to play.
    pub world: WorldName,
    /// Who plays.
    pub contestants: Vec<Contestant>,
    /// The engine's settings, apart from the policy. Its seed is the first of the `seeds`.
    pub settings: Settings,
    /// The model. Whether items may repeat is the world's to say.
    pub recipe: Recipe,
    /// How many times the world is drawn and played.
    pub seeds: usize,
    /// Items in a slate, or arms in `linear`.
    pub n: Option<usize>,
    /// Visits, or rounds in a world where all users take turns.
    pub steps: Option<usize>,
    /// How many users the world has.
    pub users: Option<usize>,
    /// Items that each user likes, or at least likes in `newcomers`.
    pub liked: Option<usize>,
    /// Visits by each user, in `likes`, `releases` and `matrix`.
    pub sweeps: Option<usize>,
    /// In `calendar`, the share of the real likes that happen, and are heard of, without being recommended.
    pub organic: f32,
    /// Another thread may set this to end the simulation with [`Error::Interrupted`].
    pub interrupt: Arc<AtomicBool>,
}

impl Options {
    /// The world as it is defined, with the policies that it was made to compare.
    pub fn new(world: WorldName) -> Self {
        Self {
            world,
            contestants: world.contestants(),
            settings: Settings::default(),
            recipe: Recipe { width: Some(PAPERS_WIDTH), ..Recipe::default() },
            seeds: 5,
            n: None,
            steps: None,
            users: None,
            liked: None,
            sweeps: None,
            organic: 0.0,
            interrupt: Arc::default(),
        }
    }

    /// How many times [`simulate`](super::simulate) reports progress.
    pub fn runs(&self) -> usize {
        self.seeds * self.contestants.len()
    }

    /// Refuses what cannot be played. It is worth asking before a large log is read.
    pub fn check(&self, has_log: bool) -> Result<()> {
        if has_log && !self.world.reads_log() {
            return Err(Error::ReadsNoEvents(self.world));
        }
        let is_repeat = |&(at, contestant): &(usize, &Contestant)| self.contestants[..at].contains(contestant);
        if let Some((_, contestant)) = self.contestants.iter().enumerate().find(is_repeat) {
            return Err(Error::NamedTwice(contestant.name.clone()));
        }
        if !(0.0..=1.0).contains(&self.organic) {
            return Err(Error::BadOrganic(self.organic));
        }
        let sizes = [
            ("policies", Some(self.contestants.len()), 1000),
            ("seeds", Some(self.seeds), 1000),
            ("n", self.n, 1000),
            ("steps", self.steps, 10_000_000),
            ("users", self.users, 1_000_000),
            ("liked", self.liked, 100_000),
            ("sweeps", self.sweeps, 10_000),
        ];
        for (option, value, most) in sizes {
            if let Some(value) = value.filter(|value| !(1..=most).contains(value)) {
                return Err(Error::OutOfRange { option, value, most });
            }
        }
        Ok(())
    }
}

pub(super) fn heed(interrupt: &AtomicBool) -> Result<()> {
    if interrupt.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}
