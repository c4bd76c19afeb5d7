//! What signals ask of the service.

use std::io::IsTerminal;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(PartialEq, Eq)]
pub(super) enum Wish {
    Stop,
    Reload,
}

pub(super) struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    /// A closed terminal also sends a hangup, and that one means stop.
    is_on_terminal: bool,
}

impl Signals {
    pub(super) fn listen() -> Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
            is_on_terminal: std::io::stdout().is_terminal(),
        })
    }

    pub(super) async fn next(&mut self) -> Wish {
        tokio::select! {
            _ = self.terminate.recv() => Wish::Stop,
            _ = self.interrupt.recv() => Wish::Stop,
            _ = self.hangup.recv() => {
                if self.is_on_terminal && !std::io::stdout().is_terminal() { Wish::Stop } else { Wish::Reload }
            }
        }
    }
}
