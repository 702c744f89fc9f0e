//! The function that a payload offers, and the arrays that it takes and gives.

use crate::array::Array;
use crate::lower::aliases;
use sched_interpreter::ir::{Attr, Module, Op, Type};
use sched_interpreter::{Diagnostic, Dim, Dimensions, Place, SizeRule, Sizes};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is the MLIR type of the same name")]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    Index,
}

impl Element {
    const ALL: [Element; 10] = {
        use Element::*;
        [F16, Bf16, F32, F64, I1, I8, I16, I32, I64, Index]
    };

    /// The element of a scalar or shaped type, if arrays can hold it.
    pub fn of(ty: Type) -> Option<Element> {
        let name = ty.element().to_string();
        Element::ALL.into_iter().find(|element| element.to_string() == name)
    }

    /// The size in memory. An `i1` takes a byte.
    pub fn bytes(self) -> usize {
        match self {
            Element::I1 | Element::I8 => 1,
            Element::F16 | Element::Bf16 | Element::I16 => 2,
            Element::F32 | Element::I32 => 4,
            Element::F64 | Element::I64 | Element::Index => 8,
        }
    }

    /// The distance from 1 to the next value, for a float.
    pub fn epsilon(self) -> Option<f64> {
        match self {
            Element::F16 => Some(half::f16::EPSILON.into()),
            Element::Bf16 => Some(half::bf16::EPSILON.into()),
            Element::F32 => Some(f32::EPSILON.into()),
            Element::F64 => Some(f64::EPSILON),
            _ => None,
        }
    }

    pub(crate) fn ty(self) -> Type {
        Type::parse(&self.to_string())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The type of a dense, row-major array. A scalar has no axes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayType {
    /// The sizes.
    pub shape: Vec<i64>,
    /// The elements' type.
    pub element: Element,
}

impl ArrayType {
    /// The number of elements, or `usize::MAX` if there are more.
    pub fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, size| count.saturating_mul(*size as usize))
    }

    /// The size in memory, or `usize::MAX` if it is more.
    pub fn bytes(&self) -> usize {
        self.count().saturating_mul(self.element.bytes())
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.shape.iter().try_for_each(|size| write!(formatter, "{size}x"))?;
        self.element.fmt(formatter)
    }
}

/// What a kernel does with an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// An argument that is only read.
    Input,
    /// A memref argument that the function may write.
    InOut,
    /// A result.
    Output,
}

/// One pointer that a compiled kernel takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// What it points to, at the largest sizes.
    pub ty: ArrayType,
    /// Whether it is read or written.
    pub role: Role,
    /// How the size of each axis follows from the independent ones. Empty if none depends on them.
    pub rules: Vec<SizeRule>,
}

/// The interface of a payload's function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// The function's name.
    pub name: String,
    /// Where it is defined.
    pub place: Option<Place>,
    /// Its arguments, then its results.
    pub parameters: Vec<Parameter>,
    /// The independent sizes, which it takes after those.
    pub sizes: Vec<Dim>,
}

impl Parameter {
    /// Its type, with dynamic sizes as in `size0 x 128 x f32`.
    pub fn describe(&self) -> String {
        let sizes: String = self.rules.iter().map(|rule| format!("{rule} x ")).collect();
        if sizes.is_empty() { self.ty.to_string() } else { format!("{sizes}{}", self.ty.element) }
    }
}

impl Signature {
    /// Describes a function whose sizes have been worked out.
    pub(crate) fn of(function: Op, dimensions: &mut Dimensions) -> Result<Signature, Diagnostic> {
        let exits = function.find_all("func.return");
        let results = if let [exit] = exits[..] { exit.operands() } else { Vec::new() };
        let values = [function.body().map_or_default(|body| body.args()), results].concat();
        let (sizes, mut all_rules) = (dimensions.sizes.clone(), Vec::new());
        let largest: Vec<_> = sizes.iter().map(|dim| dim.high).collect();
        let mut signature = Signature::describe_function(function, |position, ty| {
            let rules = (0..ty.shape().len()).map(|axis| dimensions.rule(*values.get(position)?, axis));
            let rules: Option<Vec<_>> = rules.collect();
            all_rules.push(rules.clone().filter(|rules| !rules.iter().all(SizeRule::is_constant)).unwrap_or_default());
            rules.map(|rules| rules.iter().map(|rule| rule.at(&largest)).collect()).or_else(|| ty.static_shape())
        })?;
        signature.parameters.iter_mut().zip(all_rules).for_each(|(parameter, rules)| parameter.rules = rules);
        Ok(Signature { sizes, ..signature })
    }

    /// Describes a function whose dynamic sizes have been chosen.
    pub(crate) fn with_sizes(function: Op, sizes: &Sizes) -> Result<Signature, Diagnostic> {
        Signature::describe_function(function, |position, ty| {
            sizes.shapes.get(position).cloned().or_else(|| ty.static_shape())
        })
    }

    fn describe_function(
        function: Op,
        mut shape_of: impl FnMut(usize, Type) -> Option<Vec<i64>>,
    ) -> Result<Signature, Diagnostic> {
        let arguments = function.body().map_or_default(|body| body.args()).into_iter().map(|argument| {
            let written = argument.ty().is_memref() && aliases::may_be_written(argument);
            (argument.ty(), argument.place(), if written { Role::InOut } else { Role::Input })
        });
        let results = result_types(function).into_iter().map(|ty| (ty, function.place(), Role::Output));
        let parameters = arguments.chain(results).enumerate().map(|(position, (ty, place, role))| {
            Ok(Parameter { ty: array_type(ty, shape_of(position, ty), place)?, role, rules: Vec::new() })
        });
        let (name, place) = (function.text("sym_name").unwrap_or_default().to_owned(), function.place());
        Ok(Signature { name, place, parameters: parameters.collect::<Result<_, Diagnostic>>()?, sizes: Vec::new() })
    }

