//! Growing pauses between attempts.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(60);
/// What lasts this long has worked, and the pauses start again.
const STABLE: Duration = Duration::from_secs(90);

#[derive(Debug, Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// The pause after an attempt that `lasted` so long.
    pub(crate) fn after(&mut self, lasted: Duration) -> Duration {
        self.0 = if lasted < STABLE { (self.0 * 2).clamp(FIRST, LONGEST) } else { FIRST };
        self.0
    }
}
