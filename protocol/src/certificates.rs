//! Whom a client believes about a service's TLS certificate.

use std::sync::{Arc, LazyLock};

use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme,
    WantsVerifier,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, KeyProvider},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::SigningKey,
};

use crate::error::Error;

/// The cryptography of every TLS connection.
pub fn tls_provider() -> Arc<CryptoProvider> {
    Arc::new(ring_provider())
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but the pairings it protects have none either")]
fn ring_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// These clients show no certificate, so a program that has only them is spared the code that signs for one.
fn client_provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider { key_provider: &NoKeys, ..ring_provider() })
}

#[derive(Debug)]
struct NoKeys;

impl KeyProvider for NoKeys {
    fn load_private_key(&self, _: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Err(rustls::Error::General("this client shows no certificate".into()))
    }
}

fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    let builder = ClientConfig::builder_with_provider(client_provider());
    builder.with_safe_default_protocol_versions().expect("ring serves the default versions")
}

/// Trusts the system's authorities, and the public ones, which a bare container or a fresh Windows may lack.
pub fn system_tls() -> Arc<ClientConfig> {
    static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(builder().with_root_certificates(roots).with_no_client_auth())
    });
    CONFIG.clone()
}

/// Trusts only the certificates in `pem`, each as an authority or as the service's own.
pub(crate) fn pinned_tls(pem: &str) -> Result<Arc<ClientConfig>, Error> {
    let verifier = Arc::new(Pinned::new(pem)?);
    Ok(Arc::new(builder().dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()))
}

#[derive(Debug)]
struct Pinned {
    certificates: Vec<CertificateDer<'static>>,
    as_authorities: Arc<WebPkiServerVerifier>,
}

impl Pinned {
    fn new(pem: &str) -> Result<Self, Error> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let as_authorities = WebPkiServerVerifier::builder_with_provider(roots.into(), client_provider()).build();
        let empty = |_| Error::invalid("the certificate file holds no PEM certificate (-----BEGIN CERTIFICATE-----)");
        Ok(Self { certificates, as_authorities: as_authorities.map_err(empty)? })
    }
}

impl ServerCertVerifier for Pinned {
    /// `openssl req -x509` marks its certificate as an authority's and lists no names, and the rules of the web refuse
    /// both. They add nothing if the very certificate was given, so only its dates and any names that it lists count.
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // This checks the dates before all else.
        let verdict = self.as_authorities.verify_server_cert(shown, intermediates, name, ocsp_response, now);
        if !self.certificates.contains(shown) || verdict.as_ref().is_err_and(is_out_of_date) {
            return verdict;
        }
        match verify_server_name(&ParsedCertificate::try_from(shown)?, name) {
            Err(rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
                if presented.is_empty() => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.as_authorities.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.as_authorities.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.as_authorities.supported_verify_schemes()
    }
}

fn is_out_of_date(error: &rustls::Error) -> bool {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    matches!(
        error,
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. })
    )
}

/// The remedy for a fault in a certificate that giving it to the client would not mend.
pub(crate) fn remedy(error: &rustls::Error) -> Option<&'static str> {
    match error {
        _ if is_out_of_date(error) => Some("Check this machine's clock, or have its operator renew the certificate"),
        rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            Some("Use a name that the certificate lists, or have its operator add this one as a subjectAltName")
        }
        _ => None,
    }
}
