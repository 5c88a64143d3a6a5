//! A connection that runs statements, whose results come as text.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::{Buf, BytesMut};
use futures::FutureExt;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::wire::Fields;
use crate::sync::outage;

/// How much is read at once, if it has arrived.
pub(super) const READ_BYTES: usize = 256 << 10;

pub(super) trait Socket: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Socket for T {}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    /// What has arrived and is not handled yet.
    pub input: BytesMut,
    /// A server that sends nothing for this long counts as lost.
    pub patience: Duration,
}

impl Connection {
    pub(super) fn over(socket: Box<dyn Socket>) -> Self {
        Self { socket, input: BytesMut::new(), patience: Duration::from_secs(600) }
    }

    pub(super) async fn send(
        &mut self,
        encode: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<()> {
        let mut output = BytesMut::new();
        encode(&mut output)?;
        self.socket.write_all(&output).await.map_err(lost)?;
        self.socket.flush().await.map_err(lost)
    }

    /// Waits for more input, and gives its length. It may be cancelled.
    pub(super) async fn receive(&mut self) -> Result<usize> {
        let before = self.input.len();
        self.input.reserve(READ_BYTES);
        match tokio::time::timeout(self.patience, self.socket.read_buf(&mut self.input)).await {
            Ok(Ok(0)) => return Err(lost("the server has closed it")),
            Ok(read) => read.map_err(lost)?,
            Err(_) => return Err(lost("the server does not answer")),
        };
        // TLS gives one record at a time. A failure here comes again with the next call.
        while self.input.len() - before < READ_BYTES / 2
            && let Some(Ok(1..)) = self.socket.read_buf(&mut self.input).now_or_never()
        {}
        Ok(self.input.len() - before)
    }

    /// Gives `handle` each message until it has a result. An error of the server is given back.
    pub(super) async fn read_until<T>(
        &mut self,
        mut handle: impl FnMut(u8, Fields<'_>) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            let (mut rest, mut outcome) = (Fields(&self.input), None);
            while outcome.is_none()
                && let Some((tag, fields)) = rest.message()
            {
                outcome = if tag == b'E' {
                    Some(Err(fields.error()))
                } else {
                    handle(tag, fields).transpose()
                };
            }
            let handled = self.input.len() - rest.0.len();
            self.input.advance(handled);
            match outcome {
                Some(outcome) => return outcome,
                None => self.receive().await?,
            };
        }
    }

    pub(super) async fn begin(&mut self, statements: &str) -> Result<()> {
        self.send(|output| frontend::query(statements, output)).await
    }

    /// Runs statements, and gives the values of their last row. A null is empty.
    pub(super) async fn run(&mut self, statements: &str) -> Result<Vec<String>> {
        self.begin(statements).await?;
        let mut row = Vec::new();
        let read = self.read_until(|tag, mut fields| {
            if tag == b'D' {
                let values =
                    (0..fields.short()?).map(|_| fields.value().map(Option::unwrap_or_default));
                row = values
                    .map(|value| Ok(String::from_utf8_lossy(value?).into()))
                    .collect::<Result<_>>()?;
            }
            Ok((tag == b'Z').then_some(()))
        });
        if let Err(error) = read.await {
            _ = self.read_until(|tag, _| Ok((tag == b'Z').then_some(()))).await;
            return Err(error);
        }
        Ok(row)
    }

    pub(super) async fn value(&mut self, query: &str) -> Result<String> {
        Ok(self.run(query).await?.into_iter().next().unwrap_or_default())
    }

    /// The query's rows, by the names of their columns.
    pub(super) async fn rows<T: DeserializeOwned>(&mut self, query: &str) -> Result<Vec<T>> {
        let json = self
            .value(&format!("SELECT coalesce(json_agg(found), '[]') FROM ({query}) found"))
            .await?;
        serde_json::from_str(&json).context("PostgreSQL's catalog has an unknown form")
    }

    /// Returns once the server has let go of what the connection held, or after a short wait.
    pub(super) async fn close(mut self) {
        let closed = async {
            _ = self.socket.write_all(b"X\0\0\0\x04").await.and(self.socket.flush().await);
            while self.receive().await.is_ok() {
                self.input.clear();
            }
        };
        _ = tokio::time::timeout(Duration::from_secs(2), closed).await;
    }
}

fn lost(why: impl std::fmt::Display) -> anyhow::Error {
    outage(anyhow!("the connection to PostgreSQL is lost: {why}"))
}
