//! The names that people give to columns. A name only proposes a role: `columns` judges it by the column's cells.

use super::role::Role;
use crate::Meaning;

/// What may follow a noun in the name of a column of ids, best first.
const ID_ENDINGS: [&str; 14] =
    ["id", "ids", "", "uuid", "key", "code", "no", "nr", "num", "number", "idx", "index", "handle", "name"];
const TIME_ENDINGS: [&str; 8] = ["timestamp", "datetime", "ts", "at", "time", "date", "on", "dt"];
const TITLE_ENDINGS: [&str; 3] = ["title", "name", "description"];

const USERS: [&str; 3] = [
    "user uid",
    "customer cust client member account shopper buyer reviewer listener reader player subscriber viewer person household",
    "visitor profile distinct userpseudo usertoken email",
];
/// The sessions that are orders.
const ORDERS: [&str; 6] = ["invoice", "order", "basket", "cart", "transaction", "receipt"];
const ITEMS: [&str; 6] = [
    "item iid",
    "product prod",
    "sku stockcode asin isbn",
    "article movie film book track song video game anime recipe course post news story content listing hotel business aid",
    "artist album app job venue",
    "reference object",
];
const ITEM_WORDS: [&str; 3] = ["item product", "movie book track song article artist game video", "-"];
/// Objects that only wrap an event's own properties.
const WRAPPERS: [&str; 8] =
    ["properties", "eventproperties", "data", "payload", "attributes", "params", "ecommerce", "source"];

/// Each tier of words takes this many ranks, one for each ending.
const TIER: usize = 20;
/// Below this rank a name says `item`, `product` or `sku`.
pub(crate) const SHOP_ITEM: usize = 3 * TIER;
/// From this rank on, a column may well be about something other than the item, as `app_id` often is.
pub(crate) const UNSURE_ITEM: usize = 4 * TIER;
/// The rank of a name such as `items`.
pub(crate) const ITEM_LIST: usize = UNSURE_ITEM - 1;
/// From this rank on, a time is named after an action, as `view_time` is, and may be a duration.
pub(crate) const UNSURE_TIME: usize = 2 * TIER;

/// The words that begin a role's names, in tiers from the surest down, and the endings that follow them. `-` stands
/// for no word.
fn words(role: Role) -> (&'static [&'static str], &'static [&'static str]) {
    match role {
        Role::User => (&USERS, &ID_ENDINGS),
        Role::Session => (
            &[
                "session usersession",
                "visit",
                ORDERS[0],
                ORDERS[1],
                ORDERS[2],
                ORDERS[3],
                ORDERS[4],
                ORDERS[5],
                "visitor",
                "anonymous",
            ],
            &ID_ENDINGS,
        ),
        Role::Item | Role::Id => (&ITEMS, &ID_ENDINGS),
        Role::Time => (
            &[
                "event",
                "- unix epoch unixreview",
                "interaction impression click view action order invoice purchase purchased transaction rating rated \
                 review played watched viewed clicked ordered occurred",
                "created creation",
            ],
            &TIME_ENDINGS,
        ),
        Role::Clock | Role::Price => (&[], &[]),
        Role::Type => {
            (&["event action interaction behavior behaviour activity feedback", "-"], &["type", "name", "kind", ""])
        }
        Role::Status => {
            (&["- order financial payment fulfillment line item return transaction post"], &["status", "state"])
        }
        Role::Rating => (
            &[
                "rating userrating bookrating starrating",
                "ratings stars rate overall myrating yourrating reviewrating",
                "score reviewscore myscore",
                "vote",
            ],
            &["", "value"],
        ),
        Role::Quantity => (
            &["quantity qty", "playcount plays listens listencount", "count", "views", "clicks", "purchases", "weight"],
            &[""],
        ),
        Role::Value => (&["eventvalue", "value"], &[""]),
        Role::Amount => (&["amount", "lineamount linetotal itemrevenue"], &[""]),
        Role::Liked => (&["isliked liked like votedup"], &[""]),
        Role::Impressions => (&["impression impressions articleidsinview inview shown"], &["", "list"]),
        Role::History => (&["history clickhistory"], &[""]),
        Role::Clicked => (&["click clicked isclick isclicked", "reward", "label"], &[""]),
        Role::Position => (&["position pos", "rank", "slot"], &[""]),
        Role::Propensity => (&["propensity pscore", "probability prob actionprob"], &["", "score"]),
        Role::Description | Role::Title => (&ITEM_WORDS, &TITLE_ENDINGS),
        Role::Follower => (
            &[
                "follower truster trustor source src from user1 usera node1 sourceuser fromuser fromnode",
                USERS[0],
                USERS[1],
            ],
            &ID_ENDINGS,
        ),
        Role::Friend => (
            &["friend friends frienduser followee followed following follows trustee target dst to user2 userb node2 \
               targetuser touser tonode"],
            &ID_ENDINGS,
        ),
        Role::Weight => (&["weight", "trust strength", "value", "score"], &["", "value"]),
    }
}

