//! The decoder of server-sent events.

use std::time::Duration;

use bytes::Bytes;
use mcp_transport::sse::{Decoder, Event};
use proptest::{prelude::*, test_runner::RngSeed};

fn decode<'a>(decoder: &mut Decoder, chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Event> {
    let mut events = Vec::new();
    for chunk in chunks {
        decoder.push(Bytes::copy_from_slice(chunk));
        events.extend(std::iter::from_fn(|| decoder.next_event().unwrap()));
    }
    events
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_and_line_ending_gives_the_same_events(
        sent in prop::collection::vec(("[a-z]{0,4}", "[ :a-cé世\n]{0,12}"), 0..5),
        line_end in prop::sample::select(&["\n", "\r", "\r\n"][..]),
        bom in prop::sample::select(&["", "\u{feff}"][..]),
        size in 1..40_usize,
    ) {
        let mut stream = bom.to_owned();
        for (name, data) in &sent {
            let data = data.replace('\n', "\ndata: ");
            stream += &format!("event:{name}\n: comment\ndata: {data}\nother\n\n\n");
        }
        let stream = stream.replace('\n', line_end);
        let expected = sent.into_iter().map(|(name, data)| Event { name: name.into(), data: data.into() });
        let events = decode(&mut Decoder::new(1000), stream.as_bytes().chunks(size));
        prop_assert_eq!(events, expected.collect::<Vec<_>>());
    }
}

#[test]
fn resumes_from_the_last_whole_event() {
    let mut decoder = Decoder::new(100);
    decode(
        &mut decoder,
        [&b"id: 1\nretry: 70\n\nretry: x\nretry: +5\nid: 2\ndata: cut sh"[..]].into_iter(),
    );
    assert_eq!(decoder.finish().unwrap().data, "cut sh");
    assert_eq!(decoder.last_id().unwrap(), "1");
    assert_eq!(decoder.retry(), Some(Duration::from_millis(70)));
}

#[test]
fn the_limit_is_on_one_event_however_it_is_made() {
    for piece in ["x", "data: x\n", "data\n"] {
        let mut decoder = Decoder::new(100);
        decoder.push(piece.repeat(200).into());
        assert!(decoder.next_event().is_err(), "{piece:?}");
    }
    let many = "data: x\n\n".repeat(200);
    assert_eq!(decode(&mut Decoder::new(100), [many.as_bytes()].into_iter()).len(), 200);
}
