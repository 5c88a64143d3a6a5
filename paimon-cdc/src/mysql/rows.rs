//! Cuts the log's events of rows into values.

use std::io::Read;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mysql_async::binlog::events::Event;

use super::bytes::{Bytes, little_endian};
use super::definition::{Definition, Kind};
use super::values::decimal_size;
use crate::sync::SourceName;

/// What the log says of a table before its rows.
#[derive(Debug)]
pub(super) struct TableMap {
    pub name: SourceName,
    /// The event's data.
    pub raw: Vec<u8>,
    /// Where the columns begin in it.
    columns: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Layout {
    Fixed(usize),
    /// After a length of this many bytes.
    Counted(usize),
}

/// Both kinds of event begin with a number for the table.
pub(super) fn table_number(data: &[u8]) -> Result<u64> {
    Bytes(data).number(6)
}

impl TableMap {
    pub(super) fn new(data: &[u8], folds_case: bool) -> Result<Self> {
        let mut rest = Bytes(data);
        rest.take(8)?;
        let mut name = || -> Result<String> {
            let name = String::from_utf8_lossy(rest.counted(1)?);
            rest.byte()?;
            Ok(if folds_case { name.to_lowercase() } else { name.into() })
        };
        let name = SourceName { database: name()?, schema: None, table: name()? };
        Ok(Self { name, raw: data.into(), columns: data.len() - rest.0.len() })
    }

