//! Tests of each command, through the binary.

mod apply;
mod arrays;
mod bench;
mod export;
mod generics;
mod graphs;
mod math;
mod random_schedules;
mod random_tuning;
mod run;
#[path = "../support/mod.rs"]
mod support;
mod trace;
mod tune;
