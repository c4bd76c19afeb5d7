#![doc = include_str!("../README.md")]

pub mod body;
pub mod export;
mod problem;

pub use problem::Problem;
