//! The function that a payload offers, and the arrays that it takes and gives.

use crate::lower::aliases;
use sched_interpreter::ir::{Attr, Module, Op, Type};
use sched_interpreter::{Diagnostic, Place, Sizes};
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
    /// What it points to.
    pub ty: ArrayType,
    /// Whether it is read or written.
    pub role: Role,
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
}

impl Signature {
    /// Describes the one function in `module` that no other calls.
    pub fn of(module: &Module) -> Result<Signature, Diagnostic> {
        Signature::describe_function(entry_function(module)?, None)
    }

    /// Describes a function whose dynamic sizes have been chosen.
    pub(crate) fn with_sizes(function: Op, sizes: &Sizes) -> Result<Signature, Diagnostic> {
        Signature::describe_function(function, Some(sizes))
    }

    fn describe_function(function: Op, sizes: Option<&Sizes>) -> Result<Signature, Diagnostic> {
        let arguments = function.body().map(|body| body.args()).unwrap_or_default().into_iter().map(|argument| {
            let written = argument.ty().is_memref() && aliases::may_be_written(argument);
            (argument.ty(), argument.place(), if written { Role::InOut } else { Role::Input })
        });
        let results = result_types(function).into_iter().map(|ty| (ty, function.place(), Role::Output));
        let parameters = arguments.chain(results).enumerate().map(|(position, (ty, place, role))| {
            let shape = sizes.and_then(|sizes| sizes.shapes.get(position).cloned()).or_else(|| ty.static_shape());
            Ok(Parameter { ty: array_type(ty, shape, place)?, role })
        });
        let name = function.text("sym_name").unwrap_or_default().to_owned();
        Ok(Signature { name, place: function.place(), parameters: parameters.collect::<Result<_, Diagnostic>>()? })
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
    signature.map(|(_, results)| results).unwrap_or_default()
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
        [] => Err(module.op().error("the payload has no public `func.func` at its top level to run")),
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
    let shape = shape.filter(|_| ranked).ok_or_else(|| refuse("its sizes must be static"))?;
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
