//! The built program, end to end. Each module starts its own service through [`support`].
#![cfg(test)]

mod serve;
mod support;
