//! What the ops of a payload need of their operands in order to be defined.

use super::flow::{Flow, Rule};
use super::range::{NumberType, Range, lcm};
use super::rules::unwrapped;
use sched_ir::body::DIVISIONS;
use sched_ir::{ForLoop, Op, Value, ops};
use std::collections::BTreeSet;

/// What an integer is held to if its use is not understood, as that of a loop bound is.
const HARMLESS: Range = Range::integers(1.0, 3.0);
/// An `i1` that is set, read with a sign.
const TRUE: Range = Range::integers(-1.0, -1.0);
/// A number is made a multiple of all divisors up to this one at most.
const LARGEST_DIVISOR: f64 = 8.0;

/// A condition on a node, or on the operands of the node's op.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// The node is an index of an axis of this size.
    Index(i64),
    /// The node lies in this range.
    Within(Range),
    /// The op does not overflow as a signed one, as its `nsw` flag promises.
    NoSignedWrap,
    /// The op does not overflow as an unsigned one, as its `nuw` flag promises.
    NoUnsignedWrap,
    /// The divisor is not zero, and the quotient does not overflow.
    Divisor,
    /// The shift is by less than the width.
    Shift,
    /// The division or the shift leaves no remainder, as its `exact` flag promises.
    Exact,
    /// A float fits the integer that it is cast to.
    Fits,
}

/// A need of one node, with what it takes to check it.
pub(super) struct Hazard {
    pub need: Need,
    pub node: usize,
    /// The node and all that it follows from, each after its operands.
    pub cone: Vec<usize>,
    /// The positions of the arguments in the cone.
    pub arguments: Vec<usize>,
}

/// The hazards that depend on an argument, in the function and in those beside it.
pub(super) fn find(flow: &mut Flow) -> Vec<Hazard> {
    let called: Vec<_> = flow.function.parent().unwrap_or(flow.function).find_all(ops::FUNC_CALL);
    let mut functions = vec![flow.function];
    for callee in called.into_iter().filter_map(|call| call.lookup(call.attr("callee")?)) {
        if !functions.contains(&callee) {
            functions.push(callee);
        }
    }
    let mut hazards = Vec::new();
    for op in functions.into_iter().flat_map(Op::walk) {
        for (need, value) in needs(flow, op) {
            hazards.push(Hazard::on(flow, need, value));
        }
        for value in opaque_operands(flow, op) {
            let sources = Hazard::on(flow, Need::Within(HARMLESS), value).arguments;
            for position in sources.into_iter().filter(|at| flow.nodes[*at].kind.bits() > 1) {
                let (cone, arguments) = (vec![position], vec![position]);
                hazards.push(Hazard { need: Need::Within(HARMLESS), node: position, cone, arguments });
            }
        }
    }
    hazards.retain(|hazard| !hazard.arguments.is_empty());
    hazards
}

/// What `op` needs, each with the value that it needs it of.
fn needs(flow: &Flow, op: Op) -> Vec<(Need, Value)> {
    if let Some((table, indices)) = lookup(op) {
        let need = |(axis, index)| Some((Need::Index(flow.size(table, axis)?), index));
        return indices.into_iter().enumerate().filter_map(need).collect();
    }
    if op.is(ops::TENSOR_GATHER) {
        let (table, indices) = (op.operand(0), op.operand(1));
        let axes = op.ints("gather_dims").expect("a gather names its axes");
        let shortest = axes.into_iter().filter_map(|axis| flow.size(table, axis as usize)).min();
        return Vec::from_iter(shortest.map(|size| (Need::Index(size), indices)));
    }
    if op.is(ops::CF_ASSERT) {
        return vec![(Need::Within(TRUE), op.operand(0))];
    }
    if op.dialect() != "arith" {
        return Vec::new();
    }
    let flags = op.attr("overflowFlags").map_or_default(|flags| flags.to_string());
    let all = [
        (Need::Divisor, DIVISIONS.contains(&op.name())),
        (Need::Shift, op.name().starts_with("arith.sh")),
        (Need::Exact, op.attr("isExact").is_some()),
        (Need::NoSignedWrap, flags.contains("nsw")),
        (Need::NoUnsignedWrap, flags.contains("nuw")),
        (Need::Fits, op.name().starts_with("arith.fpto")),
    ];
    all.into_iter().filter(|(_, applies)| *applies).map(|(need, _)| (need, op.result(0))).collect()
}

/// The table and the indices of an op that reads or writes one element.
fn lookup(op: Op) -> Option<(Value, Vec<Value>)> {
    let table = match op.name() {
        ops::TENSOR_EXTRACT | ops::MEMREF_LOAD => 0,
        ops::TENSOR_INSERT | ops::MEMREF_STORE => 1,
        _ => return None,
    };
    Some((op.operand(table), op.operands().split_off(table + 1)))
}

