//! Spark's statements about tags, which the procedures carry out.

use datafusion::arrow::array::AsArray;
use paimon_core::{ErrorKind, Literal, ScanRequest};

use super::error::{Result, tolerate};
use super::syntax::TagChange;
use super::{Options, SqlSession};

impl SqlSession {
    pub(super) async fn change_tag(&self, table: &[String], change: TagChange) -> Result<()> {
        let table = self.catalogs.table(table, Options::new()).await?;
        let text = |name: &str, value| (Some(name.to_owned()), Literal::String(value));
        match change {
            TagChange::Delete(name) => {
                table.call("delete_tag", vec![text("tag", name)]).await?;
            }
            TagChange::Rename { from, to } => {
                table.call("rename_tag", vec![text("tag", from), text("target_tag", to)]).await?;
            }
            TagChange::Put { name, creates, replaces, if_not_exists, snapshot, retained } => {
                let mut arguments = vec![text("tag", name)];
                arguments.extend(snapshot.map(|id| (Some("snapshot_id".into()), Literal::Int(id))));
                arguments.extend(retained.map(|time| text("time_retained", time)));
                let mut created = None;
                if creates {
                    let outcome = table.call("create_tag", arguments.clone()).await;
                    created =
                        tolerate(outcome, ErrorKind::AlreadyExists, replaces || if_not_exists)?;
                }
                if replaces && created.is_none() {
                    table.call("replace_tag", arguments).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn tag_names(&self, table: &[String]) -> Result<Vec<String>> {
        let tags = self.catalogs.table(table, Options::new()).await?.system_table("tags")?;
        let batches = tags.scan(ScanRequest::default()).await?.collect().await?;
        let names =
            batches.iter().filter_map(|b| b.column_by_name("tag_name")?.as_string_view_opt());
        Ok(names.flatten().flatten().map(str::to_owned).collect())
    }
}
