//! The event types that Forage knows. `docs/reference/files.md` prints both tables, and a test keeps it in step.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::meaning::Meaning;

/// Names that share a meaning.
#[derive(Clone, Copy, Debug)]
pub struct TypeGroup {
    /// What they mean.
    pub meaning: Meaning,
    /// The names, with spaces between them.
    pub names: &'static str,
}

const fn group(meaning: Meaning, names: &'static str) -> TypeGroup {
    TypeGroup { meaning, names }
}

/// The known types. Case, punctuation and a plural `s` do not matter.
pub const VOCABULARY: &[TypeGroup] = &[
    group(
        Meaning::Purchase,
        "purchase purchased buy bought order ordered order_completed ordered_product placed_order transaction \
         transaction_item checkout checkout_completed conversion sale payment booking",
    ),
    group(
        Meaning::Intent,
        "cart add_to_cart added_to_cart cart_add add_to_basket product_added wishlist add_to_wishlist \
         product_added_to_wishlist begin_checkout checkout_started like favorite favourite fav save bookmark",
    ),
    group(
        Meaning::Like,
        "liked thumb_up thumbs_up up upvote star share product_shared comment follow subscribe download",
    ),
    group(
        Meaning::View,
        "click clicked view viewed page_view pv detail view_item select_item select_promotion product_view \
         product_viewed viewed_product product_clicked view_cart cart_viewed watch watched play played listen read open",
    ),
    group(Meaning::Rating, "rating rate rated review product_reviewed"),
    group(
        Meaning::Dislike,
        "dislike disliked thumb_down thumbs_down down downvote not_interested not_liked dismiss dismissed hide hidden \
         block blocked report reported",
    ),
    group(
        Meaning::Undo,
        "return returned refund refunded order_refunded cancel cancelled canceled order_cancelled voided failed \
         remove_from_cart cart_remove remove_from_basket product_removed remove_from_wishlist \
         product_removed_from_wishlist unlike unfavorite unfavourite unsave unstar unfollow unsubscribe",
    ),
    group(Meaning::Impression, "impression shown view_item_list product_list_viewed view_promotion ranking"),
    group(Meaning::Skip, "skip skipped"),
    group(
        Meaning::Nothing,
        "add_payment_info add_shipping_info order_updated product_list_filtered session_start first_visit \
         user_engagement page_ping identify login sign_up",
    ),
];

/// How a type outside the vocabulary is taken: by the first group with a part of its name, and otherwise as a view.
pub const HINTS: &[TypeGroup] = &[
    group(
        Meaning::Dislike,
        "dislik notinterest uninterest notlike notrelevant irrelevant swipeleft thumbdown thumbsdown downvot votedown dismiss negative",
    ),
    group(
        Meaning::Undo,
        "remov delet cancel refund return chargeback revers undo abandon reject declin fail void expir trash unlik \
         unfav unsav unstar unfollow unsubscrib unbookmark unwish unpin unwatch uncart uncollect",
    ),
    group(Meaning::View, "click"),
    group(Meaning::Impression, "impress shown display expos itemlist productlist listview"),
    group(Meaning::Skip, "skip"),
    group(Meaning::View, "view"),
    group(Meaning::Purchase, "purchas bought buy order"),
    group(Meaning::Intent, "cart basket checkout wishlist favo"),
];

/// A type in lower case and without spaces or punctuation, so that `Add to cart` is `add_to_cart`.
pub fn bare_kind(kind: &str) -> Cow<'_, str> {
    if kind.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return kind.into();
    }
    kind.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn look_up(bare: &str) -> Option<Meaning> {
    static MEANINGS: LazyLock<HashMap<Cow<str>, Meaning>> = LazyLock::new(|| {
        let entries = |group: &TypeGroup| {
            let meaning = group.meaning;
            group.names.split(' ').map(move |name| (bare_kind(name), meaning))
        };
        VOCABULARY.iter().flat_map(entries).collect()
    });
    MEANINGS.get(bare).or_else(|| MEANINGS.get(bare.strip_suffix('s')?)).copied()
}

pub(super) fn guess(kind: &str) -> Meaning {
    let bare = bare_kind(kind);
    let hinted = HINTS.iter().find(|group| group.names.split(' ').any(|part| bare.contains(part)));
    hinted.map_or(Meaning::View, |group| group.meaning)
}
