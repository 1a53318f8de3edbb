//! `forage simulate`.

use std::fmt::Write;
use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::{failure, forage, json, stdout};

/// Four clubs of 30 users. Each user likes 24 of their club's 30 items, and has three friends in the club.
fn clubs() -> TempDir {
    let (mut events, mut friends) = (String::from("user,item\n"), String::from("user,friend\n"));
    let mut items = String::from("item,category\n");
    for user in 0..120 {
        let club = user % 4;
        for step in 0..24 {
            writeln!(events, "u{user},i{}", (user + 7 * step) % 30 * 4 + club).unwrap();
        }
        (1..=3).for_each(|step| writeln!(friends, "u{user},u{}", (user + 4 * step) % 120).unwrap());
        writeln!(items, "i{user},club{club}").unwrap();
    }
    let folder = TempDir::new().unwrap();
    for (name, text) in [("events.csv", events), ("friends.csv", friends), ("items.csv", items)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn policies(folder: &TempDir, arguments: &str) -> Value {
    json(forage(folder.path(), &format!("simulate {arguments}")))["policies"].take()
}

fn figure(policies: &Value, policy: &str, name: &str) -> f64 {
    policies[policy][name].as_f64().unwrap_or_else(|| panic!("no {name} for {policy} in {policies}"))
}

#[test]
fn ren_beats_its_own_model_without_the_bonuses() {
    let results = policies(&clubs(), "syn-s --policy ren,ren-greedy,ren:0 --seeds 2");
    assert!(figure(&results, "ren", "final") > figure(&results, "ren-greedy", "final") + 0.05, "{results}");
    assert_eq!(results["ren:0"], results["ren-greedy"]);
}

#[test]
fn results_follow_the_seed_and_not_the_threads() {
    let folder = clubs();
    let run = |options| {
        policies(&folder, &format!("releases --events events.csv --liked 24 --sweeps 2 --epochs 2 --seeds 2 {options}"))
    };
    assert_eq!(run("--threads 1"), run("--threads 3"));
    assert_ne!(run("--seed 0"), run("--seed 9"));
}

#[test]
fn every_policy_plays() {
    let names = [forage::Policy::NAMES, &["isr-equal", "oracle"]].concat();
    let arguments = format!("likes --events events.csv --liked 24 --sweeps 2 --seeds 1 --policy {}", names.join(","));
    let results = policies(&clubs(), &arguments);
    assert_eq!(figure(&results, "oracle", "mean"), 1.0);
    assert!((figure(&results, "random", "mean") - 0.2).abs() < 0.03);
    assert!(names.iter().all(|name| (0.1..=1.0).contains(&figure(&results, name, "mean"))), "{results}");
}

#[test]
fn a_trained_model_finds_the_rest_of_a_club() {
    let results = policies(&clubs(), "slates --events events.csv -n 4 --policy greedy,random --seeds 1");
    assert!(figure(&results, "greedy", "final") > 2.0 * figure(&results, "random", "final"), "{results}");
}

#[test]
fn friends_help_a_newcomer() {
    let results =
        policies(&clubs(), "newcomers --events events.csv --friends friends.csv --users 20 --rounds 5 --seeds 1");
    for policy in ["default", "isr", "friends-popular"] {
        assert!(figure(&results, policy, "hits_05") > figure(&results, "popular", "hits_05") + 1.0, "{results}");
    }
}

#[test]
fn true_friends_earn_more_trust_than_false_ones() {
    let results = policies(&clubs(), "trust --policy isr,isr-equal --users 40 --epochs 1 --seeds 1");
    assert!(figure(&results, "isr", "trust_auc") > 0.85, "{results}");
    assert!(figure(&results, "isr", "final") > figure(&results, "isr-equal", "final"), "{results}");
}

#[test]
fn learning_from_clicks_beats_chance_in_the_generated_worlds() {
    for world in ["drift --steps 3000", "impressions --steps 2000 --epochs 2"] {
        let results = policies(&clubs(), &format!("{world} --policy click-ucb,random,oracle --seeds 1"));
        let [learner, random, oracle] = ["click-ucb", "random", "oracle"].map(|name| figure(&results, name, "final"));
        assert!(1.3 * random < learner && learner < oracle, "{world}: {random}, {learner}, {oracle}");
    }
}

#[test]
fn the_paper_is_one_page_that_needs_nothing_else() {
    let folder = clubs();
    let table = stdout(forage(folder.path(), "simulate paper --steps 20 --seeds 2 --epochs 1 --report paper.html"));
    assert!(table.contains("syn-l") && table.contains("hrnn") && table.contains("sup-ren"), "{table}");
    let page = fs::read_to_string(folder.path().join("paper.html")).unwrap();
    for title in ["Reward", "Ablation", "Sweep over λ_d", "Regret"] {
        assert!(page.contains(&format!("<figcaption>{title}")), "no {title}");
    }
    assert!(["src=", "<link", "NaN"].iter().all(|text| !page.contains(text)));
}

#[test]
fn mistakes_are_explained_and_spare_an_old_report() {
    let folder = clubs();
    fs::write(folder.path().join("old.html"), "old").unwrap();
    for (arguments, expected) in [
        ("mars", "syn-s"),
        ("syn-s --policy best", "click-ucb"),
        ("syn-s --policy ren:-1", "ren:0.005"),
        ("syn-s --policy ren,ren", "twice"),
        ("syn-s --seeds 0", "from 1 to"),
        ("syn-s --explore 2", "from 0 to 1"),
        ("syn-s --events events.csv", "generated"),
        ("syn-s --report missing/page.html", "cannot write"),
        ("linear --policy popular", "sup-ren"),
        ("likes --report old.html", "--events"),
        ("likes --events events.csv", "the most is 24"),
        ("newcomers --events events.csv", "--friends"),
        ("impressions --events events.csv", "impression lists"),
    ] {
        let message = failure(forage(folder.path(), &format!("simulate {arguments}")));
        assert!(message.contains(expected), "{arguments}: {message}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("old.html")).unwrap(), "old");
}
