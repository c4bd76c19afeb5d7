//! A sample server's tools.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Call, Outcome, TestTool};

/// Each product's id, name and price in cents.
const PRODUCTS: [(&str, &str, u64); 4] = [
    ("beans", "Coffee beans, 1 kg", 2400),
    ("grinder", "Hand grinder", 5900),
    ("kettle", "Gooseneck kettle", 4500),
    ("mug", "Stoneware mug", 1400),
];
const MAX_QUANTITY: u64 = 100;
const MAX_ORDERS: usize = 10_000;

#[derive(Default)]
struct Shop {
    orders: Vec<Value>,
}

type Action = fn(&mut Shop, &Call) -> Result<Value, String>;

/// The tools of a small shop with no orders yet.
///
/// The reads are `list_products`, `list_orders` and `get_order {orderId}`. The writes are
/// `create_order {productId, quantity}` and `cancel_order {orderId}`.
pub fn shop() -> Vec<TestTool> {
    let shop = Arc::<Mutex<Shop>>::default();
    let tool = |name: &str, description: &str, schema: &Value, is_read: bool, action: Action| {
        let shop = shop.clone();
        let definition = json!({
            "name": name,
            "description": description,
            "inputSchema": schema,
            "annotations": { "readOnlyHint": is_read },
        });
        TestTool::new(definition, move |call| {
            action(&mut shop.lock(), call)
                .map_or_else(Outcome::failure, |value| Outcome::json(&value))
        })
    };
    let nothing = json!({ "type": "object", "properties": {} });
    let one_order = json!({
        "type": "object",
        "properties": { "orderId": { "type": "integer", "description": "The order's id." } },
        "required": ["orderId"],
    });
    let new_order = json!({
        "type": "object",
        "properties": {
            "productId": { "type": "string", "description": "A product's id, such as \"mug\"." },
            "quantity": { "type": "integer", "minimum": 1, "maximum": MAX_QUANTITY, "default": 1 },
        },
        "required": ["productId"],
    });
    vec![
        tool(
            "list_products",
            "List the shop's products and their prices.",
            &nothing,
            true,
            list_products,
        ),
        tool("list_orders", "List all orders and their status.", &nothing, true, list_orders),
        tool("get_order", "Get the details of one order.", &one_order, true, get_order),
        tool("create_order", "Create an order for a product.", &new_order, false, create_order),
        tool("cancel_order", "Cancel an order.", &one_order, false, cancel_order),
    ]
}

fn list_products(_: &mut Shop, _: &Call) -> Result<Value, String> {
    let product = |(id, name, cents)| json!({ "id": id, "name": name, "priceCents": cents });
    Ok(json!({ "products": PRODUCTS.map(product) }))
}

fn list_orders(shop: &mut Shop, _: &Call) -> Result<Value, String> {
    Ok(json!({ "orders": shop.orders }))
}

fn get_order(shop: &mut Shop, call: &Call) -> Result<Value, String> {
    find(shop, call).cloned()
}

fn create_order(shop: &mut Shop, call: &Call) -> Result<Value, String> {
    let (product, quantity) = (call.argument("productId"), call.argument("quantity"));
    let (.., cents) = PRODUCTS
        .iter()
        .find(|(id, ..)| product == *id)
        .ok_or_else(|| format!("There is no product {product}; see list_products."))?;
    let quantity = if quantity.is_null() { Some(1) } else { quantity.as_u64() };
    let quantity = quantity
        .filter(|quantity| (1..=MAX_QUANTITY).contains(quantity))
        .ok_or_else(|| format!("The quantity must be from 1 to {MAX_QUANTITY}."))?;
    if shop.orders.len() == MAX_ORDERS {
        return Err(format!("The sample shop holds {MAX_ORDERS} orders at most."));
    }
    let order = json!({
        "orderId": shop.orders.len() + 1,
        "productId": product,
        "quantity": quantity,
        "totalCents": cents * quantity,
        "status": "placed",
    });
    shop.orders.push(order.clone());
    Ok(order)
}

fn cancel_order(shop: &mut Shop, call: &Call) -> Result<Value, String> {
    let order = find(shop, call)?;
    order["status"] = "cancelled".into();
    Ok(order.clone())
}

fn find<'a>(shop: &'a mut Shop, call: &Call) -> Result<&'a mut Value, String> {
    let id = call.argument("orderId");
    let order = shop.orders.iter_mut().find(|order| order["orderId"] == id);
    order.ok_or_else(|| format!("There is no order {id}; see list_orders."))
}
