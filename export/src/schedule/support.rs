//! The definitions in `cpp/` that a pass uses. Each begins with a comment of three slashes at the margin, and
//! refers only to those before it.

use std::collections::{BTreeSet, HashSet};

const FILES: [&str; 8] = [
    include_str!("cpp/handles.inc"),
    include_str!("cpp/structure.inc"),
    include_str!("cpp/queries.inc"),
    include_str!("cpp/tiling.inc"),
    include_str!("cpp/fusion.inc"),
    include_str!("cpp/loops.inc"),
    include_str!("cpp/structured.inc"),
    include_str!("cpp/cleanup.inc"),
];

fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn code_lines(definition: &str) -> impl Iterator<Item = &str> {
    definition.lines().skip(1).filter(|line| !line.trim_start().starts_with("//"))
}

/// The name of the function or the class in a definition: the last word before its parameters, its bases or its body.
fn defined_name(definition: &str) -> Option<&str> {
    let head = code_lines(definition).find(|line| !line.starts_with("template"))?;
    let before_body = head.split(['(', '{']).next()?;
    identifiers(before_body.split(" : ").next()?).last()
}

/// The `#include` lines and the definitions that a pass needs, whose calls all begin with `steps::`.
pub fn needed_by(pass: &str) -> (BTreeSet<&'static str>, String) {
    let mut wanted: HashSet<_> = pass.split("steps::").skip(1).filter_map(|call| identifiers(call).next()).collect();
    let (mut includes, mut definitions) = (BTreeSet::new(), Vec::new());
    // A definition uses only earlier ones, so one pass from the back finds all that are needed.
    for file in FILES.into_iter().rev() {
        // The first part of a file is its `#include` lines.
        let parts: Vec<_> = file.split("\n\n///").collect();
        for definition in parts[1..].iter().rev() {
            if defined_name(definition).is_some_and(|name| wanted.contains(name)) {
                wanted.extend(code_lines(definition).flat_map(identifiers));
                includes.extend(parts[0].lines());
                definitions.push(format!("///{}\n", definition.trim_end()));
            }
        }
    }
    definitions.reverse();
    (includes, definitions.join("\n"))
}
