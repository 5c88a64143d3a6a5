//! Opens a connection: the socket, TLS, the password, and the session's settings.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use rustls::crypto::ring::cipher_suite::{TLS13_AES_128_GCM_SHA256, TLS13_AES_256_GCM_SHA384};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::address::Address;
use super::connection::Connection;
use crate::sync::outage;

/// Values must be spelled one way, and no row may be hidden, whatever the server's defaults are.
const SETTINGS: [(&str, &str); 16] = [
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("search_path", "pg_catalog"),
    ("row_security", "off"),
    ("jit", "off"),
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_read_only", "off"),
    ("statement_timeout", "0"),
    ("lock_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    // So that the server soon frees the locks of a client whose machine has gone.
    ("tcp_keepalives_idle", "30"),
    ("tcp_keepalives_interval", "5"),
];
/// Older servers lack these.
const LATER_SETTINGS: &str = "SELECT set_config(name, '0', false) FROM pg_settings \
                              WHERE name IN ('idle_session_timeout', 'transaction_timeout')";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Statements,
    Replication,
}

impl Address {
    pub(super) async fn connect(&self, purpose: Purpose) -> Result<Connection> {
        let mut failure = None;
        for uses_tls in self.tries {
            match tokio::time::timeout(self.timeout, self.try_once(*uses_tls, purpose)).await {
                Ok(Ok(Some(connection))) => return Ok(connection),
                Ok(Ok(None)) => {}
                Ok(Err(error)) => failure = failure.or(Some(error)),
                Err(_) => {
                    failure = Some(outage(anyhow!("it does not answer")));
                    break;
                }
            }
        }
        let failure = failure.unwrap_or_else(|| anyhow!("it has no TLS, which sslmode asks for"));
        Err(failure.context(format!("cannot connect to {}:{}", self.host, self.port)))
    }

    /// `None` if the server has no TLS.
    async fn try_once(&self, uses_tls: bool, purpose: Purpose) -> Result<Option<Connection>> {
        let Some((mut connection, binding)) = self.open(uses_tls).await? else { return Ok(None) };
        let own = [
            ("user", &*self.user),
            ("database", &self.database),
            ("application_name", &self.application),
        ];
        let options = self.options.as_deref().map(|options| ("options", options));
        let replication = (purpose == Purpose::Replication).then_some(("replication", "database"));
        let parameters = own.into_iter().chain(options).chain(replication).chain(SETTINGS);
        connection.send(|output| frontend::startup_message(parameters, output)).await?;
        self.log_in(&mut connection, binding).await?;
        connection.read_until(|tag, _| Ok((tag == b'Z').then_some(()))).await?;
        connection.run(LATER_SETTINGS).await?;
        Ok(Some(connection))
    }

    /// With the hash of the server's certificate.
    async fn open(&self, uses_tls: bool) -> Result<Option<(Connection, Option<Vec<u8>>)>> {
        #[cfg(unix)]
        if self.host.starts_with('/') {
            let path = format!("{}/.s.PGSQL.{}", self.host, self.port);
            let socket = tokio::net::UnixStream::connect(path).await.map_err(outage)?;
            return Ok(Some((Connection::over(Box::new(socket)), None)));
        }
        let host = self.host_address.as_ref().unwrap_or(&self.host).as_str();
        let mut socket = TcpStream::connect((host, self.port)).await.map_err(outage)?;
        socket.set_nodelay(true).map_err(outage)?;
        if !uses_tls {
            return Ok(Some((Connection::over(Box::new(socket)), None)));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request).await.map_err(outage)?;
        match socket.read_u8().await.map_err(outage)? {
            b'S' => {}
            b'N' => return Ok(None),
            _ => return Err(outage(anyhow!("it does not answer as PostgreSQL does"))),
        }
        let name =
            ServerName::try_from(self.host.clone()).context("TLS cannot take this host's name")?;
        let connector = tokio_rustls::TlsConnector::from(self.tls.config()?);
        let socket = connector.connect(name, socket).await.map_err(outage)?;
        let binding =
            socket.get_ref().1.peer_certificates().and_then(|all| end_point(all.first()?));
        Ok(Some((Connection::over(Box::new(socket)), binding)))
    }

    async fn log_in(&self, connection: &mut Connection, binding: Option<Vec<u8>>) -> Result<()> {
        const UNBOUND: &str = "channel_binding=require needs TLS and a SCRAM password";
        let mut scram = None;
        let mut is_proven = false;
        loop {
            let request = connection.read_until(|tag, mut fields| {
                Ok(if tag == b'R' { Some((fields.int()?, fields.0.to_vec())) } else { None })
            });
            match request.await? {
                (0, _) => {
                    ensure!(is_proven || !self.binds_channel, UNBOUND);
                    ensure!(
                        is_proven || scram.is_none(),
                        "it has not proven that it knows the password"
                    );
                    return Ok(());
                }
                (3 | 5, _) if self.binds_channel => bail!(UNBOUND),
                (method @ (3 | 5), salt) => {
                    let mut password = self.password()?;
                    if let (5, Ok(salt)) = (method, salt.try_into()) {
                        password = md5_hash(self.user.as_bytes(), password.as_bytes(), salt);
                    }
                    connection
                        .send(|output| frontend::password_message(password.as_bytes(), output))
                        .await?;
                }
                (10, _) => {
                    let (mechanism, binding) = match self.binds_channel {
                        true => {
                            let hash = binding.clone().context(UNBOUND)?;
                            (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
                        }
                        false => (SCRAM_SHA_256, ChannelBinding::unsupported()),
                    };
                    let scram =
                        scram.insert(ScramSha256::new(self.password()?.as_bytes(), binding));
                    connection
                        .send(|output| {
                            frontend::sasl_initial_response(mechanism, scram.message(), output)
                        })
                        .await?;
                }
                (11, challenge) if let Some(scram) = &mut scram => {
                    scram.update(&challenge)?;
                    connection
                        .send(|output| frontend::sasl_response(scram.message(), output))
                        .await?;
                }
                (12, proof) if let Some(scram) = &mut scram => {
                    scram.finish(&proof)?;
                    is_proven = true;
                }
                _ => bail!(
                    "it asks for a login by GSSAPI or SSPI; only passwords and certificates work"
                ),
            }
        }
    }
}

/// The hash of a certificate by the function of its own signature, or else by SHA-256.
fn end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    const RSA_SHA_384: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0c";
    const ECDSA_SHA_384: &[u8] = b"\x2a\x86\x48\xce\x3d\x04\x03\x03";
    let has = |algorithm| memchr::memmem::find(certificate, algorithm).is_some();
    let suite = match has(RSA_SHA_384) || has(ECDSA_SHA_384) {
        true => TLS13_AES_256_GCM_SHA384,
        false => TLS13_AES_128_GCM_SHA256,
    };
    Some(suite.tls13()?.common.hash_provider.hash(certificate).as_ref().to_vec())
}
