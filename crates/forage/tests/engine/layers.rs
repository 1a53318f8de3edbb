//! The rules of ARCHITECTURE.md that the compiler does not enforce.

use std::fs;
use std::path::Path;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

fn code_in(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_in(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn each_folder_uses_only_those_above_it_in_the_architecture() {
    let page = fs::read_to_string(Path::new(CRATE).join("../../ARCHITECTURE.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| folder")).skip(2);
    let order = Vec::from_iter(table.map_while(|row| row.strip_prefix("| `")?.split('`').next()));
    let source = Path::new(CRATE).join("src");
    let folders = fs::read_dir(&source).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), order.len(), "{order:?}");
    assert_eq!(order.last(), Some(&"engine"));
    for (at, folder) in order[..order.len() - 1].iter().enumerate() {
        let code = code_in(&source.join(folder));
        assert!(!code.contains("impl Engine") && !code.contains("use crate::{"), "{folder}");
        for later in &order[at + 1..] {
            assert!(!code.contains(&format!("crate::{later}::")), "{folder} uses {later}");
        }
    }
}
