//! Turns copies between strided buffers into loops. MLIR would call into its own runtime, which a kernel does not have.
//!
//! Beside vector code, these copies and all fills move a register at a time:
//!
//! ```text
//! memref.copy %a, %b   =>   for i { for j step 8 { transfer_write (transfer_read %a[i, j]), %b[i, j] } }
//! ```

use crate::make::assign;
use crate::shapes::dense_memref;
use crate::transfers::Window;
use sched_ir::{Builder, Module, Type, Value, ops};
use sched_machine::Target;

pub(crate) fn lower_copies(module: &Module, target: &Target) {
    let mut moves = module.op().walk();
    let has_vectors = moves.iter().any(|op| op.dialect() == "vector");
    moves.retain(|op| matches!(op.name(), ops::MEMREF_COPY | ops::LINALG_FILL));
    for op in moves {
        let (builder, source, destination) = (Builder::before(op), op.operand(0), op.operand(1));
        if is_dense(source.ty()) && is_dense(destination.ty()) {
            continue;
        }
        if has_vectors && let Some(rows) = Rows::of(source, destination, target) {
            rows.emit(builder, &[]);
            op.erase();
        } else if op.is(ops::MEMREF_COPY) {
            assign(builder, ops::LINALG_COPY, source, destination);
            op.erase();
        }
    }
}

fn is_dense(ty: Type) -> bool {
    ty == dense_memref(ty)
}

fn has_contiguous_rows(ty: Type) -> bool {
    ty.strides().is_some_and(|(strides, _)| strides.last() == Some(&Some(1)))
}

/// A copy or a fill whose rows are contiguous.
struct Rows {
    /// A memref, or the scalar to fill with.
    source: Value,
    destination: Value,
    lanes: i64,
}

impl Rows {
    fn of(source: Value, destination: Value, target: &Target) -> Option<Rows> {
        let element = destination.ty().element();
        let bits = element.bits()?;
        let fits_lanes = [8, 16, 32, 64].contains(&bits) && !element.is_index();
        let is_readable = source.ty() == element || has_contiguous_rows(source.ty());
        if !fits_lanes || !is_readable || !has_contiguous_rows(destination.ty()) {
            return None;
        }
        Some(Rows { source, destination, lanes: (8 * target.cpu.vector_bytes()) as i64 / i64::from(bits) })
    }

    /// Makes the loops that move all that lies under the indices `outer`.
    fn emit(&self, builder: Builder, outer: &[Value]) {
        let axis = outer.len();
        let zero = builder.index(0);
        let size = builder.size(self.destination, axis).materialize(builder);
        if axis + 1 < self.destination.ty().shape().len() {
            builder.for_loop([zero, size, builder.index(1)], &[], |builder, index, _| {
                self.emit(builder, &[outer, &[index]].concat());
                Vec::new()
            });
            return;
        }
        // One loop takes the whole registers of a row, and a second takes what is left.
        let whole = builder.apply(ops::ARITH_ANDI, &[size, builder.index(-self.lanes)]);
        for (start, end, in_bounds) in [(zero, whole, true), (whole, size, false)] {
            builder.for_loop([start, end, builder.index(self.lanes)], &[], |builder, index, _| {
                self.move_register(builder, &[outer, &[index]].concat(), in_bounds);
                Vec::new()
            });
        }
    }

    fn move_register(&self, builder: Builder, indices: &[Value], in_bounds: bool) {
        let ty = self.destination.ty().element().vector(&[self.lanes]);
        let window = |shaped| Window { shaped, indices: indices.to_vec(), axes: vec![(indices.len() - 1, in_bounds)] };
        let vector = if self.source.ty().is_memref() {
            window(self.source).read(builder, ty)
        } else {
            builder.cast(ops::VECTOR_BROADCAST, self.source, ty)
        };
        window(self.destination).write(builder, vector);
    }
}
