//! What each ONNX op means, as its specification defines it. [`definition`] lists them all.

mod activations;
mod arithmetic;
mod attention;
mod constants;
mod gathers;
mod node;
mod norms;
mod parts;
mod products;
mod reductions;
mod scaling;
mod shapes;
mod windows;

pub use node::Node;
pub use scaling::Scaling;

use crate::Outcome;
use crate::onnx::proto::{NodeProto, is_standard};
use crate::scalar::{Binary, Comparison, Formula, Unary};
use crate::tensor::{Builder, Tensor};

/// How an op's results follow from its node.
enum Rule {
    Unary(Unary),
    Compare(Comparison),
    /// Combines all inputs, from left to right.
    Combine(Binary),
    /// A formula on each element of the only input.
    Each(fn(&Node, Formula) -> Outcome<Formula>),
    One(fn(&mut Builder, &Node) -> Outcome<Tensor>),
    Several(fn(&mut Builder, &Node) -> Outcome<Vec<Tensor>>),
}

/// An op's rule, and the attributes that it knows. Any other might change the result, and so is refused.
fn definition(op: &str) -> Option<(Rule, &'static str)> {
    use Rule::{Combine, Compare, Each, One, Several};
    Some(match op {
        "Acos" => (Rule::Unary(Unary::Acos), ""),
        "Acosh" => (Rule::Unary(Unary::Acosh), ""),
        "Asin" => (Rule::Unary(Unary::Asin), ""),
        "Asinh" => (Rule::Unary(Unary::Asinh), ""),
        "Atan" => (Rule::Unary(Unary::Atan), ""),
        "Atanh" => (Rule::Unary(Unary::Atanh), ""),
        "Ceil" => (Rule::Unary(Unary::Ceil), ""),
        "Cos" => (Rule::Unary(Unary::Cos), ""),
        "Cosh" => (Rule::Unary(Unary::Cosh), ""),
        "Erf" => (Rule::Unary(Unary::Erf), ""),
        "Exp" => (Rule::Unary(Unary::Exp), ""),
        "Floor" => (Rule::Unary(Unary::Floor), ""),
        "Log" => (Rule::Unary(Unary::Log), ""),
        "Round" => (Rule::Unary(Unary::RoundEven), ""),
        "Sin" => (Rule::Unary(Unary::Sin), ""),
        "Sinh" => (Rule::Unary(Unary::Sinh), ""),
        "Sqrt" => (Rule::Unary(Unary::Sqrt), ""),
        "Tan" => (Rule::Unary(Unary::Tan), ""),
        "Tanh" => (Rule::Unary(Unary::Tanh), ""),

        "Equal" => (Compare(Comparison::Equal), ""),
        "Greater" => (Compare(Comparison::Greater), ""),
        "GreaterOrEqual" => (Compare(Comparison::GreaterOrEqual), ""),
        "Less" => (Compare(Comparison::Less), ""),
        "LessOrEqual" => (Compare(Comparison::LessOrEqual), ""),

        "Add" | "Sum" => (Combine(Binary::Add), ""),
        "And" | "BitwiseAnd" => (Combine(Binary::And), ""),
        "Max" => (Combine(Binary::Max), ""),
        "Min" => (Combine(Binary::Min), ""),
        "Or" | "BitwiseOr" => (Combine(Binary::Or), ""),
        "Sub" => (Combine(Binary::Sub), ""),
        "Xor" | "BitwiseXor" => (Combine(Binary::Xor), ""),

        "Abs" => (Each(|_, x| Ok(x.abs())), ""),
        "BitShift" => (One(arithmetic::shift), "direction"),
        // `saturate` and `round_mode` concern only floats of 8 bits.
        "Cast" | "CastLike" => (One(arithmetic::cast), "round_mode saturate to"),
        "Clip" => (One(arithmetic::clip), "max min"),
        "Div" => (One(arithmetic::divide), ""),
        "IsInf" => (Each(arithmetic::is_infinite), "detect_negative detect_positive"),
        "IsNaN" => (Each(|_, x| Ok(x.is_nan())), ""),
        "Mean" => (One(arithmetic::mean), ""),
        "Mod" => (One(arithmetic::modulo), "fmod"),
        "Mul" => (One(|builder, node| arithmetic::multiply(builder, node.input(0)?, node.input(1)?)), ""),
        "Neg" => (Each(|_, x| Ok(x.negated())), ""),
        "Not" | "BitwiseNot" => (Each(|_, x| Ok(x ^ -1)), ""),
        "Pow" => (One(arithmetic::power), ""),
        "Reciprocal" => (Each(arithmetic::reciprocal), ""),
        "Sign" => (Each(arithmetic::sign), ""),
        "Where" => (One(arithmetic::select), ""),

        "Celu" => (Each(activations::celu), "alpha"),
        "Elu" => (Each(activations::elu), "alpha"),
        "Gelu" => (Each(activations::gelu), "approximate"),
        "HardSigmoid" => (Each(activations::hard_sigmoid), "alpha beta"),
        "HardSwish" => (Each(activations::hard_swish), ""),
        "LeakyRelu" => (Each(activations::leaky_relu), "alpha"),
        "Mish" => (Each(|_, x| Ok(&x * activations::softplus(&x).unary(Unary::Tanh))), ""),
        "PRelu" => (One(activations::parametric_relu), ""),
        "Relu" => (Each(|_, x| Ok(x.max(0))), ""),
        "Selu" => (Each(activations::selu), "alpha gamma"),
        "Shrink" => (Each(activations::shrink), "bias lambd"),
        "Sigmoid" => (Each(|_, x| Ok(activations::sigmoid(&x))), ""),
        "Softplus" => (Each(|_, x| Ok(activations::softplus(&x))), ""),
        "Softsign" => (Each(|_, x| Ok(&x / (x.abs() + 1.0))), ""),
        "Swish" => (Each(activations::swish), "alpha"),
        "ThresholdedRelu" => (Each(activations::thresholded_relu), "alpha"),

        "Einsum" => (One(products::einsum), "equation"),
        "Gemm" => (One(products::gemm), "alpha beta transA transB"),
        "MatMul" => (One(|builder, node| products::matmul(builder, node.ranked(0, 1)?, node.ranked(1, 1)?)), ""),

        "Attention" => {
            (Several(attention::attention), "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap")
        }
        "RotaryEmbedding" => (One(attention::rotary_embedding), "interleaved num_heads rotary_embedding_dim"),

        "AveragePool" => {
            (One(windows::average_pool), "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides")
        }
        "Conv" => (One(windows::convolution), "auto_pad dilations group kernel_shape pads strides"),
        "MaxPool" => (One(windows::max_pool), "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"),

        "BatchNormalization" => (One(norms::batch), "epsilon momentum training_mode"),
        "GroupNormalization" => (One(norms::group), "epsilon num_groups stash_type"),
        "InstanceNormalization" => (One(norms::instance), "epsilon"),
        "LayerNormalization" => (Several(norms::layer), "axis epsilon stash_type"),
        "LogSoftmax" => (One(norms::log_softmax), "axis"),
        "LpNormalization" => (One(norms::lp), "axis p"),
        "MeanVarianceNormalization" => (One(norms::mean_variance), "axes epsilon"),
        "RMSNormalization" => (One(norms::root_mean_square), "axis epsilon stash_type"),
        "Softmax" => (One(norms::softmax), "axis"),

        "ArgMax" | "ArgMin" => (One(reductions::position_of_extreme), "axis keepdims select_last_index"),
        "GlobalAveragePool" | "GlobalMaxPool" => (One(reductions::global_pool), ""),
        "GlobalLpPool" => (One(reductions::global_pool), "p"),
        "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMax" | "ReduceMean" | "ReduceMin"
        | "ReduceProd" | "ReduceSum" | "ReduceSumSquare" => {
            (One(reductions::reduce), "axes keepdims noop_with_empty_axes")
        }

        "DepthToSpace" => (One(shapes::depth_to_space), "blocksize mode"),
        "Dropout" => (Several(shapes::dropout), "ratio seed"),
        "Expand" => (One(shapes::expand), ""),
        "Flatten" => (One(shapes::flatten), "axis"),
        "Identity" => (One(|_, node| node.input(0).cloned()), ""),
        "Reshape" => (One(shapes::reshape), "allowzero"),
        "SpaceToDepth" => (One(shapes::space_to_depth), "blocksize mode"),
        "Squeeze" => (One(shapes::squeeze), "axes"),
        "Tile" => (One(shapes::tile), ""),
        "Transpose" => (One(shapes::transpose), "perm"),
        "Unsqueeze" => (One(shapes::unsqueeze), "axes"),

        "Concat" => (One(parts::concat), "axis"),
        "Pad" => (One(parts::pad), "mode pads value"),
        "Slice" => (One(parts::slice), "axes ends starts"),
        "Split" => (Several(parts::split), "axis num_outputs split"),
        "Trilu" => (One(parts::triangle), "upper"),

        "Gather" => {
            (One(|builder, node| gathers::gather(builder, node.input(0)?, node.input(1)?, node.axis(0)?)), "axis")
        }
        "GatherElements" => (One(gathers::gather_elements), "axis"),
        "GatherND" => (One(gathers::gather_tuples), "batch_dims"),

        "Constant" => (One(constants::constant), "value value_float value_floats value_int value_ints"),
        "ConstantOfShape" => (One(constants::constant_of_shape), "value"),
        "CumSum" => (One(constants::cumulative_sum), "exclusive reverse"),
        "EyeLike" => (One(constants::eye), "dtype k"),
        "NonZero" => (One(constants::non_zero), ""),
        "Range" => (One(constants::range), "stash_type"),
        "ScatterND" => (One(constants::scatter), "reduction"),
        "Shape" => (One(constants::shape), "end start"),
        "Size" => (One(constants::size), ""),
        _ => return None,
    })
}

