//! Arrow's columns as text. Parquet files, Arrow files and data frames all come through here, so they agree.
//!
//! A struct's fields are columns of their own, with dots in their names. A list or a map is JSON, and a time is
//! ISO 8601.

use std::fmt::{Display, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, downcast_integer_array};
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use jiff::Timestamp;
use jiff::civil::Time;

use super::row::{Row, Visit};
use crate::read::error::Problem;
use crate::rules::id::write_float;

/// Appends the text of the value at an index.
type Writer<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

pub(crate) fn column_names(fields: &Fields) -> Vec<String> {
    let names = |field: &Field| match field.data_type() {
        DataType::Struct(fields) => {
            column_names(fields).iter().map(|name| format!("{}.{name}", field.name())).collect()
        }
        // What pandas calls an index that has no name.
        _ if field.name().starts_with("__index_level_") => vec![String::new()],
        _ => vec![field.name().clone()],
    };
    fields.iter().flat_map(|field| names(field)).collect()
}

/// Visits the rows of each batch in turn.
pub(crate) fn scan(batches: impl Iterator<Item = Result<RecordBatch, Problem>>, visit: Visit) -> Result<(), Problem> {
    let mut row = Row::default();
    for batch in batches {
        let batch = batch?;
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let writers: Vec<_> = columns.flat_map(|(field, array)| column_writers(field, array)).collect();
        for index in 0..batch.num_rows() {
            row.start(row.line + 1, "");
            writers.iter().for_each(|write| row.push_with(|text| write(index, text)));
            if !visit(&row)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The values of an Arrow column as the readers see them. A null is empty.
pub fn column_texts(field: &Field, array: &dyn Array) -> Vec<String> {
    let write = unless_null(array, writer(field, array));
    (0..array.len()).map(|index| text_of(&write, index)).collect()
}

fn text_of(write: &Writer, index: usize) -> String {
    let mut text = String::new();
    write(index, &mut text);
    text
}

fn column_writers<'a>(field: &Field, array: &'a dyn Array) -> Vec<Writer<'a>> {
    let writers = match array.as_struct_opt() {
        Some(record) => record
            .fields()
            .iter()
            .zip(record.columns())
            .flat_map(|(field, array)| column_writers(field, array))
            .collect(),
        None => vec![writer(field, array)],
    };
    writers.into_iter().map(|write| unless_null(array, write)).collect()
}

fn unless_null<'a>(array: &dyn Array, write: Writer<'a>) -> Writer<'a> {
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return write };
    Box::new(move |index, text| {
        if nulls.is_valid(index) {
            write(index, text);
        }
    })
}

