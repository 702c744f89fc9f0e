//! The tests of a call's sizes and arrays.

use super::functions::call;
use crate::compare::{Predicate, compare};
use crate::{entry, llvm};
use sched_ir::{Attr, Builder, Dim, Role, Signature, Type, Value, ops};

/// What a caller has passed.
pub(super) struct Arguments<'a> {
    pub signature: &'a Signature,
    /// One for each parameter.
    pub pointers: &'a [Value],
    /// The independent sizes, as indices.
    pub sizes: &'a [Value],
}

impl Arguments<'_> {
    /// Whether each size is in its range, and each integer has the value that the kernel was compiled for.
    pub fn have_right_sizes(&self, builder: Builder) -> Value {
        let mut conditions = Vec::new();
        for (size, Dim { low, high, multiple, .. }) in self.sizes.iter().zip(&self.signature.sizes) {
            let above_least = builder.apply(ops::ARITH_SUBI, &[*size, builder.index(*low)]);
            let remainder = builder.apply(ops::ARITH_REMUI, &[*size, builder.index(*multiple)]);
            conditions.push(compare(builder, above_least, Predicate::UnsignedLess, builder.index(high - low + 1)));
            conditions.push(compare(builder, remainder, Predicate::Equal, builder.index(0)));
        }
        for (position, expected) in &self.signature.integers {
            let ty = Type::int(8 * self.signature.parameters[*position].ty.element.bytes() as u32);
            let unaligned = [("alignment", Attr::int(Type::int(64), 1))];
            let given = builder.value(ops::LLVM_LOAD, &[self.pointers[*position]], ty, &unaligned);
            conditions.push(compare(builder, given, Predicate::Equal, builder.int(ty, *expected)));
        }
        conditions
            .into_iter()
            .fold(builder.int(Type::int(1), 1), |all, one| builder.apply(ops::ARITH_ANDI, &[all, one]))
    }

    /// Whether no array that is written shares a byte with another. `table` has room for two pointers for each.
    pub fn are_apart(&self, builder: Builder, table: Value) -> Value {
        let parameters = &self.signature.parameters;
        let with_bytes = (0..parameters.len()).filter(|position| parameters[*position].ty.bytes() > 0);
        let (written, read): (Vec<_>, Vec<_>) =
            with_bytes.partition(|position| parameters[*position].role != Role::Input);
        let addresses = written.iter().chain(&read).flat_map(|position| self.byte_range(builder, *position));
        for (slot, address) in (0..).zip(addresses) {
            builder.op(ops::LLVM_STORE, &[address, llvm::advance_by(builder, table, address.ty(), slot)], &[], &[]);
        }
        let [written, all] =
            [written.len(), written.len() + read.len()].map(|count| builder.int(Type::int(64), count as i64));
        call(builder, "sched.are_apart", &[table, written, all], Type::int(1))
    }

    /// The address of a parameter's first byte, and that past its last.
    fn byte_range(&self, builder: Builder, position: usize) -> [Value; 2] {
        let parameter = &self.signature.parameters[position];
        let element_bytes = parameter.ty.element.bytes() as i64;
        let skipped = parameter.layout.as_ref().map_or(0, |layout| layout.ends()[0]) * element_bytes;
        let extents = parameter.rules.iter().map(|rule| entry::size_by(builder, rule, self.sizes));
        let bytes = if parameter.rules.is_empty() {
            builder.index(parameter.ty.bytes() as i64)
        } else {
            extents.fold(builder.index(element_bytes), |bytes, extent| builder.apply(ops::ARITH_MULI, &[bytes, extent]))
        };
        [builder.index(skipped), bytes]
            .map(|offset| llvm::advance(builder, self.pointers[position], Type::int(8), offset))
    }
}
