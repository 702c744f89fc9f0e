//! Gives the symbolic sizes of a model's inputs their values.

use super::proto::ValueInfoProto;
use sched_ir::Diagnostic;
use std::collections::BTreeSet;

/// A size without a name is called `INPUT.AXIS`. If `sizes` repeats a name, the last value counts.
pub fn fix(inputs: &mut [ValueInfoProto], sizes: &[(String, i64)]) -> Result<(), Diagnostic> {
    let (mut names, mut missing) = (BTreeSet::new(), BTreeSet::new());
    for input in inputs {
        let Some(shape) = input.r#type.as_mut().and_then(|ty| ty.tensor_type.as_mut()?.shape.as_mut()) else {
            continue;
        };
        for (axis, dim) in shape.dim.iter_mut().enumerate() {
            if dim.dim_value.is_some_and(|size| size >= 0) {
                continue;
            }
            let name = if dim.dim_param.is_empty() { format!("{}.{axis}", input.name) } else { dim.dim_param.clone() };
            dim.dim_value = sizes.iter().rfind(|(given, _)| *given == name).map(|(_, size)| *size);
            if dim.dim_value.is_none() {
                missing.insert(name.clone());
            }
            names.insert(name);
        }
    }
    if let Some((name, _)) = sizes.iter().find(|(name, _)| !names.contains(name)) {
        let error = Diagnostic::error(None, format!("the model's inputs have no symbolic size called {name:?}"));
        return Err(if names.is_empty() { error } else { error.with_help(format!("it takes `{}`", options(&names))) });
    }
    if !missing.is_empty() {
        let error = Diagnostic::error(None, "the model's inputs have symbolic sizes");
        return Err(error.with_help(format!("give each a value: `{}`", options(&missing))));
    }
    Ok(())
}

fn options(names: &BTreeSet<String>) -> String {
    Vec::from_iter(names.iter().map(|name| format!("--dim {name}=SIZE"))).join(" ")
}
