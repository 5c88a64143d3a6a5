//! Tables and views as the metastore records them, in the form that Java's catalog gives them.

use std::collections::BTreeMap;

use hive_metastore::{FieldSchema, SerDeInfo, StorageDescriptor, Table};

use super::types::{from_hive, to_hive};
use crate::catalog::properties::properties;
use crate::catalog::{Identifier, View};
use crate::error::Result;
use crate::folder_table::NO_QUOTE;
use crate::options::TableKind;
use crate::types::{Field, Schema};
use crate::validate;

/// Where Java's `location-in-properties` keeps a folder that the metastore cannot reach.
pub(super) const LOCATION: &str = "paimon_location";
/// Settings of Hive's text tables that change the rows, with the values that can be honoured.
const TEXT_SETTINGS: [(&str, &[&str]); 5] = [
    ("skip.header.line.count", &["0", "1"]),
    ("skip.footer.line.count", &["0"]),
    ("line.delim", &["\n"]),
    ("escape.delim", &["\\"]),
    ("serialization.encoding", &["utf-8", "utf8"]),
];
const VIEW: &str = "VIRTUAL_VIEW";
const EXTERNAL: &str = "EXTERNAL_TABLE";
const LONGEST_COMMENT: usize = 255;

/// The classes through which Hive reads and writes a table.
struct Classes {
    format: &'static str,
    input: &'static str,
    output: &'static str,
    serde: &'static str,
}

const PAIMON: Classes = Classes {
    format: "paimon",
    input: "org.apache.paimon.hive.mapred.PaimonInputFormat",
    output: "org.apache.paimon.hive.mapred.PaimonOutputFormat",
    serde: "org.apache.paimon.hive.PaimonSerDe",
};
const CSV: Classes = Classes {
    format: "csv",
    input: "org.apache.hadoop.mapred.TextInputFormat",
    output: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    serde: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
};
const FORMATS: [Classes; 4] = [
    Classes {
        format: "parquet",
        input: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
        output: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
        serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    },
    Classes {
        format: "orc",
        input: "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
        output: "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
        serde: "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
    },
    Classes { format: "json", serde: "org.apache.hive.hcatalog.data.JsonSerDe", ..CSV },
    CSV,
];

#[derive(Debug, Clone)]
pub(super) struct Record(pub Table);

pub(super) fn user() -> String {
    let mut variables = ["HADOOP_USER_NAME", "USER"].into_iter();
    variables.find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "paimon".to_owned())
}

impl Record {
    pub(super) fn new(name: &Identifier, location: Option<String>, is_external: bool) -> Self {
        let storage = StorageDescriptor {
            location: location.map(Into::into),
            serde_info: Some(SerDeInfo::default()),
            ..Default::default()
        };
        let mut record = Self(Table {
            db_name: Some(name.database.clone().into()),
            table_name: Some(name.table.clone().into()),
            owner: Some(user().into()),
            retention: Some(i32::MAX),
            sd: Some(storage),
            partition_keys: Some(Vec::new()),
            table_type: Some(if is_external { EXTERNAL } else { "MANAGED_TABLE" }.into()),
            ..Default::default()
        });
        record.set("EXTERNAL", is_external.then_some("TRUE"));
        record
    }

    pub(super) fn of_view(name: &Identifier, view: &View) -> Self {
        let mut record = Self::new(name, None, false);
        record.set("comment", view.comment.as_deref());
        record.storage().cols = Some(view.columns.iter().map(column).collect());
        let table = &mut record.0;
        table.table_type = Some(VIEW.into());
        table.view_original_text = Some(view.query.clone().into());
        table.view_expanded_text = table.view_original_text.clone();
        record
    }

