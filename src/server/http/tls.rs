//! The server's certificate and key.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub fn acceptor(certificate_file: &Path, key_file: &Path) -> anyhow::Result<TlsAcceptor> {
    let certificate_name = certificate_file.display();
    let key_name = key_file.display();
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate_file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the TLS certificate {certificate_name}"))?;
    ensure!(!chain.is_empty(), "{certificate_name} holds no certificate in PEM form");
    let key = PrivateKeyDer::from_pem_file(key_file)
        .with_context(|| format!("cannot read a TLS key in PEM form from {key_name}"))?;
    acceptor_with(chain, key)
        .with_context(|| format!("cannot use the TLS key {key_name} with {certificate_name}"))
}

pub fn acceptor_with(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<TlsAcceptor, rustls::Error> {
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config).into())
}

/// The cryptography of every TLS connection, a client's too.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
