//! The certificate that a service shows.

use std::path::Path;

use anyhow::{Context, ensure};
use protocol::{Digest, secret_file};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::ParsedCertificate,
};

use crate::config::Listener;

pub struct Tls {
    pub config: ServerConfig,
    /// The certificate in PEM, if clients must be given it.
    pub self_signed: Option<String>,
}

/// `None` means plain HTTP, which only loopback may use.
pub fn configure(listener: &Listener, state_dir: &Path) -> anyhow::Result<Option<Tls>> {
    if let (Some(certificate), Some(key)) = (&listener.tls_cert, &listener.tls_key) {
        return Ok(Some(Tls { config: load(certificate, key)?, self_signed: None }));
    }
    if listener.tls_name.is_empty() {
        let address = listener.listen;
        ensure!(
            address.ip().is_loopback(),
            "{address} is not loopback, so TLS is required. Give --tls-cert and --tls-key, or --tls-name"
        );
        return Ok(None);
    }
    // The same names get the same certificate, so clients still trust it after a restart.
    let names = Digest::of("TLS names", &listener.tls_name.iter().map(String::as_bytes).collect::<Vec<_>>());
    let bundle = state_dir.join(format!("tls-{names:.8}.key"));
    if !bundle.exists() {
        let made = rcgen::generate_simple_self_signed(listener.tls_name.clone()).context("invalid --tls-name")?;
        secret_file::create(&bundle, (made.cert.pem() + &made.signing_key.serialize_pem()).as_bytes())?;
    }
    let config = load(&bundle, &bundle)?;
    let both = secret_file::read(&bundle)?;
    let pem = str::from_utf8(&both)?.split_inclusive("-----END CERTIFICATE-----\n").next().unwrap_or_default();
    ensure!(!pem.contains("PRIVATE KEY"), "{} was edited. Delete it to get a new certificate", bundle.display());
    let public = state_dir.join("tls-cert.pem");
    std::fs::write(&public, pem)?;
    tracing::info!(file = %public.display(), "serving a self-signed certificate; give it to those who connect");
    Ok(Some(Tls { config, self_signed: Some(pem.into()) }))
}

fn load(certificate: &Path, key: &Path) -> anyhow::Result<ServerConfig> {
    let (chain, file) = (CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect), certificate.display());
    let chain: Vec<_> = chain.with_context(|| format!("cannot read PEM certificates from {file}"))?;
    ParsedCertificate::try_from(chain.first().with_context(|| format!("{file} holds no PEM certificate"))?)
        .with_context(|| {
            format!(
                "{file} must start with an X.509 certificate of version 3. With openssl, add \
                 -addext subjectAltName=DNS:NAME; or leave the certificate to --tls-name"
            )
        })?;
    let key =
        PrivateKeyDer::from_pem_file(key).with_context(|| format!("cannot read a PEM key from {}", key.display()))?;
    ServerConfig::builder_with_provider(protocol::tls_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("the TLS certificate and key do not go together")
}
