//! Searches saved `tools/list` results, one file for each connector: `find QUERY FILE...`

use std::{env, fs, path::PathBuf};

use mcp_proto::{Listing, ToolPage, text::reveal};
use tool_search::{Segment, search};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = env::args().skip(1);
    let query = arguments.next().ok_or("usage: find QUERY FILE...")?;

    let mut connectors = Vec::new();
    for path in arguments.map(PathBuf::from) {
        let mut listing = Listing::default();
        listing.add(&ToolPage::parse(&fs::read(&path)?)?);
        let tools = listing.finish().tools;
        let name = path.file_stem().unwrap_or_default().display().to_string();
        connectors.push((Segment::new(&name, "", &tools), name, tools));
    }

    let segments: Vec<_> = connectors.iter().map(|(segment, ..)| segment).collect();
    for hit in search(&segments, &query, 5, |_, _| true) {
        let (_, connector, tools) = &connectors[hit.segment];
        println!("{:6.1}  {connector}__{}", hit.score, reveal(&tools[hit.tool].name));
    }
    Ok(())
}
