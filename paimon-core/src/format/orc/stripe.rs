//! Decodes chosen columns of one stripe, fetching only their streams.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType as ArrowType, FieldRef, Schema};
use bytes::Bytes;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::StripeFooter;
use orc_rust::schema::RootDataType;
use orc_rust::stripe::{Stripe, StripeMetadata};

use super::flat::{self, Shape, Stream};
use super::vetting::{Vetted, value_streams};
use super::{OrcFile, codec_of, damage, footer_span};
use crate::error::{Result, guarded};
use crate::types::DataType;
use crate::types::columns::{Batch, retyped_leaves};

pub(super) struct StripeDecoder {
    /// `None` for those that `library` gives, in their order.
    columns: Vec<Option<flat::Column>>,
    library: Option<NaiveStripeDecoder>,
    left: Range<usize>,
    batch_rows: usize,
}

impl StripeDecoder {
    /// Also gives the bytes that were fetched.
    pub(super) async fn open(
        file: &OrcFile,
        number: usize,
        columns: &[(usize, DataType)],
        batch_rows: usize,
    ) -> Result<(Self, u64)> {
        let (metadata, info) = (&file.metadata, &file.metadata.stripe_metadatas()[number]);
        let (rows, codec, span) =
            (info.number_of_rows() as usize, codec_of(metadata), footer_span(info)?);
        let packed_footer: Bytes = file.fetch(vec![span.clone()]).await?.concat().into();
        let footer: StripeFooter = Stream::new(packed_footer.clone(), codec).message()?;

        let types =
            columns.iter().map(|(at, _)| metadata.root_data_type().children()[*at].data_type());
        let shapes = types
            .zip(columns)
            .map(|(orc, (_, stored))| (orc.column_index(), Shape::of(orc, &stored.kind, &footer)));
        let shapes = Vec::from_iter(shapes);
        let others = shapes.iter().filter(|(_, shape)| shape.is_none()).map(|(id, _)| *id);
        let root = metadata.root_data_type();
        let others = root.project(&ProjectionMask::roots(root, others));
        let is_flat =
            |column: usize| shapes.iter().any(|(id, shape)| *id == column && shape.is_some());
        let streams = value_streams(info, &footer)
            .filter(|stream| is_flat(stream.column) || others.contains_column_index(stream.column));
        let streams = Vec::from_iter(streams);
        let parts = file.fetch(streams.iter().map(|stream| stream.span.clone()).collect()).await?;
        let bytes = parts.iter().map(|part| part.len() as u64).sum();
        let (own, theirs): (Vec<_>, _) =
            streams.into_iter().zip(parts).partition(|(stream, _)| is_flat(stream.column));

        let mut library = None;
        if !others.children().is_empty() {
            let mut vetted = Vetted::new(theirs, &footer, codec)?;
            vetted.0.insert(span, packed_footer);
            library = Some(library_decoder(file, info, &others, vetted, batch_rows)?);
        }
        let open = |(id, shape): (usize, Option<Shape>)| {
            let find = |kind| {
                let (_, bytes) = own.iter().find(|(at, _)| (at.column, at.kind) == (id, kind))?;
                Some(Stream::new(bytes.clone(), codec))
            };
            shape.map(|shape| flat::Column::open(shape, rows, find)).transpose()
        };
        let columns = shapes.into_iter().map(open).collect::<Result<_>>()?;
        Ok((Self { columns, library, left: 0..rows, batch_rows }, bytes))
    }

    pub(super) fn next(&mut self) -> Result<Batch> {
        let (first, rows) = (self.left.start, self.left.len().min(self.batch_rows));
        self.left.start += rows;
        let decoded =
            guarded(|| self.library.as_mut().and_then(Iterator::next).transpose().map_err(damage))?;
        let mut decoded = decoded.into_iter().flat_map(|batch| batch.into_parts().1);
        let next = |column: &mut Option<flat::Column>| -> Result<ArrayRef> {
            match column {
                Some(column) => column.next(first, rows),
                None => decoded
                    .next()
                    .filter(|array| array.len() == rows)
                    .ok_or_else(|| damage("a stripe lacks rows")),
            }
        };
        Ok(Batch::new(self.columns.iter_mut().map(next).collect::<Result<_>>()?, rows))
    }
}

fn library_decoder(
    file: &OrcFile,
    info: &StripeMetadata,
    columns: &RootDataType,
    mut streams: Vetted,
    batch_rows: usize,
) -> Result<NaiveStripeDecoder> {
    guarded(|| {
        let stripe = Stripe::new(&mut streams, &file.metadata, columns, info).map_err(damage)?;
        let schema = columns.create_arrow_schema(&Default::default());
        let schema = Schema::new(Vec::from_iter(schema.fields().iter().map(with_wide_timestamps)));
        NaiveStripeDecoder::new(stripe, Arc::new(schema), batch_rows).map_err(damage)
    })
}

/// As decimals the library gives nanoseconds of any year.
fn with_wide_timestamps(field: &FieldRef) -> FieldRef {
    retyped_leaves(field, &|leaf| match leaf {
        ArrowType::Timestamp(..) => ArrowType::Decimal128(38, 9),
        other => other.clone(),
    })
}
