//! The resources and prompts that the suite's scenarios ask for.

use mcp_proto::RpcError;
use mcp_testkit::Builder;
use serde_json::{Value, json};

use super::tools::question;

const PROMPTS: [&str; 5] = [
    "test_simple_prompt",
    "test_prompt_with_arguments",
    "test_prompt_with_embedded_resource",
    "test_prompt_with_image",
    "test_input_required_result_prompt",
];

pub(super) fn add(server: Builder) -> Builder {
    let resources = ["test://static-text", "test://static-binary", "test://watched-resource"]
        .map(|uri| json!({ "uri": uri, "name": uri, "description": "A resource." }));
    let template = json!({ "uriTemplate": "test://template/{id}/data", "name": "Data" });
    let prompts = PROMPTS.map(|name| json!({ "name": name, "description": "A prompt." }));
    server
        .capabilities(json!({
            "tools": { "listChanged": true },
            "resources": { "listChanged": true, "subscribe": true },
            "prompts": { "listChanged": true },
            "completions": {},
        }))
        .method("resources/list", move |_| Ok(json!({ "resources": resources })))
        .method("resources/templates/list", move |_| Ok(json!({ "resourceTemplates": [template] })))
        .method("resources/read", read)
        .method("prompts/list", move |_| Ok(json!({ "prompts": prompts })))
        .method("prompts/get", |params| Ok(prompt(params)))
        .method("completion/complete", |_| Ok(json!({ "completion": { "values": ["tested"] } })))
}

fn read(params: &Value) -> Result<Value, RpcError> {
    let uri = params["uri"].as_str().unwrap();
    let content = match uri {
        "test://static-binary" => json!({ "uri": uri, "mimeType": "image/png", "blob": "AA==" }),
        "test://static-text" | "test://template/123/data" => {
            json!({ "uri": uri, "mimeType": "text/plain", "text": format!("The text of {uri}") })
        }
        _ => {
            let data = json!({ "uri": uri });
            return Err(RpcError { data, ..RpcError::new(RpcError::INVALID_PARAMS, "Not found") });
        }
    };
    Ok(json!({ "contents": [content] }))
}

fn prompt(params: &Value) -> Value {
    let arguments = &params["arguments"];
    let content = match params["name"].as_str().unwrap() {
        "test_prompt_with_image" => {
            json!({ "type": "image", "data": "AA==", "mimeType": "image/png" })
        }
        "test_prompt_with_embedded_resource" => {
            json!({ "type": "resource", "resource": { "uri": arguments["resourceUri"], "text": "A file." } })
        }
        "test_input_required_result_prompt" if params["inputResponses"]["context"].is_null() => {
            let asked = json!({ "method": "elicitation/create", "params": question(&json!({})) });
            return json!({ "resultType": "input_required", "inputRequests": { "context": asked } });
        }
        _ => json!({ "type": "text", "text": format!("A prompt with {arguments}") }),
    };
    json!({ "messages": [{ "role": "user", "content": content }] })
}
