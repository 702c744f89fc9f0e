//! From a payload and a description of a machine to schedules.
//!
//! - [`graph`] reduces a payload to its loops and indexing maps, cuts a large one into layers, and says when the canonical form may help.
//! - [`generate`] builds a typed plan from a graph and a set of choices.
//! - [`schedule`] turns a plan into transform IR. Nothing else writes any.
//!
//! This crate knows nothing of clocks, files or processes.

pub mod generate;
pub mod graph;
pub mod schedule;
