//! Gives scalable vectors their least length, on a CPU whose vectors have a fixed one.
//!
//! Code on such vectors is right for every `vector.vscale`, and so for 1:
//!
//! ```text
//! vector.vscale      =>   arith.constant 1
//! vector<[8]xf32>    =>   vector<8xf32>
//! ```

use crate::shapes::shape_of;
use sched_ir::{Attr, Block, Builder, Diagnostic, Module, ops};

pub(crate) fn fix_lengths(module: &Module) -> Result<(), Diagnostic> {
    let mut has_changed = false;
    for op in module.op().walk() {
        if op.is(ops::VECTOR_VSCALE) {
            op.replace_with(&[Builder::before(op).index(1)]);
            continue;
        }
        let values = op.results().into_iter().chain(op.blocks().into_iter().flat_map(Block::args));
        for value in values.filter(|value| value.ty().is_scalable()) {
            has_changed = true;
            value.set_type(value.ty().element().vector(&shape_of(value)));
            if let Some(element) = value.constant().and_then(Attr::as_splat) {
                op.set_attr("value", Attr::dense(value.ty(), &[element]));
            }
        }
    }
    if has_changed && let Err(cause) = module.op().verify() {
        return Err(cause.context("this CPU has no scalable vectors, and fixed ones do not do"));
    }
    Ok(())
}
