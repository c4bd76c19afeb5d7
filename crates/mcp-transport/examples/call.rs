//! Lists a server's tools, or calls one: `call URL [TOOL [JSON]]`. A token goes in `MCP_TOKEN`.

use std::{env, sync::Arc};

use mcp_proto::{Arguments, ToolReply, text::reveal};
use mcp_transport::{Call, Catalog, Client, Guard, HttpClient};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = env::args().skip(1);
    let url = args.next().ok_or("usage: call URL [TOOL [JSON]]")?;
    let mut builder = Client::builder();
    if let Ok(token) = env::var("MCP_TOKEN") {
        builder = builder.token_source(Arc::new(token));
    }
    let client = builder.http(&HttpClient::new(Guard::allowing_loopback()), &url)?;
    let Catalog { server, list } = client.list_tools(&http::HeaderMap::new()).await?;

    if let Some(name) = args.next() {
        let tool = list.tools.iter().find(|tool| tool.name == name).ok_or("no such tool")?;
        let arguments = Arguments::parse(args.next().as_deref().unwrap_or("{}"))?;
        match client.call_tool(Call::new(tool, &arguments)).await? {
            ToolReply::Complete(result) => println!("{}", reveal(str::from_utf8(result.json())?)),
            ToolReply::InputRequired(_) => return Err("the server asks for more input".into()),
        }
    } else {
        println!("{} over {}", server.revision, server.transport);
        list.tools.iter().for_each(|tool| println!("  {}", reveal(&tool.name)));
        list.set_aside.iter().for_each(|tool| println!("  not {}: {}", tool.name, tool.reason));
    }
    client.close().await;
    Ok(())
}
