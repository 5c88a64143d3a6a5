//! The metastore's exclusive lock on a table.

use async_trait::async_trait;
use futures::FutureExt;
use hive_metastore::{
    CheckLockRequest, LockComponent, LockLevel, LockRequest, LockState, LockType, UnlockRequest,
};

use super::client::Client;
use super::record::user;
use crate::catalog::Identifier;
use crate::catalog::locking::Locking;
use crate::error::Result;
use crate::storage::{Held, TableLock};

#[derive(Debug)]
pub(super) struct MetastoreLock {
    pub client: Client,
    pub locking: Locking,
    pub table: Identifier,
}

#[async_trait]
impl TableLock for MetastoreLock {
    async fn acquire(&self, branch: Option<&str>) -> Result<Held> {
        let name = self.table.on_branch(branch);
        let component = LockComponent {
            r#type: LockType::EXCLUSIVE,
            level: LockLevel::TABLE,
            dbname: name.database.clone().into(),
            tablename: Some(name.table.clone().into()),
            ..Default::default()
        };
        let request = LockRequest {
            component: vec![component],
            user: user().into(),
            hostname: std::env::var("HOSTNAME").unwrap_or_else(|_| "unknown".to_owned()).into(),
            ..Default::default()
        };
        let answer = self.client.call(|hms| async move { hms.lock(request).await }).await?;
        let (client, lockid) = (self.client.clone(), answer.lockid);
        let unlock = async move {
            client.call(|hms| async move { hms.unlock(UnlockRequest { lockid }).await }).await
        };
        // A request that is still waiting has to be withdrawn too.
        let held = Held(Some(unlock.boxed()));
        let is_granted = || async move {
            let request = CheckLockRequest { lockid, ..Default::default() };
            let answer =
                self.client.call(|hms| async move { hms.check_lock(request).await }).await?;
            Ok(answer.state == LockState::ACQUIRED)
        };
        if answer.state != LockState::ACQUIRED {
            self.locking.wait_for(&name.to_string(), is_granted).await?;
        }
        Ok(held)
    }
}
