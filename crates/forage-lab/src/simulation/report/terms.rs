//! What the names in a report mean.

use forage::Policy;

use crate::simulation::{Contestant, Role};

/// What a policy shows.
pub(super) fn policy(contestant: &Contestant) -> &'static str {
    let policy = match contestant.role {
        Role::Oracle => return "a yardstick and no rival: it is told what the users want",
        Role::RecentPopular => return "the recent best sellers, to everybody",
        Role::Engine(policy) => policy,
    };
    match policy {
        Policy::Default => "what Forage serves: the likeliest items, and some that it is unsure of",
        Policy::Greedy => "the same model's likeliest items, with no exploration",
        Policy::Ren => "the REN paper's rule: relevance, plus bonuses for unfamiliar and for rarely shown items",
        Policy::RenGreedy => "the sequence model's likeliest items",
        Policy::RenDiversity => "REN with only the bonus for items that are unfamiliar to the user",
        Policy::RenUncertainty => "REN with only the bonus for rarely shown items",
        Policy::BaseRen | Policy::SupRen => "an algorithm of the REN paper's proofs",
        Policy::Linucb => "a linear model of each user, with a bonus for its uncertainty",
        Policy::Isr => "that linear model, starting from the user's friends",
        Policy::ClickUcb => "the items whose click rates could be highest, to everybody",
        Policy::FriendsPopular => "what most of the user's friends liked",
        Policy::Popular => "what most users liked",
        Policy::Random => "any items",
    }
}

/// What one of the worlds' own measures is.
pub(super) fn measure(name: &str) -> Option<&'static str> {
    Some(match name {
        "fixed_list" => "the precision of showing everybody the items with the best rates of likes in the training log",
        "new_hits" => "the clicks on items that arrived after training",
        "new_share_of_hits" => "the share of all clicks that went to items that arrived after training",
        "new_share_of_slots" => "the share of all places in slates that went to those items",
        "first_round" => "the precision of each user's first slate",
        "hits_05" => "the hits after 5 rounds, and likewise for the other numbers",
        "trust_auc" => "the chance that a friend who shares the user's taste has more weight than one who does not",
        "served_precision" => "after play, the share of the top 100 unshown items that the user likes",
        "served_recall" => "the share of the user's remaining likes that are in that top 100",
        "held_out_precision" => "the same as served precision, among items that were never on offer",
        "held_out_recall" => "the same as served recall, among items that were never on offer",
        "regret" => "the total reward lost against the best choice of each round",
        "regret_exponent" => "how fast regret grows: 1 is no learning, and 0.5 is the square root of the rounds",
        "coverage" => "the share of rounds in which every confidence interval held the truth",
        "always_covered" => "the share of seeds on which the intervals held the truth in every round",
        "twentieth_coverage" | "twentieth_always_covered" => "the same for intervals a twentieth as wide",
        _ => return None,
    })
}
