//! Deletes S3's directory markers: the empty objects, with a slash at the end of their keys, that
//! Hadoop and web consoles store for folders. `object_store` cannot spell such a key.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3, AwsAuthorizer};
use object_store::client::{
    HttpClient, HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector,
};
use object_store::path::Path;
use object_store::signer::Signer;
use object_store::{ClientOptions, Error, Result};
use tokio::sync::OnceCell;

pub(in crate::storage) struct Markers {
    bucket: Arc<AmazonS3>,
    client: OnceCell<HttpClient>,
}

impl Markers {
    pub(super) fn of(bucket: &Arc<AmazonS3>) -> Option<Arc<Self>> {
        Some(Arc::new(Self { bucket: bucket.clone(), client: OnceCell::new() }))
    }

    pub(in crate::storage) async fn delete(&self, folder: &Path) -> Result<()> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = "DELETE".parse().map_err(failure)?;
        // Only a signed URL tells where the library sends its requests, and for which region.
        let url = self.bucket.signed_url(request.method().clone(), folder, Duration::ZERO).await?;
        let scope = url.query_pairs().find(|(name, _)| name == "X-Amz-Credential");
        let region = scope.as_ref().and_then(|(_, scope)| scope.rsplit('/').nth(2));
        let address = format!("{}/", &url[..url::Position::AfterPath]);
        *request.uri_mut() = address.parse().map_err(failure)?;
        let credential = self.bucket.credentials().get_credential().await?;
        AwsAuthorizer::new(&credential, "s3", region.unwrap_or_default())
            .authorize(&mut request, None);
        let options = ClientOptions::new().with_allow_http(url.scheme() == "http");
        let connect = || async { ReqwestConnector::default().connect(&options) };
        let client = self.client.get_or_try_init(connect).await?;
        match client.execute(request).await.map_err(failure)?.status() {
            status if status.is_success() || status == 404 => Ok(()),
            status => Err(failure(status)),
        }
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::Generic { store: "S3", source: cause.to_string().into() }
}
