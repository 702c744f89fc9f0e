//! Makes results of the values that a function prints, and takes its prints and timers out.
//!
//! ```text
//! %start = call @rtclock()                    %start = ub.poison : f64
//! %b = linalg.exp ins(%a) ...                 %b = linalg.exp ins(%a) ...
//! %u = tensor.cast %b ...              =>     %u = tensor.cast %b ...
//! call @printMemrefF32(%u)
//! return                                      return %b
//! ```

use super::calls::Observer;
use rustc_hash::FxHashSet;
use sched_ir::memory::{accesses, buffer_of};
use sched_ir::{Attr, Block, Builder, Diagnostic, Element, ForLoop, Numbers, Op, Value, ops};

/// How many operands of an `scf.for` come before the values that it carries.
const LOOP_BOUNDS: usize = 3;

/// Has `function` return what it printed, and no time. Returns how many results it has gained.
pub(super) fn return_printed(function: Op) -> Result<usize, Diagnostic> {
    let observers = |kind| Vec::from_iter(function.walk().into_iter().filter(|op| Observer::of(*op) == Some(kind)));
    let timers = observers(Observer::Timer);
    let prints = observers(Observer::Print);
    let entry = function.body().expect("it has a body");
    let mut printed = Printed { entry, times: times_from(&timers)?, seen: FxHashSet::default(), results: Vec::new() };
    // A buffer that is returned must outlive the call. The lowering frees all others by itself.
    function.find_all(ops::MEMREF_DEALLOC).into_iter().for_each(Op::erase);
    for print in &prints {
        // Whether a print is reached shows a value too.
        let conditions = print.ancestors().filter(|op| op.is(ops::SCF_IF)).map(|branch| branch.operand(0));
        printed.seen.clear();
        for value in print.operands().into_iter().chain(conditions) {
            printed.keep(value, *print)?;
        }
    }
    prints.into_iter().for_each(Op::erase);

    let Printed { times, mut results, .. } = printed;
    let ends = function.returns();
    let returned: Vec<_> = ends.iter().flat_map(|end| end.operands()).map(shown_by).collect();
    results.retain(|result| !returned.contains(result));
    let is_time = |position: usize| ends.iter().any(|end| times.contains(&end.operand(position)));
    let result_count = ends.first().map_or(0, |end| end.operands().len());
    let kept: Vec<_> = (0..result_count).filter(|position| !is_time(*position)).collect();
    for end in &ends {
        let mut operands: Vec<_> = kept.iter().map(|position| end.operand(*position)).collect();
        operands.extend(&results);
        end.set_operands(&operands);
    }
    for timer in timers {
        let unused = timer.results().into_iter().map(|time| Builder::before(timer).poison(time.ty()));
        timer.replace_with(&Vec::from_iter(unused));
    }
    Ok(results.len())
}

/// The values that follow from what `timers` give, and the buffers that those are stored in.
fn times_from(timers: &[Op]) -> Result<FxHashSet<Value>, Diagnostic> {
    let mut times = FxHashSet::default();
    for timer in timers {
        let mut pending = timer.results();
        while let Some(time) = pending.pop() {
            if !times.insert(time) {
                continue;
            }
            for (user, position) in time.uses() {
                let Some(next) = passed_on(time, user, position) else {
                    let error = timer.error("the work depends on the time that this call gives");
                    return Err(error.with_note(user.place(), "it is used here"));
                };
                pending.extend(next);
            }
        }
    }
    Ok(times)
}

/// Where `user` takes a time to. `None` if that is into the work, or into memory outside the function.
fn passed_on(time: Value, user: Op, position: usize) -> Option<Vec<Value>> {
    let parent = user.parent()?;
    match user.name() {
        ops::FUNC_RETURN | ops::MEMREF_DEALLOC => Some(Vec::new()),
        _ if Observer::of(user).is_some() => Some(Vec::new()),
        ops::MEMREF_STORE | ops::AFFINE_STORE => {
            let buffer = buffer_of(user.operand(1)).filter(|buffer| buffer.def().is_some())?;
            let holds_times = position == 1 || is_only_for_times(buffer);
            holds_times.then(|| vec![buffer])
        }
        ops::SCF_YIELD | ops::AFFINE_YIELD if !parent.is(ops::SCF_WHILE) => {
            let arguments = user.block()?.args();
            let results = parent.results();
            // The values that a loop carries are its last block arguments.
            let carried = arguments.len().checked_sub(results.len() - position).map(|at| arguments[at]);
            Some(carried.into_iter().chain(results.get(position).copied()).collect())
        }
        _ if let Some(for_loop) = ForLoop::of(user)
            && let Some(carried) = position.checked_sub(LOOP_BOUNDS) =>
        {
            Some(vec![user.result(carried), for_loop.carried()[carried]])
        }
        _ => {
            let is_scalar = |value: &Value| !value.ty().is_array() && !value.ty().is_vector();
            let is_plain = user.blocks().is_empty() && !user.results().is_empty() && user.callee().is_none();
            (is_plain && (time.ty().is_buffer() || user.results().iter().all(is_scalar))).then(|| user.results())
        }
    }
}

