//! The model client, against a loopback endpoint that speaks each API's documented format.

mod mock;

use std::{sync::Arc, time::Duration};

use classifier::{Class, WithModel, classify};
use connector_adapters::{
    ModelApi::{self, Anthropic, OpenAi},
    ModelClient, ModelError, ModelSettings,
};
use mcp_proto::Tool;
use mcp_transport::{Guard, HttpClient, HttpError};
use mock::*;
use serde_json::json;
use write_gate::Judge;

async fn ask(client: ModelClient) -> Result<String, ModelError> {
    client.reply("Be brief.", "Hello", Duration::from_secs(60)).await
}

#[tokio::test]
async fn speaks_chat_completions() {
    let mock = Mock::start([chat_completion("Hi", "stop")]).await;
    assert_eq!(ask(mock.client(OpenAi)).await.unwrap(), "Hi");
    let request = &mock.received.lock()[0];
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Hello" }]);
    assert_eq!(request.body, json!({ "model": "small", "messages": messages }));
}

#[tokio::test]
async fn speaks_messages() {
    let mock = Mock::start([message("Hi", "end_turn")]).await;
    assert_eq!(ask(mock.client(Anthropic)).await.unwrap(), "Hi");
    let request = &mock.received.lock()[0];
    assert_eq!(request.headers["x-api-key"], KEY);
    assert_eq!(request.headers["anthropic-version"], "2023-06-01");
    let messages = json!([{ "role": "user", "content": "Hello" }]);
    let expected = json!({ "model": "small", "max_tokens": 4096, "system": "Be brief.", "messages": messages });
    assert_eq!(request.body, expected);
}

#[tokio::test]
async fn takes_a_base_url_or_the_whole_endpoint() {
    for (api, given, reached) in [
        (OpenAi, "", "/v1/chat/completions"),
        (OpenAi, "/v1/", "/v1/chat/completions"),
        (OpenAi, "/beta/openai", "/beta/openai/chat/completions"),
        (OpenAi, "/d/chat/completions?api-version=1", "/d/chat/completions?api-version=1"),
        (Anthropic, "/", "/v1/messages"),
        (Anthropic, "/v1", "/v1/messages"),
        (Anthropic, "/proxy/v1/messages", "/proxy/v1/messages"),
    ] {
        let reply =
            if api == OpenAi { chat_completion("", "stop") } else { message("", "end_turn") };
        let mock = Mock::start([reply]).await;
        let url = format!("{}{given}", mock.url);
        ask(client(ModelSettings { url, ..mock.settings(api) })).await.unwrap();
        assert_eq!(mock.received.lock()[0].uri, reached);
    }
}

#[tokio::test]
async fn a_key_is_trimmed_and_an_empty_one_is_none() {
    for (key, sent) in [("abc\r\n", Some("Bearer abc")), ("", None)] {
        let mock = Mock::start([chat_completion("Hi", "stop")]).await;
        ask(client(ModelSettings { key: Some(key.into()), ..mock.settings(OpenAi) }))
            .await
            .unwrap();
        let headers = &mock.received.lock()[0].headers;
        assert_eq!(headers.get("authorization").map(|value| value.to_str().unwrap()), sent);
    }
}

#[tokio::test]
async fn reasoning_is_not_part_of_the_reply() {
    let mock = Mock::start([chat_completion("<think>ALLOW?</think>\n\nASK", "stop")]).await;
    assert_eq!(Judge::complete(&mock.client(OpenAi), "", "").await.unwrap(), "ASK");
}

#[tokio::test]
async fn rate_limits_and_overload_are_retried() {
    let mock = Mock::start([
        respond(
            429,
            &[("retry-after-ms", "5"), ("retry-after", "3600")],
            openai_error("rate_limit_exceeded", "Slow"),
        ),
        respond(503, &[], json!(null)),
        chat_completion("Hi", "stop"),
    ])
    .await;
    assert_eq!(ask(mock.client(OpenAi)).await.unwrap(), "Hi");

    let mock = Mock::start([
        respond(429, &[("retry-after", "0")], anthropic_error("rate_limit_error", "Slow")),
        respond(529, &[("retry-after", "0")], anthropic_error("overloaded_error", "Overloaded")),
        message("Hi", "end_turn"),
    ])
    .await;
    assert_eq!(ask(mock.client(Anthropic)).await.unwrap(), "Hi");
}

#[tokio::test]
async fn retries_end() {
    let limited =
        |_| respond(429, &[("retry-after", "0")], anthropic_error("rate_limit_error", "Slow"));
    let mock = Mock::start((0..9).map(limited)).await;
    let error = ask(mock.client(Anthropic)).await.unwrap_err();
    assert_eq!(error.to_string(), "the model's endpoint answered 429 Too Many Requests: Slow");
    assert_eq!(mock.requests(), 4);
}

