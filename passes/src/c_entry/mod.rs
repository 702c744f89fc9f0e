//! The C function through which a lowered kernel is called. It returns a [`Status`], or 0.
//!
//! ```c
//! int32_t name(const float *in0, float *out0, int64_t size0) {
//!   if (the CPU, a size or an array is wrong) return why;
//!   scratch = acquire();  status = kernel(in0, out0, size0, scratch);  release(scratch);
//!   return status;
//! }
//! ```
//!
//! What does not depend on the kernel stands in the `.mlir` files beside this one.

mod arguments;
mod cpu_check;
mod functions;

use crate::compare::{Predicate, compare};
use crate::entry::KERNEL;
use crate::llvm;
use crate::memory::Scratch;
use crate::status::Status;
use arguments::Arguments;
use functions::{call, declare, define, perform};
use sched_ir::{Attr, Builder, Diagnostic, Module, Signature, Source, Type, Value, ops};
use sched_machine::Cpu;

const TO_LLVM: &str = "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts";

/// A lowered kernel that an entry point calls.
pub struct Callee<'a> {
    /// Its symbol.
    pub name: String,
    /// The greatest product of the independent sizes that it serves.
    pub up_to: i64,
    /// The memory that it must be given.
    pub scratch: &'a Scratch,
    /// Whether it returns a status. The kernels of other tools do not.
    pub has_status: bool,
}

/// The functions through which some kernels are called.
pub struct EntryPoints<'a> {
    /// The name of the C function. It takes a pointer for each parameter, then the independent sizes.
    pub name: &'a str,
    /// That of a second one, which takes those in an array.
    pub packed_name: Option<&'a str>,
    /// What the kernels take and give.
    pub signature: &'a Signature,
    /// The kernels, for ever larger sizes.
    pub callees: &'a [Callee<'a>],
    /// What they were compiled for.
    pub cpu: &'a Cpu,
}

impl EntryPoints<'_> {
    /// A module in the LLVM dialect, which only declares the kernels.
    pub fn build(&self) -> Result<Module, Diagnostic> {
        crate::pipeline::load_all_dialects();
        let module = Module::parse(&Source::new("<runtime>", self.runtime()))?;
        cpu_check::define_test(&module, self.cpu);
        let (pointer, status) = (llvm::pointer_type(), Type::int(32));
        let types =
            [vec![pointer; self.signature.parameters.len()], vec![Type::index(); self.signature.sizes.len()]].concat();
        for callee in self.callees {
            let results = Vec::from_iter(callee.has_status.then_some(status));
            declare(&module, &callee.name, &[&types[..], &[pointer]].concat(), &results);
        }
        if module.op().lookup(Attr::symbol(self.name)).is_some() {
            return Err(self
                .signature
                .error(format!("{:?} is the name of a function that the kernel calls", self.name)));
        }
        define(&module, self.name, &types, status, |builder, values| self.check_and_call(builder, values));
        if let Some(name) = self.packed_name {
            define(&module, name, &[pointer], status, |builder, packed| {
                let load = |(slot, ty): (i64, &Type)| {
                    let address = llvm::advance_by(builder, packed[0], Type::int(64), slot);
                    match ty.is_index() {
                        true => builder.cast(
                            ops::ARITH_INDEX_CAST,
                            builder.cast(ops::LLVM_LOAD, address, Type::int(64)),
                            *ty,
                        ),
                        false => builder.cast(ops::LLVM_LOAD, address, *ty),
                    }
                };
                call(builder, self.name, &Vec::from_iter((0..).zip(&types).map(load)), status)
            });
        }
        module.run_passes(TO_LLVM)?;
        // These run before the CPU has been checked.
        let baseline = if cpu_check::is_x86(self.cpu) { "x86-64" } else { "generic" };
        let public: Vec<_> = [self.name].into_iter().chain(self.packed_name).collect();
        mark_functions(&module, &public, &[("target-cpu", baseline), ("target-features", "")]);
        Ok(module)
    }

    fn runtime(&self) -> String {
        let system = if cpu_check::is_x86(self.cpu) { include_str!("x86.mlir") } else { include_str!("aarch64.mlir") };
        let needs_scratch = self.callees.iter().any(|callee| !callee.scratch.is_empty());
        [include_str!("checks.mlir"), system, if needs_scratch { include_str!("scratch.mlir") } else { "" }].concat()
    }

    fn check_and_call(&self, builder: Builder, values: &[Value]) -> Value {
        let (pointers, sizes) = values.split_at(self.signature.parameters.len());
        let arguments = Arguments { signature: self.signature, pointers, sizes };
        let slots = builder.int(Type::int(64), 2 * pointers.len() as i64);
        let of_pointers = [("elem_type", Attr::of_type(llvm::pointer_type()))];
        let table = builder.value(ops::LLVM_ALLOCA, &[slots], llvm::pointer_type(), &of_pointers);
        let is_supported = call(builder, "sched.is_supported", &[], Type::int(1));
        only_if(builder, is_supported, Status::UnsupportedCpu, |builder| {
            only_if(builder, arguments.have_right_sizes(builder), Status::SizeOutOfRange, |builder| {
                only_if(builder, arguments.are_apart(builder, table), Status::Overlap, |builder| {
                    self.call_for_size(builder, values, sizes)
                })
            })
        })
    }

    fn call_for_size(&self, builder: Builder, values: &[Value], sizes: &[Value]) -> Value {
        let product =
            sizes.iter().fold(builder.index(1), |product, size| builder.apply(ops::ARITH_MULI, &[product, *size]));
        let (mut status, mut above) = (builder.int(Type::int(32), 0), i64::MIN);
        for (position, callee) in self.callees.iter().enumerate() {
            let up_to = if position + 1 == self.callees.len() { i64::MAX } else { callee.up_to };
            let is_large_enough = compare(builder, builder.index(above), Predicate::Less, product);
            let is_small_enough = compare(builder, builder.index(up_to), Predicate::AtLeast, product);
            let is_served = builder.apply(ops::ARITH_ANDI, &[is_large_enough, is_small_enough]);
            status = builder.if_else(is_served, &[status], |builder| vec![callee.call(builder, values)]).result(0);
            above = up_to;
        }
        status
    }
}

