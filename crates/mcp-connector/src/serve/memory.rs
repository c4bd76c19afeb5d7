//! Giving freed memory back to the system.

use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(5);

/// Gives back what starting took, and from then on the pages that bursts of work have emptied. By
/// itself the allocator does so only while it is in use. Other threads keep what they have cached.
pub(super) fn keep_returning() {
    mimalloc::collect(true);
    tokio::spawn(async {
        loop {
            tokio::time::sleep(INTERVAL).await;
            mimalloc::collect(true);
        }
    });
}
