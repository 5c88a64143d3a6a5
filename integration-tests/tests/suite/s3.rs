//! The MinIO server that `cargo xtask test` starts.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStore, ObjectStoreExt};

const REGION: &str = "us-east-1";

pub(crate) struct Warehouse {
    bucket: String,
    prefix: String,
    pub(crate) storage: BTreeMap<String, String>,
}

impl Warehouse {
    pub(crate) fn new(prefix: &str) -> Result<Self> {
        let setting = |name: &str| {
            env::var(format!("PAIMON_TEST_S3_{name}"))
                .context("this test needs MinIO: run it with `cargo xtask test`")
        };
        let storage = [
            ("s3.endpoint", setting("ENDPOINT")?),
            ("s3.access-key", setting("ACCESS_KEY")?),
            ("s3.secret-key", setting("SECRET_KEY")?),
            ("s3.region", REGION.to_owned()),
            ("s3.path.style.access", "true".to_owned()),
        ];
        let storage = storage.map(|(key, value)| (key.to_owned(), value)).into();
        Ok(Self { bucket: setting("BUCKET")?, prefix: prefix.to_owned(), storage })
    }

    pub(crate) fn url(&self) -> String {
        format!("s3://{}/{}", self.bucket, self.prefix)
    }

    /// Copies every object to a file, for Java, which has no S3 client here.
    pub(crate) fn download(&self, folder: &Path) -> Result<()> {
        let store = AmazonS3Builder::new()
            .with_endpoint(&self.storage["s3.endpoint"])
            .with_access_key_id(&self.storage["s3.access-key"])
            .with_secret_access_key(&self.storage["s3.secret-key"])
            .with_region(REGION)
            .with_bucket_name(&self.bucket)
            .with_allow_http(true)
            .build()?;
        tokio::runtime::Runtime::new()?.block_on(async {
            let mut objects = store.list(Some(&self.prefix.as_str().into()));
            while let Some(object) = objects.try_next().await? {
                let file = folder.join(&object.location.as_ref()[self.prefix.len() + 1..]);
                fs::create_dir_all(file.parent().context("no folder")?)?;
                fs::write(file, store.get(&object.location).await?.bytes().await?)?;
            }
            Ok(())
        })
    }
}
