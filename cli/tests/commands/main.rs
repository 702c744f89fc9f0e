//! Tests of each command, through the binary.

mod apply;
mod arithmetic;
mod arrays;
mod bench;
mod canonical;
mod cluster;
mod doctor;
mod dynamic;
mod export;
mod export_pass;
mod faults;
mod files;
mod front_ends;
mod generics;
mod graphs;
mod harness;
mod inputs;
mod kept_files;
mod math;
mod models;
mod oracle;
mod plugin;
mod proofs;
mod random_schedules;
mod random_tuning;
mod records;
mod right_results;
mod run;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod templates;
mod tolerances;
mod trace;
mod tune;
