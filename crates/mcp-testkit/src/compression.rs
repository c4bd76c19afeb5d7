//! Compressed replies.

use async_compression::tokio::bufread::{BrotliEncoder, GzipEncoder};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::AsyncReadExt;

use crate::{running::once, wire::Body};

pub(crate) async fn compress(body: Body, encoding: &str) -> std::io::Result<Bytes> {
    let chunks = match body {
        Body::Whole(bytes) => once(bytes),
        Body::Chunks(chunks) => chunks,
        Body::Silence | Body::Hangup => stream::empty().boxed(),
    };
    let plain = chunks.try_collect::<Vec<_>>().await?.concat();
    let mut compressed = Vec::new();
    if encoding == "br" {
        let fastest = async_compression::Level::Fastest;
        BrotliEncoder::with_quality(&*plain, fastest).read_to_end(&mut compressed).await?;
    } else {
        GzipEncoder::new(&*plain).read_to_end(&mut compressed).await?;
    }
    Ok(compressed.into())
}
