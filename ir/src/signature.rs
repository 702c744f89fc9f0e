//! The function that a payload offers, and the arrays that it takes and gives.

use crate::analysis::dimensions::Dimensions;
use crate::analysis::memory::may_be_written;
use crate::analysis::numbers::Numbers;
use crate::analysis::ranges::{Dim, SizeRule};
use crate::analysis::sizes::Sizes;
use crate::annotations::UNSIGNED;
use crate::diagnostic::{Diagnostic, Place};
use crate::element::{ArrayType, Element};
use crate::layout::Layout;
use crate::mlir::{Attr, Module, Op, Type, Value};
use crate::ops;
use serde::{Deserialize, Serialize};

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
    /// For a strided memref: where its elements lie in the array, which then has one axis.
    pub layout: Option<Layout>,
    /// Whether callers take its integers to have no sign. MLIR's integer types do not say.
    pub is_unsigned: bool,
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
    /// The independent sizes, which a kernel takes after its parameters.
    pub sizes: Vec<Dim>,
    /// The integer arguments that it is compiled for one value of, by position.
    pub integers: Vec<(usize, i64)>,
}

impl Parameter {
    /// Its type, with dynamic sizes as in `size0 x 128 x f32`.
    pub fn describe(&self) -> String {
        let sizes: String = self.rules.iter().map(|rule| format!("{rule} x ")).collect();
        match &self.layout {
            Some(layout) => format!("{}, which holds a memref with {layout}", self.ty),
            None if sizes.is_empty() => self.ty.to_string(),
            None => format!("{sizes}{}", self.ty.element),
        }
    }

    /// The sizes and the elements that the function sees.
    pub fn seen_type(&self) -> ArrayType {
        let shape = self.layout.as_ref().map_or(&self.ty.shape, |layout| &layout.shape);
        ArrayType { shape: shape.clone(), element: self.ty.element }
    }

    fn new(ty: Type, shape: Option<Vec<i64>>, role: Role) -> Result<Parameter, String> {
        let element = Element::of(ty).ok_or_else(|| {
            let names: Vec<_> = Element::ALL.iter().map(Element::to_string).collect();
            format!("its elements must be one of {}", names.join(", "))
        })?;
        let is_ranked = ty.is_tensor() || ty.is_memref() || (ty.is_vector() && !ty.is_scalable()) || ty == ty.element();
        let shape = match shape {
            Some(shape) if is_ranked => shape,
            _ => return Err("it must have a rank, and each size must be a sum of sizes of the arguments".to_owned()),
        };
        if shape.iter().any(|size| *size < 0) {
            return Err("one of its sizes would be negative".to_owned());
        }
        let dense =
            Parameter { ty: ArrayType { shape, element }, role, rules: Vec::new(), layout: None, is_unsigned: false };
        // A result is copied out, whatever its layout.
        if !ty.is_memref() || role == Role::Output || ty == element.ty().memref(&ty.shape()) {
            return Ok(dense);
        }
        if !ty.in_default_memory_space() {
            return Err("it must be in the default memory space".to_owned());
        }
        let layout = Layout::of(ty, &dense.ty.shape).ok_or("its layout must have strides")?;
        if layout.is_dense() {
            return Ok(dense);
        }
        let [first, last] = layout.ends();
        if first < 0 {
            return Err("its strides reach before the start of its buffer".to_owned());
        }
        if role == Role::InOut && layout.may_overlap() {
            return Err("it is written, and its strides let elements overlap".to_owned());
        }
        Ok(Parameter { ty: ArrayType { shape: vec![last + 1], element }, layout: Some(layout), ..dense })
    }
}

impl Signature {
    /// Describes a function whose sizes have been worked out.
    pub fn of(function: Op, dimensions: &mut Dimensions) -> Result<Signature, Diagnostic> {
        let mut values = function.body_args();
        if let [exit] = function.find_all(ops::FUNC_RETURN)[..] {
            values.extend(exit.operands());
        }
        let largest: Vec<_> = dimensions.sizes.iter().map(|dim| dim.high).collect();
        let mut all_rules = Vec::new();
        let mut signature = Signature::describe_function(function, |position, ty| {
            let rule_of = |axis| dimensions.rule(*values.get(position)?, axis);
            let Some(rules) = (0..ty.shape().len()).map(rule_of).collect::<Option<Vec<_>>>() else {
                all_rules.push(Vec::new());
                return ty.static_shape();
            };
            let shape = rules.iter().map(|rule| rule.at(&largest)).collect();
            all_rules.push(if rules.iter().all(SizeRule::is_constant) { Vec::new() } else { rules });
            Some(shape)
        })?;
        for (parameter, rules) in signature.parameters.iter_mut().zip(all_rules) {
            parameter.rules = rules;
        }
        for (value, parameter) in values.iter().zip(&signature.parameters) {
            refuse_ranges_under_fixed_strides(*value, parameter)?;
        }
        Ok(Signature { sizes: dimensions.sizes.clone(), integers: dimensions.integers.clone(), ..signature })
    }

