//! Parquet. A list's cell is its JSON, and a timestamp's is ISO 8601.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::Value;

use super::error::Problem;
use super::source::Source;
use super::table::{Format, Row, Visit};

pub(super) struct Parquet(SerializedFileReader<File>);

impl Parquet {
    pub fn open(source: &Source) -> Result<Self, Problem> {
        let file = source.file()?;
        guarded(|| SerializedFileReader::new(file)).map(Self)
    }
}

impl Format for Parquet {
    fn describe(&self) -> String {
        "Parquet".to_owned()
    }

    fn header(&self) -> Option<Vec<String>> {
        let schema = self.0.metadata().file_metadata().schema();
        Some(schema.get_fields().iter().map(|field| field.name().to_owned()).collect())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let mut records = guarded(|| self.0.get_row_iter(None))?;
        let mut row = Row::default();
        while let Some(record) = guarded(|| records.next().transpose())? {
            row.start(row.line + 1, "");
            record.get_column_iter().for_each(|(_, field)| push(&mut row, field));
            if !visit(&row)? {
                break;
            }
        }
        Ok(())
    }
}

/// The library panics on some damaged files and on types that it has not implemented.
fn guarded<T>(call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Problem> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| Problem::Parquet(error.to_string())),
        Err(_) => Err(Problem::Parquet("it is damaged, or has a column of an unsupported type".to_owned())),
    }
}

fn push(row: &mut Row, field: &Field) {
    if let Field::Str(text) = field {
        return row.push(text);
    }
    match to_json(field) {
        Value::Null => row.push(""),
        Value::String(text) => row.push(&text),
        other => row.push(&other.to_string()),
    }
}

fn to_json(field: &Field) -> Value {
    let iso = |time: Result<Timestamp, _>| time.map_or(Value::Null, |time| time.to_string().into());
    match field {
        Field::Null => Value::Null,
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => match bytes.as_utf8() {
            Ok(text) => text.into(),
            Err(_) => bytes.data().iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
        },
        Field::Int(number) => (*number).into(),
        Field::Long(number) => (*number).into(),
        Field::Double(number) => (*number).into(),
        Field::Date(days) => {
            let midnight = Timestamp::from_second(i64::from(*days) * 86_400);
            midnight.map_or(Value::Null, |midnight| midnight.strftime("%F").to_string().into())
        }
        // The library ends a whole one with a point.
        Field::Decimal(decimal) if decimal.scale() == 0 => field.to_string().trim_end_matches('.').into(),
        Field::TimestampMillis(millis) => iso(Timestamp::from_millisecond(*millis)),
        Field::TimestampMicros(micros) => iso(Timestamp::from_microsecond(*micros)),
        Field::ListInternal(list) => list.elements().iter().map(to_json).collect(),
        other => {
            let text = other.to_string();
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        }
    }
}
