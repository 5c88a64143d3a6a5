//! A sync from its request to its end: runs the source, and runs it again after an outage.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use paimon_core::{Catalog, Patience};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::progress::Meter;
use super::source::{Outage, is_storage_failure};
use super::{Lake, Source, SyncProgress, SyncRequest, Traits};
use crate::into_core;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);
/// How long a source may take to commit and end, once it is asked to stop.
const GRACE: Duration = Duration::from_secs(20);

/// Keeps a database of the lake in step with a source. It needs a Tokio runtime with I/O and timers.
pub struct SyncJob {
    setting: Arc<Setting>,
    source: Box<dyn Source>,
}

/// What stays the same for the whole of a run.
pub(super) struct Setting {
    pub catalog: Arc<dyn Catalog>,
    pub request: SyncRequest,
    pub traits: Traits,
    pub database: String,
    /// The name that the job's records are stored under.
    pub key: String,
    /// Tells this run's commits from another copy's.
    pub run: String,
    pub patience: Patience,
    pub meter: Mutex<Meter>,
    is_stopping: AtomicBool,
    stop: Notify,
}

fn source_of(request: &SyncRequest) -> Result<Box<dyn Source>> {
    match request.source.split_once("://").map(|(scheme, _)| scheme) {
        Some("kafka") => crate::kafka::open(request),
        _ if request.rejects.is_some() => bail!("--rejects is only for Kafka"),
        Some("postgres" | "postgresql") => crate::postgres::open(request),
        Some("mysql" | "mariadb") => crate::mysql::open(request),
        _ => bail!("the source is a URL that starts with postgres://, mysql:// or kafka://"),
    }
}

impl SyncJob {
    /// Checks the request. Neither the source nor the lake is touched yet.
    pub fn new(catalog: Arc<dyn Catalog>, request: SyncRequest) -> paimon_core::Result<Self> {
        let job = || {
            let source = source_of(&request)?;
            let traits = source.traits();
            request.check_metadata(&traits)?;
            for key in request.table_conf.keys() {
                paimon_core::check_option_key(key)?;
            }
            let database = request.database.clone().or(traits.database.clone());
            let database = database.context("name the lake's database with --database")?;
            let setting = Setting::new(catalog, request, traits, database);
            Ok(Self { setting: Arc::new(setting), source })
        };
        job().map_err(into_core)
    }

    /// The lake's database.
    pub fn database(&self) -> &str {
        &self.setting.database
    }

    /// Runs until `stop` completes, or with [`SyncRequest::once`] until it has caught up. It fails at
    /// the end if a table is stopped. `report` is called a few times a second.
    pub async fn run(
        mut self,
        stop: impl Future<Output = ()> + Send,
        mut report: impl FnMut(SyncProgress) + Send,
    ) -> paimon_core::Result<SyncProgress> {
        let setting = self.setting.clone();
        let reports = async {
            loop {
                sleep(BETWEEN_REPORTS).await;
                let progress = setting.meter.lock().read();
                report(progress);
            }
        };
        let overdue = async {
            stop.await;
            setting.is_stopping.store(true, Ordering::SeqCst);
            setting.stop.notify_waiters();
            setting.patience.end();
            sleep(GRACE).await;
        };
        tokio::select! {
            outcome = Box::pin(self.follow()) => outcome.map_err(into_core)?,
            () = overdue => tracing::warn!("the last changes are left to the next run"),
            () = reports => {}
        }
        setting.outcome().map_err(into_core)
    }

    /// Drops what the job has created at the source, and names each thing. The lake stays as it is.
    pub async fn remove(mut self) -> paimon_core::Result<Vec<String>> {
        let removed = async {
            let lake = Lake::load(self.setting.clone()).await?;
            self.source.remove(lake.job()).await
        };
        removed.await.map_err(into_core)
    }

    async fn follow(&mut self) -> Result<()> {
        let (mut pause, mut warned) = (FIRST_PAUSE, None::<Instant>);
        loop {
            let began = Instant::now();
            let Err(error) = self.attempt().await else { return Ok(()) };
            let (has_started, has_commits) = {
                let meter = self.setting.meter.lock();
                (meter.has_started, meter.has_commits)
            };
            // What has never worked may have a wrong address, and is not waited for.
            let may_pass = error.is::<Outage>() || has_commits && is_storage_failure(&error);
            if !has_started || !may_pass {
                if has_started && !has_commits {
                    self.undo().await;
                }
                return Err(error);
            }
            if warned.is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS) {
                tracing::warn!("waiting, and trying again: {error:#}");
                warned = Some(Instant::now());
            }
            pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            tokio::select! {
                biased;
                () = self.setting.stopped() => return Ok(()),
                () = sleep(pause) => pause = LONGEST_PAUSE.min(pause * 2),
            }
        }
    }

    async fn attempt(&mut self) -> Result<()> {
        let mut lake = Lake::load(self.setting.clone()).await?;
        self.source.run(&mut lake).await?;
        lake.close().await;
        Ok(())
    }

    /// A first run that has failed must not leave the source keeping its log for nobody.
    async fn undo(&mut self) {
        let undone = async {
            let lake = Lake::load(self.setting.clone()).await?;
            if lake.resume_position().is_none() {
                self.source.remove(lake.job()).await?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = undone.await {
            tracing::warn!("what was created at the source stays until --remove: {error:#}");
        }
    }
}

impl Setting {
    pub(super) fn new(
        catalog: Arc<dyn Catalog>,
        mut request: SyncRequest,
        traits: Traits,
        database: String,
    ) -> Self {
        request.metadata_of_source = traits.metadata;
        let name = request.name.as_ref().or(traits.database.as_ref());
        Self {
            database,
            key: name.map_or_else(|| "sync".into(), |name| format!("sync-{name}")),
            run: format!("{:012x}", uuid::Uuid::new_v4().as_u128() >> 80),
            patience: Patience::unlimited(),
            meter: Mutex::default(),
            is_stopping: AtomicBool::new(false),
            stop: Notify::new(),
            catalog,
            request,
            traits,
        }
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    pub(super) async fn stopped(&self) {
        let notified = self.stop.notified();
        if !self.is_stopping() {
            notified.await;
        }
    }

    /// A job's id until it has commits, which then keep it wherever the warehouse is moved.
    pub(super) fn new_job(&self) -> String {
        let place = self.catalog.location();
        let [whole, own] = [format!("{place}\n{}\n{}", self.database, self.key), place];
        format!("{:08x}{:08x}", crc32fast::hash(own.as_bytes()), crc32fast::hash(whole.as_bytes()))
    }

    fn outcome(&self) -> Result<SyncProgress> {
        let progress = self.meter.lock().read();
        let stopped =
            progress.stopped.iter().map(|(name, why)| format!("table {name} is stopped: {why}"));
        ensure!(
            progress.stopped.is_empty() || self.request.ignore_incompatible,
            Vec::from_iter(stopped).join("\n")
        );
        Ok(progress)
    }
}
