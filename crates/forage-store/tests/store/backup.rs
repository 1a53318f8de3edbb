//! Backups and restores.

use std::os::unix::fs::FileExt;

use super::*;

#[test]
fn a_backup_of_either_database_restores_whole() {
    let dir = fixture("shop");
    let empty = tempfile::tempdir().unwrap();
    let (original, model) = (Store::open(dir.path().join("shop")).unwrap(), vec![7; 5 << 20]);
    for (index, mut store) in lasting_stores(&empty).into_iter().enumerate() {
        original.copy_into(&mut store, &[]).unwrap();
        let number = store.transaction(|tx| tx.keep_model(tx.stage_model(&model)?)).unwrap();
        let [backup, back] = ["backup", "back"].map(|name| dir.path().join(format!("{name}{index}")));
        store.back_up(&[number], &backup).unwrap();
        assert!(matches!(store.back_up(&[], &backup), Err(Error::Occupied(_))));
        Store::restore(&backup, &back).unwrap();

        let restored = Store::open(&back).unwrap();
        assert_eq!(contents(&restored), contents(&original));
        assert!(restored.model(number).unwrap().0 == model);
        assert_eq!(restored.setting("engine").unwrap(), original.setting("engine").unwrap());
        assert_eq!(restored.known_keys(&["zoë-1"]).unwrap().len(), 1);
    }
}

#[test]
fn whichever_page_is_damaged_there_is_no_backup_or_a_sound_one() {
    let dir = fixture("shop");
    let path = |name: &str| dir.path().join(name);
    let expected = contents(&Store::open(path("shop")).unwrap());
    let (database, mut refused) = (std::fs::read(path("shop/forage.db")).unwrap(), 0);
    for page in 0..database.len() / 4096 {
        let (backup, back) = (path(&format!("backup{page}")), path(&format!("back{page}")));
        std::fs::write(path("shop/forage.db"), &database).unwrap();
        let file = std::fs::File::options().write(true).open(path("shop/forage.db")).unwrap();
        file.write_all_at(&[0; 4096], page as u64 * 4096).unwrap();
        if Location::Dir(path("shop")).open_for_backup().and_then(|store| store.back_up(&[], &backup)).is_ok() {
            Store::restore(&backup, &back).unwrap();
            assert_eq!(contents(&Store::open(back).unwrap()), expected, "page {page}");
        } else {
            assert!(!backup.exists());
            refused += 1;
        }
    }
    assert!(refused > 10);
}

#[test]
fn a_backup_that_is_cut_short_changed_or_newer_restores_nothing() {
    let dir = fixture("shop");
    let (backup, back) = (dir.path().join("backup"), dir.path().join("back"));
    Store::open(dir.path().join("shop")).unwrap().back_up(&[1, 2], &backup).unwrap();
    let whole = std::fs::read(&backup).unwrap();
    let mut changed = whole.clone();
    changed[whole.len() / 3] ^= 1;
    let newer = zstd::encode_all(&b"Forage backup 3\n"[..], 1).unwrap();
    for bytes in [&whole[..whole.len() / 2], &whole[..whole.len() - 1], &changed, &newer] {
        std::fs::write(&backup, bytes).unwrap();
        let refusal = format!("{:?}", Store::restore(&backup, &back).unwrap_err());
        assert_eq!(refusal.contains("format 3, of a newer Forage"), bytes == newer);
        assert_eq!(back.read_dir().into_iter().flatten().count(), 0);
    }
}

#[test]
fn a_restore_that_was_killed_is_no_shop_until_it_is_run_again() {
    let (dir, backup) = (fixture("shop"), fixture("shop.bak"));
    let (shop, backup) = (dir.path().join("shop"), backup.path().join("shop.bak"));
    std::fs::remove_file(shop.join("forage.db")).unwrap();
    assert!(matches!(Store::restore(&backup, &shop), Err(Error::Occupied(_))));

    std::fs::create_dir(shop.join("restoring")).unwrap();
    assert!(matches!(Store::open(&shop), Err(Error::HalfRestored(_))));
    std::fs::write(shop.join("forage.db-wal"), "an old log").unwrap();
    assert!(matches!(Store::restore(&backup, &shop), Err(Error::Occupied(_))));
    std::fs::remove_file(shop.join("forage.db-wal")).unwrap();
    Store::restore(&backup, &shop).unwrap();
    assert!(!shop.join("restoring").exists() && Store::open(&shop).unwrap().event_count().unwrap() == 282);
}
