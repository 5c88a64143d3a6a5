//! The binary log as a series of transactions.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use futures::{FutureExt, StreamExt};
use mysql_async::binlog::events::{Event, GtidEvent};
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest, Conn, Sid};

use super::bytes::Bytes;
use super::errors::{Explained, LOG_UNREADABLE, Lost, has_code, timely};
use super::position::{Gtid, Origin, Position};
use super::query::Query;
use super::rows::{RowsEvent, TableMap, table_number};
use crate::sync::{SourceName, outage};

/// Of all XA transactions that are prepared. Beyond it, their tables are copied again.
const MOST_HELD_BYTES: usize = 64 << 20;

const QUERY: u8 = 2;
const ROTATE: u8 = 4;
const FORMAT: u8 = 15;
const COMMIT: u8 = 16;
const LOAD_QUERY: u8 = 18;
const TABLE_MAP: u8 = 19;
const INCIDENT: u8 = 26;
const HEARTBEAT: u8 = 27;
const GTID: u8 = 33;
const ANONYMOUS_GTID: u8 = 34;
const XA_PREPARE: u8 = 38;
const HEARTBEAT_V2: u8 = 41;
const TAGGED_GTID: u8 = 42;
const MARIADB_GTID: u8 = 162;
const COMPRESSED_QUERY: u8 = 165;

