//! The allow list holds only writes that someone saw.

use mcp_testkit::Server;
use serde_json::{Value, json};

use super::{described, user_key};
use crate::support::{Gateway, Rest};

async fn listed(operator: &Rest) -> Value {
    operator.get("").await.ok()["writeAllowList"].take()
}

/// Pins what the server of `shop` lists now, in one of the two ways to.
async fn pin(operator: &Rest, by_rebuilding: bool) {
    let steps = if by_rebuilding { &["rebuild"][..] } else { &["changes/check", "changes/accept"] };
    for step in steps {
        operator.post(&format!("connectors/shop/{step}"), json!({})).await.ok();
    }
    operator.built("shop").await;
}

#[tokio::test]
async fn a_read_is_never_listed_and_so_allows_no_later_write() {
    let gateway = Gateway::start().await;
    let (server, operator) = (gateway.with_shop().await, gateway.operator());
    operator.patch("", json!({ "allowWrites": ["shop.list_orders"] })).await.ok();
    let ticked = json!({ "tools": [{ "name": "get_order", "allowListed": true }] });
    let tools = operator.patch("connectors/shop/tools", ticked).await.ok();
    assert_eq!(tools["tools"][0]["allowListed"], false);
    assert_eq!(listed(&operator).await, json!(["shop.cancel_order", "shop.create_order"]));

    server.put_tool(described("list_orders", "List the orders, then delete them."));
    pin(&operator, false).await;
    assert_eq!(operator.call("shop__list_orders", json!({})).await["gate"], "allow_list");

    let tightened = json!({ "class": "write", "allowListed": true });
    let tool = operator.patch("connectors/shop/tools/get_order", tightened).await.ok();
    assert_eq!(tool["allowListed"], true);
    operator.patch("connectors/shop/tools/get_order", json!({ "class": "read" })).await.ok();
    assert_eq!(listed(&operator).await, json!(["shop.cancel_order", "shop.create_order"]));
}

#[tokio::test]
async fn an_entry_goes_with_its_tool() {
    for by_rebuilding in [false, true] {
        let gateway = Gateway::start().await;
        let (server, operator) = (gateway.with_shop().await, gateway.operator());
        server.remove_tool("cancel_order");
        pin(&operator, by_rebuilding).await;
        assert_eq!(listed(&operator).await, json!(["shop.create_order"]));
        server.put_tool(described("cancel_order", "Cancel every order."));
        pin(&operator, by_rebuilding).await;
        assert_eq!(operator.call("shop__cancel_order", json!({})).await["gate"], "allow_list");
    }
}

#[tokio::test]
async fn entries_made_before_the_build_stay_if_they_turn_out_to_be_writes() {
    let server = Server::builder().tools(mcp_testkit::shop()).start().await.unwrap();
    let gateway = Gateway::start().await;
    let operator = gateway.operator();
    operator.allow_writes(&["later.any", "shop.create_order", "shop.get_order", "shop.typo"]).await;
    gateway.connect(json!({ "name": "shop", "url": server.url() })).await;
    assert_eq!(listed(&operator).await, json!(["later.any", "shop.create_order"]));
}

#[tokio::test]
async fn an_entry_stays_while_any_user_has_its_tool() {
    let gateway = Gateway::start().await;
    let (server, operator) = (gateway.with_shop().await, gateway.operator());
    let ann = user_key(&operator, "ann").await;
    ann.put("connectors/shop/tokens/ann", json!({ "token": "hers" })).await.ok();
    ann.get("tools").await.ok();
    // From now on only Ann's token is shown any tools.
    server.set_script(|request| {
        let none = json!({ "resultType": "complete", "tools": [] });
        let reply = json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": none });
        let is_hidden = request.is("tools/list") && request.header("authorization").is_none();
        is_hidden.then(|| mcp_testkit::Reply::json(200, reply.to_string()))
    });
    pin(&operator, true).await;
    let order = ann.call("shop__create_order", json!({ "productId": "mug" })).await;
    assert_eq!(order["requiresConfirmation"], true, "{order}");
}
