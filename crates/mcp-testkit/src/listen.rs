//! Sockets and HTTP.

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
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};

use crate::{Request, routes, state::State, wire::Body};

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;
type Response = http::Response<Either<Full<Bytes>, UnsyncBoxBody<Bytes, io::Error>>>;

/// Serves until it is dropped, which drops every connection.
pub(crate) async fn accept(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    for number in 0.. {
        while connections.try_join_next().is_some() {}
        let Ok((socket, _)) = listener.accept().await else {
            // Most likely there are no file descriptors left, for now.
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            continue;
        };
        let state = state.clone();
        connections.spawn(async move {
            socket.set_nodelay(true)?;
            #[cfg(feature = "tls")]
            if let Some(tls) = &state.config().tls {
                return serve(tls.acceptor.accept(socket).await?, state, number).await;
            }
            serve(socket, state, number).await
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
