//! Removes the boundary checks that the loops, branches and size ranges around them make needless.

use sched_ir::facts::Form;
use sched_ir::{Attr, Builder, Diagnostic, Dim, Linear, Module, Op, Place, Prover, Value, ops};
use serde::{Deserialize, Serialize};

/// The ranges of the kernel's size arguments.
pub(super) type Ranges = [(Value, Dim)];

/// What makes a check needless.
enum Proof {
    /// Its result is this value.
    Value(Value),
    /// Its result is this sum of its operands.
    Sum(Linear),
    Flag(bool),
    /// These operands of a mask cover their axes.
    Covers(Vec<usize>),
    /// These axes of a transfer end in time.
    InBounds(Vec<usize>),
    /// The loop has no trip.
    Idle,
    /// The loop has just one.
    Once,
}

/// A boundary check that could not be proved needless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundaryCheck {
    /// The op of the payload that it came from.
    pub place: Option<Place>,
    /// What it is.
    pub check: String,
    /// How many loops stand around it.
    pub depth: usize,
    /// The fact that would remove it.
    pub needs: String,
}

pub(super) fn simplify(module: &Module, kernel: Op, ranges: &Ranges) -> Result<(), Diagnostic> {
    // Sizes are known by the values that they come from.
    if kernel.walk().iter().any(|op| matches!(op.name(), ops::TENSOR_DIM | ops::MEMREF_DIM)) {
        module.run_passes("resolve-ranked-shaped-type-result-dims,canonicalize,cse")?;
    }
    let contents = |op: Op| op.blocks().into_iter().flat_map(|block| block.ops()).rev().collect::<Vec<_>>();
    let (mut waiting, mut changed) = (contents(kernel), false);
    while let Some(op) = waiting.pop() {
        let proof = is_open(op).then(|| prove(op, ranges)).flatten();
        match proof {
            None => waiting.extend(contents(op)),
            Some(Proof::Once) => waiting.extend(contents(op).into_iter().skip(1)),
            Some(_) => {}
        }
        changed |= proof.map(|proof| apply(op, proof)).is_some();
    }
    if changed { module.run_passes("canonicalize,cse") } else { Ok(()) }
}

/// Whether an op is of a kind that a proof may remove.
fn is_open(op: Op) -> bool {
    let is_scalar = || op.operand(0).ty() == op.operand(0).ty().element();
    let is_remainder =
        |value: &Value| value.def().is_some_and(|def| matches!(def.name(), ops::ARITH_REMSI | ops::ARITH_REMUI));
    match op.name() {
        ops::AFFINE_MIN | ops::AFFINE_MAX | ops::VECTOR_CREATE_MASK => true,
        ops::ARITH_CMPI
        | ops::ARITH_MINSI
        | ops::ARITH_MINUI
        | ops::ARITH_MAXSI
        | ops::ARITH_MAXUI
        | ops::ARITH_REMSI
        | ops::ARITH_REMUI => is_scalar(),
        ops::ARITH_ADDI => is_scalar() && op.operands().iter().any(is_remainder),
        ops::AFFINE_APPLY => op.attr("map").is_some_and(|map| map.to_string().contains(" mod ")),
        ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE => op.ints("in_bounds").unwrap_or_default().contains(&0),
        ops::SCF_FOR => op.trip_count().is_none() && op.attr("unsignedCmp").is_none(),
        _ => false,
    }
}

fn prove(op: Op, ranges: &Ranges) -> Option<Proof> {
    let (mut prover, operands, zero) = (Prover::at(op, ranges), op.operands(), Form::from(0));
    // The position of the one that is always the least, or the greatest.
    let extreme = |prover: &Prover, forms: &[Form]| {
        let wins = |own, other| {
            if op.name().contains("min") { prover.at_least(other, own) } else { prover.at_least(own, other) }
        };
        forms.iter().position(|own| forms.iter().all(|other| wins(own, other)))
    };
    match op.name() {
        ops::ARITH_CMPI => prover.decide(op).map(Proof::Flag),
        ops::AFFINE_MIN | ops::AFFINE_MAX => {
            let (forms, map) = (prover.mapped(op), op.attr("map")?.as_map()?);
            map.results[extreme(&prover, &forms)?].linear(map.inputs).map(Proof::Sum)
        }
        ops::ARITH_MINSI | ops::ARITH_MINUI | ops::ARITH_MAXSI | ops::ARITH_MAXUI => {
            let forms = [0, 1].map(|position| prover.number(operands[position]));
            let is_signed = op.name().ends_with("si") || forms.iter().all(|form| prover.at_least(form, &zero));
            extreme(&prover, &forms).filter(|_| is_signed).map(|position| Proof::Value(operands[position]))
        }
        ops::SCF_FOR => {
            let [lower, upper, step] = [0, 1, 2].map(|position| prover.number(operands[position]));
            if prover.at_least(&lower, &upper) {
                return Some(Proof::Idle);
            }
            (prover.at_least(&upper, &(lower.clone() + 1)) && prover.at_least(&(lower + step), &upper))
                .then_some(Proof::Once)
        }
        ops::VECTOR_CREATE_MASK => {
            let shape = op.result(0).ty().static_shape().filter(|_| !op.result(0).ty().is_scalable())?;
            let covers = |axis: &usize| {
                let bound = prover.number(operands[*axis]);
                operands[*axis].constant().is_none() && prover.at_least(&bound, &shape[*axis].into())
            };
            Some((0..shape.len()).filter(covers).collect::<Vec<_>>()).filter(|axes| !axes.is_empty()).map(Proof::Covers)
        }
        ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE => {
            let (vector, group) = if op.is(ops::VECTOR_TRANSFER_READ) { (op.result(0), 0) } else { (operands[0], 1) };
            let shape = vector.ty().static_shape().filter(|_| !vector.ty().is_scalable())?;
            let (map, indices, known) = (
                op.attr("permutation_map")?.as_map()?,
                op.operand_group(group + 1),
                op.ints("in_bounds").unwrap_or_default(),
            );
            let ends_in_time = |axis: &usize| {
                map.results[*axis].as_input().filter(|_| known[*axis] == 0).is_some_and(|dim| {
                    let (size, start) = (prover.size(operands[group], dim), prover.number(indices[dim]));
                    prover.at_least(&size, &(start + shape[*axis]))
                })
            };
            Some((0..shape.len()).filter(ends_in_time).collect::<Vec<_>>())
                .filter(|axes| !axes.is_empty())
                .map(Proof::InBounds)
        }
        // A remainder that takes nothing away, or one that is put together with its quotient again.
        _ => {
            let result = prover.number(op.result(0));
            let further = operands.iter().filter_map(|operand| operand.def().filter(|def| def.dialect() != "tensor"));
            let nearby = operands.iter().copied().chain(further.filter_map(|def| def.operands().first().copied()));
            let mut nearby = nearby.filter(|value| value.ty() == op.result(0).ty());
            let is_same = |value: &Value| {
                let form = prover.number(*value);
                prover.at_least(&form, &result) && prover.at_least(&result, &form)
            };
            nearby.find(is_same).map(Proof::Value)
        }
    }
}

