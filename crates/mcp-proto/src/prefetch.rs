//! Waiting for memory less often.

use std::sync::Arc;

const LINE_BYTES: usize = 64;
/// An `Arc` keeps its two counts just before its value.
const COUNTS_BYTES: usize = 2 * size_of::<usize>();

/// Starts to load `shared` into the processor's cache, and has no other effect.
///
/// With many tenants, a call finds its own tenant's state in main memory. Loads that start together
/// take about as long as one.
#[inline]
pub fn prefetch<T: ?Sized>(shared: &Arc<T>) {
    let value = Arc::as_ptr(shared).cast::<u8>();
    let end = value.wrapping_add(size_of_val(&**shared));
    let mut line = value.map_addr(|address| (address - COUNTS_BYTES) / LINE_BYTES * LINE_BYTES);
    while line < end {
        branches::prefetch_read_data::<_, 0>(line);
        line = line.wrapping_add(LINE_BYTES);
    }
}
