//! Reads a `tools/list` result from standard input, and lists its tools from the safest down.

use std::io;

use classifier::Offline;
use mcp_proto::{Listing, ToolPage, text::reveal};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = io::read_to_string(io::stdin())?;
    let mut listing = Listing::default();
    listing.add(&ToolPage::parse(json.as_bytes())?);
    let list = listing.finish();

    let mut verdicts: Vec<_> =
        list.tools.iter().map(|tool| (tool, Offline.verdict(tool))).collect();
    verdicts.sort_by_key(|(_, verdict)| verdict.class);
    for (tool, verdict) in verdicts {
        println!("{:<13}{}: {}", verdict.class.as_str(), reveal(&tool.name), verdict.reason);
    }
    for unusable in list.set_aside {
        eprintln!("{} was set aside: {}", reveal(&unusable.name), unusable.reason);
    }
    Ok(())
}
