//! Serves tools to try a client on: `serve [FILE]`.
//!
//! FILE has one tool definition a line, and each tool echoes its arguments. Without it, the tools
//! are those of the sample shop.

use mcp_testkit::{Server, TestTool, shop};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tools = match std::env::args().nth(1) {
        Some(path) => {
            let text = std::fs::read_to_string(path)?;
            let definitions = serde_json::Deserializer::from_str(&text).into_iter();
            definitions
                .map(|definition| definition.map(TestTool::echo))
                .collect::<Result<_, _>>()?
        }
        None => shop(),
    };
    let server = Server::builder().tools(tools).page_size(100).without_record().start().await?;
    println!("{}", server.url());
    std::future::pending().await
}