    /// The independent sizes in a call with these arrays.
    pub(crate) fn sizes_of(&self, arrays: &[Array]) -> Vec<i64> {
        self.sizes.iter().map(|dim| arrays[dim.argument].ty().shape[dim.axis]).collect()
    }

    /// The signature for one value of each independent size.
    pub fn at(&self, sizes: &[i64]) -> Signature {
        let mut fixed = Signature { sizes: Vec::new(), ..self.clone() };
        for parameter in fixed.parameters.iter_mut().filter(|parameter| !parameter.rules.is_empty()) {
            parameter.ty.shape = std::mem::take(&mut parameter.rules).iter().map(|rule| rule.at(sizes)).collect();
        }
        fixed
    }

    /// The function in `module`, which a schedule may have rewritten since.
    pub fn function(&self, module: &Module) -> Result<Op, Diagnostic> {
        let named = |op: &Op| op.text("sym_name") == Some(&self.name) && op.body().is_some();
        module.body().ops().into_iter().filter(|op| op.is("func.func")).find(named).ok_or_else(|| {
            self.error(format!("the schedule leaves no `func.func @{}` to compile", self.name))
                .with_help("leave the lowering to LLVM out of the schedule: sched does that itself")
        })
    }

    /// The parameters that a caller fills, with their positions.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, &Parameter)> {
        self.parameters.iter().enumerate().filter(|(_, parameter)| parameter.role != Role::Output)
    }

    /// The parameters that a call fills, with their positions.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, &Parameter)> {
        self.parameters.iter().enumerate().filter(|(_, parameter)| parameter.role != Role::Input)
    }

    /// The size of all parameters together: the least that a call moves.
    pub fn bytes(&self) -> usize {
        self.parameters.iter().fold(0, |sum, parameter| sum.saturating_add(parameter.ty.bytes()))
    }

    /// What a parameter is called in messages, as in "result 0".
    pub fn describe(&self, position: usize) -> String {
        match position.checked_sub(self.inputs().count()) {
            Some(result) => format!("result {result}"),
            None => format!("argument {position}"),
        }
    }

    /// An error at the function.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.place.clone(), message)
    }
}

pub(crate) fn result_types(function: Op) -> Vec<Type> {
    let signature = function.attr("function_type").and_then(Attr::as_type).and_then(Type::signature);
    signature.map_or_default(|(_, results)| results)
}

/// The one public function in `module` that no other calls.
pub fn entry_function(module: &Module) -> Result<Op, Diagnostic> {
    let called: Vec<_> = module.op().find_all("func.call").iter().filter_map(|call| call.text("callee")).collect();
    let mut functions = module.body().ops();
    functions.retain(|op| op.is("func.func") && op.body().is_some());
    functions.retain(|function| !called.contains(&function.text("sym_name").unwrap_or_default()));
    if functions.len() > 1 {
        functions.retain(|function| function.text("sym_visibility") != Some("private"));
    }
    match functions[..] {
        [function] => Ok(function),
        [] => {
            let error = module.op().error("the payload has no public `func.func` at its top level to run");
            let has_schedule = !module.op().find_all("transform.named_sequence").is_empty();
            Err(if has_schedule {
                error.with_help("it holds a schedule: is the payload missing, or are the two swapped?")
            } else {
                error
            })
        }
        [first, second, ..] => Err(second
            .error("the payload has several public functions that could be run")
            .with_note(first.place(), "this is another")
            .with_help("mark all but one `private`")),
    }
}

fn array_type(ty: Type, shape: Option<Vec<i64>>, place: Option<Place>) -> Result<ArrayType, Diagnostic> {
    let refuse =
        |why: &str| Diagnostic::error(place.clone(), format!("cannot pass a `{ty}` to or from a kernel: {why}"));
    let element = Element::of(ty).ok_or_else(|| {
        let names: Vec<_> = Element::ALL.iter().map(Element::to_string).collect();
        refuse(&format!("its elements must be one of {}", names.join(", ")))
    })?;
    let ranked = ty.is_tensor() || ty.is_memref() || (ty.is_vector() && !ty.is_scalable()) || ty == ty.element();
    let shape = shape
        .filter(|_| ranked)
        .ok_or_else(|| refuse("it must have a rank, and each size must be a sum of sizes of the arguments"))?;
    if shape.iter().any(|size| *size < 0) {
        return Err(refuse("one of its sizes would be negative"));
    }
    if ty.is_memref() && !(accepts_dense(ty, &shape) && ty.in_default_memory_space()) {
        return Err(refuse("it must be dense, row-major and in the default memory space"));
    }
    Ok(ArrayType { shape, element })
}

/// Whether a dense row-major buffer of this shape can be cast to the memref type.
fn accepts_dense(ty: Type, shape: &[i64]) -> bool {
    ty.strides().is_some_and(|(strides, offset)| {
        let dense = |axis: usize| shape[axis + 1..].iter().product::<i64>();
        let fits = |(axis, stride): (usize, &Option<i64>)| stride.is_none_or(|stride| stride == dense(axis));
        offset.unwrap_or(0) == 0 && strides.iter().enumerate().all(fits)
    })
}

/// The dense memref type of an array.
pub(crate) fn memref_type(array: &ArrayType) -> Type {
    array.element.ty().memref(&array.shape.iter().copied().map(Some).collect::<Vec<_>>())
}
