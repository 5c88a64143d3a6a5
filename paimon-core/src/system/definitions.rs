//! `$schemas`, `$options` and `$aggregation_fields`.

use serde_json::{Value, json};

use super::listing::{Listing, Rows};
use super::text;
use crate::error::{Error, Result};
use crate::metadata::{Context, schemas};
use crate::runtime::in_waves;
use crate::secrets::masked_options;
use crate::spec::TableSchema;
use crate::types::clock::wall_clock;
use crate::types::{Field, Schema};

pub(super) const LISTINGS: &[Listing] = &[
    Listing {
        name: "schemas",
        columns: "schema_id BIGINT NOT NULL, fields STRING NOT NULL, \
            partition_keys STRING NOT NULL, primary_keys STRING NOT NULL, \
            options STRING NOT NULL, `comment` STRING, update_time TIMESTAMP(3) NOT NULL",
        rows: |context| Box::pin(schemas(context)),
    },
    Listing {
        name: "options",
        columns: "key STRING NOT NULL, value STRING NOT NULL",
        rows: |context| Box::pin(options(context)),
    },
    Listing {
        name: "aggregation_fields",
        columns: "field_name STRING NOT NULL, field_type STRING NOT NULL, function STRING, \
            function_options STRING, `comment` STRING",
        rows: |context| Box::pin(aggregation_fields(context)),
    },
];

async fn schemas(context: &Context) -> Result<Rows> {
    let ids = schemas::ids(&context.storage).await?;
    let all = in_waves(ids.into_iter().map(|id| context.schema_at(id)).collect()).await?;
    let row = |schema: &TableSchema| {
        let stored: Value = serde_json::from_slice(&schema.to_json()?)
            .map_err(|error| Error::internal(error.to_string()))?;
        let [fields, partition_keys, primary_keys] =
            ["fields", "partitionKeys", "primaryKeys"].map(|k| stored[k].to_string());
        let options = json!(masked_options(&schema.definition.options)).to_string();
        let (comment, time) = (&schema.definition.comment, wall_clock(schema.time_millis));
        Ok(json!([schema.id, fields, partition_keys, primary_keys, options, comment, time]))
    };
    all.iter().map(|schema| row(schema)).collect()
}

async fn options(context: &Context) -> Result<Rows> {
    Ok(masked_options(&newest(context).await?.options).iter().map(|option| json!(option)).collect())
}

async fn aggregation_fields(context: &Context) -> Result<Rows> {
    let schema = newest(context).await?;
    let row = |field: &Field| {
        let prefix = format!("fields.{}.", field.name);
        let (keys, values): (Vec<_>, Vec<_>) =
            schema.options.clone().into_iter().filter(|(key, _)| key.starts_with(&prefix)).unzip();
        let data_type = field.data_type.to_string();
        json!([field.name, data_type, text::list(values), text::list(keys), field.description])
    };
    Ok(schema.fields.iter().map(row).collect())
}

async fn newest(context: &Context) -> Result<Schema> {
    let latest = schemas::latest(&context.storage).await?;
    Ok(latest.ok_or_else(|| Error::not_found("it was dropped after it was opened"))?.definition)
}
