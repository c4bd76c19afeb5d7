//! Who is asking, and what they may do.

mod attempts;
mod authenticate;
mod keys;
mod links;
mod members;
mod pass;
mod password;
mod presence;
mod sessions;

pub(crate) use connector_directory::{Bearer, Caller, Key, Member, StoredCaller};
use connector_model::{Right, Role};
pub use keys::{IssuedKey, KeyView, NewKey};
pub use links::Invitation;
pub use members::{MemberView, NewMember};
pub use presence::Attendance;
pub(crate) use presence::{PRESENCE_INTERVAL, Presence};
pub use sessions::{Account, DEFAULT_WORKSPACE, MemberSession};
