//! Who is calling, and what each caller has.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use mcp_testkit::{Outcome, Server};
use serde_json::{Value, json};

use super::{
    approve_next, assert_has,
    client::{Era, Mcp},
    connect, read_tool, shop, standing, text, waiting,
};
use crate::support::{Gateway, Rest};

const HEADER: &str = "eve-forwarded-principal";

fn principal(id: &str) -> Value {
    json!({ "principalId": id, "principalType": "user", "authenticator": "sso", "attributes": { "teams": ["a"] } })
}

fn forwarding(rest: &Rest, forwarded: &Value) -> Rest {
    rest.with_header(HEADER, &URL_SAFE_NO_PAD.encode(forwarded.to_string()))
}

async fn user_key(gateway: &Gateway, user: &str, team: &str) -> Rest {
    let new =
        json!({ "name": user, "role": "agent", "user": user, "attributes": { "team": team } });
    gateway.operator().issue(new).await
}

async fn forwarder_key(gateway: &Gateway) -> Rest {
    gateway.operator().issue(json!({ "name": "front", "role": "agent", "forwarder": true })).await
}

async fn list_orders(rest: &Rest) -> Value {
    Mcp::connect(rest, "/mcp", Era::Modern).await.run("it__list_orders", json!({})).await
}

#[tokio::test]
async fn visible_when_hides_a_connector_from_other_callers() {
    let gateway = Gateway::start().await;
    let server =
        connect(&gateway, shop(), json!({ "visibleWhen": "principal.attributes.team == 'sales'" }))
            .await;
    for outsider in [user_key(&gateway, "bob", "legal").await, gateway.key("agent").await] {
        let mcp = Mcp::connect(&outsider, "/mcp", Era::Modern).await;
        assert_has(&mcp.greeting["instructions"], "no connectors");
        assert_eq!(mcp.search("orders").await["results"], json!([]));
        assert!(Mcp::connect(&outsider, "/mcp/tools", Era::Legacy).await.tools().await.is_empty());
        assert_eq!(
            text(&list_orders(&outsider).await),
            r#"The call was refused: there is no tool "it__list_orders""#
        );
    }
    assert!(server.calls().is_empty());
    assert_eq!(
        standing(&list_orders(&user_key(&gateway, "ann", "sales").await).await)["status"],
        "completed"
    );
}

#[tokio::test]
async fn each_caller_has_its_own_headers_token_and_session() {
    let gateway = Gateway::start().await;
    let server = shop().era(mcp_testkit::Era::Legacy).bearer("shared").bearer("anns");
    let headers = json!({ "x-user": { "$expr": "principal.principalId" }, "x-tool": { "$expr": "toolName" } });
    let server = connect(&gateway, server, json!({ "token": "shared", "headers": headers })).await;
    gateway.operator().put("connectors/it/tokens/ann", json!({ "token": "anns" })).await.ok();
    for (user, token) in [("ann", "Bearer anns"), ("bob", "Bearer shared")] {
        list_orders(&user_key(&gateway, user, "sales").await.with_header("x-smuggled", "1")).await;
        let headers = server.calls().pop().unwrap().headers;
        assert_eq!(
            ["x-user", "x-tool", "authorization"].map(|name| &headers[name]),
            [user, "list_orders", token]
        );
        assert!(!headers.contains_key("x-smuggled") && !headers.contains_key(HEADER));
    }
    let calls = server.calls();
    assert_ne!(calls[0].headers["mcp-session-id"], calls[1].headers["mcp-session-id"]);
    assert_has(text(&list_orders(&gateway.key("agent").await).await), "x-user header failed");
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn a_principal_is_forwarded_in_the_wire_format() {
    let gateway = Gateway::start().await;
    let server = connect(&gateway, shop(), json!({ "forwardPrincipal": true })).await;
    let front = forwarder_key(&gateway).await;
    let last_sent = || {
        let header = server.calls().pop().unwrap().headers.remove(HEADER)?;
        serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(header).unwrap()).ok()
    };
    let (ann, bob) = (principal("ann"), principal("bob"));
    for (received, sent) in [
        (json!({ "current": ann, "initiator": bob }), json!({ "current": ann, "initiator": bob })),
        (json!({ "current": ann, "initiator": ann }), json!({ "current": ann })),
    ] {
        list_orders(&forwarding(&front, &received)).await;
        assert_eq!(last_sent(), Some(sent));
    }
    list_orders(&front).await;
    assert_eq!((server.calls().len(), last_sent()), (3, None));

    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
    for malformed in
        [json!({ "current": ann, "initiator": null }), json!({ "current": ann, "role": "owner" })]
    {
        forwarding(&front, &malformed).post("/mcp", ping.clone()).await.problem(400);
    }
    forwarding(&gateway.key("agent").await, &json!({ "current": ann }))
        .post("/mcp", ping)
        .await
        .problem(403);
}

