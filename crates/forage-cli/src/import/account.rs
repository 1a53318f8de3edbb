//! Tells the user how a file was read.

use forage_data::{ColumnUse, Content, Reading};
use forage_store::FileReport;
use indicatif::HumanCount;
use serde_json::Value;

const NAMES_SHOWN: usize = 8;

/// A few lines: the format, what each column was taken for, what was decided, and what was stored and skipped.
pub fn of(file: &FileReport) -> String {
    let reading = &file.reading;
    let mut lines = decisions(&file.path, reading);
    lines.push(outcome(file));
    lines.extend(reading.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(reading.first_skipped.iter().map(|row| format!("skipped line {}: {}", row.line, row.reason)));
    lines.extend(file.rejects.iter().map(|path| format!("the skipped rows are in {path}")));
    paragraph(&lines)
}

/// The first of those lines, which say how it is read.
pub fn decisions(name: &str, reading: &Reading) -> Vec<String> {
    let export = reading.export.map(|name| format!("{name}, ")).unwrap_or_default();
    let mut lines = vec![format!("{name}: {export}{}", reading.format)];
    lines.extend(columns(&reading.columns).into_iter().filter(|line| !line.is_empty()));
    lines.extend(reading.notes.iter().cloned());
    lines
}

/// Indents all lines but the first, and keeps a file's text from moving the terminal's cursor.
pub fn paragraph(lines: &[String]) -> String {
    lines.iter().map(|line| line.replace(char::is_control, " ")).collect::<Vec<_>>().join("\n  ") + "\n"
}

/// A line for each of the file's first entries, as it was understood.
pub fn first_entries(file: &FileReport) -> String {
    let line = |entry: &Value| {
        let present = entry.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let text = present
            .map(|(key, value)| format!("{}={}", key.escape_debug(), shown(key, value)))
            .collect::<Vec<_>>()
            .join(" ");
        let cut = text.char_indices().nth(200).map(|(end, _)| format!("{}...", &text[..end]));
        format!("    {}\n", cut.unwrap_or(text))
    };
    format!("  it begins:\n{}", file.reading.first_entries.iter().map(line).collect::<String>())
}

/// The mapping that gives the file's reading, to copy into a file for `--mapping`.
pub fn mapping(file: &FileReport) -> String {
    let lines = file.reading.mapping.lines().filter(|line| !line.is_empty()).map(|line| format!("    {line}\n"));
    format!("  its mapping, for --mapping FILE:\n{}", lines.collect::<String>())
}

fn shown(key: &str, value: &Value) -> String {
    let time =
        value.as_i64().filter(|_| key == "time").and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    match value {
        Value::Array(slots) if key == "shown" => {
            let slot = |slot: &Value| format!("{} {}", slot["item"], slot["outcome"].as_str().unwrap_or_default());
            slots.iter().map(slot).collect::<Vec<_>>().join(", ")
        }
        Value::Number(number) if number.is_f64() => (number.as_f64().unwrap_or_default() as f32).to_string(),
        _ => time.map_or_else(|| value.to_string(), |time| time.to_string()),
    }
}

fn columns(columns: &[ColumnUse]) -> Vec<String> {
    let (mut roles, mut fields, mut unused) = (Vec::new(), Vec::new(), Vec::new());
    for ColumnUse { name, role, field } in columns {
        match (role, field) {
            (Some(role), _) => roles.push(format!("{role} = {name}")),
            (None, Some((field, kind))) if field == name => fields.push(format!("{name} ({kind})")),
            (None, Some((field, kind))) => fields.push(format!("{field} = {name} ({kind})")),
            (None, None) => unused.push(name.clone()),
        }
    }
    let listed = |(label, mut names): (&str, Vec<String>)| {
        let more = names.len().saturating_sub(NAMES_SHOWN);
        if more > 1 {
            names.splice(NAMES_SHOWN.., [format!("and {more} more")]);
        }
        (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")))
    };
    [roles.join(", ")]
        .into_iter()
        .chain([("fields", fields), ("not used", unused)].into_iter().filter_map(listed))
        .collect()
}

fn outcome(&FileReport { content, is_of_users, ref reading, counts, .. }: &FileReport) -> String {
    let noun = match content {
        Content::Events => "events",
        Content::Items if is_of_users => "users",
        Content::Items => "items",
        Content::Friends => "edges",
    };
    let extras = [
        (counts.not_liked, "of them not likes"),
        (counts.already_present, "already present"),
        (counts.updated, "of those updated"),
        (counts.slates, "new slates"),
        (counts.slates_already_present, "slates already present"),
        (counts.erased, "left out because their user was deleted"),
        (reading.ignored, if content == Content::Friends { "rows with no friend" } else { "rows not about an item" }),
        (reading.skipped, "skipped"),
    ];
    let extras = extras
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {} {what}", HumanCount(count)));
    format!("{} rows: {} new {noun}{}", HumanCount(reading.rows), HumanCount(counts.stored), extras.collect::<String>())
}
