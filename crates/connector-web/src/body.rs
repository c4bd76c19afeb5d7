//! Reading a request's body within the limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use tokio::time::timeout;

use crate::Problem;

/// Bytes in a request's body.
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// How long a request's body may take.
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// How much of a refused body is read and dropped.
const MAX_SKIPPED_BYTES: usize = 4 * MAX_BODY_BYTES;

/// The whole body, without the byte order mark that some editors put before JSON.
pub async fn read(body: Body) -> Result<Bytes, Problem> {
    let bytes = read_within(body, |_| Ok(())).await?;
    Ok(bytes.slice(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }..))
}

/// The whole body, if `reserve` agrees to each size that it is known to reach.
pub async fn read_within(
    mut body: Body,
    mut reserve: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Bytes, Problem> {
    let reserve = |bytes| match bytes {
        0..=MAX_BODY_BYTES => reserve(bytes),
        _ => {
            let detail = format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20);
            Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
        }
    };
    let Ok(gathered) = timeout(BODY_TIMEOUT, gather(&mut body, reserve)).await else {
        let detail = format!("the body took over {} s to arrive", BODY_TIMEOUT.as_secs());
        return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
    };
    // Many clients read no answer until they have sent everything, and would see only a reset.
    gathered.inspect_err(|_| drop(tokio::spawn(timeout(BODY_TIMEOUT, skip(body)))))
}

/// A body that arrives in one piece is not copied.
async fn gather(
    body: &mut Body,
    mut reserve: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Bytes, Problem> {
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    reserve(announced)?;
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|error| Problem::bad_request(format!("the body broke off: {error}")))?;
        let piece = frame.into_data().unwrap_or_default();
        reserve(whole.len() + piece.len())?;
        if whole.is_empty() {
            if body.is_end_stream() {
                return Ok(piece);
            }
            whole.reserve(announced);
        }
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

async fn skip(body: Body) {
    let mut rest = Limited::new(body, MAX_SKIPPED_BYTES);
    while let Some(Ok(_)) = rest.frame().await {}
}