/// The values that serve `op` as sizes, offsets or bounds, in ways that have no [`Need`] of their own.
fn opaque_operands(flow: &Flow, op: Op) -> Vec<Value> {
    if let Some((table, indices)) = lookup(op) {
        let unbounded = indices.into_iter().enumerate().filter(|(axis, _)| flow.size(table, *axis).is_none());
        return unbounded.map(|(_, index)| index).collect();
    }
    if let Some(for_loop) = ForLoop::of(op) {
        return vec![for_loop.lower(), for_loop.upper(), for_loop.step()];
    }
    let only_moves = op.structure().is_some() || op.name().ends_with(".yield") || op.is(ops::TENSOR_FROM_ELEMENTS);
    match op.name() {
        ops::SCF_WHILE | ops::CF_COND_BR => flow.arguments(),
        ops::MATH_IPOWI | ops::MATH_FPOWI => vec![op.operand(1)],
        ops::VECTOR_GATHER | ops::VECTOR_SCATTER | ops::TENSOR_SCATTER => op.operands(),
        _ if only_moves || matches!(op.dialect(), "arith" | "math" | "func") => Vec::new(),
        _ => op.operands().into_iter().filter(|operand| operand.ty().is_index()).collect(),
    }
}

impl Hazard {
    fn on(flow: &mut Flow, need: Need, value: Value) -> Hazard {
        let node = flow.node(value);
        let mut pending = vec![node];
        let mut cone = BTreeSet::new();
        while let Some(next) = pending.pop() {
            if cone.insert(next) {
                pending.extend(&flow.nodes[next].operands);
            }
        }
        let arguments = cone.iter().copied().filter(|at| matches!(flow.nodes[*at].rule, Rule::Argument(_))).collect();
        Hazard { need, node, cone: cone.into_iter().collect(), arguments }
    }

    /// Whether the need is met on the arguments at the start of `ranges`. The rest is room for the other nodes.
    pub fn is_met(&self, flow: &Flow, ranges: &mut [Range]) -> bool {
        for node in &self.cone {
            ranges[*node] = flow.evaluate(*node, ranges);
        }
        let node = &flow.nodes[self.node];
        let name = match (self.need, node.rule) {
            (Need::Index(size), _) => return ranges[self.node].is_within(Range::integers(0.0, size as f64 - 1.0)),
            (Need::Within(range), _) => return ranges[self.node].is_within(range),
            (_, Rule::Apply(name, _)) => name,
            _ => return false,
        };
        let [a, b] = [0, node.operands.len() - 1].map(|at| ranges[node.operands[at]]);
        let from = flow.nodes[node.operands[0]].kind.bits();
        let bits = node.kind.bits();
        let gives = |a, b, limits| unwrapped(name, a, b).is_some_and(|result| result.is_within(limits));
        match self.need {
            Need::NoSignedWrap => gives(a, b, Range::signed(bits)),
            Need::NoUnsignedWrap => gives(a.as_unsigned(from), b.as_unsigned(from), Range::unsigned(bits)),
            Need::Divisor => {
                let may_overflow = name.ends_with("si") && a.has(Range::signed(bits).low) && b.has(-1.0);
                !b.has_zero() && !may_overflow
            }
            Need::Shift => b.is_within(Range::integers(0.0, f64::from(bits - 1))),
            Need::Exact => {
                let [a, b] = [a, b].map(|range| if name.ends_with("ui") { range.as_unsigned(from) } else { range });
                common_multiple(name, b).is_some_and(|multiple| a.step % multiple == 0.0)
            }
            Need::Fits => {
                let limits = if name == "fptoui" { Range::unsigned(bits) } else { Range::signed(bits) };
                a.map(1.0, f64::trunc).is_within(limits)
            }
            Need::Index(_) | Need::Within(_) => unreachable!("a need of the node itself was decided above"),
        }
    }

    /// For an exact op, what its left operand must be a multiple of if the right one is constant, or else small.
    pub fn multiple(&self, flow: &Flow) -> Option<f64> {
        let node = &flow.nodes[self.node];
        let (Need::Exact, Rule::Apply(name, _)) = (self.need, node.rule) else { return None };
        let right = &flow.nodes[node.operands[1]];
        common_multiple(name, if let Rule::Fixed(range) = right.rule { range } else { HARMLESS })
    }

    /// Whether this hazard is that of a float argument which is cast to an integer as it is.
    pub fn casts_argument(&self, flow: &Flow) -> bool {
        let is_direct = self.need == Need::Fits && self.cone.len() == 2;
        is_direct && self.arguments.first().is_some_and(|at| matches!(flow.nodes[*at].kind, NumberType::Float(_)))
    }
}

/// A number that a shift or a division by any of `right` leaves no remainder of.
fn common_multiple(name: &str, right: Range) -> Option<f64> {
    let multiple = if name.starts_with("sh") {
        right.high.exp2()
    } else if right.low == right.high {
        right.size()
    } else if right.size() <= LARGEST_DIVISOR {
        (1..=right.size() as u32).map(f64::from).fold(1.0, lcm)
    } else {
        return None;
    };
    (1.0..i64::MAX as f64).contains(&multiple).then_some(multiple)
}