/// The writer of values that are not null.
fn writer<'a>(field: &Field, array: &'a dyn Array) -> Writer<'a> {
    use {DataType as Type, TimeUnit as Unit};
    macro_rules! each {
        ($values:expr, $write:expr) => {{
            let values = $values;
            Box::new(move |index, text| $write(values.value(index), text))
        }};
    }
    let is_uuid = field.extension_type_name() == Some("arrow.uuid");
    let copy = |value: &str, text: &mut String| text.push_str(value);
    if let Some(write) = pandas_periods(field, array) {
        return write;
    }
    downcast_integer_array! {
        array => each!(array, display),
        Type::Boolean => each!(array.as_boolean(), display),
        Type::Float16 => each!(array.as_primitive::<Float16Type>(), display),
        Type::Float32 => each!(array.as_primitive::<Float32Type>(), display),
        Type::Float64 => each!(array.as_primitive::<Float64Type>(), write_float),
        Type::Decimal32(..) => decimal::<Decimal32Type>(array),
        Type::Decimal64(..) => decimal::<Decimal64Type>(array),
        Type::Decimal128(..) => decimal::<Decimal128Type>(array),
        Type::Decimal256(..) => decimal::<Decimal256Type>(array),
        Type::Utf8 => each!(array.as_string::<i32>(), copy),
        Type::LargeUtf8 => each!(array.as_string::<i64>(), copy),
        Type::Utf8View => each!(array.as_string_view(), copy),
        Type::FixedSizeBinary(16) if is_uuid => each!(array.as_fixed_size_binary(), uuid),
        Type::FixedSizeBinary(_) => each!(array.as_fixed_size_binary(), bytes),
        Type::Binary => each!(array.as_binary::<i32>(), bytes),
        Type::LargeBinary => each!(array.as_binary::<i64>(), bytes),
        Type::BinaryView => each!(array.as_binary_view(), bytes),
        Type::Date32 => temporal::<Date32Type>(array, 86_400 * SECOND, date),
        Type::Date64 => temporal::<Date64Type>(array, 1_000_000, date),
        Type::Time32(Unit::Second) => temporal::<Time32SecondType>(array, SECOND, clock),
        Type::Time32(_) => temporal::<Time32MillisecondType>(array, 1_000_000, clock),
        Type::Time64(Unit::Microsecond) => temporal::<Time64MicrosecondType>(array, 1000, clock),
        Type::Time64(_) => temporal::<Time64NanosecondType>(array, 1, clock),
        Type::Timestamp(Unit::Second, _) => temporal::<TimestampSecondType>(array, SECOND, moment),
        Type::Timestamp(Unit::Millisecond, _) => temporal::<TimestampMillisecondType>(array, 1_000_000, moment),
        Type::Timestamp(Unit::Microsecond, _) => temporal::<TimestampMicrosecondType>(array, 1000, moment),
        Type::Timestamp(Unit::Nanosecond, _) => temporal::<TimestampNanosecondType>(array, 1, moment),
        Type::Duration(Unit::Second) => temporal::<DurationSecondType>(array, SECOND, seconds),
        Type::Duration(Unit::Millisecond) => temporal::<DurationMillisecondType>(array, 1_000_000, seconds),
        Type::Duration(Unit::Microsecond) => temporal::<DurationMicrosecondType>(array, 1000, seconds),
        Type::Duration(Unit::Nanosecond) => temporal::<DurationNanosecondType>(array, 1, seconds),
        Type::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let (keys, write) = (dictionary.normalized_keys(), writer(field, dictionary.values()));
            Box::new(move |index, text| write(keys[index], text))
        }
        Type::List(element) => each!(array.as_list::<i32>(), list(element)),
        Type::LargeList(element) => each!(array.as_list::<i64>(), list(element)),
        Type::ListView(element) => each!(array.as_list_view::<i32>(), list(element)),
        Type::LargeListView(element) => each!(array.as_list_view::<i64>(), list(element)),
        Type::FixedSizeList(element, _) => each!(array.as_fixed_size_list(), list(element)),
        Type::Map(..) => each!(array.as_map(), map),
        Type::Struct(fields) => {
            let member = |(field, array): (&std::sync::Arc<Field>, &'a arrow_array::ArrayRef)| (field.name().clone(), json(field, array));
            let members: Vec<_> = fields.iter().zip(array.as_struct().columns()).map(member).collect();
            Box::new(move |index, text| object(members.iter().map(|(key, write)| (key.clone(), write, index)), text))
        }
        // Intervals and unions are no id, time or amount.
        _ => Box::new(|_, _| {}),
    }
}

/// pandas keeps a column of days or months as their count since 1970.
fn pandas_periods<'a>(field: &Field, array: &'a dyn Array) -> Option<Writer<'a>> {
    let about = field.extension_type_metadata().filter(|_| field.extension_type_name() == Some("pandas.period"))?;
    let counts = array.as_primitive_opt::<Int64Type>()?;
    match serde_json::from_str::<serde_json::Value>(about).ok()?["freq"].as_str()? {
        "D" => Some(temporal::<Int64Type>(array, 86_400 * SECOND, date)),
        "M" => Some(Box::new(move |index, text| {
            let months = counts.value(index);
            display(format_args!("{}-{:02}-01", 1970 + months.div_euclid(12), 1 + months.rem_euclid(12)), text)
        })),
        _ => None,
    }
}

