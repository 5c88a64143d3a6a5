//! The eight tables, from `tpchgen`.

use std::fmt::Display;

use anyhow::{Result, bail};
use arrow::array::{RecordBatch, StringBuilder};
use arrow::compute::{CastOptions, cast_with_options};
use paimon_core::{DataType, Schema, TypeKind};
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};

use crate::protocol::BATCH_ROWS;

pub(super) struct Source {
    pub(super) name: &'static str,
    pub(super) schema: Schema,
    /// Rows as text, with a bar after each value.
    lines: Box<dyn Iterator<Item = String>>,
}

pub(super) fn sources(scale: f64) -> Result<[Source; 8]> {
    Ok([
        Source::new("region", "r_regionkey BIGINT, r_name STRING, r_comment STRING", &["r_regionkey"], RegionGenerator::new(scale, 1, 1).iter())?,
        Source::new("nation", "n_nationkey BIGINT, n_name STRING, n_regionkey BIGINT, n_comment STRING", &["n_nationkey"], NationGenerator::new(scale, 1, 1).iter())?,
        Source::new(
            "supplier",
            "s_suppkey BIGINT, s_name STRING, s_address STRING, s_nationkey BIGINT, s_phone STRING,
             s_acctbal DECIMAL(15, 2), s_comment STRING",
            &["s_suppkey"], SupplierGenerator::new(scale, 1, 1).iter())?,
        Source::new(
            "customer",
            "c_custkey BIGINT, c_name STRING, c_address STRING, c_nationkey BIGINT, c_phone STRING,
             c_acctbal DECIMAL(15, 2), c_mktsegment STRING, c_comment STRING",
            &["c_custkey"], CustomerGenerator::new(scale, 1, 1).iter())?,
        Source::new(
            "part",
            "p_partkey BIGINT, p_name STRING, p_mfgr STRING, p_brand STRING, p_type STRING,
             p_size INT, p_container STRING, p_retailprice DECIMAL(15, 2), p_comment STRING",
            &["p_partkey"], PartGenerator::new(scale, 1, 1).iter())?,
        Source::new(
            "partsupp",
            "ps_partkey BIGINT, ps_suppkey BIGINT, ps_availqty INT, ps_supplycost DECIMAL(15, 2),
             ps_comment STRING",
            &["ps_partkey", "ps_suppkey"], PartSuppGenerator::new(scale, 1, 1).iter())?,
        Source::new(
            "orders",
            "o_orderkey BIGINT, o_custkey BIGINT, o_orderstatus STRING, o_totalprice DECIMAL(15, 2),
             o_orderdate DATE, o_orderpriority STRING, o_clerk STRING, o_shippriority INT,
             o_comment STRING",
            &["o_orderkey"], OrderGenerator::new(scale, 1, 1).iter())?,
        Source::new(
            "lineitem",
            "l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT,
             l_quantity DECIMAL(15, 2), l_extendedprice DECIMAL(15, 2), l_discount DECIMAL(15, 2),
             l_tax DECIMAL(15, 2), l_returnflag STRING, l_linestatus STRING, l_shipdate DATE,
             l_commitdate DATE, l_receiptdate DATE, l_shipinstruct STRING, l_shipmode STRING,
             l_comment STRING",
            &["l_orderkey", "l_linenumber"], LineItemGenerator::new(scale, 1, 1).iter())?,
    ])
}

impl Source {
    fn new(
        name: &'static str,
        columns: &str,
        keys: &[&str],
        rows: impl Iterator<Item: Display> + 'static,
    ) -> Result<Self> {
        let TypeKind::Row(mut fields) = format!("ROW<{columns}>").parse::<DataType>()?.kind else {
            bail!("`{columns}` is not a list of columns");
        };
        fields.iter_mut().for_each(|field| field.data_type.nullable = false);
        let schema = Schema::new(fields).with_primary_keys(keys.iter().copied());
        Ok(Self { name, schema, lines: Box::new(rows.map(|row| row.to_string())) })
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let schema = self.schema.to_arrow();
        let mut texts: Vec<_> = schema.fields().iter().map(|_| StringBuilder::new()).collect();
        for line in self.lines.by_ref().take(BATCH_ROWS) {
            texts
                .iter_mut()
                .zip(line.split('|'))
                .for_each(|(text, value)| text.append_value(value));
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = (texts.iter_mut().zip(schema.fields()))
            .map(|(text, field)| cast_with_options(&text.finish(), field.data_type(), &strict))
            .collect::<Result<_, _>>()?;
        Ok(Some(RecordBatch::try_new(schema, columns)?).filter(|batch| batch.num_rows() > 0))
    }
}
