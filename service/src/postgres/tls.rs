//! Whom to believe about Postgres's certificate.

use std::{io, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::server::{Authorities, Server, SslMode};

/// Reads the files anew, so that a renewed certificate needs no restart.
pub fn configure(server: &Server) -> anyhow::Result<ClientConfig> {
    let provider = protocol::tls_provider();
    let listed = match &server.authorities {
        Authorities::Unchecked => None,
        Authorities::System => Some(rustls_native_certs::load_native_certs().certs),
        Authorities::File(file) => Some(read_pem(file, "sslrootcert")?),
    };
    let mut verifier =
        Verifier { chain: None, listed: Vec::new(), checks_name: server.ssl_mode == SslMode::VerifyFull };
    if let Some(listed) = listed {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(listed.iter().cloned());
        let revocations = server.revocations.as_deref().map(|file| read_pem(file, "sslcrl")).transpose()?;
        let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .with_crls(revocations.unwrap_or_default())
            .enforce_revocation_expiration();
        verifier.chain = Some(chain.build().context("sslrootcert and sslcrl give no usable authority")?);
        verifier.listed = listed;
    }
    let config = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let config = config.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = &server.client_certificate else { return Ok(config.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_file(key).context("sslkey must name a PEM key without a password")?;
    let own = CertifiedKey::new(read_pem(certificate, "sslcert")?, provider.key_provider.load_private_key(key)?);
    Ok(config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))))
}

fn read_pem<T: PemObject>(file: &Path, key: &str) -> anyhow::Result<Vec<T>> {
    let items = T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let items = items.with_context(|| format!("cannot read {}, the file of {key}", file.display()))?;
    ensure!(!items.is_empty(), "{} is no PEM file of the kind that {key} names", file.display());
    Ok(items)
}

/// A failed handshake, with its remedy.
pub fn explain(cause: &io::Error, host: &str) -> String {
    let reissue = format!(
        "Issue it again as version 3, by giving `openssl x509 -req` an -extfile with subjectAltName={}:{host}",
        if host.parse::<std::net::IpAddr>().is_ok() { "IP" } else { "DNS" }
    );
    match cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        Some(error) if is_named(error, "UnsupportedCertVersion") => {
            format!("its certificate is of X.509 version 1, which cannot be verified. {reissue}")
        }
        Some(error) if is_wrong_name(error) => {
            format!("its certificate does not list {host} among its alternative names. Correct the host. Or: {reissue}")
        }
        Some(Error::InvalidCertificate(_)) => {
            format!("{cause}. Check that sslrootcert names the authority of its certificate, and that this is in force")
        }
        _ => format!("no secure connection: {cause}"),
    }
}

/// rustls passes some of its verifier's errors on without a type of its own.
fn is_named(error: &Error, name: &str) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(cause)) if cause.to_string() == name)
}

fn is_wrong_name(error: &Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
}

#[derive(Debug)]
struct Verifier {
    /// Without it the connection is encrypted, to whoever answers.
    chain: Option<Arc<WebPkiServerVerifier>>,
    listed: Vec<CertificateDer<'static>>,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        let verified = match chain.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // A self-signed certificate is its own authority. Its dates are checked before this error arises.
            Err(error) if is_named(&error, "CaUsedAsEndEntity") && self.listed.contains(shown) => {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name)
            }
            verified => verified.map(drop),
        };
        match verified {
            // The name is checked last.
            Err(error) if self.checks_name || !is_wrong_name(&error) => Err(error),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let unchecked = Ok(HandshakeSignatureValid::assertion());
        self.chain.as_ref().map_or(unchecked, |chain| chain.verify_tls12_signature(message, shown, signature))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let unchecked = Ok(HandshakeSignatureValid::assertion());
        self.chain.as_ref().map_or(unchecked, |chain| chain.verify_tls13_signature(message, shown, signature))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        protocol::tls_provider().signature_verification_algorithms.supported_schemes()
    }
}