#[tokio::test]
async fn one_gateway_forwards_its_caller_to_another() {
    let (front, back) = (Gateway::start().await, Gateway::start().await);
    let whoami = read_tool("get_user", |call| {
        Outcome::text(json!({ "user": call.argument("user") }).to_string())
    });
    let provided = json!({ "providedArguments": { "user": { "$expr": "principal.principalId" } } });
    let server = connect(&back, shop().tool(whoami), provided).await;
    for (name, key) in
        [("trusted", forwarder_key(&back).await), ("untrusted", back.key("agent").await)]
    {
        let url = format!("{}/mcp/tools", back.url);
        front
            .connect(
                json!({ "name": name, "url": url, "token": key.key, "forwardPrincipal": true }),
            )
            .await;
    }
    let ann = user_key(&front, "ann", "sales").await;
    let mcp = Mcp::connect(&ann, "/mcp", Era::Modern).await;

    let refused = mcp.run("untrusted__it__get_user", json!({})).await;
    assert_eq!(standing(&refused)["status"], "failed");
    assert_has(text(&refused), "403");
    assert!(server.calls().is_empty());

    assert_eq!(text(&mcp.run("trusted__it__get_user", json!({})).await), r#"{"user":"ann"}"#);
    assert_eq!(
        ann.call("trusted__it__get_user", json!({})).await["output"],
        json!({ "user": "ann" })
    );
    let ledger = back.operator().get("ledger?limit=1").await.ok();
    assert_eq!(
        (&ledger["entries"][0]["user"], &ledger["entries"][0]["caller"]),
        (&json!("ann"), &json!("key:front"))
    );

    // A confirmation at the first is none at the second.
    front.operator().allow_writes(&["trusted.*"]).await;
    let order = async || mcp.run("trusted__it__create_order", json!({ "productId": "mug" })).await;
    order().await;
    approve_next(&front.key("approver").await).await;
    assert_eq!(order().await["isError"], true);
    assert_eq!(waiting(&back.key("approver").await, "held").await["confirmation"]["user"], "ann");
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn a_forwarders_users_do_not_share_held_calls() {
    let gateway = Gateway::start().await;
    let server: Server = gateway.with_shop().await;
    let front = forwarder_key(&gateway).await;
    let order = async |user: &str| {
        let rest = forwarding(&front, &json!({ "current": principal(user) }));
        Mcp::connect(&rest, "/mcp", Era::Modern)
            .await
            .run("shop__create_order", json!({ "productId": "mug" }))
            .await
    };
    order("ann").await;
    approve_next(&gateway.key("approver").await).await;
    assert_eq!(standing(&order("bob").await)["requiresConfirmation"], true);
    assert!(server.calls().is_empty());
    assert_eq!(standing(&order("ann").await)["status"], "completed");
}

#[tokio::test]
async fn a_server_that_wants_a_sign_in_is_one_tool_that_gives_the_link() {
    let gateway = Gateway::start().await;
    let server = shop().bearer("unknown").start().await.unwrap();
    gateway.connect(json!({ "name": "it", "url": server.url(), "auth": {} })).await;
    let mcp =
        Mcp::connect(&user_key(&gateway, "ann", "sales").await, "/mcp/tools", Era::Legacy).await;
    assert_eq!(mcp.tool_names().await, ["it"]);
    let asked = mcp.run("it", json!({})).await;
    assert_eq!(standing(&asked)["status"], "signInRequired", "{asked}");
    assert_has(
        text(&asked),
        &format!("open {} and sign in", standing(&asked)["url"].as_str().unwrap()),
    );
}
