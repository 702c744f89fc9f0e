//! The first steps of a schedule, which bring a function into the form that its plan is made for.

use super::script::{self, Handle, HandleType, Patterns, Script, Sequence, Transform};
use crate::graph::Composite;
use crate::graph::winograd::{CONVOLUTION, Convolution, OUTPUT_TRANSFORM};
use sched_ir::{MadeInput, OpName, TOSA_PASSES, ops};
use std::collections::BTreeMap;

/// The schedule that brings a function into the form that plans are made for.
pub fn prologue(function: &str, composites: &[Composite]) -> String {
    let mut script = Script::new();
    normalize(&mut script, function, composites);
    script::print(&[Sequence::main(script)], &[])
}

/// Leaves only structured ops for fusion to take in, and only those that cleaning up will not remove.
pub(super) fn normalize(script: &mut Script, name: &str, composites: &[Composite]) -> Handle {
    let named = [("function", HandleType::Any)];
    let [mut function] = script.push(Transform::MatchFunction(name.to_owned()), &[Script::ROOT], named);
    for composite in composites {
        let mut lower = |name: OpName, kind, transform, parts: &[HandleType]| {
            let [whole] = script.push(Transform::MatchName(name.to_string()), &[function], [("composite", kind)]);
            script.push_many(transform, &[whole], &parts.iter().map(|kind| ("part", *kind)).collect::<Vec<_>>());
        };
        match composite {
            Composite::Calls | Composite::CallsBesides(_) => {
                let [module] = script.push(
                    Transform::Enclosing(ops::BUILTIN_MODULE.as_str()),
                    &[function],
                    [("module", HandleType::Any)],
                );
                let mut options = Vec::new();
                if let Composite::CallsBesides(harness) = composite {
                    harness.iter().for_each(|caller| keep_calls(script, module, caller));
                    options.push(("default-pipeline", r#""''""#.to_owned()));
                }
                let [module] =
                    script.push(Transform::Pass("inline", options), &[module], [("module", HandleType::Any)]);
                [function] = script.push(Transform::MatchFunction(name.to_owned()), &[module], named);
            }
            Composite::Inputs(inputs) => keep_inputs(script, function, inputs),
            Composite::Tosa => {
                script.comment("Turn TOSA into linalg.".to_owned());
                for (pass, flag) in TOSA_PASSES {
                    [function] = script.push(
                        Transform::Pass(pass, Vec::from_iter(flag.map(|flag| (flag, "true".to_owned())))),
                        &[function],
                        named,
                    );
                }
            }
            Composite::Winograd(convolutions) => {
                // They were counted without any that are unused.
                script.push(Transform::Patterns(vec![Patterns::Canonicalize]), &[function], []);
                winograd(script, function, convolutions);
            }
            Composite::Canonical(form) => {
                script.comment(
                    "Bring the function into the canonical form. Stock mlir-opt needs sched's plugin for this."
                        .to_owned(),
                );
                script.push(Transform::Patterns(vec![Patterns::Canonicalize]), &[function], []);
                [function] = script.push(Transform::Pass(sched_ir::CANONICAL_PASS, form.options()), &[function], named);
                script.push(Transform::Cse, &[function], []);
            }
            Composite::Softmax => lower(ops::LINALG_SOFTMAX, HandleType::Any, Transform::Decompose, &[HandleType::Any]),
            Composite::Pack => {
                lower(
                    ops::LINALG_PACK,
                    HandleType::Pack,
                    Transform::LowerPack,
                    &[HandleType::Pad, HandleType::Expand, HandleType::Transpose],
                );
            }
            Composite::Unpack => {
                let parts = [HandleType::Empty, HandleType::Transpose, HandleType::Collapse, HandleType::Slice];
                lower(ops::LINALG_UNPACK, HandleType::Unpack, Transform::LowerUnpack, &parts);
            }
            Composite::Arithmetic => {
                [function] =
                    script.push(Transform::Pass("convert-elementwise-to-linalg", Vec::new()), &[function], named);
            }
            Composite::Reshapes => {
                [function] =
                    script.push(Transform::Pass("linalg-fuse-elementwise-ops", Vec::new()), &[function], named);
            }
        }
    }
    script.push(Transform::Patterns(vec![Patterns::Canonicalize]), &[function], []);
    function
}

/// Keeps the calls in a function of the harness from being inlined.
fn keep_calls(script: &mut Script, module: Handle, caller: &str) {
    let [caller] = script.push(Transform::MatchFunction(caller.to_owned()), &[module], [("harness", HandleType::Any)]);
    let [calls] =
        script.push(Transform::MatchName(ops::FUNC_CALL.to_string()), &[caller], [("calls", HandleType::Any)]);
    script.push(Transform::Flag("no_inline"), &[calls], []);
}

fn keep_inputs(script: &mut Script, function: Handle, inputs: &[MadeInput]) {
    script.comment("These constants stand for inputs. Store them, so that they are not folded away.".to_owned());
    let mut by_name = BTreeMap::new();
    for MadeInput { name, count, .. } in inputs {
        by_name.entry(name).or_insert_with(|| {
            let [all] = script.push(Transform::MatchName(name.clone()), &[function], [("all", HandleType::Any)]);
            script.push_many(Transform::SplitHandle, &[all], &vec![("made", HandleType::Any); *count])
        });
    }
    inputs.iter().for_each(|input| isolate(script, by_name[&input.name][input.position], 0));
}

fn winograd(script: &mut Script, function: Handle, convolutions: &[Option<Convolution>]) {
    script.comment("Compute convolutions by Winograd's algorithm.".to_owned());
    let each = |script: &mut Script, name: OpName, stem: &str, count: usize| {
        let [all] = script.push(Transform::MatchName(name.to_string()), &[function], [("all", HandleType::Any)]);
        script.push_many(Transform::SplitHandle, &[all], &vec![(stem, HandleType::Any); count])
    };
    let handles = each(script, CONVOLUTION, "convolution", convolutions.len());
    let chosen: Vec<_> =
        convolutions.iter().zip(handles).filter_map(|(one, handle)| Some((one.as_ref()?, handle))).collect();
    for (convolution, handle) in &chosen {
        script.push(Transform::Winograd(convolution.tile), &[*handle], [("winograd", HandleType::Any)]);
    }
    let [outputs] =
        script.push(Transform::MatchName(OUTPUT_TRANSFORM.to_string()), &[function], [("outputs", HandleType::Any)]);
    isolate(script, outputs, 0);
    let mut transforms = BTreeMap::new();
    for (position, (convolution, _)) in chosen.iter().enumerate() {
        for (name, sizes) in convolution.shares() {
            let handle =
                transforms.entry(name).or_insert_with(|| each(script, name, "transform", chosen.len()))[position];
            script.push(
                Transform::Tile { sizes, threads: true },
                &[handle],
                [("share", HandleType::Any), ("threads", HandleType::Any)],
            );
        }
    }
}

pub(super) fn isolate(script: &mut Script, ops: Handle, result: usize) {
    let [result] = script.push(Transform::Result(result), &[ops], [("result", HandleType::Value)]);
    script.push(Transform::Promote, &[result], [("stored", HandleType::Value)]);
}
