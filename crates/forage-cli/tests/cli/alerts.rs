//! The alert rules in `deploy`.

use tempfile::tempdir;

use super::serve::{Server, wait_until};

#[test]
fn every_series_that_a_rule_reads_is_there_before_anything_has_failed() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    let has = |series: &str| {
        let metrics = server.get("/metrics");
        let mut names = metrics.as_str().unwrap().lines().filter_map(|line| line.split(' ').next());
        names.any(|name| name == series || name.split('{').next() == Some(series))
    };
    let words = include_str!("../../../../deploy/alerts.yaml").split([' ', '(', '[']);
    let selectors = Vec::from_iter(words.filter(|word| word.starts_with("forage_")));
    assert!(selectors.len() > 10);
    for selector in selectors {
        let series = if selector.contains("!=") { selector.split('{').next().unwrap() } else { selector };
        assert!(has(series), "{series}");
    }
    wait_until(|| has(r#"forage_background_failures_total{task="tune"}"#));
}