/// How surely a [`simplified`] name stands for a role, if it does: the lower, the surer.
pub(crate) fn rank(role: Role, name: &str) -> Option<usize> {
    match (role, name) {
        // Beside a list of clicked articles, a plain `article_id` is the page that the list was on.
        (Role::Item, "articleidsclicked" | "clickeditems" | "clickeditem") => return Some(0),
        // Amazon's catalogue is keyed by it, and `asin` is one of its variants.
        (Role::Item, "parentasin") => return Some(2 * TIER),
        (
            Role::Item,
            "items" | "products" | "articles" | "skus" | "itemlist" | "itemidlist" | "itemseq" | "sequence",
        ) => {
            return Some(ITEM_LIST);
        }
        // In a catalogue, `movie_id` is surer than `id`, but `movie` is a title and `artist_id` is a field.
        (Role::Id, "id") => return Some(90),
        (Role::Id, _) if rank(Role::Item, name) == Some(ITEM_LIST) => return None,
        (Role::Id, _) if !name.ends_with("id") || name.starts_with("artist") || name.starts_with("album") => {
            return rank(Role::Item, name).map(|rank| 100 + rank);
        }
        (Role::Title, "product" | "movie" | "film" | "book" | "item") => return Some(30),
        (Role::Description, "name") | (Role::Time, "at" | "on") | (Role::Type, "" | "name") => return None,
        (Role::Time, "created" | "epoch" | "when") => return Some(999),
        _ => {}
    }
    let (tiers, endings) = words(role);
    let ranks = tiers.iter().enumerate().flat_map(|(tier, words)| {
        words.split_whitespace().filter_map(move |word| {
            let ending = name.strip_prefix(word.trim_matches('-'))?;
            let place = endings.iter().position(|known| *known == ending)?;
            Some(match role {
                Role::Description | Role::Title => place * TIER + tier,
                // A name is an id only when there is nothing better.
                _ if ending == "name" => 500 + tier,
                _ => 1 + tier * TIER + place,
            })
        })
    });
    // Such as `variant_sku` and `billing_email`.
    let ends_as = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    ranks.min().or(match role {
        Role::Item if ends_as(&["sku", "productid"]) => Some(UNSURE_ITEM),
        Role::User if ends_as(&["customeremail", "billingemail", "emailaddress"]) => Some(3 * TIER),
        _ => None,
    })
}

/// As [`rank`], for a name as it is written, which may be a path such as `items[].item_id`.
pub(crate) fn rank_path(role: Role, path: &str) -> Option<usize> {
    let whole = rank(role, &simplified(path));
    let Some((parents, leaf)) = path.rsplit_once('.') else { return whole };
    let (parent, leaf) = (parents.rsplit('.').next().unwrap_or(parents), simplified(leaf));
    let in_list = parent.ends_with("[]");
    let parent = simplified(parent);
    // `products[].name` is a `product_name`, but an element's `id` is less sure than its `sku`.
    let noun = if in_list { parent.trim_end_matches('s') } else { &parent };
    let with_parent =
        rank(role, &format!("{noun}{leaf}")).map(|rank| rank.max(if in_list && leaf == "id" { SHOP_ITEM } else { 0 }));
    let is_own = in_list || WRAPPERS.contains(&parent.as_str());
    let is_id = matches!(role, Role::User | Role::Session | Role::Item) && (leaf.ends_with("id") || leaf == "sku");
    let alone = rank(role, &leaf).filter(|_| is_own || is_id).map(|rank| rank + if is_own { 1 } else { 600 });
    [whole, with_parent, alone].into_iter().flatten().min()
}

/// Whether a session's column is named as an order's number.
pub(crate) fn names_an_order(name: &str) -> bool {
    ORDERS.iter().any(|word| name.to_lowercase().contains(word))
}

/// Whether a column is named as a row's price or total, which is negative for a refund.
pub(crate) fn names_money(name: &str) -> bool {
    ["total", "revenue", "sales", "price", "amount"].iter().any(|word| simplified(name).ends_with(word))
        && !name.to_lowercase().contains("discount")
}

/// Whether a column is named as a reviewer's yes or no. A shop may use the same name for "we recommended it".
pub(crate) fn names_a_verdict(name: &str) -> bool {
    let name = simplified(name);
    let word = ["is", "would", "does", "do"].iter().find_map(|start| name.strip_prefix(start)).unwrap_or(&name);
    matches!(word, "recommend" | "recommends" | "recommended" | "recommendedind")
}

/// Whether a column is named as the count of units that were taken back, as Magento's `qty_refunded` is.
pub(crate) fn names_returned_units(name: &str) -> bool {
    let name = simplified(name);
    let rest = ["qty", "quantity"].iter().find_map(|word| name.strip_prefix(word).or(name.strip_suffix(word)));
    rest.is_some_and(|rest| Meaning::of_status_column(rest) == Some(Meaning::Undo))
}

/// A column's name without case, punctuation, a unit in brackets, or a tag such as RecBole's `:token`.
pub(crate) fn simplified(name: &str) -> String {
    // A leading `#` marks a header as a comment, and any other stands for "number".
    let name = name.trim_start_matches('#').replace("[]", "").replace('#', " no");
    // MongoDB wraps values in keys such as `$oid` and `$date`.
    let name = name.split(".$").next().unwrap_or_default();
    let bare = name.split(['(', '[', ':']).next().unwrap_or_default().to_lowercase();
    let words: Vec<_> = bare.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words.as_slice() {
        [rest @ .., "utc" | "s" | "sec" | "seconds" | "ms" | "millis" | "epoch" | "fixed"] if !rest.is_empty() => {
            rest.concat()
        }
        ["id", noun] => format!("{noun}id"),
        _ => words.concat(),
    }
}
