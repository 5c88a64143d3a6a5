//! A MinIO server on loopback that lives as long as its handle.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::tools;
use crate::workspace::Workspace;

const BUCKET: &str = "warehouse";
const ACCESS_KEY: &str = "paimon-test";
const SECRET_KEY: &str = "paimon-test-secret";
const START_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Minio {
    server: Child,
    address: SocketAddr,
    folder: PathBuf,
}

impl Minio {
    pub(crate) fn start(workspace: &Workspace) -> Result<Self> {
        let program = tools::minio(workspace)?;
        // Both are held until both are chosen, so that they differ.
        let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (address, console) = {
            let (api, console) = (free()?, free()?);
            (api.local_addr()?, console.local_addr()?)
        };
        let folder = std::env::temp_dir().join(format!("paimon-minio-{}", address.port()));
        // A folder that exists before the server starts is a bucket.
        fs::create_dir_all(folder.join("data").join(BUCKET))?;
        let log = File::create(folder.join("log"))?;
        let server = Command::new(&program)
            .args(["server", "data", "--quiet", "--certs-dir", "certs"])
            .args(["--address", &address.to_string(), "--console-address", &console.to_string()])
            .current_dir(&folder)
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
            .envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|k| (k, "off")))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let mut minio = Self { server, address, folder };
        minio.wait_until_ready()?;
        Ok(minio)
    }

    /// The variables through which tests reach the server.
    pub(crate) fn environment(&self) -> [(&'static str, String); 4] {
        [
            ("PAIMON_TEST_S3_ENDPOINT", format!("http://{}", self.address)),
            ("PAIMON_TEST_S3_BUCKET", BUCKET.to_owned()),
            ("PAIMON_TEST_S3_ACCESS_KEY", ACCESS_KEY.to_owned()),
            ("PAIMON_TEST_S3_SECRET_KEY", SECRET_KEY.to_owned()),
        ]
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !self.is_ready().unwrap_or(false) {
            if self.server.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("MinIO did not start:\n{}", fs::read_to_string(self.folder.join("log"))?);
            }
            thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn is_ready(&self) -> Result<bool> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        write!(stream, "GET /minio/health/cluster HTTP/1.0\r\nHost: {}\r\n\r\n", self.address)?;
        let mut status = String::new();
        BufReader::new(stream).read_line(&mut status)?;
        Ok(status.contains(" 200 "))
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        // Failing to tidy up must not hide the tests' outcome.
        let _ = self.server.kill();
        let _ = self.server.wait();
        let _ = fs::remove_dir_all(&self.folder);
    }
}
