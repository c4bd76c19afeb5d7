//! TLS under a CA that is made for one server.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::TlsAcceptor;

use crate::listen::Failure;

/// The names that the generated certificate is valid for.
const NAMES: [&str; 3] = ["127.0.0.1", "localhost", "mcp.test"];

#[derive(Clone)]
pub(crate) struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    pub(crate) ca_pem: String,
}

impl Tls {
    /// `protocol` is the one that it offers in ALPN.
    pub(crate) fn generate(protocol: &str) -> Result<Self, Failure> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "mcp-testkit CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new(NAMES.map(String::from))?.signed_by(&key, &authority)?;
        #[expect(deprecated, reason = "ring builds everywhere without CMake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        config.alpn_protocols = vec![protocol.into()];
        Ok(Self { acceptor: Arc::new(config).into(), ca_pem: authority.pem() })
    }
}
