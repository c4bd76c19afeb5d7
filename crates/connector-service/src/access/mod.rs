//! Who is asking, and what they may do.

mod caller;
mod keys;
mod members;
mod role;

pub use caller::Caller;
pub(crate) use caller::StoredCaller;
pub use keys::{IssuedKey, KeyView, NewKey};
pub(crate) use keys::{Key, LiveKey};
pub(crate) use members::Member;
pub use members::{MemberView, NewMember};
pub use role::{Right, Role};
