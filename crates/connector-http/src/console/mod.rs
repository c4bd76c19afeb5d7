//! The web console.

#[expect(dead_code, reason = "no page uses it yet")]
pub(crate) mod session;
