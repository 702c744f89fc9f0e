//! Rewrites that bring a payload into the form that the rest of the lowering expects.

use sched_ir::{Attr, Builder, Diagnostic, Module, Op, OpName, Source, Value, is_tensor_arithmetic, ops};

const DECOMPOSED: [OpName; 5] =
    [ops::LINALG_SOFTMAX, ops::LINALG_PACK, ops::LINALG_UNPACK, ops::TENSOR_PAD, ops::TENSOR_CONCAT];

/// Has MLIR run `decompose.mlir` on `module`.
fn run_decompositions(module: &Module) -> Result<(), Diagnostic> {
    let schedule = Module::parse(&Source::new("", include_str!("decompose.mlir")))?;
    let embedded = Builder::at_end(module.body()).insert(schedule.op().detached_copy());
    let outcome = module.run_passes("transform-interpreter{entry-point=sched_decompose disable-expensive-checks}");
    embedded.erase();
    outcome.map_err(|error| {
        // The user has never seen this schedule, so point at the payload.
        let places = [&error.place].into_iter().chain(error.notes.iter().map(|note| &note.place)).flatten();
        Diagnostic::error(places.clone().find(|place| !place.file.is_empty()).cloned(), &error.message)
    })
}

/// Removes the ops that cannot be bufferized, or only at a cost.
pub(super) fn decompose(module: &Module) -> Result<(), Diagnostic> {
    decompose_composites(module)?;
    module.run_passes("func.func(lower-vector-mask)")?;
    super::copies::fill_borders(module);
    fill_splat_destinations(module);
    loosen_destinations(module);
    separate_empty_tensors(module);
    Ok(())
}

/// Replaces the ops that have no lowering to loops by MLIR's definitions of them.
pub(super) fn decompose_composites(module: &Module) -> Result<(), Diagnostic> {
    let ops = module.op().walk();
    let has_tensor_arithmetic = ops.iter().copied().any(is_tensor_arithmetic);
    if ops.iter().any(|op| DECOMPOSED.contains(&op.name())) {
        run_decompositions(module)?;
    }
    if has_tensor_arithmetic { module.run_passes("convert-elementwise-to-linalg") } else { Ok(()) }
}

/// Has an op that starts from a constant of one repeated element fill its result, rather than copy a table of that size.
fn fill_splat_destinations(module: &Module) {
    for constant in module.op().find_all(ops::ARITH_CONSTANT) {
        let value = constant.result(0);
        let Some(element) = value.constant().and_then(Attr::as_splat).filter(|_| value.ty().is_tensor()) else {
            continue;
        };
        for (user, position) in value.uses() {
            let is_destination = match user.structure() {
                Some(structure) => position >= structure.input_count,
                None => user.results().iter().any(|result| result.initial() == Some(value)),
            };
            if is_destination && value.ty().element().bits().is_some() {
                let builder =
                    Builder::before(user.parent().filter(|parent| parent.is(ops::VECTOR_MASK)).unwrap_or(user));
                let empty = builder.value(ops::TENSOR_EMPTY, &[], value.ty(), &[]);
                user.set_operand(
                    position,
                    assign(builder, ops::LINALG_FILL, builder.constant(element), empty).result(0),
                );
            }
        }
    }
}

/// Lets bufferization copy a destination in the places where it would fail, or write to one buffer twice.
pub(super) fn loosen_destinations(module: &Module) {
    for op in module.op().walk() {
        let (builder, operands) = (|| Builder::before(op), || op.operands());
        match op.name() {
            // This insists on its destination's own buffer, which may be an input's.
            ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION
                if op.operand(1).ty().is_tensor()
                    && op.operand(1).def_named(ops::BUFFERIZATION_ALLOC_TENSOR).is_none() =>
            {
                op.replace_with(&assign(builder(), ops::LINALG_COPY, op.operand(0), op.operand(1)).results());
            }
            // A tensor that has just been computed has a buffer of its own already.
            ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION if is_needless_promotion(op) => {
                op.replace_with(&[op.operand(0)])
            }
            // A schedule that bufferizes part of a function leaves these at the seams, where the analysis refuses them.
            ops::BUFFERIZATION_TO_TENSOR => op.set_attr("restrict", Attr::unit()),
            ops::SCF_FORALL => {
                for (position, initial) in operands()
                    .into_iter()
                    .enumerate()
                    .filter(|(at, value)| value.ty().is_tensor() && operands()[..*at].contains(value))
                {
                    let attrs = [("operandSegmentSizes", Attr::i32s(&[0, 1, 0]))];
                    op.set_operand(
                        position,
                        builder().value(ops::BUFFERIZATION_ALLOC_TENSOR, &[initial], initial.ty(), &attrs),
                    );
                }
            }
            _ => {}
        }
    }
}

