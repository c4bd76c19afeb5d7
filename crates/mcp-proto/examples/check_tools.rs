//! Says what a client makes of tool definitions, given one a line on standard input.

use mcp_proto::{Tool, text};
use serde_json::Value;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut whole, mut repaired, mut set_aside) = (0, 0, 0);
    for (line, number) in std::io::stdin().lines().zip(1..) {
        let line = line?;
        match Tool::parse(&line) {
            Ok(tool)
                if tool.input_schema == serde_json::from_str::<Value>(&line)?["inputSchema"] =>
            {
                whole += 1;
            }
            Ok(tool) => {
                repaired += 1;
                println!("line {number}: repaired the schema of {}", text::reveal(&tool.name));
            }
            Err(error) => {
                set_aside += 1;
                println!("line {number}: set aside, as {}", text::reveal(&error.to_string()));
            }
        }
    }
    println!("{whole} taken as they are, {repaired} repaired, {set_aside} set aside");
    Ok(())
}
