//! A challenge says nothing that its header did not, and what is quoted in one is read back.

#![no_main]

use std::collections::BTreeSet;

use mcp_auth::Challenge;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let challenge = Challenge::parse(text);
    let unescaped = text.replace('\\', "");
    assert!(challenge.scopes().iter().all(|scope| unescaped.contains(&scope.replace('\\', ""))));
    assert!(!challenge.is_insufficient_scope() || unescaped.contains("insufficient_scope"));

    let printable: String = text.chars().filter(|c| matches!(c, ' '..='~')).collect();
    let quoted = format!("\"{}\"", printable.replace('\\', "\\\\").replace('"', "\\\""));
    for header in [
        format!("Bearer scope={quoted}"),
        format!("bearer realm={quoted},SCOPE = {quoted}, error_description={quoted}"),
        format!("Basic realm={quoted}, error=insufficient_scope, Bearer scope={quoted}"),
    ] {
        let challenge = Challenge::parse(&header);
        let scopes: BTreeSet<_> = challenge.scopes().iter().collect();
        assert_eq!(scopes, printable.split_whitespace().collect(), "{header}");
        assert!(!challenge.is_insufficient_scope(), "{header}");
    }
});
