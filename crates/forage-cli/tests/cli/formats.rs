//! What users stored opens, whole, in every later release.
//!
//! Each fixture is a backup that Forage made of a made-up shop, and holds every stored format at one version. Never
//! replace one. A change of format adds a migration, and a new fixture beside the old.

use serde_json::json;

use super::{forage, json, stdout};

#[test]
fn the_first_formats_open_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("old.bak"), include_bytes!("../fixtures/format-1.bak")).unwrap();
    stdout(forage(folder.path(), "restore old.bak --dir shop"));

    let stored = json(forage(folder.path(), "export --dir shop out"));
    assert_eq!(stored, json!({ "events": 152, "impressions": 48, "items": 12, "friends": 2, "users": 0 }));
    // Users walk round a ring of items, and this one has reached item 5.
    let slate = json(forage(folder.path(), "recommend --dir shop --user u0 -n 2 --explore 0"));
    assert_eq!([&slate[0]["title"], &slate[1]["title"]], ["Item 6", "Item 7"]);
    assert!((slate[0]["score"].as_f64().unwrap() - 0.2079).abs() < 1e-3, "{slate}");
}
