//! `paimon info`

mod advice;
mod listing;

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use indicatif::HumanBytes;
use paimon_core::{Identifier, Schema, masked_value};
use unicode_width::UnicodeWidthStr;

use crate::flags::{CatalogFlags, table_name};
use crate::output::{counted, printable};
use listing::DataFile;
pub(crate) use listing::{History, files};

const SNAPSHOTS_SHOWN: usize = 5;
const BUCKETS_SHOWN: usize = 16;
const BAR_WIDTH: u64 = 24;

const EXAMPLES: &str = "\
Examples:
  paimon info shop.orders
  paimon info shop.daily --all --max-bucket-size 2gb";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The table to describe
    #[arg(value_name = "DB.TABLE", value_parser = table_name)]
    table: Identifier,
    /// Show every snapshot and bucket, not just the newest and those with the most files to merge
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    limits: advice::Limits,
    #[command(flatten)]
    catalog: CatalogFlags,
}

struct Bucket<'a> {
    partition: &'a str,
    number: i32,
    files: &'a [DataFile],
}

impl Bucket<'_> {
    fn bytes(&self) -> u64 {
        bytes(self.files)
    }

    fn levels(&self) -> impl Iterator<Item = &[DataFile]> {
        self.files.chunk_by(|one, other| one.level == other.level)
    }

    /// Each file of level 0 is one, and so is each other level.
    fn runs(&self) -> u64 {
        self.levels().map(|files| if files[0].level == 0 { files.len() as u64 } else { 1 }).sum()
    }
}

fn bytes(files: &[DataFile]) -> u64 {
    files.iter().map(|file| file.bytes).sum()
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { table: name, all, limits, catalog } = arguments;
    let catalog = catalog.open().await?;
    let table = catalog.table(&name).await?;
    let (History(snapshots), files) =
        (History::of(&*catalog, &name).await?, files(&*catalog, &name).await?);
    let same_bucket = |one: &DataFile, other: &DataFile| {
        (&one.partition, one.bucket) == (&other.partition, other.bucket)
    };
    let buckets = files.chunk_by(same_bucket);
    let buckets: Vec<_> = buckets
        .map(|files| Bucket { partition: &files[0].partition, number: files[0].bucket, files })
        .collect();

    let out = &mut BufWriter::new(io::stdout().lock());
    let records = counted(files.iter().map(|file| file.records).sum(), "record");
    writeln!(
        out,
        "{name}: {records} in {} of {}",
        counted(files.len() as u64, "file"),
        HumanBytes(bytes(&files))
    )?;
    print_schema(table.schema(), out)?;

    let shown = &snapshots[if all { 0 } else { snapshots.len().saturating_sub(SNAPSHOTS_SHOWN) }..];
    let row = |it: &listing::Snapshot| {
        vec![it.id.to_string(), it.kind.clone(), it.time.clone(), format!("{} stored", it.records)]
    };
    print_section(
        &heading("Snapshots", "the newest", shown.len(), snapshots.len()),
        shown.iter().map(row),
        out,
    )?;

    let mut shown: Vec<_> = buckets.iter().collect();
    shown.sort_by_key(|bucket| std::cmp::Reverse((bucket.runs(), bucket.bytes())));
    shown.truncate(if all { usize::MAX } else { BUCKETS_SHOWN });
    shown.sort_by_key(|bucket| (bucket.partition, bucket.number));
    let scale =
        shown.iter().flat_map(|bucket| bucket.levels().map(bytes)).max().unwrap_or(0).max(1);
    let rows = shown.iter().flat_map(|bucket| chart(bucket, table.schema(), scale));
    print_section(&heading("Buckets", "the busiest", shown.len(), buckets.len()), rows, out)?;

    writeln!(out, "\nAdvice")?;
    let advice = advice::advice(&name, table.schema(), &buckets, &limits);
    for text in advice.iter().map(String::as_str).chain(advice.is_empty().then_some("None.")) {
        writeln!(out, "  {}", text.replace('\n', "\n    "))?;
    }
    Ok(out.flush()?)
}

fn print_schema(schema: &Schema, out: &mut impl Write) -> io::Result<()> {
    let columns = schema.fields.iter().map(|field| {
        let notes = [
            schema.primary_keys.contains(&field.name).then(|| "primary key".into()),
            schema.partition_keys.contains(&field.name).then(|| "partition".into()),
            field.default_value.as_ref().map(|value| format!("default {value}")),
            field.description.clone(),
        ];
        vec![
            field.name.clone(),
            field.data_type.to_string(),
            Vec::from_iter(notes.into_iter().flatten()).join(", "),
        ]
    });
    print_section("Columns", columns, out)?;
    let option =
        |(key, value): (&String, &String)| vec![key.clone(), masked_value(key, value).to_owned()];
    print_section("Options", schema.options.iter().map(option), out)
}

/// One line for each level.
fn chart(bucket: &Bucket, schema: &Schema, scale: u64) -> Vec<Vec<String>> {
    let partition = if schema.partition_keys.is_empty() {
        String::new()
    } else {
        format!("{} ", bucket.partition)
    };
    let mut label = Some(format!("{partition}bucket {}", bucket.number));
    let level = |files: &[DataFile]| {
        let width = (u128::from(bytes(files)) * u128::from(BAR_WIDTH)).div_ceil(scale.into());
        vec![
            label.take().unwrap_or_default(),
            format!("L{}", files[0].level),
            "█".repeat(width as usize),
            HumanBytes(bytes(files)).to_string(),
            counted(files.len() as u64, "file"),
        ]
    };
    bucket.levels().map(level).collect()
}

fn heading(title: &str, which: &str, shown: usize, all: usize) -> String {
    if shown == all {
        title.to_owned()
    } else {
        format!("{title} ({which} {shown} of {all}; --all shows the rest)")
    }
}

fn print_section(
    title: &str,
    rows: impl Iterator<Item = Vec<String>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let one_line = |cell: &String| printable(cell).replace('\n', " ");
    let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(one_line).collect()).collect();
    let Some(first) = rows.first() else { return writeln!(out, "\n{title}\n  None.") };
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..first.len()).map(width).collect();
    writeln!(out, "\n{title}")?;
    for row in &rows {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("  {cell}{}", " ".repeat(width - cell.width())));
        writeln!(out, "{}", padded.collect::<String>().trim_end())?;
    }
    Ok(())
}