fn apply(op: Op, proof: Proof) {
    let builder = Builder::before(op);
    match proof {
        Proof::Value(value) => op.replace_with(&[value]),
        Proof::Flag(flag) => op.replace_with(&[builder.int(op.result(0).ty(), flag.into())]),
        Proof::Idle => op.replace_with(&op.operands()[3..]),
        Proof::Once => {
            let (body, operands) = (op.body().expect("a loop has a body"), op.operands());
            let starts = [&operands[..1], &operands[3..]].concat();
            body.args().into_iter().zip(starts).for_each(|(argument, start)| argument.replace_uses(start));
            body.ops_before_terminator().into_iter().for_each(|inner| inner.move_before(op));
            op.replace_with(&body.yielded());
        }
        Proof::Sum(Linear { factors, offset }) => {
            let exact = [("overflowFlags", Attr::parse("#arith.overflow<nsw>"))];
            let combine = |name, a: Value, b| builder.value(name, &[a, b], a.ty(), &exact);
            let terms = op.operands().into_iter().zip(factors).filter(|(_, factor)| *factor != 0);
            let terms = terms.map(|(operand, factor)| combine(ops::ARITH_MULI, operand, builder.index(factor)));
            op.replace_with(&[terms.fold(builder.index(offset), |sum, term| combine(ops::ARITH_ADDI, sum, term))]);
        }
        Proof::Covers(axes) => {
            let shape = op.result(0).ty().shape();
            axes.into_iter().for_each(|axis| op.set_operand(axis, builder.index(shape[axis].unwrap_or_default())));
        }
        Proof::InBounds(axes) => {
            let flags = op.ints("in_bounds").unwrap_or_default().into_iter().enumerate();
            let flags = flags.map(|(axis, known)| Attr::parse(&(known != 0 || axes.contains(&axis)).to_string()));
            op.set_attr("in_bounds", Attr::array(&flags.collect::<Vec<_>>()));
        }
    }
}

/// The checks that [`simplify`] has left.
pub(super) fn remaining(kernel: Op, ranges: &Ranges) -> Vec<BoundaryCheck> {
    let mut checks = Vec::new();
    for op in kernel.walk().into_iter().filter(|op| is_open(*op)) {
        let (check, otherwise) = match op.name() {
            ops::AFFINE_MIN | ops::AFFINE_MAX => {
                ("a tile that may be cut short".to_owned(), "the tile's size divides its loop")
            }
            ops::VECTOR_CREATE_MASK => {
                (format!("a mask of {}", op.result(0).ty()), "the vector's size divides its loop")
            }
            ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE => {
                ("a vector that may pass its array's end".to_owned(), "the vector's size divides its axis")
            }
            ops::ARITH_CMPI if op.operand(0).ty().is_index() => {
                ("a comparison of indices".to_owned(), "the ranges of its operands do not overlap")
            }
            _ => continue,
        };
        let depth = op.ancestors().filter(|outer| !outer.loop_ranges().is_empty()).count();
        let needs = helpful_multiple(op, ranges).map_or(otherwise.to_owned(), |dim| {
            format!("size {}.{} is a multiple of {}: `--dim {dim}`", dim.argument, dim.axis, dim.multiple)
        });
        let found = BoundaryCheck { place: op.place(), check, depth, needs };
        if !checks.contains(&found) {
            checks.push(found);
        }
    }
    checks
}

/// The multiples of one size under which a check is needless. The steps of the loops around it are worth a try.
fn helpful_multiple(op: Op, ranges: &Ranges) -> Option<Dim> {
    let loops = op.ancestors().flat_map(Op::loop_ranges).filter_map(|[_, _, step]| step.constant());
    let mut steps: Vec<_> = loops
        .chain(op.results().into_iter().flat_map(|result| result.ty().shape()).flatten())
        .filter(|step| *step > 1)
        .collect();
    steps.sort_unstable();
    let mut guesses = steps.into_iter().flat_map(|step| (0..ranges.len()).map(move |position| (position, step)));
    guesses.find_map(|(position, multiple)| {
        let (mut supposed, dim) = (ranges.to_vec(), ranges[position].1);
        supposed[position].1 = Dim { multiple, ..dim }.within(dim.low, dim.high)?;
        prove(op, &supposed).map(|_| supposed[position].1)
    })
}
