//! Decides whether a tool call may run, and holds writes for a person.
