//! A warehouse on the MinIO server that xtask started, with a proxy in front of it.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::protocol::Warehouse;
use crate::proxy::Proxy;
use crate::session::Table;

pub(super) struct S3 {
    pub(super) proxy: Proxy,
    warehouse: Warehouse,
}

impl S3 {
    pub(super) fn start(delay: Duration) -> Result<Self> {
        let setting =
            |name| env::var(format!("PAIMON_TEST_S3_{name}")).context("xtask started no MinIO");
        let endpoint = setting("ENDPOINT")?;
        let proxy = Proxy::start(endpoint.trim_start_matches("http://").parse()?, delay)?;
        let location = format!("s3://{}/bench-{}", setting("BUCKET")?, proxy.address.port());
        let storage = [
            ("s3.endpoint".into(), endpoint),
            ("s3.access-key".into(), setting("ACCESS_KEY")?),
            ("s3.secret-key".into(), setting("SECRET_KEY")?),
            ("s3.region".into(), "us-east-1".into()),
        ];
        Ok(Self { proxy, warehouse: Warehouse { location, storage: storage.into() } })
    }

    pub(super) fn direct(&self) -> Table {
        Table::remote(self.warehouse.clone())
    }

    pub(super) fn through_proxy(&self) -> Table {
        let mut warehouse = self.warehouse.clone();
        warehouse.storage.insert("s3.endpoint".into(), format!("http://{}", self.proxy.address));
        Table::remote(warehouse)
    }
}