fn is_needless_promotion(op: Op) -> bool {
    let is_computed =
        |def: Op| matches!(def.dialect(), "linalg" | "scf" | "vector") || def.is(ops::TENSOR_INSERT_SLICE);
    let is_plain = |buffer: Op| buffer.attr("memory_space").is_none() && buffer.result(0).uses().len() == 1;
    op.parent().is_some_and(|parent| parent.is(ops::FUNC_FUNC))
        && op.operand(0).def().is_some_and(is_computed)
        && op.operand(1).def_named(ops::BUFFERIZATION_ALLOC_TENSOR).is_some_and(is_plain)
}

/// Gives each use of a `tensor.empty` its own, so that sharing one forces no copy and no long-lived buffer.
pub(super) fn separate_empty_tensors(module: &Module) {
    for empty in module.op().find_all(ops::TENSOR_EMPTY) {
        for (user, position) in empty.result(0).uses() {
            let own = empty.detached_copy();
            let in_terminator = user.parent().filter(|parent| parent.is(ops::SCF_FORALL_IN_PARALLEL));
            // What is inserted can be computed in place only if its destination exists by then.
            let is_early = user.is(ops::TENSOR_INSERT_SLICE) && position == 1 && own.operands().is_empty();
            let start = user.block().filter(|_| is_early).map(Builder::at_start);
            start.unwrap_or_else(|| Builder::before(in_terminator.unwrap_or(user))).insert(own);
            user.set_operand(position, own.result(0));
        }
        empty.erase();
    }
}

/// Makes a `linalg.copy` or `linalg.fill`.
pub(super) fn assign(builder: Builder, name: OpName, source: Value, destination: Value) -> Op {
    let results = Vec::from_iter(destination.ty().is_tensor().then_some(destination.ty()));
    let (op, body) =
        builder.op_with_body(name, &[source, destination], &results, &[("operandSegmentSizes", Attr::i32s(&[1, 1]))]);
    let [element, _] = [(); 2].map(|()| body.add_arg(destination.ty().element()));
    Builder::at_end(body).op(ops::LINALG_YIELD, &[element], &[], &[]);
    op
}

/// Fills buffers with `poison` where they are allocated and where they are freed, so that a read of them shows.
pub(super) fn poison_fresh_memory(module: &Module, poison: i64) {
    for op in module.op().walk() {
        let memory = match op.name() {
            ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA => op.result(0),
            ops::MEMREF_DEALLOC if op.operand(0).ty().is_memref() => op.operand(0),
            _ => continue,
        };
        fill_after(op, memory, poison);
    }
}

/// Fills each `tensor.empty` with `poison`. Bufferization may otherwise give it memory that holds something else.
pub fn poison_empty_tensors(module: &Module, poison: i64) {
    for empty in module.op().find_all(ops::TENSOR_EMPTY) {
        let uses = empty.result(0).uses();
        if let Some(fill) = fill_after(empty, empty.result(0), poison) {
            uses.into_iter().for_each(|(user, position)| user.set_operand(position, fill.result(0)));
        }
    }
}

fn fill_after(op: Op, destination: Value, number: i64) -> Option<Op> {
    let (builder, element) = (Builder::after(op), destination.ty().element());
    let value = match element.bits()? {
        _ if element.is_float() => builder.float(element, number as f64),
        1 => builder.int(element, i64::from(number > 0)),
        _ => builder.int(element, number),
    };
    Some(assign(builder, ops::LINALG_FILL, value, destination))
}