pub(super) enum Item {
    Rows(RowsEvent),
    Query(Query),
    /// The log does not show what became of these tables, or else of any.
    Unclear(Option<BTreeSet<SourceName>>, &'static str),
    /// Of a transaction, with the time of its commit.
    End(i64),
    /// There is no transaction to read for now.
    Idle,
    /// The position has passed something that is no transaction.
    Moved,
}

#[derive(Default)]
struct Transaction {
    gtid: Option<Gtid>,
    /// In milliseconds since 1970.
    time: i64,
    /// If not, it ends with its one statement.
    has_begun: bool,
    /// The rows of an XA transaction, which count only once it commits.
    held: Option<Held>,
    xid: Vec<u8>,
}

#[derive(Default)]
struct Held {
    items: Vec<Item>,
    bytes: usize,
    /// The tables whose rows there was no room for.
    dropped: BTreeSet<SourceName>,
}

pub(super) struct Log {
    stream: BinlogStream,
    /// The end of the last transaction whose [`Item::End`] has been given.
    pub position: Position,
    /// The end of the last event.
    offset: u64,
    open: Option<Transaction>,
    maps: HashMap<u64, Arc<TableMap>>,
    ready: VecDeque<Item>,
    prepared: HashMap<Vec<u8>, Held>,
    folds_case: bool,
}

impl Log {
    /// Fails with [`Lost`] if the server cannot go on from there.
    pub(super) async fn open(
        mut connection: Conn,
        from: &Position,
        by_gtid: bool,
        (is_mariadb, folds_case): (bool, bool),
    ) -> Result<Self> {
        let setup = "SET @master_heartbeat_period = 200000000, @mariadb_slave_capability = 4";
        connection.query_drop(setup).await.explained()?;
        // The server ends an older connection that has the same id.
        let id = uuid::Uuid::new_v4().as_u128() as u32 | 1 << 30;
        let request = BinlogStreamRequest::new(id);
        let request = match from.gtids.as_ref().filter(|_| by_gtid).map(ToString::to_string) {
            None => request.with_filename(from.file.as_bytes()).with_pos(from.offset),
            Some(gtids) if is_mariadb => {
                connection.exec_drop("SET @slave_connect_state = ?", (gtids,)).await.explained()?;
                request
            }
            Some(gtids) => {
                let sources = gtids.split_terminator(',').map(str::parse::<Sid<'_>>);
                request.with_gtid().with_gtid_set(sources.collect::<Result<Vec<_>, _>>()?)
            }
        };
        let mut log = Self {
            stream: timely(connection.get_binlog_stream(request)).await?.explained()?,
            position: Position { origin: None, ..from.clone() },
            offset: from.offset,
            open: None,
            maps: HashMap::new(),
            ready: VecDeque::new(),
            prepared: HashMap::new(),
            folds_case,
        };
        while log.position.origin.is_none() {
            match log.next().await {
                Err(error) if has_code(&error, &[LOG_UNREADABLE]) => bail!(Lost(error.to_string())),
                other => other?,
            };
        }
        let is_another = from.origin.zip(log.position.origin).is_some_and(|(old, new)| {
            let is_restart = log.position.place().0 <= from.place().0 && new.created > old.created;
            let uses_gtids = by_gtid && from.gtids.is_some();
            if uses_gtids { is_restart && old.server_id == new.server_id } else { old != new }
        });
        if is_another {
            bail!(Lost("it has been reset, or this is another server".into()));
        }
        Ok(log)
    }

    pub(super) fn is_between_transactions(&self) -> bool {
        self.open.is_none()
    }

    /// Whether a table that is at `position` has the open transaction already.
    pub(super) fn is_held_at(&self, position: &Position) -> bool {
        position.holds(&self.position, self.open.as_ref().and_then(|open| open.gtid.as_ref()))
    }

    /// Of the open transaction.
    pub(super) fn time(&self) -> i64 {
        self.open.as_ref().map_or(0, |open| open.time)
    }

    /// Nothing is lost if it is cancelled.
    pub(super) async fn next(&mut self) -> Result<Item> {
        loop {
            if let Some(item) = self.ready.pop_front() {
                if let Item::End(_) = item {
                    self.close();
                }
                return Ok(item);
            }
            let event = match self.stream.next().now_or_never() {
                Some(event) => event,
                None => timely(self.stream.next()).await?,
            };
            let event =
                event.ok_or_else(|| outage(anyhow!("the server has closed the connection")))?;
            self.read(event.explained()?)?;
        }
    }

    fn close(&mut self) {
        self.position.offset = self.offset;
        match (self.open.take().and_then(|open| open.gtid), &mut self.position.gtids) {
            (Some(gtid), Some(gtids)) => gtids.add(gtid),
            (_, gtids) => *gtids = None,
        }
        self.maps.clear();
    }

    fn read(&mut self, event: Event) -> Result<()> {
        let (header, mut data) = (event.header(), Bytes(event.data()));
        let event_type = header.event_type_raw();
        // It is 0 in what the server makes up, and inside a compressed transaction.
        let end = u64::from(header.log_pos());
        if end > 0 && !matches!(event_type, ROTATE | HEARTBEAT | HEARTBEAT_V2) {
            // It has 32 bits, which one large transaction can outgrow.
            let wraps = self.open.is_some() && end < self.offset % (1 << 32);
            let high = if self.open.is_some() { (self.offset >> 32) + u64::from(wraps) } else { 0 };
            self.offset = high << 32 | end;
        }
        match event_type {
            HEARTBEAT | HEARTBEAT_V2 => self.ready.push_back(Item::Idle),
            GTID | ANONYMOUS_GTID | TAGGED_GTID | MARIADB_GTID => self.begin(&event)?,
            ROTATE if self.open.is_none() => {
                let offset = data.number(8)?;
                let file = file_name(data.0);
                if file != self.position.file {
                    self.position =
                        Position { file, offset, origin: None, gtids: self.position.gtids.take() };
                    self.offset = offset;
                }
                self.ready.push_back(Item::Moved);
            }
            FORMAT => {
                let origin = Origin { server_id: header.server_id(), created: header.timestamp() };
                self.position.origin = Some(origin);
                self.pass();
            }
            ROTATE => bail!(Lost("one of its files ends inside a transaction".into())),
            TABLE_MAP => {
                let map = TableMap::new(data.0, self.folds_case)?;
                self.maps.insert(table_number(data.0)?, Arc::new(map));
            }
            QUERY | LOAD_QUERY | COMPRESSED_QUERY => {
                let skipped = if event_type == LOAD_QUERY { 13 } else { 0 };
                self.query(Query::new(data, skipped, event_type == COMPRESSED_QUERY)?);
            }
            COMMIT => self.end(),
            XA_PREPARE => {
                let open = self.open.get_or_insert_default();
                let (held, xid) = (open.held.take().unwrap_or_default(), open.xid.clone());
                match data.byte()? {
                    0 => drop(self.prepared.insert(xid, held)),
                    _ => self.release(held),
                }
                self.end();
            }
            INCIDENT => {
                self.ready.push_back(Item::Unclear(None, "the server could not log some changes"));
                if self.open.as_ref().is_none_or(|open| !open.has_begun) {
                    self.end();
                }
            }
            _ => match RowsEvent::change_of(event_type) {
                Some(change) => {
                    let map = self.maps.get(&table_number(data.0)?).cloned();
                    let map =
                        map.context("the binary log has rows of a table that it has not named")?;
                    self.give(Item::Rows(RowsEvent::new(map, change, event)));
                }
                None => self.pass(),
            },
        }
        Ok(())
    }

    fn pass(&mut self) {
        if self.open.is_none() {
            self.position.offset = self.position.offset.max(self.offset);
            self.ready.push_back(Item::Moved);
        }
    }

    fn begin(&mut self, event: &Event) -> Result<()> {
        if self.open.is_some() {
            bail!(Lost("it has a transaction without an end".into()));
        }
        let (header, mut data) = (event.header(), Bytes(event.data()));
        let mut open =
            Transaction { time: i64::from(header.timestamp()) * 1000, ..Transaction::default() };
        match header.event_type_raw() {
            MARIADB_GTID => {
                const STANDALONE: u8 = 1;
                const PREPARES_XA: u8 = 64;
                let (number, domain, flags) =
                    (data.number(8)?, data.number(4)? as u32, data.byte()?);
                open.gtid = Some(Gtid::MariaDb { domain, server_id: header.server_id(), number });
                open.has_begun = flags & STANDALONE == 0;
                open.held = (flags & PREPARES_XA != 0).then(Held::default);
            }
            TAGGED_GTID => {
                let gtid = event.read_event::<GtidEvent>()?;
                let tag = gtid.tag().map(|tag| format!(":{}", tag.as_str())).unwrap_or_default();
                let source = format!("{}{tag}", uuid::Uuid::from_bytes(gtid.sid()));
                open.gtid = Some(Gtid::MySql { source, number: gtid.gno() });
            }
            event_type => {
                data.byte()?;
                let (uuid, number) = (uuid::Uuid::from_slice(data.take(16)?)?, data.number(8)?);
                open.gtid =
                    (event_type == GTID).then(|| Gtid::MySql { source: uuid.to_string(), number });
                data.take(17)?;
                open.time = (data.number(7)? % (1 << 55) / 1000) as i64;
            }
        }
        self.open = Some(open);
        Ok(())
    }

    fn query(&mut self, query: Query) {
        let open = self.open.get_or_insert_default();
        let text = &*query.text;
        let rest = |start: &str| text.strip_prefix(start.as_bytes());
        if text == b"BEGIN" || rest("XA START ").is_some() {
            (open.has_begun, open.held) = (true, (text != b"BEGIN").then(Held::default));
        } else if let Some(xid) = rest("XA END ") {
            open.xid = xid.into();
        } else if let Some(xid) = rest("XA COMMIT ") {
            match self.prepared.remove(xid) {
                Some(held) => self.release(held),
                None => {
                    self.give(Item::Unclear(None, "an XA transaction was prepared before this run"))
                }
            }
            self.end();
        } else if let Some(xid) = rest("XA ROLLBACK ") {
            self.prepared.remove(xid);
            self.end();
        } else if text == b"COMMIT" {
            self.end();
        } else if let Some(savepoint) = rest("ROLLBACK") {
            let tables = self.maps.values().map(|map| map.name.clone()).collect();
            self.give(Item::Unclear(Some(tables), "the log has rows that were rolled back"));
            if savepoint.is_empty() {
                self.end();
            }
        } else {
            let has_begun = open.has_begun;
            if rest("SAVEPOINT ").is_none() {
                self.give(Item::Query(query));
            }
            if !has_begun {
                self.end();
            }
        }
    }

    fn give(&mut self, item: Item) {
        let Some(held) = self.open.as_mut().and_then(|open| open.held.as_mut()) else {
            return self.ready.push_back(item);
        };
        if let Item::Rows(rows) = &item {
            let others: usize = self.prepared.values().map(|held| held.bytes).sum();
            if others + held.bytes + rows.size() > MOST_HELD_BYTES {
                held.dropped.insert(rows.table.name.clone());
                return;
            }
            held.bytes += rows.size();
        }
        held.items.push(item);
    }

    fn release(&mut self, held: Held) {
        self.ready.push_back(Item::Unclear(
            Some(held.dropped),
            "an XA transaction was too large to hold",
        ));
        self.ready.extend(held.items);
    }

    fn end(&mut self) {
        self.ready.push_back(Item::End(self.time()));
    }
}

/// The event that opens a stream may end in a checksum, of which no format has told yet.
fn file_name(bytes: &[u8]) -> String {
    let ends_in_number = |name: &&[u8]| {
        name.rsplit(|byte| *byte == b'.')
            .next()
            .is_some_and(|end| end.iter().all(u8::is_ascii_digit))
    };
    let name =
        Some(bytes).filter(ends_in_number).unwrap_or(&bytes[..bytes.len().saturating_sub(4)]);
    String::from_utf8_lossy(name).into()
}
