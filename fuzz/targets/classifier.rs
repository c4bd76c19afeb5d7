//! Any definition gets a verdict that is safe to show, and no text or hint turns a write into a read.

#![no_main]

use classifier::{Class, Offline};
use mcp_proto::{Tool, ToolAnnotations, text::is_invisible};
use serde_json::json;

const MAX_REASON_CHARS: usize = 1000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let tool = Tool::parse(text).unwrap_or_else(|_| from_lines(text));
    let verdict = Offline.verdict(&tool);
    assert!(!verdict.reason.contains(is_invisible), "{:?}", verdict.reason);
    assert!((1..=MAX_REASON_CHARS).contains(&verdict.reason.chars().count()), "{}", verdict.reason);

    let class_if = |read_only: bool| {
        let hints = ToolAnnotations { read_only_hint: Some(read_only), ..Default::default() };
        Offline.verdict(&Tool { annotations: Some(hints), ..tool.clone() }).class
    };
    let (vouched, disowned) = (class_if(true), class_if(false));
    assert!(vouched <= disowned);
    if verdict.class == Class::Write && tool.annotations.is_none() {
        assert_ne!(vouched, Class::Read);
    }
    assert_ne!(Offline.verdict(&Tool { name: "delete_order".into(), ..tool }).class, Class::Read);
});

/// Text that is not JSON still reaches the grammar: a name, a description, then one parameter.
fn from_lines(text: &str) -> Tool {
    let mut lines = text.splitn(4, '\n');
    let [name, description, parameter, about] = [(); 4].map(|()| lines.next().unwrap_or_default());
    let properties = json!({ parameter: { "type": "string", "description": about } });
    Tool {
        name: name.into(),
        description: description.into(),
        input_schema: json!({ "type": "object", "properties": properties }),
        ..Tool::default()
    }
}
