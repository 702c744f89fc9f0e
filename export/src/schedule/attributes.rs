//! The attributes that say what an op does.

use sched_ir::{Attr, Op};

/// The attributes of `op`, sorted by name, without the tags of tools and the sizes of its operand groups.
pub fn own_attributes(op: Op) -> Vec<(&'static str, Attr)> {
    let mut attrs = op.attrs();
    attrs.retain(|(name, _)| !name.contains('.') && *name != "operandSegmentSizes");
    attrs.sort_by_key(|(name, _)| *name);
    attrs
}
