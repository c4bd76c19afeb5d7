//! Checks arguments against a schema, and prints them as they would be sent: `check SCHEMA ARGUMENTS`

use std::env;

use mcp_proto::Arguments;
use tool_schema::Checker;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, schema, arguments] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: check SCHEMA ARGUMENTS".into());
    };
    let checker = Checker::new(serde_json::from_str(schema)?)?;
    let mut arguments = Arguments::parse(arguments)?;
    checker.check(&mut arguments).map_err(|error| error.to_string())?;
    println!("{arguments}");
    Ok(())
}
