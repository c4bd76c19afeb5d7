//! A program that is talked to while it runs.

use std::{
    io::{self, BufRead, BufReader, Lines, PipeReader, Write},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

/// It is killed when dropped.
pub(super) struct Running {
    child: Child,
    /// Both of its output streams.
    lines: Lines<BufReader<PipeReader>>,
}

impl Running {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let child =
            command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn();
        // The command would keep the pipe open after the program has ended.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let child = child.with_context(|| format!("cannot start {command:?}"))?;
        Ok(Self { child, lines: BufReader::new(reader).lines() })
    }

    /// The rest of the next line that has `text`.
    pub(super) fn line_after(&mut self, text: &str) -> Result<String> {
        let mut passed = Vec::new();
        for line in &mut self.lines {
            let line = line?;
            match line.split_once(text) {
                Some((_, rest)) => return Ok(rest.to_owned()),
                None => passed.push(line),
            }
        }
        bail!("it ended without printing {text:?}:\n{}", passed.join("\n"))
    }

    /// Gives it all its input, and fails unless it then prints `expected` and succeeds.
    pub(super) fn finish(mut self, input: &str, expected: &str) -> Result<()> {
        self.child.stdin.take().context("no input")?.write_all(input.as_bytes())?;
        let printed = self.lines.by_ref().collect::<io::Result<Vec<_>>>()?.join("\n");
        let status = self.child.wait()?;
        ensure!(status.success(), "it ended with {status}:\n{printed}");
        ensure!(printed.contains(expected), "it did not print {expected:?}:\n{printed}");
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
