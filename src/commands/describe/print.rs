//! Descriptions as text for a person, and as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::MOST_FILES;
use super::column::Column;
use super::description::Description;
use crate::printable;

/// The examples of a field take about so many characters of a line.
const EXAMPLES_WIDTH: usize = 60;
/// In JSON, one example has at most so many.
const LONGEST_EXAMPLE: usize = 200;

pub fn as_text(files: &[Description], has_more: bool, out: &mut Vec<u8>) -> io::Result<()> {
    let names = |file: &Description| {
        file.columns
            .iter()
            .map(|it| it.name.clone())
            .collect::<Vec<_>>()
    };
    for (index, file) in files.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_summary(file, out)?;
        let is_alike = |it: &&Description| (it.format, names(it)) == (file.format, names(file));
        match files[..index].iter().find(is_alike) {
            _ if file.records == 0 => {}
            Some(other) => writeln!(out, "The same fields as {}", printable(&other.path))?,
            None => write_fields(file, out)?,
        }
        if let Some(problem) = &file.problem {
            writeln!(out, "Problem: {problem}")?;
            problem
                .hint()
                .map(|hint| writeln!(out, "Hint: {hint}"))
                .transpose()?;
        }
    }
    if has_more {
        writeln!(
            out,
            "\nThe files after the first {MOST_FILES} were not read."
        )?;
    }
    Ok(())
}

fn write_summary(file: &Description, out: &mut Vec<u8>) -> io::Result<()> {
    let format = file
        .format
        .map_or("plain lines".to_owned(), |it| it.to_string());
    write!(out, "{}: {format}", printable(&file.path))?;
    if let Some(path) = &file.each {
        write!(out, " with its records in {path}")?;
    }
    for layer in file.layers.iter().rev() {
        write!(out, ", in {layer}")?;
    }
    let records = if file.records == 1 {
        "record"
    } else {
        "records"
    };
    let extent = if file.is_whole {
        ""
    } else {
        " sampled from its start"
    };
    write!(out, "\n{} {records}{extent}", file.records)?;
    if file.broken > 0 {
        write!(out, ", {} broken", file.broken)?;
    }
    if let Some([first, last]) = &file.times {
        write!(out, ", from {} to {}", first.1, last.1)?;
    }
    writeln!(out)
}

fn write_fields(file: &Description, out: &mut Vec<u8>) -> io::Result<()> {
    let row = |column: &Column| {
        let (kind, modifier) = column.type_and_modifier();
        let kind = modifier.map_or(kind.to_owned(), |it| format!("{kind} (:{it})"));
        // Nothing rounds to all, or to none.
        let percent = (100 * column.filled / file.records).max(column.filled.min(1));
        [
            printable(column.spelling.as_bytes()),
            kind,
            format!("{percent}%"),
            examples(column),
        ]
    };
    let mut rows = vec![["FIELD", "TYPE", "HAS", "EXAMPLES"].map(String::from)];
    rows.extend(file.columns.iter().map(row));
    let width = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let (name_width, kind_width) = (width(0), width(1));
    writeln!(out)?;
    for [name, kind, share, examples] in &rows {
        let padding = " ".repeat(name_width - name.width());
        let line = format!("  {name}{padding}  {kind:kind_width$}  {share:>4}  {examples}");
        writeln!(out, "{}", line.trim_end())?;
    }
    if file.has_more_columns {
        writeln!(out, "  and more")?;
    }
    writeln!(out)?;
    if !file.roles.is_empty() {
        let roles: Vec<_> = file
            .roles
            .iter()
            .map(|(role, name)| format!("{role} is {name}"))
            .collect();
        writeln!(out, "{}", roles.join(", "))?;
    }
    file.command
        .iter()
        .try_for_each(|it| writeln!(out, "Try: {it}"))
}

/// The first example, cut if need be, and as many more as fit.
fn examples(column: &Column) -> String {
    let mut examples = column.examples().into_iter().map(printable);
    let mut text = shortened(&examples.next().unwrap_or_default(), EXAMPLES_WIDTH);
    for example in examples {
        if text.width() + 3 + example.width() <= EXAMPLES_WIDTH {
            text = format!("{text} | {example}");
        }
    }
    text
}

fn shortened(text: &str, most: usize) -> String {
    match text.chars().count() > most {
        true => text.chars().take(most - 1).chain(['…']).collect(),
        false => text.to_owned(),
    }
}

pub fn as_json(files: &[Description], has_more: bool, out: &mut Vec<u8>) -> io::Result<()> {
    let files: Vec<_> = files.iter().map(file_as_json).collect();
    serde_json::to_writer_pretty(
        &mut *out,
        &json!({ "files": files, "more_files": has_more }),
    )?;
    writeln!(out)
}

fn file_as_json(file: &Description) -> Value {
    let field = |column: &Column| {
        let (kind, modifier) = column.type_and_modifier();
        let examples = column.examples().into_iter().map(String::from_utf8_lossy);
        json!({
            "name": column.name,
            "type": kind,
            "modifier": modifier,
            "stored_as": column.stored_as,
            "records": column.filled,
            "examples": examples.map(|it| shortened(&it, LONGEST_EXAMPLE)).collect::<Vec<_>>(),
        })
    };
    let roles = file
        .roles
        .iter()
        .map(|(role, name)| (role.to_string(), json!(name)));
    json!({
        "file": String::from_utf8_lossy(&file.path),
        "codecs": file.layers,
        "format": file.format.map(|it| it.to_string()),
        "each": file.each,
        "whole_file": file.is_whole,
        "records": file.records,
        "broken": file.broken,
        "first_time": file.times.as_ref().map(|it| &it[0].1),
        "last_time": file.times.as_ref().map(|it| &it[1].1),
        "fields": file.columns.iter().map(field).collect::<Vec<_>>(),
        "more_fields": file.has_more_columns,
        "roles": Value::Object(roles.collect()),
        "problem": file.problem.as_ref().map(|it| it.to_string()),
        "hint": file.problem.as_ref().and_then(|it| it.hint()),
        "try": file.command,
    })
}
