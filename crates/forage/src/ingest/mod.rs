//! The write flow: each call checks what it is given, commits one transaction, and says what changed.

mod attribution;
mod batch;
mod events;
mod forget;
mod import;
mod items;
mod scenarios;
mod users;

pub(crate) use events::{feedback, observe};
pub(crate) use forget::{forget, preview_forget};
pub(crate) use import::import;
pub use items::Edit;
pub(crate) use items::{delete_item, edit_items};
pub(crate) use scenarios::set_scenario;
pub(crate) use users::{delete_user, put_friends, put_users, remove_friend};
