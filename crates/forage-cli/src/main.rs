//! The `forage` command.

fn main() {}
