//! Development tasks: CI, benchmarks and releases.

fn main() {}
