//! How much of a query and of a tool is read.

use mcp_proto::Tool;
use serde_json::json;
use tool_search::{Segment, search};

fn finds(tool: &Tool, query: &str) -> bool {
    !search(&[&Segment::new("s", "", [tool])], query, 1, |_, _| true).is_empty()
}

fn described(description: &str) -> Tool {
    Tool { name: "t".into(), description: description.into(), ..Tool::default() }
}

/// Text whose word of this number is `zebra`.
fn zebra_at(word: usize) -> String {
    "q ".repeat(word - 1) + "zebra"
}

#[test]
fn each_part_of_a_tool_is_read_up_to_its_limit() {
    type Place = fn(String) -> Tool;
    fn with_schema(input_schema: serde_json::Value) -> Tool {
        Tool { input_schema, ..described("") }
    }
    let places: [(usize, Place); 6] = [
        (32, |name| Tool { name, ..described("") }),
        (32, |title| Tool { title: Some(title), ..described("") }),
        (1_000, |first| described(&first)),
        (1_000, |rest| described(&format!("First. {rest}"))),
        (1_000, |name| with_schema(json!({ "properties": { name: {} } }))),
        (1_000, |text| with_schema(json!({ "properties": { "p": { "description": text } } }))),
    ];
    for (place, (most, tool)) in places.into_iter().enumerate() {
        for word in [most, most + 1, most * 100] {
            assert_eq!(finds(&tool(zebra_at(word)), "zebra"), word == most, "{place}: {word}");
        }
    }
}

#[test]
fn a_query_is_read_up_to_48_words_and_corrected_in_four() {
    let tool = described("zebra");
    for word in [48, 49, 4_800] {
        assert_eq!(finds(&tool, &zebra_at(word)), word == 48);
    }
    assert!(finds(&tool, "qqqqa qqqqb qqqqc zerba"));
    assert!(!finds(&tool, "qqqqa qqqqb qqqqc qqqqd zerba"));
}

#[test]
fn a_word_over_64_bytes_is_skipped() {
    for bytes in [64, 65, 64_000] {
        let word = "z".repeat(bytes);
        let tool = described(&format!("{word} giraffe"));
        assert_eq!(finds(&tool, &word), bytes == 64);
        assert!(finds(&tool, "giraffe"));
    }
}