/// Refuses an op or an attribute that is not known. That needs no inputs, so it finds all such nodes of a model.
pub fn check(node: &NodeProto) -> Outcome<()> {
    rule(node).map(drop)
}

fn rule(node: &NodeProto) -> Outcome<Rule> {
    if !is_standard(&node.domain) {
        return Err(format!("of {}", node.domain));
    }
    let (rule, known) = definition(&node.op_type).ok_or_else(String::new)?;
    match node.attribute.iter().find(|own| known.split(' ').all(|name| name != own.name)) {
        Some(unknown) => Err(format!("with the attribute `{}`", unknown.name)),
        None => Ok(rule),
    }
}

/// The node's results, up to the last one that it names.
pub fn translate(builder: &mut Builder, node: &Node) -> Outcome<Vec<Tensor>> {
    let results = match rule(node.proto)? {
        Rule::Unary(function) => vec![builder.apply([node.input(0)?], |[x]| x.unary(function))?],
        Rule::Compare(comparison) => {
            vec![builder.apply([node.input(0)?, node.input(1)?], |[left, right]| left.compare(comparison, right))?]
        }
        Rule::Combine(op) => vec![arithmetic::combine(builder, node, op)?],
        Rule::Each(formula) => {
            let input = node.input(0)?;
            let formula = formula(node, Formula::operand(0, input.element()))?;
            vec![builder.apply([input], |_| formula)?]
        }
        Rule::One(translate) => vec![translate(builder, node)?],
        Rule::Several(translate) => translate(builder, node)?,
    };
    match (results.len()..node.proto.output.len()).find(|position| node.wants_output(*position)) {
        Some(position) => Err(format!("with its output {position}")),
        None => Ok(results),
    }
}
