//! What a column can stand for, and the names that people give it.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Events,
    Items,
    Friends,
}

impl Content {
    /// In the order in which they claim columns.
    pub(super) fn roles(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::Events => &[
                User,
                Session,
                Item,
                Time,
                Clock,
                Type,
                Rating,
                Quantity,
                Value,
                Liked,
                Impressions,
                Clicked,
                Position,
                Propensity,
                Description,
            ],
            Self::Items => &[Id, Title],
            Self::Friends => &[Follower, Friend, Weight],
        }
    }
}

/// What a column stands for. Each role belongs to one kind of file, so one set of options serves all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Session,
    Item,
    Time,
    /// The time of day, where `Time` holds only the date.
    Clock,
    Type,
    Rating,
    Quantity,
    Value,
    /// Whether the event is a like, whatever its value.
    Liked,
    /// A list of the items that were shown.
    Impressions,
    /// Whether the row's item, which was shown, was clicked.
    Clicked,
    Position,
    Propensity,
    /// The item's title, in an event log.
    Description,
    /// The item, in a catalogue.
    Id,
    Title,
    Follower,
    Friend,
    Weight,
}

/// What may follow a noun in the name of a column of ids, best first.
const ID_ENDINGS: [&str; 13] =
    ["id", "ids", "", "uuid", "key", "code", "no", "nr", "num", "number", "idx", "index", "name"];
const TIME_ENDINGS: [&str; 8] = ["timestamp", "datetime", "ts", "at", "time", "date", "on", "dt"];
const TITLE_ENDINGS: [&str; 3] = ["title", "name", "description"];

const USERS: [&str; 3] = [
    "user uid",
    "customer cust client member account shopper buyer reviewer listener reader player subscriber viewer person",
    "visitor profile distinct userpseudo email",
];
const ITEMS: [&str; 6] = [
    "item iid",
    "product prod",
    "sku stockcode asin isbn parentasin",
    "article movie film book track song video game anime recipe course post news story content listing hotel business",
    "artist album app job venue",
    "reference object",
];
const ITEM_WORDS: [&str; 3] = ["item product", "movie book track song article artist game video", "-"];

impl Role {
    /// The words that begin this role's names, in tiers from the surest down, and the endings that follow them. `-`
    /// stands for no word.
    fn vocabulary(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::User => (&USERS, &ID_ENDINGS),
            Self::Session => (
                &[
                    "session usersession",
                    "visit",
                    "invoice",
                    "order",
                    "basket",
                    "cart",
                    "transaction",
                    "receipt",
                    "visitor",
                    "anonymous",
                ],
                &ID_ENDINGS,
            ),
            Self::Item | Self::Id => (&ITEMS, &ID_ENDINGS),
            Self::Time => (
                &[
                    "event",
                    "- unix epoch",
                    "interaction impression click view action order invoice purchase purchased transaction rating rated \
                     review unixreview played watched viewed clicked ordered occurred",
                    "created creation",
                ],
                &TIME_ENDINGS,
            ),
            Self::Clock => (&[], &[]),
            Self::Type => {
                (&["event action interaction behavior behaviour activity feedback", "-"], &["type", "name", "kind", ""])
            }
            Self::Rating => (
                &["rating userrating bookrating starrating", "ratings stars rate overall", "score reviewscore"],
                &["", "value"],
            ),
            Self::Quantity => (
                &[
                    "quantity qty",
                    "playcount plays listens listencount",
                    "count",
                    "views",
                    "clicks",
                    "purchases",
                    "weight",
                ],
                &[""],
            ),
            Self::Value => (&["eventvalue", "value", "amount"], &[""]),
            Self::Liked => (&["isliked liked like"], &[""]),
            Self::Impressions => (&["impression impressions articleidsinview inview shown"], &["", "list"]),
            Self::Clicked => (&["click clicked isclick isclicked", "reward", "label"], &[""]),
            Self::Position => (&["position pos", "rank", "slot"], &[""]),
            Self::Propensity => (&["propensity pscore", "probability prob actionprob"], &["", "score"]),
            Self::Description | Self::Title => (&ITEM_WORDS, &TITLE_ENDINGS),
            Self::Follower => (
                &[
                    "follower truster trustor source src from user1 usera node1 sourceuser fromuser fromnode",
                    USERS[0],
                    USERS[1],
                ],
                &ID_ENDINGS,
            ),
            Self::Friend => (
                &[
                    "friend friends frienduser followee followed following follows trustee target dst to user2 userb node2 \
                   targetuser touser tonode",
                ],
                &ID_ENDINGS,
            ),
            Self::Weight => (&["weight", "trust strength", "value", "score"], &["", "value"]),
        }
    }

    /// How surely a [`simplified`] name stands for this role, if it does: the lower, the surer.
    pub(super) fn rank(self, name: &str) -> Option<usize> {
        match (self, name) {
            // Beside a list of clicked articles, a plain `article_id` is the page that the list was on.
            (Self::Item, "articleidsclicked" | "clickeditems" | "clickeditem") => return Some(0),
            // In a catalogue, `movie_id` is surer than `id`, but `movie` is a title and `artist_id` is a field.
            (Self::Id, "id") => return Some(90),
            (Self::Id, _) if !name.ends_with("id") || name.starts_with("artist") || name.starts_with("album") => {
                return Self::Item.rank(name).map(|rank| 100 + rank);
            }
            (Self::Title, "product" | "movie" | "film" | "book" | "item") => return Some(30),
            (Self::Description, "name") | (Self::Time, "at" | "on") | (Self::Type, "" | "name") => return None,
            (Self::Time, "created" | "epoch" | "when") => return Some(999),
            _ => {}
        }
        let (tiers, endings) = self.vocabulary();
        let ranks = tiers.iter().enumerate().flat_map(|(tier, words)| {
            words.split_whitespace().filter_map(move |word| {
                let ending = name.strip_prefix(word.trim_matches('-'))?;
                let place = endings.iter().position(|known| *known == ending)?;
                Some(match self {
                    Self::Description | Self::Title => place * 20 + tier,
                    // A name is an id only when there is nothing better.
                    _ if ending == "name" => 500 + tier,
                    _ => 1 + tier * 20 + place,
                })
            })
        });
        ranks.min()
    }
}

/// A column's name without case, punctuation, a unit in brackets, or a tag such as RecBole's `:token`.
pub(super) fn simplified(name: &str) -> String {
    let bare = name.split(['(', '[', ':']).next().unwrap_or(name).to_lowercase();
    let words: Vec<_> = bare.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words.as_slice() {
        [rest @ .., "utc" | "s" | "sec" | "seconds" | "ms" | "millis" | "epoch" | "fixed"] if !rest.is_empty() => {
            rest.concat()
        }
        ["id", noun] => format!("{noun}id"),
        _ => words.concat(),
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let all = [Content::Events, Content::Items, Content::Friends].into_iter().flat_map(Content::roles).copied();
        all.clone().find(|role| role.to_string() == text).ok_or_else(|| {
            format!("{text:?} is not one of {}", all.map(|role| role.to_string()).collect::<Vec<_>>().join(", "))
        })
    }
}
