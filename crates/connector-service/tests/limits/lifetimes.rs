//! What is kept or counted only for a while.

use connector_service::{
    Account, Error,
    limits::{ATTEMPT_WINDOW, MAX_RESET_REQUESTS, MAX_SIGN_IN_ATTEMPTS, OUTPUT_TTL},
};
use serde_json::json;

use crate::{
    clock::MINUTE,
    rig::{Rig, WORKSPACE, call, from},
    servers::server,
};

#[tokio::test]
async fn the_rest_of_an_output_can_be_read_for_a_day() {
    let rig = Rig::new().await;
    rig.connect(json!({ "url": server(""), "maxOutputBytes": 200 })).await;
    let workspace = rig.workspace().await;
    let handle = call(&workspace).await.output_handle.unwrap();
    rig.age("output", OUTPUT_TTL - 2 * MINUTE).await;
    assert_eq!(workspace.read_output(&handle).await.unwrap().text.len(), 200);
    rig.age("output", 2 * MINUTE).await;
    assert!(matches!(workspace.read_output(&handle).await, Err(Error::NotFound(_))));
}

#[tokio::test]
async fn attempts_at_an_address_are_counted_for_one_window() {
    let rig = Rig::new().await;
    let account: Account = from(json!({ "email": "ann@example.com", "workspace": WORKSPACE }));
    let let_through = async |tries: u32| {
        let (mut sign_ins, mut links) = (0, 0);
        for _ in 0..tries {
            let signed_in = rig.service.log_in(&account, &"a wrong guess".into()).await;
            sign_ins += u32::from(!matches!(signed_in, Err(Error::TooMany(_))));
            links += u32::from(rig.service.request_password_link(&account).await.is_ok());
        }
        (sign_ins, links)
    };
    assert_eq!(let_through(100).await, (MAX_SIGN_IN_ATTEMPTS, MAX_RESET_REQUESTS));
    rig.age("attempts", ATTEMPT_WINDOW - 2 * MINUTE).await;
    assert_eq!(let_through(1).await, (0, 0));
    rig.age("attempts", 2 * MINUTE).await;
    assert_eq!(let_through(1).await, (1, 1));
}
