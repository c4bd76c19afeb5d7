//! Who may do what: every route with every kind of key, and users within one workspace.

mod routes;
mod users;
