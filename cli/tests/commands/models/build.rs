//! Builds small ONNX models, and has tract say what they compute.

use crate::support::Sandbox;
use prost::Message;
use rand::prelude::*;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;
use tract_onnx::prelude::{Framework, InferenceModelExt, IntoRunnable, Tensor};

pub struct Net {
    pub graph: GraphProto,
    pub opset: i64,
    pub random: SmallRng,
}

impl Net {
    pub fn new(seed: u64) -> Net {
        Net { graph: GraphProto::default(), opset: 17, random: SmallRng::seed_from_u64(seed) }
    }

    /// A size that is no number is symbolic.
    pub fn input(&mut self, name: &str, ty: DataType, sizes: &[&str]) -> String {
        let size = |size: &&str| {
            let value = size.parse().map_or(dimension::Value::DimParam((*size).to_owned()), dimension::Value::DimValue);
            Dimension { value: Some(value), ..Default::default() }
        };
        let tensor = type_proto::Tensor {
            elem_type: ty as i32,
            shape: Some(TensorShapeProto { dim: sizes.iter().map(size).collect() }),
        };
        let ty = TypeProto { value: Some(type_proto::Value::TensorType(tensor)), ..Default::default() };
        self.graph.input.push(ValueInfoProto { name: name.to_owned(), r#type: Some(ty), ..Default::default() });
        name.to_owned()
    }

    pub fn constant(&mut self, ty: DataType, dims: &[i64], raw_data: Vec<u8>) -> String {
        let name = format!("constant{}", self.graph.initializer.len());
        let tensor = TensorProto {
            name: name.clone(),
            data_type: ty as i32,
            dims: dims.to_vec(),
            raw_data,
            ..Default::default()
        };
        self.graph.initializer.push(tensor);
        name
    }

    pub fn floats(&mut self, shape: &[i64], values: &[f32]) -> String {
        self.constant(DataType::Float, shape, bytemuck::cast_slice(values).to_vec())
    }

    pub fn ints(&mut self, values: &[i64]) -> String {
        self.constant(DataType::Int64, &[values.len() as i64], bytemuck::cast_slice(values).to_vec())
    }

    pub fn weights(&mut self, shape: &[i64], range: std::ops::Range<f32>) -> String {
        let values: Vec<_> = (0..shape.iter().product()).map(|_| self.random.random_range(range.clone())).collect();
        self.floats(shape, &values)
    }

    /// An attribute whose name ends in `=` is one number, and any other a list.
    pub fn node(&mut self, op: &str, inputs: &[&str], attributes: &[(&str, &[i64])]) -> String {
        let attribute = |(name, ints): &(&str, &[i64])| match name.strip_suffix('=') {
            Some(name) => AttributeProto {
                name: name.to_owned(),
                r#type: AttributeType::Int as i32,
                i: ints[0],
                ..Default::default()
            },
            None => AttributeProto {
                name: (*name).to_owned(),
                r#type: AttributeType::Ints as i32,
                ints: ints.to_vec(),
                ..Default::default()
            },
        };
        let name = format!("/{op}_{}", self.graph.node.len());
        self.graph.node.push(NodeProto {
            name: name.clone(),
            op_type: op.to_owned(),
            input: inputs.iter().map(|input| (*input).to_owned()).collect(),
            output: vec![format!("{name}_result")],
            attribute: attributes.iter().map(attribute).collect(),
            ..Default::default()
        });
        format!("{name}_result")
    }

    pub fn op(&mut self, op: &str, inputs: &[&str]) -> String {
        self.node(op, inputs, &[])
    }

    /// The file, whose result is that of the last node unless the graph names its own.
    pub fn bytes(&self) -> Vec<u8> {
        let mut graph = self.graph.clone();
        if graph.output.is_empty() {
            let name = graph.node.last().unwrap().output[0].clone();
            graph.output.push(ValueInfoProto { name, ..Default::default() });
        }
        let opset_import = vec![OperatorSetIdProto { domain: String::new(), version: self.opset }];
        ModelProto { ir_version: 8, opset_import, graph: Some(graph), ..Default::default() }.encode_to_vec()
    }

    /// Asserts that the file `found` holds what the model gives on these inputs.
    #[track_caller]
    pub fn assert_gives(&self, inputs: Vec<Tensor>, sandbox: &Sandbox, found: &str) {
        let model = tract_onnx::onnx().model_for_read(&mut &self.bytes()[..]).unwrap();
        let results = model
            .into_typed()
            .unwrap()
            .into_runnable()
            .unwrap()
            .run(inputs.into_iter().map(Into::into).collect())
            .unwrap();
        let (expected, (shape, found)) =
            (bytemuck::cast_slice::<_, f32>(results[0].as_bytes()), sandbox.load::<f32>(found));
        assert!(shape.iter().map(|size| *size as usize).eq(results[0].shape().iter().copied()));
        let largest = expected.iter().fold(0.0, |most, value| value.abs().max(most));
        assert!(
            largest > 0.0 && found.iter().zip(expected).all(|(own, other)| (own - other).abs() < 2e-4 * largest),
            "{found:?} for {expected:?}"
        );
    }

    /// A convolution with a batch norm after it, from `from` channels to `to`.
    fn convolution(&mut self, x: &str, [from, to]: [i64; 2], window: i64, stride: i64, groups: i64) -> String {
        let scale = 2.0 / ((from / groups * window * window) as f32).sqrt();
        let (filter, bias) =
            (self.weights(&[to, from / groups, window, window], -scale..scale), self.weights(&[to], -0.5..0.5));
        let attributes = [("pads", &[window / 2; 4][..]), ("strides", &[stride; 2]), ("group=", &[groups])];
        let sums = self.node("Conv", &[x, &filter, &bias], &attributes);
        let [a, b, c, d] = [0.5..1.5, -0.2..0.2, -0.2..0.2, 0.5..1.5].map(|range| self.weights(&[to], range));
        if self.random.random_bool(0.5) { self.op("BatchNormalization", &[&sums, &a, &b, &c, &d]) } else { sums }
    }

    /// A random network on an image of 1x3x21x18.
    pub fn convolutional(seed: u64) -> Net {
        let mut net = Net::new(seed);
        let (mut x, mut channels) = (net.input("image", DataType::Float, &["1", "3", "21", "18"]), 3);
        for block in 0..6 {
            let wide = if block == 0 { 16 } else { *[8, 16, 20, 48].choose(&mut net.random).unwrap() };
            let (window, stride) = *[(3, 1), (3, 1), (1, 1), (3, 2), (5, 1)].choose(&mut net.random).unwrap();
            x = net.convolution(&x, [channels, wide], window, stride, 1);
            let activation = *["Relu", "HardSwish", "Tanh"].choose(&mut net.random).unwrap();
            (x, channels) = (net.op(activation, &[&x]), wide);
            let pool = [("kernel_shape", &[3, 3][..]), ("pads", &[1; 4])];
            x = match net.random.random_range(0..6) {
                0 => net.node("MaxPool", &[&x], &pool),
                1 => net.node("AveragePool", &[&x], &pool),
                2 => {
                    let mean = net.op("GlobalAveragePool", &[&x]);
                    let gate = net.convolution(&mean, [wide; 2], 1, 1, 1);
                    let gate = net.op("Sigmoid", &[&gate]);
                    net.op("Mul", &[&x, &gate])
                }
                3 => {
                    let (branch, [start, end, axis]) =
                        (net.convolution(&x, [wide, 4], 3, 1, 2), [2, wide, 1].map(|at| net.ints(&[at])));
                    let rest = net.op("Slice", &[&x, &start, &end, &axis]);
                    channels += 2;
                    net.node("Concat", &[&rest, &branch], &[("axis=", &[1])])
                }
                kind => {
                    let branch = net.convolution(&x, [wide; 2], 3, 1, if kind == 4 { wide } else { 1 });
                    net.op("Add", &[&branch, &x])
                }
            };
        }
        let mean = net.op("GlobalAveragePool", &[&x]);
        let (row, matrix) = (net.op("Flatten", &[&mean]), net.weights(&[10, channels], -1.0..1.0));
        net.node("Gemm", &[&row, &matrix], &[("transB=", &[1])]);
        net
    }

    fn linear(&mut self, x: &str, from: i64, to: i64) -> String {
        let (matrix, bias) = (self.weights(&[from, to], -0.2..0.2), self.weights(&[to], -0.2..0.2));
        let product = self.op("MatMul", &[x, &matrix]);
        self.op("Add", &[&product, &bias])
    }

    /// Two layers of a transformer on `tokens` out of 50, and their `mask`. Both have the size `length`.
    pub fn encoder() -> Net {
        let mut net = Net::new(1);
        let [tokens, mask] = ["tokens", "mask"].map(|name| net.input(name, DataType::Int64, &["1", "length"]));
        let (table, [one, least]) =
            (net.weights(&[50, 64], -1.0..1.0), [1.0, f32::MIN].map(|value| net.floats(&[], &[value])));
        let (mut x, mask) = (net.op("Gather", &[&table, &tokens]), net.node("Cast", &[&mask], &[("to=", &[1])]));
        let hidden = net.op("Sub", &[&one, &mask]);
        let (bias, split, joined) =
            (net.op("Mul", &[&hidden, &least]), net.ints(&[0, 0, 4, 16]), net.ints(&[0, 0, 64]));
        for _ in 0..2 {
            let [queries, keys, values] = [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]].map(|order| {
                let all = net.linear(&x, 64, 64);
                let heads = net.op("Reshape", &[&all, &split]);
                net.node("Transpose", &[&heads], &[("perm", &order)])
            });
            let mut y = net.op("MatMul", &[&queries, &keys]);
            y = net.op("Add", &[&y, &bias]);
            y = net.op("Softmax", &[&y]);
            y = net.op("MatMul", &[&y, &values]);
            y = net.node("Transpose", &[&y], &[("perm", &[0, 2, 1, 3])]);
            y = net.op("Reshape", &[&y, &joined]);
            y = net.linear(&y, 64, 80);
            y = net.op("Erf", &[&y]);
            y = net.linear(&y, 80, 64);
            y = net.op("Add", &[&y, &x]);
            let [scale, shift] = [0.5..1.5, -0.2..0.2].map(|range| net.weights(&[64], range));
            x = net.op("LayerNormalization", &[&y, &scale, &shift]);
        }
        net
    }
}
