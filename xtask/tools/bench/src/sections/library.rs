//! mcp-transport beside rmcp with pooling on.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{
    Options, process,
    report::{median, ratio, row, table, target, time},
    upstream::{self, Payload},
};

pub(super) async fn run(options: &Options) -> Result<()> {
    let server = upstream::server().start().await?;
    table(
        "CPU per call as a client library",
        &["Result", "rmcp", "mcp-transport", "Ratio", "Target"],
    );
    for (payload, least_bytes) in [(Payload::small(), "200"), (Payload::large(), "100000")] {
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..options.rounds {
            for (library, runs) in ["rmcp", "mcp-transport"].into_iter().zip(&mut runs) {
                let mut client = process::on_first_core();
                client.arg(std::env::current_exe()?);
                client.args(["client", library, &server.url(), payload.tool, least_bytes]);
                let output = client.arg(options.seconds.to_string()).output().await?;
                ensure!(
                    output.status.success(),
                    "{library}: {}",
                    String::from_utf8_lossy(&output.stderr)
                );
                runs.push(Duration::from_nanos(String::from_utf8(output.stdout)?.trim().parse()?));
            }
        }
        let [theirs, ours] = runs.map(median);
        let verdict = target(ours.div_duration_f64(theirs), 0.5);
        row(&[payload.label, &time(theirs), &time(ours), &ratio(ours, theirs), &verdict]);
    }
    Ok(())
}
