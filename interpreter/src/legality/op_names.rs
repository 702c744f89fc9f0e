//! Names of payload ops that a schedule spells out.

use super::case::Verdict;
use rustc_hash::FxHashSet;
use sched_ir::{Attr, Op, allows_unregistered_dialects, op_names_of, ops};
use std::cell::RefCell;

/// Where to look for a name whose dialect is unknown.
const COMMON_DIALECTS: [&str; 9] = ["linalg", "scf", "func", "tensor", "memref", "vector", "arith", "math", "affine"];

thread_local! {
    /// The names that were found, since a matcher asks for the same ones on every op.
    static KNOWN: RefCell<FxHashSet<String>> = RefCell::default();
}

/// Refuses a name that no op has. The step would match nothing, and the steps after it would do nothing.
///
///     transform.structured.match ops{["linalg.matmull"]}
pub(crate) fn check(step: Op) -> Verdict {
    let listed = ["ops", "op_names"].into_iter().filter_map(|name| step.attr(name)?.as_list()).flatten();
    let mut names: Vec<_> = listed.chain(step.attr("op_name")).filter_map(Attr::as_str).map(str::to_owned).collect();
    if !names.is_empty() || matches!(step.name(), ops::TRANSFORM_CAST | ops::TRANSFORM_STRUCTURED_MATCH) {
        let types = step.results().into_iter().map(|result| result.ty().to_string());
        names.extend(types.filter_map(|ty| Some(ty.strip_prefix("!transform.op<\"")?.strip_suffix("\">")?.to_owned())));
    }
    for name in names.into_iter().filter(|name| !KNOWN.with_borrow(|known| known.contains(name))) {
        let siblings = op_names_of(name.split('.').next().unwrap_or_default());
        if siblings.as_ref().map_or(allows_unregistered_dialects(), |siblings| siblings.contains(&&*name)) {
            // Whether unknown dialects are allowed may change, so their names are not remembered.
            if siblings.is_some() {
                KNOWN.with_borrow_mut(|known| known.insert(name));
            }
            continue;
        }
        let error = step.error(format!("there is no op called {name:?}, so this can never match"));
        return Err(match suggestion(&name, siblings) {
            Some(meant) => error.with_help(format!("did you mean {meant:?}?")),
            None => {
                error.with_help("for an op of a dialect that MLIR does not know, pass `--allow-unregistered-dialect`")
            }
        });
    }
    Ok(())
}

/// The op that was probably meant by `name`. `siblings` are the ops of its dialect, if that is known.
fn suggestion(name: &str, siblings: Option<Vec<&'static str>>) -> Option<&'static str> {
    if let Some(successor) = sched_ir::successor(name) {
        return Some(successor);
    }
    let known_dialect = siblings.is_some();
    let common = COMMON_DIALECTS.into_iter().filter_map(op_names_of).flatten();
    let distance = |other: &&str| {
        let without_dialect = other.split_once('.').map_or(*other, |(_, short)| short);
        strsim::damerau_levenshtein(name, other).min(strsim::damerau_levenshtein(name, without_dialect))
    };
    siblings
        .into_iter()
        .flatten()
        .chain(common)
        .min_by_key(distance)
        .filter(|best| known_dialect || distance(best) <= 2)
}