impl Callee<'_> {
    fn call(&self, builder: Builder, values: &[Value]) -> Value {
        let (pointer, long) = (llvm::pointer_type(), Type::int(64));
        let call_with = |builder: Builder, scratch: Value| {
            let arguments = [values, &[scratch]].concat();
            if self.has_status {
                return call(builder, &self.name, &arguments, Type::int(32));
            }
            perform(builder, &self.name, &arguments);
            builder.int(Type::int(32), 0)
        };
        if self.scratch.is_empty() {
            return call_with(builder, builder.value(ops::LLVM_MLIR_ZERO, &[], pointer, &[]));
        }
        let mut bytes = builder.int(long, self.scratch.shared);
        if self.scratch.per_thread > 0 {
            let threads =
                builder.cast(ops::ARITH_EXTUI, call(builder, "omp_get_max_threads", &[], Type::int(32)), long);
            let private = builder.apply(ops::ARITH_MULI, &[threads, builder.int(long, self.scratch.per_thread)]);
            bytes = builder.apply(ops::ARITH_ADDI, &[bytes, private]);
        }
        let scratch = call(builder, "sched.acquire", &[bytes], pointer);
        let has_scratch =
            compare(builder, builder.cast(ops::LLVM_PTRTOINT, scratch, long), Predicate::Unequal, builder.int(long, 0));
        only_if(builder, has_scratch, Status::NoScratch, |builder| {
            let status = call_with(builder, scratch);
            perform(builder, "sched.release", &[scratch]);
            status
        })
    }
}

/// The status that `go_on` gives if `condition` holds, and else `failure`.
fn only_if(builder: Builder, condition: Value, failure: Status, go_on: impl FnOnce(Builder) -> Value) -> Value {
    let failure = builder.int(Type::int(32), failure as i64);
    builder.if_else(condition, &[failure], |builder| vec![go_on(builder)]).result(0)
}

/// Gives each function with a body these attributes of LLVM's, and hides all but the `public` ones.
fn mark_functions(module: &Module, public: &[&str], attributes: &[(&str, &str)]) {
    let pair = |(name, value): &(&str, &str)| Attr::array(&[Attr::string(name), Attr::string(value)]);
    let attributes = Attr::array(&Vec::from_iter(attributes.iter().map(pair)));
    for function in module.op().find_all(ops::LLVM_FUNC).into_iter().filter(|function| function.body().is_some()) {
        function.set_attr("passthrough", attributes);
        if function.symbol_name().is_some_and(|name| public.contains(&name)) {
            function.remove_attr("sym_visibility");
            function.set_attr("no_inline", Attr::unit());
        } else {
            function.set_attr("linkage", Attr::parse("#llvm.linkage<internal>"));
        }
    }
}

/// Adds the C function to the module of a lowered kernel, and tells LLVM's tools which CPU that is for.
pub(crate) fn add_to(module: &Module, signature: &Signature, scratch: &Scratch, cpu: &Cpu) -> Result<(), Diagnostic> {
    let bits = (8 * cpu.vector_bytes()).to_string();
    mark_functions(
        module,
        &[],
        &[("target-cpu", &cpu.name), ("target-features", &cpu.features), ("prefer-vector-width", &bits)],
    );
    let callees = [Callee { name: KERNEL.to_owned(), up_to: i64::MAX, scratch, has_status: true }];
    let entry_points =
        EntryPoints { name: &signature.name, packed_name: None, signature, callees: &callees, cpu }.build()?;
    for op in entry_points.body().ops() {
        let is_declared = op.symbol_name().is_some_and(|name| module.op().lookup(Attr::symbol(name)).is_some());
        if !is_declared {
            Builder::at_end(module.body()).insert(op.detached_copy());
        } else if op.body().is_some() {
            return Err(signature.error("a symbol of the payload clashes with one of the runtime"));
        }
    }
    Ok(())
}
