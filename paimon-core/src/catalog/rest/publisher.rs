//! Commits, schema changes and rollbacks, which the server carries out.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::api::Api;
use crate::catalog::Identifier;
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{BranchChange, Context, SnapshotPublisher, snapshots, tags};
use crate::spec::{SnapshotFile, TableSchema, fields_to_json};
use crate::types::{ColumnPosition, SchemaChange};
use crate::types::{DataType, Field};

#[derive(Debug)]
pub(super) struct Server {
    pub api: Api,
    pub name: Identifier,
    /// Tells the table from a later one of the same name.
    pub table_id: Value,
    pub options: BTreeMap<String, String>,
}

impl Server {
    async fn post(&self, branch: Option<&str>, action: &[&str], body: Value) -> Result<Value> {
        let name = self.name.on_branch(branch);
        let table = ["databases", &name.database, "tables", &name.table];
        self.api.post(&[&table, action].concat(), body).await
    }
}

#[async_trait]
impl SnapshotPublisher for Server {
    async fn publish(
        &self,
        context: &Context,
        snapshot: &SnapshotFile,
        base: Option<&SnapshotFile>,
    ) -> Result<Result<bool>> {
        let mut body = json!({"tableId": self.table_id, "snapshot": snapshot, "statistics": []});
        if let Some(branch) = context.storage.branch() {
            let Identifier { database, table } = self.name.on_branch(Some(branch));
            body["tableId"] =
                self.api.get(&["databases", &database, "tables", &table], &[]).await?["id"].take();
        }
        if let Some(uuid) = base.and_then(|base| base.uuid.as_deref()) {
            body["baseSnapshotUuid"] = uuid.into();
        }
        match self.post(context.storage.branch(), &["commit"], body).await {
            Ok(answer) => Ok(answer["success"].as_bool().ok_or_else(|| {
                Error::storage("the catalog's answer does not say whether it has committed")
            })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Ok(false)),
            Err(error) if error.kind() == ErrorKind::Storage => Ok(Err(error)),
            Err(error) => Err(error),
        }
    }

    fn options(&self) -> BTreeMap<String, String> {
        self.options.clone()
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn store_schema(
        &self,
        context: &Context,
        _: &TableSchema,
        changes: &[SchemaChange],
    ) -> Result<bool> {
        let changes: Vec<_> = changes.iter().flat_map(actions).collect();
        self.post(context.storage.branch(), &[], json!({"changes": changes})).await.map(|_| true)
    }

    async fn roll_back(&self, context: &Context, target: &SnapshotFile) -> Result<bool> {
        let table = &context.storage;
        let mut instant = json!({"type": "snapshot", "snapshotId": target.id});
        if snapshots::find(table, target.id).await?.is_none()
            && let Some(tag) =
                tags::list(table).await?.iter().find(|t| t.snapshot.is_same_commit(target))
        {
            instant = json!({"type": "tag", "tagName": tag.name});
        }
        self.post(table.branch(), &["rollback"], json!({"instant": instant})).await.map(|_| true)
    }

    async fn change_branch(&self, branch: &str, change: BranchChange<'_>) -> Result<bool> {
        let Identifier { database, table } = &self.name;
        match change {
            BranchChange::Create { from_tag } => {
                self.post(None, &["branches"], json!({"branch": branch, "fromTag": from_tag}))
                    .await?;
            }
            BranchChange::FastForward => {
                self.post(None, &["branches", branch, "forward"], json!({})).await?;
            }
            BranchChange::Delete => {
                self.api
                    .delete(&["databases", database, "tables", table, "branches", branch])
                    .await?;
            }
            BranchChange::Rename => {
                return Err(Error::unsupported(
                    "renaming a branch in a REST catalog is not supported",
                ));
            }
        }
        Ok(true)
    }
}

/// A change as the protocol spells it.
fn actions(change: &SchemaChange) -> Vec<Value> {
    let type_json = |data_type: &DataType| {
        fields_to_json(&[Field::new("", data_type.clone())])[0]["type"].take()
    };
    let moved = |name: &str, position: &ColumnPosition| match position {
        ColumnPosition::First => json!({"fieldName": name, "type": "FIRST"}),
        ColumnPosition::After(other) => {
            json!({"fieldName": name, "referenceFieldName": other, "type": "AFTER"})
        }
    };
    let default = |path: &[String], value: &Option<String>| json!({"action": "updateColumnDefaultValue", "fieldNames": path, "newDefaultValue": value});
    let nullability = |path: &[String], nullable: bool| json!({"action": "updateColumnNullability", "fieldNames": path, "newNullability": nullable});
    vec![match change {
        SchemaChange::SetOption { key, value } => {
            json!({"action": "setOption", "key": key, "value": value})
        }
        SchemaChange::RemoveOption { key } => json!({"action": "removeOption", "key": key}),
        SchemaChange::SetDefault { column, value } => default(std::slice::from_ref(column), value),
        SchemaChange::SetComment { path, comment } if path.is_empty() => {
            json!({"action": "updateComment", "comment": comment})
        }
        SchemaChange::SetComment { path, comment } => {
            json!({"action": "updateColumnComment", "fieldNames": path, "newComment": comment})
        }
        SchemaChange::AddColumn { parent, field, position } => {
            let path = [parent, std::slice::from_ref(&field.name)].concat();
            let added = json!({
                "action": "addColumn",
                "fieldNames": path,
                "dataType": type_json(&field.data_type),
                "comment": field.description,
                "move": position.as_ref().map(|position| moved(&field.name, position)),
            });
            let default =
                field.default_value.is_some().then(|| default(&path, &field.default_value));
            return [added].into_iter().chain(default).collect();
        }
        SchemaChange::DropColumn { path } => json!({"action": "dropColumn", "fieldNames": path}),
        SchemaChange::RenameColumn { path, name } => {
            json!({"action": "renameColumn", "fieldNames": path, "newName": name})
        }
        SchemaChange::MoveColumn { column, position } => {
            json!({"action": "updateColumnPosition", "move": moved(column, position)})
        }
        SchemaChange::SetType { path, data_type, keep_nullability } => json!({
            "action": "updateColumnType",
            "fieldNames": path,
            "newDataType": type_json(data_type),
            "keepNullability": keep_nullability,
        }),
        SchemaChange::SetNullable { path, nullable } => nullability(path, *nullable),
    }]
}
