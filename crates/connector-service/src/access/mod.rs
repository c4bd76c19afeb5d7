//! Who is asking, and what they may do.

mod attempts;
mod caller;
mod keys;
mod links;
mod members;
mod pass;
mod password;
mod presence;
mod role;
mod sessions;

pub use caller::Caller;
pub(crate) use caller::StoredCaller;
pub(crate) use keys::{Bearer, Key};
pub use keys::{IssuedKey, KeyView, NewKey};
pub use links::Invitation;
pub(crate) use members::Member;
pub use members::{MemberView, NewMember};
pub use presence::Attendance;
pub(crate) use presence::{PRESENCE_INTERVAL, Presence};
pub use role::{Right, Role};
pub use sessions::{Account, DEFAULT_WORKSPACE, MemberSession};
