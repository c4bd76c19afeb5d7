//! TLS with the platform's roots and the operator's.

use std::{io, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use rustls_platform_verifier::Verifier;
use tokio::sync::OnceCell;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{ConfigError, HttpError, Socket};
use crate::guard::{Origin, literal};

pub(super) const H2: &[u8] = b"h2";
pub(super) const HTTP1: &[u8] = b"http/1.1";

const NO_PROVIDER: &str = "rustls has no crypto provider";

#[derive(Default)]
pub(super) struct Tls {
    private_roots: Vec<CertificateDer<'static>>,
    /// Reading the platform's roots takes tens of milliseconds, so it waits for the first use.
    connector: OnceCell<TlsConnector>,
}

impl Tls {
    pub(super) fn trust(&mut self, pem: &[u8]) -> Result<(), ConfigError> {
        let invalid = |error: &dyn std::fmt::Display| ConfigError::Certificate(error.to_string());
        let known = self.private_roots.len();
        for root in CertificateDer::pem_slice_iter(pem) {
            let root = root.map_err(|error| invalid(&error))?;
            RootCertStore::empty().add(root.clone()).map_err(|error| invalid(&error))?;
            self.private_roots.push(root);
        }
        if self.private_roots.len() == known { Err(invalid(&"no certificate")) } else { Ok(()) }
    }

    pub(super) async fn connect(
        &self,
        origin: &Origin,
        protocols: &[&[u8]],
        socket: Box<dyn Socket>,
    ) -> Result<TlsStream<Box<dyn Socket>>, HttpError> {
        let handshake = async {
            let name = match literal(&origin.host) {
                Some(address) => address.into(),
                None => ServerName::try_from(origin.host.to_string()).map_err(io::Error::other)?,
            };
            let connector = self.connector.get_or_try_init(|| self.load()).await?;
            let protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
            connector.with_alpn(protocols).connect(name, socket).await
        };
        handshake.await.map_err(|error| HttpError::Tls {
            authority: origin.authority(),
            advice: advice(&error),
            cause: error.to_string(),
        })
    }

    async fn load(&self) -> io::Result<TlsConnector> {
        let roots = self.private_roots.clone();
        let config = tokio::task::spawn_blocking(|| {
            let provider = provider()?;
            let verifier = Verifier::new_with_extra_roots(roots, provider.clone())?;
            let builder = ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?;
            let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
            Ok::<_, rustls::Error>(builder.with_no_client_auth())
        });
        Ok(Arc::new(config.await?.map_err(io::Error::other)?).into())
    }
}

/// The program's own choice comes first.
fn provider() -> Result<Arc<CryptoProvider>, rustls::Error> {
    let chosen = CryptoProvider::get_default().cloned();
    #[cfg(feature = "ring")]
    #[expect(deprecated, reason = "ring builds everywhere without CMake")]
    let chosen = chosen.or_else(|| Some(rustls::crypto::ring::default_provider().into()));
    chosen.ok_or_else(|| rustls::Error::General(NO_PROVIDER.into()))
}

fn advice(error: &io::Error) -> &'static str {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        )) => "if the server uses a private CA, the operator must add that CA's certificate",
        Some(rustls::Error::InvalidCertificate(_)) => "check the server's certificate",
        Some(rustls::Error::General(cause)) if cause == NO_PROVIDER => {
            "install one, or turn on mcp-transport's feature `ring`"
        }
        Some(rustls::Error::General(_)) => "check that this system has CA certificates installed",
        _ => "check that this port speaks https",
    }
}
