//! Offers the passes by name, to schedules and to stock `mlir-opt`.

use crate::canonical::{self, PartLimits};
use crate::options::Options;
use crate::pipeline::{Lowered, PASSES, Run, load_all_dialects, lower};
use crate::{c_entry, entry, winograd};
use sched_ir::{Diagnostic, Dimensions, Function, Module, Op, Signature, register_pass, strip_schedules};
use std::sync::Once;

/// Registers every pass with MLIR. Further calls do nothing.
pub fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        register_on_modules("sched-lower", "Lower to the LLVM dialect, by all of sched's passes", lower_whole);
        register_on_modules(
            "sched-wrap-kernel",
            "Wrap a function in a kernel that takes pointers",
            |module, options| entry::wrap(module, &signature_in(module, options)?).map(drop),
        );
        for pass in PASSES {
            register_on_modules(pass.name, pass.summary, |module, options| {
                (pass.run)(module, &mut Run { target: &options.target, weights: None, lowered: Lowered::default() })
            });
        }
        register_with_options(
            sched_ir::CANONICAL_PASS,
            "Bring functions on tensors into the canonical form",
            canonicalize,
        );
        register_with_options(
            sched_ir::WINOGRAD_PASS,
            "Vectorize Winograd's transforms along the channels",
            |op, options| {
                winograd::select(op, &options.target);
                Ok(())
            },
        );
    });
}

fn register_with_options(
    name: &'static str,
    summary: &'static str,
    run: impl Fn(Op, &Options) -> Result<(), Diagnostic> + Sync + 'static,
) {
    register_pass(name, summary, move |op, options| {
        load_all_dialects();
        run(op, &options.parse().map_err(|why| op.error(format!("`{name}` has {why}")))?)
    });
}

fn register_on_modules(
    name: &'static str,
    summary: &'static str,
    run: impl Fn(&Module, &Options) -> Result<(), Diagnostic> + Sync + 'static,
) {
    register_with_options(name, summary, move |op, options| {
        let outcome = Module::borrow(op, |module| run(module, options));
        outcome.unwrap_or_else(|| Err(op.error(format!("`{name}` runs on a module, not on a `{}`", op.name()))))
    });
}

fn canonicalize(root: Op, options: &Options) -> Result<(), Diagnostic> {
    let limits = options.part_bytes.map(|bytes| PartLimits { bytes, threads: options.threads });
    for function in Function::all_in(root) {
        canonical::canonicalize(function.op(), options.target.numerics, limits);
    }
    Ok(())
}

fn lower_whole(module: &Module, options: &Options) -> Result<(), Diagnostic> {
    let target = &options.target;
    if !options.has_c_entry {
        let mut run = Run { target, weights: None, lowered: Lowered::default() };
        return PASSES.iter().try_for_each(|pass| (pass.run)(module, &mut run));
    }
    strip_schedules(module);
    let signature = signature_in(module, options)?;
    let lowered = lower(module, &signature, target, None)?;
    c_entry::add_to(module, &signature, &lowered.scratch, &target.cpu)
}

/// The interface of the function that the options name, or of the only public one.
fn signature_in(module: &Module, options: &Options) -> Result<Signature, Diagnostic> {
    let mut functions = module.functions();
    match &options.function {
        Some(name) => functions.retain(|function| function.symbol_name() == Some(name)),
        None => functions.retain(|function| function.text("sym_visibility") != Some("private")),
    }
    let [function] = functions[..] else {
        let message = format!("{} functions could be the kernel: name one with `function=NAME`", functions.len());
        return Err(module.op().error(message));
    };
    Signature::of(function, &mut Dimensions::infer(function, &options.dims)?)
}
