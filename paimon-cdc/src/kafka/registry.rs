//! The schemas that Confluent's framing names by number.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::http::Endpoint;
use super::queue::Message;
use crate::events::avro::AvroSchema;
use crate::sync::is_outage;

/// By number. One that cannot be used has its fault, which is that of the events that name it.
#[derive(Clone, Default)]
pub(super) struct Schemas(HashMap<u32, Result<Arc<AvroSchema>, String>>);

pub(super) struct Registry {
    endpoints: Vec<Endpoint>,
    pub schemas: Arc<Schemas>,
}

/// A zero, the number of the schema, and the datum.
fn framed(message: &[u8]) -> Option<(u32, &[u8])> {
    let (number, datum) = message.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*number), datum))
}

impl Schemas {
    /// The schema of a key or a value, and its datum.
    pub(super) fn open<'a>(&self, message: &'a [u8]) -> Result<(&AvroSchema, &'a [u8])> {
        let (number, datum) = framed(message).context("it is not Avro in Confluent's framing")?;
        let schema = self.0.get(&number).context("its schema is unknown")?;
        Ok((schema.as_deref().map_err(|fault| anyhow!("its schema, {number}: {fault}"))?, datum))
    }
}

impl Registry {
    pub(super) fn new(endpoints: Vec<Endpoint>) -> Self {
        Self { endpoints, schemas: Arc::default() }
    }

    /// Fetches the schemas that these messages are the first to name.
    pub(super) async fn learn(&mut self, messages: &[Message]) -> Result<()> {
        for Message { record, .. } in messages {
            for part in [&record.key, &record.value] {
                if let Some((number, _)) = part.as_deref().and_then(framed)
                    && !self.schemas.0.contains_key(&number)
                {
                    let schema = self.fetch(number).await.context("the schema registry")?;
                    let schema = schema.map(Arc::new).map_err(|fault| format!("{fault:#}"));
                    Arc::make_mut(&mut self.schemas).0.insert(number, schema);
                }
            }
        }
        Ok(())
    }

    async fn fetch(&self, number: u32) -> Result<Result<AvroSchema>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Registered {
            schema: String,
            schema_type: Option<String>,
        }
        let mut outcome = Err(anyhow!("it has no URL"));
        for endpoint in &self.endpoints {
            outcome = endpoint.get::<Registered>(&format!("schemas/ids/{number}")).await;
            if !outcome.as_ref().is_err_and(is_outage) {
                break;
            }
        }
        outcome.map(|found| {
            let Registered { schema, schema_type } = found?;
            let kind = schema_type.as_deref().unwrap_or("AVRO");
            ensure!(kind == "AVRO", "it is of the type {kind}, and not Avro");
            AvroSchema::parse(&schema)
        })
    }
}