const SECOND: i128 = 1_000_000_000;

fn display(value: impl Display, text: &mut String) {
    write!(text, "{value}").expect("a string takes any text");
}

/// Exact, and without the zeros that pad it to its scale, so that a warehouse's `7.000000000` is the id 7.
fn decimal<'a, T: DecimalType>(array: &'a dyn Array) -> Writer<'a> {
    let values = array.as_primitive::<T>();
    Box::new(move |index, text| {
        let digits = values.value_as_string(index);
        text.push_str(if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits })
    })
}

/// Text if it is UTF-8, and otherwise hexadecimal.
fn bytes(value: &[u8], text: &mut String) {
    match str::from_utf8(value) {
        Ok(valid) if !valid.contains('\0') => text.push_str(valid),
        _ => value.iter().for_each(|byte| display(format_args!("{byte:02x}"), text)),
    }
}

fn uuid(value: &[u8], text: &mut String) {
    for (at, byte) in value.iter().enumerate() {
        display(format_args!("{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" }), text);
    }
}

/// `write` takes nanoseconds, of which one of the column's units has `unit`.
fn temporal<'a, T>(array: &'a dyn Array, unit: i128, write: fn(i128, &mut String) -> Option<()>) -> Writer<'a>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    let values = array.as_primitive::<T>();
    Box::new(move |index, text| {
        write(values.value(index).into() * unit, text).unwrap_or_else(|| text.push_str("a time out of range"))
    })
}

fn timestamp(nanoseconds: i128) -> Option<Timestamp> {
    Timestamp::from_millisecond(nanoseconds.div_euclid(1_000_000).try_into().ok()?).ok()
}

fn moment(nanoseconds: i128, text: &mut String) -> Option<()> {
    timestamp(nanoseconds).map(|time| display(time, text))
}

fn date(nanoseconds: i128, text: &mut String) -> Option<()> {
    timestamp(nanoseconds).map(|time| display(time.strftime("%F"), text))
}

fn clock(nanoseconds: i128, text: &mut String) -> Option<()> {
    let time = Time::midnight().checked_add(timestamp(nanoseconds)?.as_duration());
    time.ok().map(|time| display(time, text))
}

fn seconds(nanoseconds: i128, text: &mut String) -> Option<()> {
    display(nanoseconds as f64 / 1e9, text);
    Some(())
}

/// The writer of a value inside a list or an object. Every plain value is a JSON string, as every cell is text.
fn json<'a>(field: &Field, array: &'a dyn Array) -> Writer<'a> {
    let (write, nulls, is_nested) = (writer(field, array), array.logical_nulls(), array.data_type().is_nested());
    Box::new(move |index, text| match &nulls {
        Some(nulls) if nulls.is_null(index) => text.push_str("null"),
        _ if is_nested => write(index, text),
        _ => display(serde_json::Value::from(text_of(&write, index)), text),
    })
}

fn list(element: &Field) -> impl Fn(arrow_array::ArrayRef, &mut String) {
    move |elements, text| {
        let write = json(element, &elements);
        text.push('[');
        for index in 0..elements.len() {
            text.push_str(if index > 0 { "," } else { "" });
            write(index, text);
        }
        text.push(']');
    }
}

fn map(entries: arrow_array::StructArray, text: &mut String) {
    let (key, value) = (writer(&entries.fields()[0], entries.column(0)), json(&entries.fields()[1], entries.column(1)));
    object((0..entries.len()).map(|index| (text_of(&key, index), &value, index)), text);
}

/// Each member is a key, the writer of its value, and the index to write.
fn object<'a, 'b: 'a>(members: impl Iterator<Item = (String, &'a Writer<'b>, usize)>, text: &mut String) {
    text.push('{');
    for (at, (key, write, index)) in members.enumerate() {
        display(format_args!("{}{}:", if at > 0 { "," } else { "" }, serde_json::Value::from(key)), text);
        write(index, text);
    }
    text.push('}');
}
