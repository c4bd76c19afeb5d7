//! A command with a person at its terminal.

use std::{
    fs::File,
    io::{Read, Write},
    sync::{Arc, Mutex},
};

use rustix::{
    fs::{Mode, OFlags, open},
    io::{FdFlags, fcntl_setfd},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};
use tokio::process::Child;

use super::{Home, PATIENCE, until};

pub(crate) struct Terminal {
    child: Child,
    keyboard: File,
    /// What has appeared since the last text that was waited for.
    unread: Arc<Mutex<String>>,
}

impl Terminal {
    pub(crate) fn run(home: &Home, args: &[&str]) -> Self {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        let (name, flags) =
            (ptsname(&ours, []).unwrap(), OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC);
        let theirs = || open(&*name, flags, Mode::empty()).unwrap();
        let mut command = home.command();
        let child = command.args(args).stdin(theirs()).stdout(theirs()).stderr(theirs()).spawn();

        let (keyboard, unread) = (File::from(ours), Arc::<Mutex<String>>::default());
        let (mut screen, text) = (keyboard.try_clone().unwrap(), unread.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                text.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..count]));
            }
        });
        Self { child: child.unwrap(), keyboard, unread }
    }

    /// Waits for `text`, and gives what has appeared up to it.
    pub(crate) async fn shows(&self, text: &str) -> String {
        until(text, async || {
            let mut unread = self.unread.lock().unwrap();
            let end = unread.find(text)? + text.len();
            Some(unread.drain(..end).collect())
        })
        .await
    }

    pub(crate) fn types(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) async fn exits(mut self, code: i32) {
        let status = tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap();
        assert_eq!(status.code(), Some(code), "{}", self.unread.lock().unwrap());
    }
}
