//! Prefixing a list's URIs changes nothing else, and no URI that a URL parser would fetch is missed.

#![no_main]

use mcp_proto::{Query, Raw, method, uri};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if url::Url::parse(text)
        .is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "ws" | "ftp"))
    {
        assert!(uri::names_host(text));
    }
    let Ok(json) = Raw::parse(text) else { return };
    if let Some(prefixed) = uri::prefix_all(json, || "x/".into()) {
        let after = Raw::parse(prefixed.raw().get()).expect("it is still JSON");
        let (old, new) = (uri::in_list(json), uri::in_list(after));
        assert_eq!(after.get().len(), json.get().len() + 2 * old.len());
        let expected = old.iter().map(|uri| uri.text().map(|uri| format!("x/{uri}")));
        assert!(expected.eq(new.iter().map(|uri| uri.text().map(String::from))));
    }
    for method in
        [method::READ_RESOURCE, method::GET_PROMPT, method::COMPLETE, method::LIST_PROMPTS]
    {
        if let Ok(Some(query)) = Query::parse(method, &json.object().unwrap_or_default()) {
            assert_eq!(query.method(), method);
            Raw::parse(&query.params().to_string()).expect("its parameters are JSON");
        }
    }
});
