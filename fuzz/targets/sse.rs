//! However a stream is split, the decoder agrees with the HTML standard's algorithm.

#![no_main]

use std::time::Duration;

use bytes::Bytes;
use mcp_transport::sse::Decoder;

#[derive(Debug, Default, PartialEq)]
struct Reading {
    /// Each event's name and data.
    events: Vec<(String, String)>,
    last_id: String,
    retry: Option<Duration>,
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [step, limit, stream @ ..] = data else { return };
    let step = usize::from(step % 32) + 1;
    let expected = by_the_standard(stream);
    assert_eq!(decode(stream, step, stream.len()).as_ref(), Some(&expected));
    assert_eq!(decode(stream, usize::MAX, stream.len()).as_ref(), Some(&expected));

    let limited = decode(stream, step, usize::from(*limit));
    assert_eq!(limited, decode(stream, usize::MAX, usize::from(*limit)));
    assert!(limited.is_none_or(|limited| limited == expected));
});

/// `None` if the stream is refused.
fn decode(stream: &[u8], step: usize, limit: usize) -> Option<Reading> {
    let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
    let (mut decoder, mut events) = (Decoder::new(limit), Vec::new());
    for chunk in stream.chunks(step) {
        decoder.push(Bytes::copy_from_slice(chunk));
        while let Some(event) = decoder.next_event().ok()? {
            assert!(event.data.len() <= limit);
            events.push((text(&event.name), text(&event.data)));
        }
    }
    let last_id = decoder.last_id().map(text).unwrap_or_default();
    Some(Reading { events, last_id, retry: decoder.retry() })
}

/// "Interpreting an event stream", on the whole stream at once.
fn by_the_standard(stream: &[u8]) -> Reading {
    let text = String::from_utf8_lossy(stream);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut reading, mut name, mut data, mut id) = (Reading::default(), "", String::new(), "");
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                reading.last_id = id.to_owned();
                if data.pop().is_some() {
                    reading.events.push((name.to_owned(), std::mem::take(&mut data)));
                }
                name = "";
            }
            "event" => name = value,
            "data" => data.extend([value, "\n"]),
            "id" if !value.contains('\0') => id = value,
            "retry" if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                reading.retry = value.parse().ok().map(Duration::from_millis).or(reading.retry);
            }
            _ => {}
        }
    }
    reading
}
