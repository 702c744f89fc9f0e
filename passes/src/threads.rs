//! Runs each outermost `scf.forall` on OpenMP threads, which take equal runs of its iterations.
//!
//! ```text
//! scf.forall (%i) in (%n) {         omp.parallel {
//!   work                      =>      for %i = ceil(%n * thread / threads) to ceil(%n * (thread + 1) / threads) {
//!                                       work
//! ```
//!
//! The split is computed in the region itself. A worksharing loop would cost a second barrier.

use crate::llvm;
use sched_ir::{Attr, Builder, Module, Op, Type, Value, ops};

/// Marks the op that gives a region's thread number.
const THREAD_NUMBER: &str = "sched.thread_number";

pub(crate) fn distribute(module: &Module, kernel: Op) {
    let mut outermost = kernel.find_all(ops::SCF_FORALL);
    outermost.retain(|forall| !forall.ancestors().any(|op| op.is(ops::SCF_FORALL)));
    for forall in outermost {
        to_parallel_region(module.op(), forall);
    }
}

/// The number of the thread that runs a region which [`distribute`] made, as an index.
pub(crate) fn thread_number(region: Op) -> Value {
    let ops = region.body().expect("a region has a block").ops();
    ops.into_iter().find(|op| op.attr(THREAD_NUMBER).is_some()).expect("each region asks for it").result(0)
}

fn to_parallel_region(module: Op, forall: Op) {
    // The scratch memory has room for this many threads, whichever runtime answers.
    let most = llvm::call_external(module, Builder::before(forall), "omp_get_max_threads", &[], Type::int(32));
    let attrs = [("operandSegmentSizes", Attr::i32s(&[0, 0, 0, 1, 0, 0]))];
    let (_, region) = Builder::before(forall).op_with_body(ops::OMP_PARALLEL, &[most], &[], &attrs);
    let builder = Builder::at_end(region);

    // LLVM's runtime starts the threads. `omp_get_thread_num` could be that of libgomp, which knows nothing of them.
    let thread = ask_runtime(module, builder, "__kmpc_bound_thread_num");
    let threads = ask_runtime(module, builder, "__kmpc_bound_num_threads");
    thread.def().expect("it is a result").set_attr(THREAD_NUMBER, Attr::unit());

    let ranges: Vec<_> =
        forall.loop_ranges().iter().map(|range| range.map(|bound| bound.materialize(builder))).collect();
    let (zero, one) = (builder.index(0), builder.index(1));
    let mut trips = Vec::new();
    for [lower, upper, step] in &ranges {
        let span = builder.apply(ops::ARITH_SUBI, &[*upper, *lower]);
        let span = builder.apply(ops::ARITH_MAXSI, &[span, zero]);
        trips.push(builder.apply(ops::ARITH_CEILDIVUI, &[span, *step]));
    }
    let total = trips.iter().fold(one, |total, count| builder.apply(ops::ARITH_MULI, &[total, *count]));
    let first_iteration_of = |thread| {
        let scaled = builder.apply(ops::ARITH_MULI, &[total, thread]);
        builder.apply(ops::ARITH_CEILDIVUI, &[scaled, threads])
    };
    let first = first_iteration_of(thread);
    let end = first_iteration_of(builder.apply(ops::ARITH_ADDI, &[thread, one]));

    // One loop counts through all dimensions, the last of them fastest.
    let body = forall.body().expect("a loop has a body");
    let own_run = builder.for_loop([first, end, one], &[], |builder, iteration, _| {
        let mut rest = iteration;
        for ((variable, [lower, _, step]), count) in body.args().into_iter().zip(ranges).zip(trips).rev() {
            let trip = builder.apply(ops::ARITH_REMUI, &[rest, count]);
            let offset = builder.apply(ops::ARITH_MULI, &[trip, step]);
            variable.replace_uses(builder.apply(ops::ARITH_ADDI, &[lower, offset]));
            rest = builder.apply(ops::ARITH_DIVUI, &[rest, count]);
        }
        Vec::new()
    });
    builder.op(ops::OMP_TERMINATOR, &[], &[], &[]);
    let end_of_run = own_run.body().and_then(|body| body.terminator()).expect("the loop yields");
    for op in body.ops_before_terminator() {
        op.move_before(end_of_run);
    }
    forall.erase();
}

/// Calls a function of LLVM's OpenMP runtime that gives a number, and returns that as an index.
fn ask_runtime(module: Op, builder: Builder, name: &str) -> Value {
    let no_location = builder.value(ops::LLVM_MLIR_ZERO, &[], llvm::pointer_type(), &[]);
    let number = llvm::call_external(module, builder, name, &[no_location], Type::int(32));
    builder.cast(ops::ARITH_INDEX_CAST, number, Type::index())
}
