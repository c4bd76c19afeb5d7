//! An MCP gateway that lets reads through and holds writes for a person.

fn main() {}
