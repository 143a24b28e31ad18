//! Where the gathering process listens, and how it and the others know each other.

use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore};
use serde::{Deserialize, Serialize};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::server::http::tls;

/// The version of the invitation and of the messages that follow it.
const VERSION: u32 = 1;
/// The name in the certificate. A node has many real ones, and only the certificate is trusted.
pub const SERVER_NAME: &str = "fxtail-job";

/// Whoever can read it can report to the job's page, so it is for the job's user alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    version: u32,
    /// The names and addresses to try, the most likely first.
    pub(super) hosts: Vec<String>,
    pub(super) port: u16,
    /// In PEM form. Its key is made for this job, and never leaves the gathering process.
    certificate: String,
    pub(super) secret: String,
}

impl Invitation {
    pub(super) fn new(hosts: Vec<String>, port: u16) -> anyhow::Result<(Invitation, TlsAcceptor)> {
        let made = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let acceptor = tls::acceptor_with(vec![made.cert.der().clone()], key.into())?;
        let mut random = [0u8; 32];
        getrandom::fill(&mut random).ok().context("the system gives no random bytes")?;
        let secret = random.iter().map(|byte| format!("{byte:02x}")).collect();
        let certificate = made.cert.pem();
        Ok((Invitation { version: VERSION, hosts, port, certificate, secret }, acceptor))
    }

    pub(super) fn connector(&self) -> anyhow::Result<TlsConnector> {
        ensure!(self.version == VERSION, "it is another version of fxtail");
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.certificate.as_bytes())?)?;
        let config = ClientConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Arc::new(config).into())
    }
}
