//! `forage estimate`.

use std::fmt::Write;

use super::*;

#[test]
fn an_outside_log_gives_the_uniform_policys_rate_or_says_why_not() {
    // The first item is shown four times in five, and clicked one time in four. The second is never clicked.
    let mut log = "timestamp,item_id,position,click,propensity_score\n".to_owned();
    for row in 0..1000 {
        let (item, click, chance) = if row % 5 == 4 { (1, 0, 0.2) } else { (0, u8::from(row % 5 == 0), 0.8) };
        writeln!(log, "{},{item},1,{click},{chance}", 1_700_000_000 + row).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), &log).unwrap();
    let report = json(forage(folder.path(), "estimate log.csv --policy random"));
    let figure = |estimator: &str, name: &str| report[estimator][name].as_f64().unwrap();
    assert_eq!((figure("logged", "value"), report["effective_sample_size"].as_f64().unwrap().round()), (0.2, 640.0));
    for estimator in ["ips", "snips", "dr"] {
        assert!((figure(estimator, "value") - 0.125).abs() < 1e-3 && figure(estimator, "high") < 0.16, "{report}");
    }

    std::fs::write(folder.path().join("log.csv"), log.replace("propensity_score", "colour")).unwrap();
    assert!(failure(forage(folder.path(), "estimate log.csv --policy random")).contains("column of propensities"));
}
