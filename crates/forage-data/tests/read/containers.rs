//! Folders, archives and Arrow's types.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_schema::extension::Uuid;
use arrow_schema::{DataType, Field, Schema};
use forage_data::{Content, Frame, Input, ReadOptions};
use parquet::arrow::ArrowWriter;
use serde_json::json;
use tempfile::TempDir;

use crate::exports::fixture;
use crate::{Read, read_input};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn events_at(path: &Path) -> Result<Read, String> {
    read_input(path.into(), Content::Events, &ReadOptions::default())
}

#[test]
fn parts_are_one_log_with_their_partition_columns() {
    let lake = folder(&[
        ("_SUCCESS", "{}"),
        ("type=refund/part-0.csv", "user,item\na,x\n"),
        ("type=view/part-10.csv", "item,user\nz,c\n"),
        ("type=view/part-9.csv", "user,item\nb,y\n"),
        ("type=view/.part-9.csv.crc", "crc"),
    ]);
    let found = events_at(lake.path()).unwrap();
    assert_eq!((found.all("item"), found.all("type")), (json!(["y", "z", "x"]), json!(["view", "view", "refund"])));
}

#[test]
fn a_versioned_table_is_refused_whole_or_in_part() {
    let lake = folder(&[("_delta_log/0.json", "{}"), ("day=1/part-0.csv", "user,item\na,x\n")]);
    for path in [lake.path(), &lake.path().join("day=1"), &lake.path().join("day=1/part-0.csv")] {
        assert!(events_at(path).err().unwrap().contains("Delta Lake"));
    }
}

#[test]
fn of_several_tables_the_one_that_fits_is_read_or_the_user_is_asked() {
    let shop = folder(&[("movies.csv", "movieId,title\nx,Up\n"), ("ratings.csv", "userId,movieId,rating\na,x,5\n")]);
    assert_eq!(events_at(shop.path()).unwrap().all("user"), json!(["a"]));
    let items = read_input(shop.path().into(), Content::Items, &ReadOptions::default()).unwrap();
    assert_eq!(items.all("title"), json!(["Up"]));
    fs::write(shop.path().join("tags.csv"), "userId,movieId,tag\na,x,fun\n").unwrap();
    assert!(events_at(shop.path()).err().unwrap().contains("different tables"));
}

#[test]
fn archives_and_workbooks_give_the_events_of_their_table() {
    let expected = events_at(&fixture("orders.feather")).unwrap().entries;
    for name in ["orders.xlsx", "orders.zip", "orders-parts.parquet"] {
        assert_eq!(events_at(&fixture(name)).unwrap().entries, expected, "{name}");
    }
    assert!(events_at(&fixture("orders.xlsx/Absent")).err().unwrap().contains("no such file or sheet"));
    assert!(events_at(&fixture("orders.tar.gz")).err().unwrap().contains("tar"));
}

/// The events of a table, which must be the same as a frame and as a Parquet file.
fn events_of(columns: Vec<(Field, ArrayRef)>) -> Read {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    // Without Arrow's own schema in the file, the reader has only Parquet's logical types.
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(file.reopen().unwrap(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    let frame = Frame { name: "events".to_owned(), schema: batch.schema(), batches: vec![batch] };
    let found = read_input(Input::Frame(Arc::new(frame)), Content::Events, &ReadOptions::default()).unwrap();
    assert_eq!(events_at(file.path()).unwrap().entries, found.entries);
    found
}

fn column(name: &str, array: impl Array + 'static) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), true), Arc::new(array))
}

#[test]
fn logical_types_are_heeded() {
    let long = 12_345_678_901_234_567_890_123;
    let (field, uuids) = column("item", FixedSizeBinaryArray::try_from_iter([[0xab; 16]; 2].into_iter()).unwrap());
    let found = events_of(vec![
        column("user", Decimal128Array::from(vec![long, long + 100]).with_precision_and_scale(38, 0).unwrap()),
        (field.with_extension_type(Uuid), uuids),
        column("date", Date32Array::from(vec![19_783; 2])),
        column("time", Time64NanosecondArray::from(vec![36_000_000_000_000; 2])),
        column("wait", IntervalYearMonthArray::from(vec![1, 2])),
    ]);
    assert_eq!(found.all("user"), json!([long.to_string(), (long + 100).to_string()]));
    assert_eq!(found.all("item")[0], "abababab-abab-abab-abab-abababababab");
    assert_eq!(found.all("time")[0], 1_709_287_200_000_i64);
}

#[test]
fn structs_are_columns_and_lists_of_them_are_rows() {
    let record = |columns: Vec<(Field, ArrayRef)>| {
        StructArray::from(columns.into_iter().map(|(field, array)| (Arc::new(field), array)).collect::<Vec<_>>())
    };
    let user =
        record(vec![column("id", Int32Array::from(vec![1, 2])), column("country", StringArray::from(vec!["FR"; 2]))]);
    let lines = record(vec![column("item_id", StringArray::from(vec!["x", "y", "x"]))]);
    let shape = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![None; 2]), Some(vec![None])]);
    let element = Field::new("element", DataType::Struct(lines.fields().clone()), true);
    let items = ListArray::new(Arc::new(element), shape.offsets().clone(), Arc::new(lines), None);
    let found = events_of(vec![column("user", user), column("items", items)]);
    assert_eq!((found.all("user"), found.all("item")), (json!(["1", "1", "2"]), json!(["x", "y", "x"])));
}
