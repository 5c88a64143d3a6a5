//! Fetches from many partitions at once, with one request to each of their leaders.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::batches::{self, Batch};
use super::cluster::{Cluster, NO_REPLICA, Partition, READ_COMMITTED, by_topic};
use super::connection::{Connection, FETCH, OLDEST_FETCH};
use super::wire::{Answer, OFFSET_OUT_OF_RANGE, Request, check};

/// From here on a topic is named by its id, so one that was made anew is never read by mistake.
const FETCH_BY_ID: i16 = 13;
const ANSWER_BYTES: i32 = 16 << 20;
const UNKNOWN: i32 = -1;

pub(crate) struct Wanted<'a> {
    pub partition: Partition<'a>,
    pub offset: i64,
    pub bytes: usize,
}

pub(crate) enum Fetched {
    Batches {
        batches: Vec<Batch>,
        /// The offset up to which the partition can be read.
        end: i64,
        /// The size of a batch that was too large to come whole.
        cut_short: usize,
    },
    OutOfRange,
}

impl Cluster {
    /// Gives answers with their index in `wanted`. When a broker's answer is full, the later
    /// partitions get nothing. It waits so long for a first record.
    pub(crate) async fn fetch(
        &mut self,
        wanted: &[Wanted<'_>],
        wait: Duration,
    ) -> Result<Vec<(usize, Fetched)>> {
        let led = self.by_leader(wanted.iter().map(|it| it.partition).zip(0..))?;
        let access = &self.access;
        let mut calls = Vec::new();
        for (address, partitions) in led {
            let idle = self.idle.remove(&address);
            calls.push(async move {
                let mut connection = match idle {
                    Some(connection) => connection,
                    None => Connection::open(&address, access).await?,
                };
                let by_id = connection.knows(FETCH, FETCH_BY_ID)
                    && partitions.iter().all(|(it, _)| it.topic.id != [0; 16]);
                let answer = connection.call(&request(&partitions, wanted, wait, by_id)).await?;
                anyhow::Ok((address, connection, read(answer, &partitions)?))
            });
        }
        let mut all = Vec::new();
        for (address, connection, fetched) in futures::future::try_join_all(calls).await? {
            self.idle.insert(address, connection);
            all.extend(fetched);
        }
        Ok(all)
    }
}

fn request(
    partitions: &[(Partition<'_>, usize)],
    wanted: &[Wanted<'_>],
    wait: Duration,
    by_id: bool,
) -> Request {
    let mut request = Request::new(FETCH, if by_id { FETCH_BY_ID } else { OLDEST_FETCH }, by_id);
    let (fewest_bytes, no_session) = (1, (0, -1));
    request.i32(NO_REPLICA).i32(wait.as_millis() as i32).i32(fewest_bytes).i32(ANSWER_BYTES);
    request.i8(READ_COMMITTED).i32(no_session.0).i32(no_session.1);
    for run in by_topic(partitions, &mut request) {
        let topic = run[0].0.topic;
        if by_id {
            request.raw(&topic.id)
        } else {
            request.text(&topic.name)
        };
        request.count(Some(run.len()));
        for (partition, index) in run {
            let Wanted { offset, bytes, .. } = wanted[*index];
            // The leader's epochs and the start of the log matter only to replicas.
            request.i32(partition.number as i32).i32(UNKNOWN).i64(offset);
            if by_id {
                request.i32(UNKNOWN);
            }
            request.i64(UNKNOWN.into()).i32(i32::try_from(bytes).unwrap_or(i32::MAX)).end();
        }
        request.end();
    }
    // No topic to forget, and no rack.
    request.count(Some(0));
    if by_id {
        request.text("").end();
    }
    request
}

fn read(mut answer: Answer, asked: &[(Partition<'_>, usize)]) -> Result<Vec<(usize, Fetched)>> {
    let by_id = answer.is_flexible;
    let mut known = HashMap::with_capacity(asked.len());
    for (Partition { topic, number }, index) in asked {
        let key = if by_id { &topic.id[..] } else { topic.name.as_bytes() };
        known.insert((key, *number), (*index, &topic.name));
    }
    let (_throttle, code, _session) = (answer.i32()?, answer.i16()?, answer.i32()?);
    check(code, || "a request for records".into())?;
    let mut all = Vec::new();
    answer.each(|topic| {
        let key = if by_id { topic.take(16)?.to_vec() } else { topic.text()?.into_bytes() };
        topic.each(|partition| {
            let (number, code) = (partition.i32()?, partition.i16()?);
            let (_written, end, _start) = (partition.i64()?, partition.i64()?, partition.i64()?);
            let aborted = partition.each(|aborted| Ok((aborted.i64()?, aborted.i64()?)))?;
            partition.take(if by_id { 4 } else { 0 })?;
            let records = partition.bytes()?;
            let Some(&(index, name)) = known.get(&(&key[..], number as usize)) else {
                return Ok(());
            };
            let subject = || format!("partition {number} of topic {name}");
            if code == OFFSET_OUT_OF_RANGE {
                all.push((index, Fetched::OutOfRange));
                return Ok(());
            }
            check(code, subject)?;
            let split = batches::split(records, aborted);
            let (batches, cut_short) = split.map_err(|error| error.context(subject()))?;
            all.push((index, Fetched::Batches { batches, end, cut_short }));
            Ok(())
        })
    })?;
    Ok(all)
}