    /// Makes it describe `schema`, in place of `old`.
    pub(super) fn describe(&mut self, schema: &Schema, old: Option<&Schema>) {
        for key in old.map(properties).unwrap_or_default().keys() {
            self.set(key, None);
        }
        for (key, value) in properties(schema) {
            self.set(&key, Some(&value));
        }
        self.set("comment", schema.comment.as_deref());
        let option = |key: &str| schema.options.get(key).map(|value| value.to_ascii_lowercase());
        let format = option("file.format").unwrap_or_else(|| "parquet".to_owned());
        let is_format = TableKind::of(&schema.options) == TableKind::Format;
        let classes = FORMATS.iter().find(|c| is_format && c.format == format).unwrap_or(&PAIMON);
        self.set("table_type", Some(&classes.format.to_uppercase()));
        if is_format {
            // Java reads these parameters back as options, and the columns already say it.
            self.set("partition", None);
        }
        let handler = "org.apache.paimon.hive.PaimonStorageHandler";
        self.set("storage_handler", (!is_format).then_some(handler));

        let is_partitioned =
            is_format || option("metastore.partitioned-table").as_deref() == Some("true");
        let keys = if is_partitioned { &schema.partition_keys[..] } else { &[] };
        let named = |name: &String| schema.fields.iter().find(|field| field.name == *name);
        self.0.partition_keys = Some(keys.iter().filter_map(named).map(column).collect());
        let storage = self.storage();
        storage.cols =
            Some(schema.fields.iter().filter(|f| !keys.contains(&f.name)).map(column).collect());
        storage.input_format = Some(classes.input.into());
        storage.output_format = Some(classes.output.into());
        let serde = storage.serde_info.get_or_insert_default();
        serde.serialization_lib = Some(classes.serde.into());
        let parameters = serde.parameters.get_or_insert_default();
        if classes.format == CSV.format {
            let given = ["csv.field-delimiter", "field-delimiter"]
                .iter()
                .find_map(|k| schema.options.get(*k));
            parameters
                .insert("field.delim".into(), given.map_or(",", String::as_str).to_owned().into());
        }
    }

    pub(super) fn storage(&mut self) -> &mut StorageDescriptor {
        self.0.sd.get_or_insert_default()
    }

    pub(super) fn name(&self) -> String {
        self.0.table_name.as_deref().unwrap_or_default().to_owned()
    }

    pub(super) fn location(&self) -> Option<&str> {
        self.get(LOCATION).or(self.stored_location())
    }

    /// The folder that the metastore itself takes for the table's.
    pub(super) fn stored_location(&self) -> Option<&str> {
        self.0.sd.as_ref()?.location.as_deref()
    }

    pub(super) fn set_location(&mut self, url: &str) {
        match self.get(LOCATION) {
            Some(_) => self.set(LOCATION, Some(url)),
            None => self.storage().location = Some(url.to_owned().into()),
        }
    }

    pub(super) fn named(mut self, name: &Identifier) -> Self {
        self.0.db_name = Some(name.database.clone().into());
        self.0.table_name = Some(name.table.clone().into());
        self
    }

    pub(super) fn is_partitioned(&self) -> bool {
        self.0.partition_keys.as_ref().is_some_and(|keys| !keys.is_empty())
    }

    /// Whether a plain table was created by Hive, and not as a format table.
    pub(super) fn is_hives(&self) -> bool {
        self.get("type").is_none()
    }

    pub(super) fn is_view(&self) -> bool {
        self.0.table_type.as_deref() == Some(VIEW)
    }

    pub(super) fn is_paimon(&self) -> bool {
        self.0.sd.as_ref().is_some_and(|sd| sd.input_format.as_deref() == Some(PAIMON.input))
    }

    /// Hive 4 stores a managed table as an external one that is to be purged.
    pub(super) fn owns_its_files(&self) -> bool {
        let is_managed = self.0.table_type.as_deref() != Some(EXTERNAL);
        (is_managed || self.is_set("external.table.purge")) && !self.is_set("external")
    }

