//! A process's standard input, from which a request can be taken back until the process reads it.

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::{io::AsyncWrite, process::ChildStdin, sync::Notify};

/// While this much waits to be written, further messages wait outside.
const MAX_BACKLOG_BYTES: usize = 1024 * 1024;

pub(in crate::link) struct Input {
    state: Mutex<State>,
    /// Tells the writer of more to write.
    filled: Notify,
    /// Tells senders that the backlog has shrunk.
    drained: Notify,
}

struct State {
    /// None once it is closed.
    pipe: Option<ChildStdin>,
    /// What comes after the bytes that are in the pipe. It may begin in the middle of a line.
    backlog: BytesMut,
}

impl Input {
    pub(super) fn new(pipe: ChildStdin) -> Self {
        let state = Mutex::new(State { pipe: Some(pipe), backlog: BytesMut::new() });
        Self { state, filled: Notify::new(), drained: Notify::new() }
    }

    /// Calls `commit` and queues one message. If the future is dropped first, it does neither.
    pub(in crate::link) async fn send(&self, message: &[u8], commit: impl FnOnce()) {
        loop {
            let drained = pin!(self.drained.notified());
            {
                let backlog = &mut self.state.lock().backlog;
                if backlog.len() < MAX_BACKLOG_BYTES {
                    commit();
                    backlog.extend_from_slice(message);
                    backlog.extend_from_slice(b"\n");
                    return self.filled.notify_one();
                }
            }
            drained.await;
        }
    }

    /// Takes `request` back. True proves that the process has not read a byte of it, and never will.
    pub(in crate::link) fn withdraw(&self, request: &[u8]) -> bool {
        let mut state = self.state.lock();
        state.reclaim();
        // A request has an id of its own, and no message ends in another, so a match is the whole line.
        let line = [request, b"\n"].concat();
        let found = memchr::memmem::find(&state.backlog, &line);
        if let Some(start) = found {
            state.backlog.copy_within(..start, line.len());
            state.backlog.advance(line.len());
        }
        self.filled.notify_one();
        self.drained.notify_waiters();
        found.is_some()
    }

    /// Asks the process to exit. What it has not read by now can still be withdrawn.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.reclaim();
        state.pipe = None;
    }

    /// Moves the backlog into the pipe, until that breaks.
    pub(super) async fn write(&self) {
        loop {
            self.filled.notified().await;
            if poll_fn(|cx| self.poll_write(cx)).await.is_err() {
                return;
            }
        }
    }

    fn poll_write(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let State { pipe, backlog } = &mut *self.state.lock();
        let pipe = pipe.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        while !backlog.is_empty() {
            let written = ready!(Pin::new(&mut *pipe).poll_write(cx, backlog))?;
            backlog.advance(written);
            self.drained.notify_waiters();
        }
        // An idle process keeps no memory from its largest request.
        *backlog = BytesMut::new();
        Poll::Ready(Ok(()))
    }
}

impl State {
    /// Moves what is still in the pipe back to the front of the backlog.
    fn reclaim(&mut self) {
        // If that fails, the bytes stay where they are and count as sent.
        if let Some(Ok(mut unread)) = self.pipe.as_ref().map(read_back) {
            unread.extend_from_slice(&self.backlog);
            self.backlog = unread;
        }
    }
}

/// Empties a pipe from its writing side.
///
/// Opening the descriptor's entry in `/proc` gives a second reading end, which need not block
/// although the process's own does. The kernel serves one read at a time and nothing is being
/// written, so a single read gets all that the process has not, even if that is reading too.
#[cfg(target_os = "linux")]
fn read_back(pipe: &ChildStdin) -> io::Result<BytesMut> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{Mode, OFlags};

    let mut unread = BytesMut::zeroed(rustix::io::ioctl_fionread(pipe)? as usize);
    if !unread.is_empty() {
        let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let length = rustix::io::read(rustix::fs::open(path, flags, Mode::empty())?, &mut *unread)?;
        unread.truncate(length);
    }
    Ok(unread)
}

#[cfg(not(target_os = "linux"))]
fn read_back(_: &ChildStdin) -> io::Result<BytesMut> {
    Err(io::ErrorKind::Unsupported.into())
}
