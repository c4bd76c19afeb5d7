//! Servers, classifiers and policies that take nearly too long, and far too long.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use classifier::{Classifier, ClassifierError, Offline, Verdict};
use connector_service::{
    Class, Paging, Status,
    limits::{CLASSIFYING_TIMEOUT, LISTING_TIMEOUT, POLICY_TIMEOUT},
};
use mcp_proto::Tool;
use serde_json::json;
use write_gate::{Answer, Policy, PolicyError, PolicyRequest};

use crate::{
    clock::{SECOND, skip},
    rig::{Rig, call, says},
    servers::server,
};

struct Slow(Duration);

#[async_trait]
impl Classifier for Slow {
    async fn judge(&self, tools: &[Tool]) -> Result<HashMap<String, Verdict>, ClassifierError> {
        skip(self.0).await;
        Offline.judge(tools).await
    }
}

#[async_trait]
impl Policy for Slow {
    async fn decide(&self, _: &PolicyRequest<'_>) -> Result<Answer, PolicyError> {
        skip(self.0).await;
        Ok(Answer::Approved)
    }
}

#[tokio::test]
async fn a_list_that_takes_too_long_fails_the_build() {
    let error = async |span: Duration| {
        let url = server(&format!("seconds={}", span.as_secs()));
        Rig::new().await.connect(json!({ "url": url })).await.error
    };
    assert_eq!(error(LISTING_TIMEOUT - 5 * SECOND).await, None);
    says(error(LISTING_TIMEOUT * 100).await.unwrap(), "over 120 s");
}

#[tokio::test]
async fn tools_that_are_not_classified_in_time_are_unclassified() {
    for (span, class) in [
        (CLASSIFYING_TIMEOUT - 5 * SECOND, Class::Read),
        (CLASSIFYING_TIMEOUT * 100, Class::Unclassified),
    ] {
        let rig = Rig::with(|parts| parts.classifier = Arc::new(Slow(span))).await;
        rig.connect(json!({ "url": server("") })).await;
        let listed =
            rig.workspace().await.tools().of_connector("s", None, &Paging::default()).await;
        assert_eq!(listed.unwrap().tools.items[0].class, class);
    }
}

#[tokio::test]
async fn a_policy_that_takes_too_long_asks_a_person() {
    for (span, ending) in [
        (POLICY_TIMEOUT - 5 * SECOND, (Status::Completed, false)),
        (POLICY_TIMEOUT * 100, (Status::Refused, true)),
    ] {
        let rig = Rig::with(|parts| parts.policy = Some(Arc::new(Slow(span)))).await;
        rig.connect(json!({ "url": server("") })).await;
        let call = call(&rig.workspace().await).await;
        assert_eq!((call.status, call.requires_confirmation), ending);
    }
}
