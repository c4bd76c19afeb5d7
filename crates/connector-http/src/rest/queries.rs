//! Resources, prompts and completions, under their servers' own names and URIs.

use aide::axum::routing::{get_with, post_with};
use axum::Json;
use connector_service::{Completing, GetPrompt, Listed, Lists, QueryView, ReadResource, Workspace};
use mcp_proto::List;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Result, Routes,
    calls::Context,
    doc,
    extract::{Body, Query},
    within,
};
use crate::auth::Entered;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Which {
    /// Only this connector's.
    connector: Option<String>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
    /// The conversation, for policies and expressions.
    session_id: Option<String>,
}

macro_rules! listing {
    ($handler:ident, $name:ident, $field:ident, $list:expr) => {
        #[derive(serde::Serialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        struct $name {
            /// Each in its server's untrusted words, with its `connector`.
            $field: Vec<Listed>,
            #[serde(flatten)]
            rest: Lists,
        }

        async fn $handler(
            Entered(workspace): Entered,
            Context(context): Context,
            Query(which): Query<Which>,
        ) -> Result<Json<$name>> {
            let queries = workspace.queries(which.session_id, context.traceparent)?;
            let page =
                queries.list($list, which.connector.as_deref(), which.cursor.as_deref()).await?;
            let ($field, rest) = page.view();
            Ok(Json($name { $field, rest }))
        }
    };
}

listing!(resources, Resources, resources, List::Resources);
listing!(templates, ResourceTemplates, resource_templates, List::Templates);
listing!(prompts, Prompts, prompts, List::Prompts);

pub(super) fn routes() -> Routes {
    Routes::new()
        .api_route(
            &within("/resources"),
            get_with(resources, doc("listResources", "List the caller's resources")),
        )
        .api_route(
            &within("/resources/templates"),
            get_with(templates, doc("listResourceTemplates", "List templates of resources' URIs")),
        )
        .api_route(
            &within("/resources/read"),
            post_with(read, doc("readResource", "Read a resource")),
        )
        .api_route(
            &within("/prompts"),
            get_with(prompts, doc("listPrompts", "List the caller's prompts")),
        )
        .api_route(&within("/prompts/get"), post_with(get, doc("getPrompt", "Fill in a prompt")))
        .api_route(
            &within("/completions"),
            post_with(complete, doc("complete", "Suggest values for an argument")),
        )
}

async fn read(
    Entered(workspace): Entered,
    context: Context,
    Body(ReadResource { connector, uri, session_id }): Body<ReadResource>,
) -> Result<Json<QueryView>> {
    ask(&workspace, context, session_id, &connector, mcp_proto::Query::ReadResource { uri }).await
}

async fn get(
    Entered(workspace): Entered,
    context: Context,
    Body(GetPrompt { connector, name, arguments, session_id }): Body<GetPrompt>,
) -> Result<Json<QueryView>> {
    let query = mcp_proto::Query::GetPrompt { name, arguments: arguments.unwrap_or_default() };
    ask(&workspace, context, session_id, &connector, query).await
}

async fn complete(
    Entered(workspace): Entered,
    context: Context,
    Body(body): Body<Completing>,
) -> Result<Json<QueryView>> {
    let Completing { connector, reference, argument, context: settled, session_id } = body;
    let completion = mcp_proto::Completion { reference, argument, context: settled };
    ask(&workspace, context, session_id, &connector, mcp_proto::Query::Complete(completion)).await
}

async fn ask(
    workspace: &Workspace,
    Context(context): Context,
    session_id: Option<String>,
    connector: &str,
    query: mcp_proto::Query,
) -> Result<Json<QueryView>> {
    let queries = workspace.queries(session_id, context.traceparent)?;
    Ok(Json(queries.view(connector, &query).await?))
}