#[tokio::test]
async fn what_waiting_cannot_mend_fails_at_once_with_its_cause() {
    let limited = || openai_error("rate_limit_exceeded", "Slow");
    let cases: [(ModelApi, _, &str); 14] = [
        (OpenAi, respond(429, &[], openai_error("insufficient_quota", "No credit")), "No credit"),
        (OpenAi, respond(429, &[("retry-after", "3600")], limited()), "Slow"),
        (
            OpenAi,
            respond(429, &[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")], limited()),
            "Slow",
        ),
        (
            OpenAi,
            respond(500, &[("x-should-retry", "false")], json!({ "error": "Broken" })),
            "Broken",
        ),
        (
            OpenAi,
            respond(401, &[], openai_error("invalid_api_key", "Bad: test-***1234")),
            "model's key",
        ),
        (OpenAi, respond(403, &[], openai_error("forbidden", &format!("Not {KEY}"))), "Not [key]"),
        (OpenAi, respond(307, &[("location", "/elsewhere")], json!(null)), "307"),
        (OpenAi, chat_completion("ALLOW", "length"), "did not finish its reply (length)"),
        (OpenAi, chat_completion(json!(null), "content_filter"), "(content_filter)"),
        (OpenAi, message("Hi", "end_turn"), "not one of the OpenAI API"),
        (
            Anthropic,
            respond(404, &[], anthropic_error("not_found_error", "model: small")),
            "model: small",
        ),
        (Anthropic, message("ALLOW", "max_tokens"), "(max_tokens)"),
        (Anthropic, message("", "refusal"), "(refusal)"),
        (Anthropic, chat_completion("Hi", "stop"), "not one of the Anthropic API"),
    ];
    for (api, response, cause) in cases {
        let mock = Mock::start([response]).await;
        let error = ask(mock.client(api)).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("1234"), "{error}");
        assert_eq!(mock.requests(), 1, "{error}");
    }
}

#[tokio::test]
async fn a_silent_endpoint_times_out() {
    let mock = Mock::start([]).await;
    let error = mock.client(OpenAi).reply("", "", Duration::from_millis(50)).await.unwrap_err();
    assert!(matches!(error, ModelError::Http(HttpError::Timeout(_))), "{error}");
}

#[tokio::test]
async fn a_classification_and_a_judgement_each_have_their_time() {
    const SOON: Duration = Duration::from_secs(5);
    let mock = Mock::start([]).await;
    let client = mock.client(OpenAi);
    let skip = async |seconds| {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(seconds)).await;
        tokio::time::resume();
    };
    let mut classifying = classifier::Completion::complete(&client, "", "");
    let mut judging = Judge::complete(&client, "", "");
    tokio::select! {
        _ = &mut classifying => panic!("no time has passed"),
        _ = &mut judging => panic!("no time has passed"),
        () = mcp_testkit::eventually(|| mock.requests() == 2) => skip(20).await,
    }
    assert!(tokio::time::timeout(SOON, judging).await.unwrap().is_err());
    tokio::select! {
        biased;
        _ = &mut classifying => panic!("it has time left"),
        () = skip(60) => skip(40).await,
    }
    assert!(tokio::time::timeout(SOON, classifying).await.unwrap().is_err());
}

#[tokio::test]
async fn a_reply_has_a_size() {
    let sized = |bytes| chat_completion("x".repeat(bytes), "stop");
    let mock = Mock::start([sized((1 << 20) - 1_000), sized(8 << 20)]).await;
    assert_eq!(ask(mock.client(OpenAi)).await.unwrap().len(), (1 << 20) - 1_000);
    let error = ask(mock.client(OpenAi)).await.unwrap_err();
    assert!(matches!(error, ModelError::Http(HttpError::TooLarge(_))), "{error}");
}

#[tokio::test]
async fn the_guard_covers_it_and_its_key_is_never_printed() {
    let mock = Mock::start([]).await;
    let guarded = ModelClient::new(HttpClient::new(Guard::new([])), mock.settings(OpenAi));
    assert!(matches!(guarded, Err(ModelError::Url(_))));
    assert!(!format!("{:?}", mock.client(Anthropic)).contains(KEY));
}

#[tokio::test]
async fn it_settles_a_tool_that_cannot_be_read_offline() {
    let verdicts = r#"{"verdicts":[{"id":1,"evidence":"Geeft het weer","class":"read"}]}"#;
    let mock = Mock::start([message(verdicts, "end_turn")]).await;
    let classifier = WithModel::new(Arc::new(mock.client(Anthropic)));
    let description = "Geeft het weer voor een stad.".into();
    let tools = [Tool { name: "weer".into(), description, ..Tool::default() }];
    assert_eq!(classify(&classifier::Offline, &tools).await[0].class, Class::Unclassified);
    assert_eq!(classify(&classifier, &tools).await[0].class, Class::Read);
}
