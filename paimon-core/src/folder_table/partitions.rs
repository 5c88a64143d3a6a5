//! The partitions of a format table, which are the folders that hold a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::FolderWriter;
use super::files::Files;
use super::read::passes;
use crate::error::{Error, Result};
use crate::metadata::Context;
use crate::types::{Datum, Literal};

/// Keeps a partition that has no rows, since an object store has no empty folders.
const MARKER: &str = ".partition";

/// Those that have these values, each with the paths of its markers.
pub(crate) async fn matching(
    context: &Context,
    values: &[(String, Literal)],
) -> Result<BTreeMap<Vec<Datum>, Vec<String>>> {
    let (schema, null) = (&context.schema, &context.partitions.default_name);
    let (files, filter) = (Files::new(schema)?, context.partition_filter(values)?);
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for file in super::list(context).await?.1 {
        let marked = file.path.strip_suffix(MARKER).filter(|folder| folder.ends_with('/'));
        let path = marked.map_or(file.path.clone(), |folder| format!("{folder}file"));
        if let Some(partition) = files.partition_of(&path, schema, null)?
            && (found.contains_key(&partition) || passes(&filter, schema, &files, &partition)?)
        {
            found.entry(partition).or_default().extend(marked.map(|_| file.path.clone()));
        }
    }
    Ok(found)
}

pub(crate) async fn add(context: &Arc<Context>, values: &[(String, Literal)]) -> Result<()> {
    let value = |column: &usize| {
        let field = &context.schema.fields[*column];
        let missing =
            || Error::invalid(format!("a new partition needs a value for `{}`", field.name));
        values.iter().find(|(name, _)| *name == field.name).ok_or_else(missing)?.1.stored_in(field)
    };
    let partition = context.layout.partition.iter().map(value).collect::<Result<Vec<_>>>()?;
    let writer = FolderWriter::new(context)?;
    writer.check_partition(&partition)?;
    if !matching(context, values).await?.is_empty() {
        let name = super::naming(context).path(&partition)?;
        return Err(Error::already_exists(format!("the partition {name} already exists")));
    }
    super::folder(context)?.create(&writer.path(&partition, MARKER)?, Default::default()).await?;
    writer.register(vec![&partition]).await
}

/// Tells the catalog of all that are there.
pub(crate) async fn register(context: &Arc<Context>) -> Result<()> {
    let found = matching(context, &[]).await?;
    FolderWriter::new(context)?.register(found.keys().collect()).await
}

/// Removes the markers of partitions that [`matching`] gave, and takes them off the catalog's list.
pub(crate) async fn forget(
    context: &Context,
    found: BTreeMap<Vec<Datum>, Vec<String>>,
) -> Result<()> {
    for (partition, markers) in found {
        super::folder(context)?.delete(&markers).await?;
        context.publisher.remove_partition(super::naming(context).path(&partition)?).await?;
    }
    Ok(())
}
