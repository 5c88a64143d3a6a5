//! A place in the binary log, between two transactions.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

/// As text: `binlog.000003:1547 log=1@1767225600 gtids=3e11fa47-…:1-77`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Position {
    pub file: String,
    pub offset: u64,
    /// Tells the file from one of the same name on another server, or after a reset.
    pub origin: Option<Origin>,
    /// All that came before. Unlike the file, they mean the same after a failover.
    pub gtids: Option<Gtids>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Origin {
    pub server_id: u32,
    pub created: u32,
}

impl Position {
    pub(super) fn covers(&self, other: &Self) -> bool {
        match (&self.gtids, &other.gtids) {
            (Some(ours), Some(theirs)) => ours.covers(theirs),
            _ => self.place() >= other.place(),
        }
    }

    /// Whether it lies after the transaction that follows `before`.
    pub(super) fn holds(&self, before: &Self, gtid: Option<&Gtid>) -> bool {
        match (&self.gtids, &before.gtids, gtid) {
            (Some(gtids), Some(_), Some(gtid)) => gtids.contains(gtid),
            _ => self.place() > before.place(),
        }
    }

    /// A file's number may outgrow its six digits.
    pub(super) fn place(&self) -> (u64, u64) {
        let number = self.file.rsplit_once('.').and_then(|(_, number)| number.parse().ok());
        (number.unwrap_or(0), self.offset)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)?;
        if let Some(Origin { server_id, created }) = self.origin {
            write!(f, " log={server_id}@{created}")?;
        }
        self.gtids.iter().try_for_each(|gtids| write!(f, " gtids={gtids}"))
    }
}

impl FromStr for Position {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (rest, gtids) = match text.rsplit_once(" gtids=") {
                Some((rest, gtids)) => (rest, Some(gtids.parse().ok()?)),
                None => (text, None),
            };
            let (rest, origin) = match rest.rsplit_once(" log=") {
                Some((rest, origin)) => {
                    let (id, time) = origin.split_once('@')?;
                    (
                        rest,
                        Some(Origin { server_id: id.parse().ok()?, created: time.parse().ok()? }),
                    )
                }
                None => (rest, None),
            };
            let (file, offset) = rest.rsplit_once(':')?;
            Some(Self { file: file.into(), offset: offset.parse().ok()?, origin, gtids })
        };
        parse().ok_or_else(|| anyhow!("the lake follows another kind of source: it is at `{text}`"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Gtid {
    /// The source is a server's UUID, with `:` and a tag if there is one.
    MySql {
        source: String,
        number: u64,
    },
    MariaDb {
        domain: u32,
        server_id: u32,
        number: u64,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Gtids {
    /// MySQL's: each source's first and last numbers, in order and apart.
    sources: BTreeMap<String, Vec<(u64, u64)>>,
    /// MariaDB's: the server and the number of each domain's last transaction.
    domains: BTreeMap<u32, (u32, u64)>,
}

impl Gtids {
    pub(super) fn add(&mut self, gtid: Gtid) {
        match gtid {
            Gtid::MySql { source, number } => self.add_range(source, (number, number)),
            Gtid::MariaDb { domain, server_id, number } => {
                self.domains.insert(domain, (server_id, number));
            }
        }
    }

    fn add_range(&mut self, source: String, range: (u64, u64)) {
        let ranges = self.sources.entry(source).or_default();
        ranges.insert(ranges.partition_point(|known| *known < range), range);
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
    }

    fn has_range(&self, source: &str, (first, last): (u64, u64)) -> bool {
        self.sources.get(source).into_iter().flatten().any(|it| it.0 <= first && last <= it.1)
    }

    fn has_reached(&self, domain: u32, number: u64) -> bool {
        self.domains.get(&domain).is_some_and(|(_, last)| number <= *last)
    }

    fn contains(&self, gtid: &Gtid) -> bool {
        match gtid {
            Gtid::MySql { source, number } => self.has_range(source, (*number, *number)),
            Gtid::MariaDb { domain, number, .. } => self.has_reached(*domain, *number),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        let has = |(source, ranges): (&String, &Vec<_>)| {
            ranges.iter().all(|range| self.has_range(source, *range))
        };
        other.sources.iter().all(has)
            && other.domains.iter().all(|(domain, (_, last))| self.has_reached(*domain, *last))
    }
}

impl fmt::Display for Gtids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources = self.sources.iter().map(|(source, ranges)| {
            ranges
                .iter()
                .fold(source.clone(), |text, (first, last)| format!("{text}:{first}-{last}"))
        });
        let domains =
            self.domains.iter().map(|(domain, (id, last))| format!("{domain}-{id}-{last}"));
        f.write_str(&sources.chain(domains).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Gtids {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut gtids = Self::default();
        let mut add = |part: &str| {
            let Some((uuid, items)) = part.split_once(':') else {
                let (domain, rest) = part.split_once('-')?;
                let (id, last) = rest.split_once('-')?;
                gtids.domains.insert(domain.parse().ok()?, (id.parse().ok()?, last.parse().ok()?));
                return Some(());
            };
            let mut source = uuid.to_owned();
            for item in items.split(':') {
                if item.starts_with(|first: char| first.is_ascii_digit()) {
                    let (first, last) = item.split_once('-').unwrap_or((item, item));
                    gtids.add_range(source.clone(), (first.parse().ok()?, last.parse().ok()?));
                } else {
                    source = format!("{uuid}:{item}");
                }
            }
            Some(())
        };
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            add(part).with_context(|| format!("`{part}` is not a GTID"))?;
        }
        Ok(gtids)
    }
}
