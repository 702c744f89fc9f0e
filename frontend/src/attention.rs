//! Spells out ONNX's `Attention` in simpler ops, for the form that encoders export: heads on an axis of their own, as
//! many for the keys as for the queries, and no cache.

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{AttributeProto, NodeProto, TensorProto};

fn attribute(name: &str, ty: AttributeType) -> AttributeProto {
    AttributeProto { name: name.to_owned(), r#type: ty as i32, ..Default::default() }
}

fn int(name: &str, i: i64) -> AttributeProto {
    AttributeProto { i, ..attribute(name, AttributeType::Int) }
}

/// The nodes that compute `node`, if it is such an op.
pub fn expand(node: &NodeProto) -> Option<Vec<NodeProto>> {
    let given = |names: &[String]| Vec::from_iter(names.iter().filter(|name| !name.is_empty()).cloned());
    let is_default = |own: &AttributeProto| match &*own.name {
        "is_causal" | "qk_matmul_output_mode" | "softcap" => own.i == 0 && own.f == 0.0,
        name => name == "scale",
    };
    let (inputs, is_plain) = (given(&node.input), node.attribute.iter().all(is_default));
    let fits = node.op_type == "Attention" && (3..=4).contains(&inputs.len()) && node.input.starts_with(&inputs);
    (fits && is_plain && given(&node.output)[..] == *node.output.get(..1)?).then_some(())?;

    let (stem, mut nodes) = (crate::load::node_name(node), Vec::new());
    let mut add = |op: &str, input: &[&str], attribute: Vec<AttributeProto>| {
        let (name, input) = (format!("{stem}.{}", nodes.len()), input.iter().map(|name| (*name).to_owned()).collect());
        let output = vec![name.clone()];
        nodes.push(NodeProto {
            op_type: op.to_owned(),
            name: name.clone(),
            input,
            output,
            attribute,
            ..Default::default()
        });
        name
    };
    let number = |value: f32| {
        let tensor = TensorProto { data_type: DataType::Float as i32, float_data: vec![value], ..Default::default() };
        vec![AttributeProto { t: Some(tensor), ..attribute("value", AttributeType::Tensor) }]
    };
    let order = AttributeProto { ints: vec![0, 1, 3, 2], ..attribute("perm", AttributeType::Ints) };
    let keys = add("Transpose", &[&inputs[1]], vec![order]);
    let products = add("MatMul", &[&inputs[0], &keys], Vec::new());
    let scale = match node.attribute.iter().find(|own| own.name == "scale") {
        Some(scale) => add("Constant", &[], number(scale.f)),
        None => {
            let depth = add("Shape", &[&inputs[0]], vec![int("start", 3)]);
            let depth = add("Cast", &[&depth], vec![int("to", DataType::Float as i64)]);
            let root = add("Sqrt", &[&depth], Vec::new());
            add("Reciprocal", &[&root], Vec::new())
        }
    };
    let scale = add("CastLike", &[&scale, &inputs[0]], Vec::new());
    let mut scores = add("Mul", &[&products, &scale], Vec::new());
    let mut blind = None;
    if let Some(mask) = inputs.get(3) {
        // A mask is either added, or says which scores count. In that case, -1 turns positive when cast to its type.
        let constants = [-1.0, 0.0, f32::NEG_INFINITY].map(|value| add("Constant", &[], number(value)));
        let probe = add("CastLike", &[&constants[0], mask], Vec::new());
        let [probe, zero, never, mask] =
            [&probe, &constants[1], &constants[2], mask].map(|value| add("CastLike", &[value, &inputs[0]], Vec::new()));
        let (is_flag, is_off) =
            (add("Greater", &[&probe, &zero], Vec::new()), add("Equal", &[&mask, &zero], Vec::new()));
        let of_flag = add("Where", &[&is_off, &never, &zero], Vec::new());
        let bias = add("Where", &[&is_flag, &of_flag, &mask], Vec::new());
        scores = add("Add", &[&scores, &bias], Vec::new());
        let last = add(
            "Constant",
            &[],
            vec![AttributeProto { ints: vec![-1], ..attribute("value_ints", AttributeType::Ints) }],
        );
        let most = add("ReduceMax", &[&bias, &last], Vec::new());
        blind = Some((add("Equal", &[&most, &never], Vec::new()), zero));
    }
    let weights = add("Softmax", &[&scores], vec![int("axis", -1)]);
    let result = add("MatMul", &[&weights, &inputs[2]], Vec::new());
    if let Some((sees_nothing, zero)) = blind {
        add("Where", &[&sees_nothing, &zero, &result], Vec::new());
    }
    nodes.last_mut()?.output = vec![node.output[0].clone()];
    Some(nodes)
}
