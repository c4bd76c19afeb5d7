//! Sockets, TLS and HTTP.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, Either, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

use crate::{Request, routes, state::State, wire::Body};

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Response = http::Response<Either<Full<Bytes>, UnsyncBoxBody<Bytes, io::Error>>>;

/// The names that the generated certificate is valid for.
const NAMES: [&str; 3] = ["127.0.0.1", "localhost", "mcp.test"];

/// An acceptor with a new CA, and that CA's certificate in PEM.
pub(crate) fn tls(http2: bool) -> Result<(TlsAcceptor, String), Failure> {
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
    config.alpn_protocols = vec![if http2 { "h2" } else { "http/1.1" }.into()];
    Ok((Arc::new(config).into(), authority.pem()))
}

/// Serves until it is dropped, which drops every connection.
pub(crate) async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, state: Arc<State>) {
    let mut connections = JoinSet::new();
    for number in 0.. {
        while connections.try_join_next().is_some() {}
        let Ok((socket, _)) = listener.accept().await else {
            // Most likely there are no file descriptors left, for now.
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            continue;
        };
        let (tls, state) = (tls.clone(), state.clone());
        connections.spawn(async move {
            socket.set_nodelay(true)?;
            match tls {
                Some(tls) => serve(tls.accept(socket).await?, state, number).await,
                None => serve(socket, state, number).await,
            }
        });
    }
}

async fn serve(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    state: Arc<State>,
    connection: usize,
) -> Result<(), Failure> {
    let service = service_fn(move |request| respond(state.clone(), request, connection));
    auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(socket), service).await
}

async fn respond(
    state: Arc<State>,
    request: http::Request<Incoming>,
    connection: usize,
) -> Result<Response, Failure> {
    let (http::request::Parts { method, uri, version, headers, .. }, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let reply =
        routes::handle(&state, &Request { method, uri, version, headers, body, connection }).await;
    let mut response = Response::new(match reply.body {
        Body::Whole(bytes) => Either::Left(Full::new(bytes)),
        Body::Chunks(chunks) => {
            Either::Right(StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync())
        }
        Body::Silence => std::future::pending().await,
        Body::Hangup => return Err("hanging up".into()),
    });
    (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
    Ok(response)
}
