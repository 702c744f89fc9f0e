//! Models of a few nodes, with their inputs and the values that they must give.

use super::build::Net;
use crate::support::{Ran, Sandbox};
use npyz::NpyFile;
use tract_onnx::pb::AttributeProto;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::prelude::{DatumType, f16, tensor1};

/// An element type, by its name in ONNX, in tract and in a `.npy` file.
#[derive(Clone, Copy)]
pub struct Type(pub DataType, DatumType, &'static str);

pub const BOOL: Type = Type(DataType::Bool, DatumType::Bool, "|b1");
pub const F16: Type = Type(DataType::Float16, DatumType::F16, "<f2");
pub const F32: Type = Type(DataType::Float, DatumType::F32, "<f4");
pub const F64: Type = Type(DataType::Double, DatumType::F64, "<f8");
pub const I32: Type = Type(DataType::Int32, DatumType::I32, "<i4");
pub const I64: Type = Type(DataType::Int64, DatumType::I64, "<i8");
pub const U8: Type = Type(DataType::Uint8, DatumType::U8, "|u1");
pub const U32: Type = Type(DataType::Uint32, DatumType::U32, "<u4");

impl Type {
    fn encode(self, values: &[f64]) -> Vec<u8> {
        tensor1(values).cast_to_dt(self.1).unwrap().as_bytes().to_vec()
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        match self.0 {
            DataType::Float16 => f16::from_bits(bytemuck::pod_read_unaligned(bytes)).to_f64(),
            DataType::Float => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
            DataType::Double => bytemuck::pod_read_unaligned(bytes),
            DataType::Uint8 => bytes[0].into(),
            DataType::Int32 => bytemuck::pod_read_unaligned::<i32>(bytes).into(),
            DataType::Int64 => bytemuck::pod_read_unaligned::<i64>(bytes) as f64,
            other => panic!("no test has a result of type {other:?}"),
        }
    }

    /// The relative error that a result may have.
    fn tolerance(self) -> f64 {
        match self.0 {
            DataType::Float16 => 1e-3,
            DataType::Float => 2e-6,
            _ => 0.0,
        }
    }
}

pub struct Case {
    pub net: Net,
    pub sandbox: Sandbox,
    /// Whether an operand is a weight, which is folded at import, or an input.
    folds: bool,
}

/// Runs a test on inputs and then on weights, which must give the same values.
pub fn both_ways(test: impl Fn(&mut Case)) {
    for folds in [false, true] {
        test(&mut Case { folds, ..Case::new() });
    }
}

impl Case {
    pub fn new() -> Case {
        Case { net: Net { opset: 21, ..Net::new(0) }, sandbox: Sandbox::new(), folds: false }
    }

    pub fn weight(&mut self, ty: Type, shape: &[i64], values: &[f64]) -> String {
        self.net.constant(ty.0, shape, ty.encode(values))
    }

    pub fn operand(&mut self, ty: Type, shape: &[i64], values: &[f64]) -> String {
        if self.folds {
            return self.weight(ty, shape, values);
        }
        let name = format!("input{}", self.net.graph.input.len());
        let sizes: Vec<_> = shape.iter().map(i64::to_string).collect();
        let tuple: String = sizes.iter().map(|size| format!("{size},")).collect();
        let header = format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({tuple})}}\n", ty.2);
        let length = (header.len() as u16).to_le_bytes();
        self.sandbox.write(&name, [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &ty.encode(values)].concat());
        self.net.input(&name, ty.0, &Vec::from_iter(sizes.iter().map(String::as_str)))
    }

    pub fn vector(&mut self, ty: Type, values: &[f64]) -> String {
        self.operand(ty, &[values.len() as i64], values)
    }

    pub fn cast(&mut self, value: &str, to: Type) -> String {
        self.net.node("Cast", &[value], &[("to=", &[to.0 as i64])])
    }

    /// Gives the last node an attribute that is a text.
    pub fn with_text(&mut self, name: &str, text: &str) {
        let r#type = AttributeType::String as i32;
        let attribute = AttributeProto { name: name.to_owned(), r#type, s: text.into(), ..Default::default() };
        self.net.graph.node.last_mut().unwrap().attribute.push(attribute);
    }

    pub fn import(&self) -> Ran {
        self.sandbox.write("m.onnx", self.net.bytes());
        self.sandbox.line("import m.onnx")
    }

    pub fn run(&self) -> Ran {
        self.sandbox.write("m.onnx", self.net.bytes());
        let inputs: String = self.net.graph.input.iter().map(|input| format!(" {}", input.name)).collect();
        let option = if inputs.is_empty() { "" } else { " --input" };
        self.sandbox.line(&format!("run m.onnx --output y.npy{option}{inputs}"))
    }

    /// Asserts what the last node gives.
    #[track_caller]
    pub fn gives(&self, ty: Type, shape: &[u64], expected: &[f64]) {
        self.run().succeeds();
        let bytes = std::fs::read(self.sandbox.path("y.npy")).unwrap();
        let file = NpyFile::new(&bytes[..]).unwrap();
        assert_eq!((file.dtype().descr(), file.shape()), (format!("'{}'", ty.2), shape));
        let size = ty.1.size_of();
        let data = &bytes[bytes.len() - size * expected.len()..];
        let found: Vec<_> = data.chunks(size).map(|bytes| ty.decode(bytes)).collect();
        let is_right = |(own, right): (&f64, &f64)| {
            own == right || right.is_finite() && (own - right).abs() <= ty.tolerance() * right.abs()
        };
        assert!(found.iter().zip(expected).all(is_right), "{found:?} for {expected:?}, folded: {}", self.folds);
    }
}
