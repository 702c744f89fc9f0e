//! Tests of each command, through the binary.

mod apply;
mod arrays;
mod bench;
mod export;
mod math;
mod random_payloads;
mod run;
#[path = "../support/mod.rs"]
mod support;
mod tune;
