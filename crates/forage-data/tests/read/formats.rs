use std::io::Write;
use std::sync::Arc;

use forage_data::{Content, MAX_ID_BYTES, MAX_ROW_BYTES, ReadOptions};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArrayType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::{events, read, refusal};

const ROWS: &str = "007,Café,4.5,1700000000\n8,crème,2,1700000060\n";

fn plain() -> String {
    format!("user,item,rating,time\n{ROWS}")
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_way_of_saving_a_log_reads_the_same() {
    let expected = events(plain());
    assert_eq!(expected.all("user"), json!(["007", "8"]));
    assert_eq!(expected.all("item"), json!(["Café", "crème"]));
    assert_eq!(expected.all("value"), json!([4.5, 2.0]));
    assert_eq!(expected.all("time"), json!([1_700_000_000_000i64, 1_700_000_060_000i64]));

    let objects = [
        r#"{"user": {"id": "007"}, "item": "Café", "rating": 4.5, "time": 1700000000}"#,
        r#"{"time": "2023-11-14T22:14:20Z", "item": "crème", "rating": "2", "user": {"id": 8}}"#,
    ];
    let texts = [
        ROWS.to_owned(),
        ROWS.replace(',', "::"),
        ROWS.replace(',', "  "),
        ROWS.replace(',', ";").replace('.', ","),
        plain().replace(',', "\t"),
        plain().replace(',', " , "),
        plain().replace(',', "|"),
        plain().replace('\n', "\r\n"),
        plain().replace('\n', "\r"),
        plain().replace('\n', ",\n\n,,,,\n"),
        plain().replace(',', "\",\"").lines().map(|line| format!("\"{line}\"\n")).collect(),
        format!("\u{feff}{}", plain().trim_end()),
        format!("Ratings by user, item and time\nExported:,2024-01-31\n\n{}", plain()),
        format!("# A comment\n{ROWS}"),
        format!("sep=,\nCustomer ID,Product_Code,Stars,Timestamp (UTC)\n{ROWS}"),
        plain().replace("\n8", "\nuser,item,rating,time\n8"),
        objects.join("\n"),
        format!("[\n{}\n]", objects.join(",\n")),
    ];
    let encoded = [
        gzip(&plain()),
        zstd::encode_all(plain().as_bytes(), 1).unwrap(),
        encoding_rs::WINDOWS_1252.encode(&plain()).0.into_owned(),
        format!("\u{feff}{}", plain()).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{}", plain()).encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let found = events(&file);
        assert_eq!((&found.entries, found.reading.skipped), (&expected.entries, 0), "{}", file.escape_ascii());
    }
}

#[test]
fn windows_encodings_are_told_apart_wherever_the_first_accent_is() {
    let western = ["Müller", "España", "£5 voucher", "São João", "Smørrebrød", "Tom’s €5", "Crème brûlée"];
    let others = [(encoding_rs::WINDOWS_1251, "Белое солнце пустыни"), (encoding_rs::SHIFT_JIS, "となりのトトロ")];
    // One word is enough for Western text. The rest need a few rows to outweigh it.
    let cases =
        western.map(|name| ((encoding_rs::WINDOWS_1252, name), 1)).into_iter().chain(others.map(|case| (case, 10)));
    for ((encoding, name), rows) in cases {
        let ascii = format!("1,{}\n", "a".repeat(400)).repeat(500);
        let text = format!("user,item\n{ascii}{}", format!("1,{name}\n").repeat(rows));
        let found = events(encoding.encode(&text).0);
        assert_eq!(found.all("item")[500], name, "{}", found.reading.format);
    }
}

#[test]
fn an_encoding_can_be_named() {
    let options = ReadOptions { encoding: Some("windows-1250".parse().unwrap()), ..Default::default() };
    let file = encoding_rs::WINDOWS_1250.encode("user,item\n1,jabłka\n").0;
    assert_eq!(read(Content::Events, file, &options).unwrap().all("item"), json!(["jabłka"]));
}

fn parquet_with_a_list() -> Vec<u8> {
    let schema = "message log { required int64 user_id; required int64 time (TIMESTAMP(MICROS, true));
                  required group item_ids (LIST) { repeated group list { required int64 element; } } }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut write = |values: &[i64], defined: Option<&[i16]>, repeated: Option<&[i16]>| {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int64Type>().write_batch(values, defined, repeated).unwrap();
        column.close().unwrap();
    };
    write(&[1, 2], None, None);
    write(&[5_000_000, 6_000_000], None, None);
    write(&[10, 11, 12], Some(&[1, 1, 1]), Some(&[0, 1, 0]));
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn a_parquet_list_gives_an_event_for_each_item() {
    let found = events(parquet_with_a_list());
    assert_eq!(found.all("user"), json!(["1", "1", "2"]));
    assert_eq!(found.all("item"), json!(["10", "11", "12"]));
    assert_eq!(found.all("time"), json!([5000, 5000, 6000]));
}

#[test]
fn parquets_whole_decimals_are_ids_and_its_dates_take_a_clock() {
    let schema = "message log { required int64 user_id (DECIMAL(18, 0)); required int64 item_id;
                  required int32 date (DATE); required binary time (STRING); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        match column.untyped() {
            ColumnWriter::Int64ColumnWriter(ids) => ids.write_batch(&[123], None, None),
            ColumnWriter::Int32ColumnWriter(days) => days.write_batch(&[1], None, None),
            _ => column.typed::<ByteArrayType>().write_batch(&["00:01".into()], None, None),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let found = events(writer.into_inner().unwrap());
    assert_eq!((found.all("user"), found.all("time")), (json!(["123"]), json!([86_460_000])));
}

#[test]
fn files_that_are_cut_short_or_foreign_are_refused() {
    let (gzipped, parquet) = (gzip(&plain().repeat(100)), parquet_with_a_list());
    refusal(&gzipped[..gzipped.len() - 12]);
    assert!(refusal(&parquet[..parquet.len() - 9]).contains("Parquet"));
    assert!(refusal(b"PK\x03\x04xl/workbook").contains("zip"));
    assert!(refusal("").contains("empty"));
    assert!(refusal("\n \n").contains("empty"));
}

#[test]
fn the_netflix_prize_layout_takes_items_from_headings() {
    let found = events("1:\n14,3,2005-09-06\n82,5,2005-05-13\n2:\n14,4,2004-01-01\n");
    assert_eq!(found.all("item"), json!(["1", "1", "2"]));
    assert_eq!(found.all("user"), json!(["14", "82", "14"]));
    assert_eq!(found.all("value"), json!([3.0, 5.0, 4.0]));
}

#[test]
fn a_json_key_counts_wherever_it_first_appears() {
    let lines = "{\"user\":1,\"item\":2}\n".repeat(3000) + "{broken\n{\"user\":1,\"item\":3,\"rating\":1}\n";
    let found = events(lines);
    assert_eq!(found.entries[3000]["value"], 1.0);
    assert_eq!(found.skipped_lines(), [3001]);
}

#[test]
fn json_is_unescaped_and_its_nesting_is_bounded() {
    let good = r#"{"us\u0065r": "a\"b", "item": 123456789012345678901234}"#;
    let deep = format!(r#"{{"user": 1, "item": 2, "x": {}1{}}}"#, r#"{"":"#.repeat(100_000), "}".repeat(100_000));
    let found = events([good, good, &deep, good, r#"{"user": "\ud800", "item": 1}"#].join("\n"));
    assert_eq!((&found.all("user")[0], &found.all("item")[0]), (&json!("a\"b"), &json!("123456789012345678901234")));
    assert_eq!(found.skipped_lines(), [3, 5]);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    assert_eq!(events("user,item\n1,\"a\n2,b\n3,\"c\"\n").all("item"), json!(["\"a", "b", "c"]));
    assert_eq!(events("user\titem\n1\t\"a\n2\tb\n3\t12\"\n").all("item"), json!(["\"a", "b", "12\""]));
}

#[test]
fn bad_rows_are_skipped_under_their_own_line_numbers() {
    let (long_row, long_id) = ("x".repeat(3 * MAX_ROW_BYTES), "x".repeat(MAX_ID_BYTES + 1));
    let good = "1,a\r\n".repeat(5);
    let found = events(format!(
        "user,item\r\n1,\"a\r\nb\"\r\n\r\n1,{long_row}\r\n1,{long_id}\r\n1\r\n1,a,b\r\n1,9.7E+12\r\n{good}"
    ));
    assert_eq!(found.skipped_lines(), [5, 6, 7, 8, 9]);
    assert_eq!(found.entries.len(), 6);
}

proptest! {
    #[test]
    fn reads_what_the_csv_crate_writes(rows in vec(vec("[ab]([ab,;\"\n é]{0,8}b)?", 2), 1..8)) {
        let mut writer = csv::Writer::from_writer(b"user,item\n".to_vec());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let found = events(writer.into_inner().unwrap());
        let cells: Vec<_> = found.entries.iter().map(|event| json!([event["user"], event["item"]])).collect();
        assert_eq!(json!(cells), json!(rows));
    }

    #[test]
    fn every_row_of_any_text_is_accounted_for(
        header in "(user,item,time,rating\n|item,tags,price\n|user;item;impressions;click\n)?",
        body in "(1|20|a|é|T|Jan|2024-01-31|[-,,,;:/.|\"\t \n\n\r\\[\\]{}()]){0,60}",
        content in prop::sample::select(&[Content::Events, Content::Items, Content::Friends]),
    ) {
        if let Ok(found) = read(content, header + &body, &ReadOptions::default()) {
            assert!(found.entries.len() as u64 + found.reading.skipped + found.reading.ignored >= found.reading.rows);
        }
    }
}
