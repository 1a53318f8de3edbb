//! Exports, and importing them.

use std::ops::ControlFlow;
use std::path::Path;

use forage_store::{ImportReport, Sources};
use serde_json::json;

use super::*;

fn import(store: &mut Store, folder: &Path) -> Result<ImportReport, Error> {
    store.import(&Sources::new(&[folder], &[], &[]), &Default::default(), |_, _| ControlFlow::Continue(()))
}

/// Each slate's time, placement and impressions, by name.
fn slates(store: &Store) -> Vec<String> {
    let items = store.items_from(ItemId(0)).unwrap();
    let describe = |(_, slate): (SlateId, Slate)| {
        let slots =
            slate.slots.iter().map(|slot| (&items[slot.item.index()].id, slot.position, slot.outcome, slot.propensity));
        format!("{:?}", (store.identity(slate.user.unwrap()), slate.time, &slate.placement, Vec::from_iter(slots)))
    };
    store.slates_after(None, usize::MAX).unwrap().into_iter().map(describe).collect()
}

#[test]
fn an_export_of_either_format_comes_back_with_its_slates_whole() {
    let (dir, old) = (fixture("shop"), fixture("export"));
    let (mut original, out) = (Store::open(dir.path().join("shop")).unwrap(), dir.path().join("out"));
    let attributes = json!({"country": "NO"}).as_object().unwrap().clone();
    original.transaction(|tx| tx.put_user_attributes(&[(UserId(0), attributes.clone())])).unwrap();
    let scenarios = [("home".to_owned(), json!({"n": 4}).as_object().unwrap().clone())].into();
    original.transaction(|tx| tx.set_scenarios(&scenarios)).unwrap();
    original.export(&out, Some(json!({"repeats": true}))).unwrap();
    for (folder, is_new) in [(out, true), (old.path().join("export"), false)] {
        for mut store in stores() {
            let report = import(&mut store, &folder).unwrap();
            assert_eq!((report.events, report.slates, report.friends), (282, 40, 3));
            assert_eq!(slates(&store), slates(&original));
            assert_eq!(store.items_from(ItemId(0)).unwrap(), original.items_from(ItemId(0)).unwrap());
            assert_eq!(store.imported_recipe().unwrap(), is_new.then(|| json!({"repeats": true})));
            assert_eq!(store.user_attributes(UserId(0)).unwrap() == attributes, is_new);
            assert_eq!(store.scenarios().unwrap() == scenarios, is_new);
            let edited = [("home".to_owned(), attributes.clone())].into();
            store.transaction(|tx| tx.set_scenarios(&edited)).unwrap();
            assert_eq!(import(&mut store, &folder).unwrap().slates, 0);
            assert_eq!(store.scenarios().unwrap(), edited);
        }
    }
}

#[test]
fn an_export_that_lacks_a_file_or_a_line_is_refused() {
    let dir = fixture("shop");
    let (out, mut store) = (dir.path().join("out"), Store::in_memory().unwrap());
    Store::open(dir.path().join("shop")).unwrap().export(&out, None).unwrap();
    let (events, text) = (out.join("events.jsonl"), std::fs::read_to_string(out.join("events.jsonl")).unwrap());
    std::fs::write(&events, &text[..=text.trim_end().rfind('\n').unwrap()]).unwrap();
    assert!(matches!(import(&mut store, &out), Err(Error::BadExport(path)) if path == events));
    std::fs::remove_file(&events).unwrap();
    assert!(matches!(import(&mut store, &out), Err(Error::BadExport(_))));

    std::fs::remove_file(out.join("export.json")).unwrap();
    std::fs::write(&events, &text[..text.len() - 9]).unwrap();
    assert!(matches!(import(&mut store, &out), Err(Error::BadExport(_))));
    assert!(store.is_empty().unwrap());
}