/// Whether only single elements of a buffer are read, as those of a list of times are.
fn is_only_for_times(buffer: Value) -> bool {
    buffer.users().into_iter().all(|user| user.structure().is_none() || user.is(ops::LINALG_FILL))
}

/// The value that `value` is a cast of, or a part that has been read from it.
fn shown_by(value: Value) -> Value {
    let shows = |op: &Op| match op.name() {
        ops::TENSOR_CAST | ops::MEMREF_CAST | ops::BUFFERIZATION_TO_BUFFER => true,
        ops::TENSOR_EXTRACT | ops::MEMREF_LOAD | ops::AFFINE_LOAD | ops::VECTOR_LOAD | ops::VECTOR_TRANSFER_READ => {
            Element::of(op.operand(0).ty()).is_some()
        }
        ops::VECTOR_EXTRACT | ops::VECTOR_SHAPE_CAST => true,
        ops::ARITH_EXTF | ops::ARITH_EXTSI | ops::ARITH_EXTUI | ops::ARITH_INDEX_CAST => !value.ty().is_array(),
        _ => false,
    };
    value.def().filter(shows).map_or(value, |op| shown_by(op.operand(0)))
}

/// The results that the prints of a function call for.
struct Printed {
    entry: Block,
    times: FxHashSet<Value>,
    /// The values that have been looked at for the present print.
    seen: FxHashSet<Value>,
    results: Vec<Value>,
}

impl Printed {
    /// Adds the results that hold what `print` shows of `value`.
    fn keep(&mut self, value: Value, print: Op) -> Result<(), Diagnostic> {
        let shown = shown_by(value);
        let ty = shown.ty();
        let buffer = if ty.is_buffer() { buffer_of(shown) } else { None };
        let is_new = self.seen.insert(shown);
        let source = buffer.unwrap_or(shown);
        let is_given = source.def().is_none() && source.block() == self.entry;
        let is_constant = shown.constant().is_some() || shown.def_named(ops::MEMREF_GET_GLOBAL).is_some();
        let is_text = ty.to_string().starts_with("!llvm.");
        if !is_new || self.times.contains(&value) || is_given || is_constant || is_text {
            return Ok(());
        }
        let whole = buffer.filter(|buffer| Element::of(buffer.ty()).is_some()).unwrap_or(shown);
        let result = if whole.block() == self.entry && !self.is_written_after(whole, print) {
            whole
        } else if ty.is_array() {
            self.snapshot(shown, print)?
        } else {
            // A loop prints one number after another. The arrays that they come from hold all.
            let sources = match shown.def() {
                Some(op) => op.captures(),
                None => shown.block().yielded().into_iter().chain(shown.initial()).collect(),
            };
            let mut data = sources.into_iter().filter(|source| !source.ty().is_index());
            return data.try_for_each(|source| self.keep(source, print));
        };
        if !self.results.contains(&result) {
            self.results.push(result);
        }
        Ok(())
    }

    /// Whether an op after the statement that holds `print` may change `value`.
    fn is_written_after(&self, value: Value, print: Op) -> bool {
        if !value.ty().is_buffer() {
            return false;
        }
        let statement = print.ancestor_in(self.entry);
        let later = std::iter::successors(statement, |op| op.next()).skip(1).flat_map(accesses);
        let mut writes = later.filter(|access| access.writes && Observer::of(access.op).is_none());
        writes.any(|write| write.buffer().zip(buffer_of(value)).is_none_or(|(written, own)| written == own))
    }

    /// A buffer that gets a copy of `array` whenever `print` is reached.
    fn snapshot(&self, array: Value, print: Op) -> Result<Value, Diagnostic> {
        let ty = array.ty();
        let shape = Numbers::default().shape(array);
        if ty.is_unranked() || shape.contains(&None) || Element::of(ty).is_none() {
            let message =
                format!("cannot make a result of this `{ty}`: it changes after it is printed, and has no fixed size");
            return Err(print.error(message));
        }
        let groups = [("operandSegmentSizes", Attr::i32s(&[0, 0]))];
        let copy = Builder::at_start(self.entry).value(ops::MEMREF_ALLOC, &[], ty.element().memref(&shape), &groups);
        let here = Builder::before(print);
        if ty.is_tensor() {
            here.op(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION, &[array, copy], &[], &[("writable", Attr::unit())]);
        } else {
            here.op(ops::MEMREF_COPY, &[array, copy], &[], &[]);
        }
        Ok(copy)
    }
}