    /// The format of a plain Hive table. A transactional one is no mere folder of files.
    pub(super) fn file_format(&self) -> Option<&'static str> {
        let storage =
            self.0.sd.as_ref().filter(|_| !self.is_view() && !self.is_set("transactional"))?;
        let serde = storage.serde_info.as_ref()?.serialization_lib.as_deref()?.to_lowercase();
        let is_text = storage.input_format.as_deref()?.contains("Text");
        let is_it = |classes: &&Classes| match classes.format {
            "csv" => {
                is_text && self.get("table_type") != Some("TEXT") && serde.contains("lazysimple")
            }
            name => serde.contains(name),
        };
        FORMATS.iter().find(is_it).map(|classes| classes.format)
    }

    pub(super) fn to_format_table(&self, format: &str) -> Result<Schema> {
        let parameters = self.0.parameters.iter().flatten();
        let mut options: BTreeMap<_, _> =
            parameters.map(|(k, v)| (k.to_string(), v.to_string())).collect();
        let comment = options.remove("comment");
        let is_hives = self.is_hives();
        options.insert("type".into(), "format-table".into());
        options.insert("file.format".into(), format.into());
        options.retain(|key, _| key != "partition" && key != "path");
        if format == CSV.format {
            let serde =
                self.0.sd.iter().flat_map(|sd| &sd.serde_info).flat_map(|serde| &serde.parameters);
            let setting = |key: &str| serde.clone().find_map(|all| Some(all.get(key)?.to_string()));
            let delimiter = setting("field.delim").unwrap_or_else(|| "\u{1}".into());
            options.insert("csv.field-delimiter".into(), delimiter);
            if is_hives {
                let null = setting("serialization.null.format").unwrap_or_else(|| "\\N".into());
                options.entry("csv.null-literal".into()).or_insert(null);
                for key in ["csv.quote-character", "csv.escape-character"] {
                    options.entry(key.into()).or_insert(char::from(NO_QUOTE).into());
                }
                if self.get("skip.header.line.count") == Some("1") {
                    options.insert("csv.include-header".into(), "true".into());
                }
                // As an unknown option of CSV, each is refused by name when the table is read.
                for (key, honoured) in TEXT_SETTINGS {
                    let value = self.get(key).map(str::to_owned).or_else(|| setting(key));
                    let value = value.filter(|v| !honoured.contains(&v.to_lowercase().as_str()));
                    options.extend(value.map(|value| (format!("csv.{key}"), value)));
                }
            }
        }
        if is_hives {
            options.insert("partition.default-name".into(), "__HIVE_DEFAULT_PARTITION__".into());
        }
        let keys = self.0.partition_keys.iter().flatten().filter_map(|key| key.name.as_deref());
        Ok(Schema { options, comment, ..Schema::new(self.columns()?) }.with_partition_keys(keys))
    }

    pub(super) fn to_view(&self) -> Result<View> {
        let query = self.0.view_expanded_text.as_deref().or(self.0.view_original_text.as_deref());
        let comment = self.get("comment").map(str::to_owned);
        Ok(View { comment, ..View::new(query.unwrap_or_default(), self.columns()?) })
    }

    fn columns(&self) -> Result<Vec<Field>> {
        let stored =
            self.0.sd.iter().flat_map(|storage| &storage.cols).chain(&self.0.partition_keys);
        let field = |column: &FieldSchema| {
            let data_type = from_hive(column.r#type.as_deref().unwrap_or_default())?;
            let mut field = Field::new(column.name.as_deref().unwrap_or_default(), data_type);
            field.description = column.comment.as_deref().map(str::to_owned);
            Ok(field)
        };
        let mut fields = stored.flatten().map(field).collect::<Result<Vec<_>>>()?;
        validate::assign_ids(&mut fields);
        Ok(fields)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.parameters.as_ref()?.get(key).map(|value| value.as_str())
    }

    fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn set(&mut self, key: &str, value: Option<&str>) {
        let parameters = self.0.parameters.get_or_insert_default();
        match value {
            Some(value) => parameters.insert(key.to_owned().into(), value.to_owned().into()),
            None => parameters.remove(key),
        };
    }
}

fn column(field: &Field) -> FieldSchema {
    let shortened = |text: &str| {
        String::from_iter(text.replace(['\n', '\r'], " ").chars().take(LONGEST_COMMENT))
    };
    FieldSchema {
        name: Some(field.name.clone().into()),
        r#type: Some(to_hive(field.kind()).into()),
        comment: field.description.as_deref().map(|text| shortened(text).into()),
    }
}