    /// Fails unless the log's columns are those of the definition.
    pub(super) fn layouts(&self, definition: &Definition) -> Result<Vec<Layout>> {
        use Layout::{Counted, Fixed};
        let mut rest = Bytes(&self.raw[self.columns..]);
        let count = rest.packed()?;
        let types = rest.take(count)?;
        rest.packed()?;
        let expected = definition.columns.len();
        ensure!(
            count == expected + definition.hidden_columns || count == expected,
            "the log has {count} columns for it, where {expected} were known"
        );
        let hidden = Kind::Integer { bytes: 8, unsigned: true };
        let kinds =
            definition.columns.iter().map(|column| &column.kind).chain(std::iter::repeat(&hidden));
        let layout = |(logged, kind): (&u8, &Kind)| {
            let details = rest.take(match logged {
                4 | 5 | 17..=19 | 242 | 245 | 252 | 255 => 1,
                15 | 16 | 246 | 254 => 2,
                _ => 0,
            })?;
            let timed = |size: usize, digits: u8| Fixed(size + usize::from(digits.div_ceil(2)));
            Ok(match (logged, details, kind) {
                (1, _, Kind::Boolean | Kind::Integer { bytes: 1, .. }) | (13, _, Kind::Year) => {
                    Fixed(1)
                }
                (2, _, Kind::Integer { bytes: 2, .. }) => Fixed(2),
                (9, _, Kind::Integer { bytes: 3, .. }) | (10 | 14, _, Kind::Date) => Fixed(3),
                (3, _, Kind::Integer { bytes: 4, .. }) | (4, _, Kind::Float) => Fixed(4),
                (8, _, Kind::Integer { bytes: 8, .. }) | (5, _, Kind::Double) => Fixed(8),
                (246, _, Kind::Decimal { precision, scale }) if details == [*precision, *scale] => {
                    Fixed(decimal_size(*precision, *scale))
                }
                (16, _, Kind::Bit(bits)) if details == [bits % 8, bits / 8] => {
                    Fixed(bits.div_ceil(8).into())
                }
                (17, [logged], Kind::Timestamp(digits)) if logged == digits => timed(4, *digits),
                (18, [logged], Kind::DateTime(digits)) if logged == digits => timed(5, *digits),
                (19, [logged], Kind::Time(digits)) if logged == digits => timed(3, *digits),
                (15, _, Kind::VarChar(_) | Kind::VarBinary(_)) => {
                    Counted(if little_endian(details) > 255 { 2 } else { 1 })
                }
                (254, [247, size @ 1..=2], Kind::Enum(_))
                | (254, [248, size @ 1..=8], Kind::Set(_)) => Fixed((*size).into()),
                // The high bits of the greatest length are folded into the type.
                (
                    254,
                    [folded, _],
                    Kind::Char(_) | Kind::Binary(_) | Kind::Uuid | Kind::Inet4 | Kind::Inet6,
                ) if folded | 0x30 == 254 => Counted(if *folded == 254 { 1 } else { 2 }),
                (252, [size @ 1..=4], Kind::Text(_) | Kind::Blob(_))
                | (245, [size @ 1..=4], Kind::Json)
                | (255, [size @ 1..=4], Kind::Geometry)
                | (242, [size @ 1..=4], Kind::Vector) => Counted((*size).into()),
                (15, _, Kind::Vector) => Counted(if little_endian(details) > 255 { 2 } else { 1 }),
                _ => bail!("the log has a column in a form that is not known"),
            })
        };
        types.iter().zip(kinds).map(layout).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Change {
    Insert,
    /// Its rows come in pairs, the old one first.
    Update,
    Delete,
}

pub(super) struct RowsEvent {
    pub table: Arc<TableMap>,
    pub change: Change,
    event: Event,
}

/// A row's values, of which `None` is null.
pub(super) type Cells<'a> = Vec<Option<&'a [u8]>>;

const PARTIAL_JSON_UPDATE: u8 = 39;

impl RowsEvent {
    /// MariaDB has the first version of these events, and compressed ones.
    pub(super) fn change_of(event_type: u8) -> Option<Change> {
        match event_type {
            23 | 30 | 166 | 169 => Some(Change::Insert),
            24 | 31 | 167 | 170 | PARTIAL_JSON_UPDATE => Some(Change::Update),
            25 | 32 | 168 | 171 => Some(Change::Delete),
            _ => None,
        }
    }

    pub(super) fn new(table: Arc<TableMap>, change: Change, event: Event) -> Self {
        Self { table, change, event }
    }

    pub(super) fn size(&self) -> usize {
        self.event.data().len()
    }

    pub(super) fn checks_foreign_keys(&self) -> bool {
        self.event.data().get(6).is_some_and(|flags| flags & 2 == 0)
    }

    /// The rows, one after another. Fails unless each has all its columns.
    pub(super) fn images(&self) -> Result<impl Deref<Target = [u8]>> {
        let (event_type, mut rest) =
            (self.event.header().event_type_raw(), Bytes(self.event.data()));
        ensure!(event_type != PARTIAL_JSON_UPDATE, "a session logged only parts of JSON values");
        rest.take(8)?;
        if matches!(event_type, 30..=32 | 169..) {
            let extra = rest.number(2)? as usize;
            rest.take(extra.saturating_sub(2))?;
        }
        let count = rest.packed()?;
        for _ in 0..if self.change == Change::Update { 2 } else { 1 } {
            let present = rest.take(count.div_ceil(8))?;
            let is_whole = (0..count).all(|column| is_set(present, column));
            ensure!(
                is_whole,
                "a session logged only some columns: its binlog_row_image is not FULL"
            );
        }
        Ok(if event_type >= 166 {
            inflated(rest)?.into()
        } else {
            std::borrow::Cow::Borrowed(rest.0)
        })
    }
}

/// MariaDB's `log_bin_compress`: a length whose width is in the first byte, and zlib's stream.
pub(super) fn inflated(mut rest: Bytes<'_>) -> Result<Vec<u8>> {
    let width = rest.byte()? & 7;
    rest.take(width.into())?;
    let mut plain = Vec::new();
    let read = flate2::read::ZlibDecoder::new(rest.0).read_to_end(&mut plain);
    read.context("the binary log has a compressed event that is damaged")?;
    Ok(plain)
}

#[inline]
fn is_set(bits: &[u8], index: usize) -> bool {
    bits[index / 8] >> (index % 8) & 1 == 1
}

#[inline]
pub(super) fn next_row<'a>(
    rest: &mut Bytes<'a>,
    layouts: &[Layout],
    cells: &mut Cells<'a>,
) -> Result<()> {
    let nulls = rest.take(layouts.len().div_ceil(8))?;
    cells.clear();
    for (index, layout) in layouts.iter().enumerate() {
        cells.push(match *layout {
            _ if is_set(nulls, index) => None,
            Layout::Fixed(size) => Some(rest.take(size)?),
            Layout::Counted(width) => Some(rest.counted(width)?),
        });
    }
    Ok(())
}