    /// Describes a function whose dynamic sizes have been chosen.
    pub fn with_sizes(function: Op, sizes: &Sizes) -> Result<Signature, Diagnostic> {
        Signature::describe_function(function, |position, ty| {
            sizes.shapes.get(position).cloned().or_else(|| ty.static_shape())
        })
    }

    /// Describes a function. `shape_of` gives the sizes of each parameter, from its position and type.
    fn describe_function(
        function: Op,
        mut shape_of: impl FnMut(usize, Type) -> Option<Vec<i64>>,
    ) -> Result<Signature, Diagnostic> {
        let mut declared = Vec::new();
        for argument in function.body_args() {
            let is_written = argument.ty().is_memref() && may_be_written(argument);
            declared.push((argument.ty(), argument.place(), if is_written { Role::InOut } else { Role::Input }));
        }
        let first_result = declared.len();
        declared.extend(result_types(function).into_iter().map(|ty| (ty, function.place(), Role::Output)));

        let mut parameters = Vec::new();
        for (position, (ty, place, role)) in declared.into_iter().enumerate() {
            let refusal = |why| Diagnostic::error(place, format!("cannot pass a `{ty}` to or from a kernel: {why}"));
            parameters.push(Parameter::new(ty, shape_of(position, ty), role).map_err(refusal)?);
        }
        mark_unsigned(&mut parameters, function.attr("arg_attrs"));
        mark_unsigned(&mut parameters[first_result..], function.attr("res_attrs"));
        let name = function.symbol_name().unwrap_or_default().to_owned();
        Ok(Signature { name, place: function.place(), parameters, sizes: Vec::new(), integers: Vec::new() })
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
        module.function(&self.name).ok_or_else(|| {
            self.error(format!("the schedule leaves no `func.func @{}` to compile", self.name))
                .with_help("leave the lowering to LLVM out of the schedule: sched does that itself")
        })
    }

    /// What is known of the sizes in `function`, at the largest.
    pub fn numbers(&self, function: Op) -> Numbers {
        let mut numbers = Numbers::default();
        for (argument, parameter) in function.body_args().into_iter().zip(&self.parameters) {
            for (axis, size) in parameter.seen_type().shape.into_iter().enumerate() {
                numbers = numbers.with_size(argument, axis, size);
            }
        }
        numbers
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

/// The types of the results that a function declares.
pub fn result_types(function: Op) -> Vec<Type> {
    let signature = function.attr("function_type").and_then(Attr::as_type).and_then(Type::signature);
    signature.map_or_default(|(_, results)| results)
}

/// Refuses an argument whose size varies along an axis, although the strides of the axes around that one are fixed.
fn refuse_ranges_under_fixed_strides(value: Value, parameter: &Parameter) -> Result<(), Diagnostic> {
    if parameter.role == Role::Output {
        return Ok(());
    }
    let strides = value.ty().strides().map_or_default(|(strides, _)| strides);
    for (axis, rule) in parameter.rules.iter().enumerate() {
        let has_fixed_strides = parameter.layout.is_some() || strides.iter().take(axis).any(Option::is_some);
        if has_fixed_strides && !rule.is_constant() {
            let message = format!("a `{}` has strides of its own, so its sizes cannot have ranges", value.ty());
            return Err(Diagnostic::error(value.place(), message).with_help("give each one value with `--dim`"));
        }
    }
    Ok(())
}

/// Reads [`UNSIGNED`] from a function's list of attribute dictionaries, which has one for each of `parameters`.
fn mark_unsigned(parameters: &mut [Parameter], dictionaries: Option<Attr>) {
    let Some(dictionaries) = dictionaries.and_then(Attr::as_list) else { return };
    for (parameter, dictionary) in parameters.iter_mut().zip(dictionaries) {
        let is_marked = dictionary.entries().iter().any(|(name, _)| *name == UNSIGNED);
        let has_sign = matches!(parameter.ty.element, Element::I8 | Element::I16 | Element::I32 | Element::I64);
        parameter.is_unsigned = is_marked && has_sign;
    }
}
