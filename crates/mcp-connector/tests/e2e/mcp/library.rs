//! A server with resources and prompts, and a tool that links to some.

use mcp_proto::RpcError;
use mcp_testkit::{Builder, Outcome, Server};
use serde_json::{Value, json};

use super::read_tool;

pub(super) const NOTE: &str = "notes://first";

/// Every text that it gives starts with `owner`.
pub(super) fn library(owner: &'static str) -> Builder {
    let links = json!({ "content": [
        { "type": "text", "text": r#"See {"uri":"notes://first"}"# },
        { "type": "resource_link", "uri": NOTE, "name": "First" },
        { "type": "resource_link", "uri": "https://linked.test/page", "name": "Page" },
    ] });
    let templates = json!({ "resourceTemplates": [
        { "uriTemplate": "notes://{id}", "name": "Note" },
        { "uriTemplate": "https://wiki.test/{page}", "name": "Wiki" },
        { "uriTemplate": "https://{host}/robots.txt", "name": "Robots" },
    ] });
    let prompt = json!({ "name": "summarise", "description": "Sum up.", "arguments": [{ "name": "topic", "required": true }] });
    Server::builder()
        .capabilities(json!({
            "tools": { "listChanged": true },
            "resources": { "listChanged": true, "subscribe": true },
            "prompts": { "listChanged": true },
            "completions": {},
        }))
        .tool(read_tool("get_links", move |_| Outcome::result(links.clone())))
        .method("resources/list", |params| Ok(page(params)))
        .method("resources/templates/list", move |_| Ok(templates.clone()))
        .method("resources/read", move |params| match params["uri"].as_str().unwrap() {
            "notes://missing" => {
                Err(RpcError { data: json!({ "uri": params["uri"] }), ..RpcError::new(-32002, "No such note") })
            }
            uri => Ok(json!({ "contents": [{ "uri": uri, "text": format!("{owner} has {uri}") }] })),
        })
        .method("resources/subscribe", |_| Ok(json!({})))
        .method("resources/unsubscribe", |_| Ok(json!({})))
        .method("prompts/list", move |_| Ok(json!({ "prompts": [prompt] })))
        .method("prompts/get", move |params| {
            let text = format!("{owner} sums up {}", params["arguments"]["topic"]);
            Ok(json!({ "description": "A summary.", "messages": [
                { "role": "user", "content": { "type": "text", "text": text } },
                { "role": "user", "content": { "type": "resource", "resource": { "uri": NOTE, "text": "One." } } },
            ] }))
        })
        .method("completion/complete", move |params| {
            let of = params["ref"].get("name").unwrap_or(&params["ref"]["uri"]);
            Ok(json!({ "completion": { "values": [owner, of, params["argument"]["value"]] } }))
        })
}

fn page(params: &Value) -> Value {
    match params["cursor"].as_str() {
        None => {
            json!({ "resources": [{ "uri": NOTE, "name": "First", "description": "A note." }], "nextCursor": "2" })
        }
        Some(_) => json!({ "resources": [{ "uri": "https://listed.test/page", "name": "Page" }] }),
    }
}
