//! Decodes the tensors that a model holds, or that lie in files beside it.

use super::Model;
use super::proto::TensorProto;
use crate::Outcome;
use crate::scalar::{Element, F32, F64, FLAG, I64, Number};
use crate::tensor::{Constant, shape};
use prost::bytes::Bytes;
use std::io::{Read, Seek, SeekFrom};

/// The element for one of ONNX's `DataType`s.
pub fn element_of(data_type: i64) -> Outcome<Element> {
    let refuse = |name: &str| Err(format!("on elements of type {name}"));
    Ok(match data_type {
        1 => F32,
        2 => Element::Unsigned(8),
        3 => Element::Signed(8),
        4 => Element::Unsigned(16),
        5 => Element::Signed(16),
        6 => Element::Signed(32),
        7 => I64,
        8 => return refuse("string"),
        9 => FLAG,
        10 => Element::Half,
        11 => F64,
        12 => Element::Unsigned(32),
        13 => Element::Unsigned(64),
        14 | 15 => return refuse("complex"),
        16 => return refuse("bfloat16"),
        17..=20 => return refuse("float8"),
        21 => return refuse("uint4"),
        22 => return refuse("int4"),
        _ => return refuse(&format!("number {data_type}")),
    })
}

impl Model {
    pub fn decode(&self, tensor: &TensorProto) -> Outcome<Constant> {
        let element = element_of(tensor.data_type.into())?;
        let (stored, count) = (element.stored(), shape::count(&tensor.dims)? as usize);
        let length = count * stored.bytes();
        let bytes = if tensor.is_external {
            self.external_bytes(tensor, length as u64)?
        } else if tensor.raw_data.is_empty() {
            listed_bytes(tensor, stored)
        } else {
            tensor.raw_data.clone()
        };
        if bytes.len() != length {
            return Err(format!("with {} bytes of data, where its shape needs {length}", bytes.len()));
        }
        if element == Element::Half || element == FLAG {
            let numbers = bytes.chunks(stored.bytes()).map(|bytes| stored.decode(bytes));
            return Ok(Constant::from_numbers(element, &tensor.dims, numbers));
        }
        Ok(Constant::from_bytes(element, &tensor.dims, bytes))
    }

    /// Reads the length that the tensor states, or else the `needed` one.
    fn external_bytes(&self, tensor: &TensorProto, needed: u64) -> Outcome<Bytes> {
        let entry = |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
        let number = |key: &str, default: u64| match entry(key) {
            Some(text) => text.parse().map_err(|_| format!("whose external data has the {key} {text:?}")),
            None => Ok(default),
        };
        let location = entry("location").ok_or("whose external data has no location")?;
        let (offset, length) = (number("offset", 0)?, number("length", needed)?);
        let unreadable = |error: std::io::Error| format!("whose data in {location:?} cannot be read ({error})");

        let folder = self.folder.canonicalize().map_err(unreadable)?;
        let path = folder.join(location).canonicalize().map_err(unreadable)?;
        if !path.starts_with(&folder) || !path.is_file() {
            return Err(format!("whose data in {location:?} is no file in the model's folder"));
        }
        let (mut file, mut bytes) = (std::fs::File::open(path).map_err(unreadable)?, Vec::new());
        file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
        file.take(length).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes.into())
    }
}

/// The bytes of a tensor that lists its elements. The type says in which field.
fn listed_bytes(tensor: &TensorProto, stored: Element) -> Bytes {
    let numbers: Vec<_> = match stored {
        F32 => tensor.float_data.iter().map(|float| Number::Float((*float).into())).collect(),
        F64 => tensor.double_data.iter().copied().map(Number::Float).collect(),
        I64 => tensor.int64_data.iter().copied().map(Number::from).collect(),
        Element::Unsigned(32 | 64) => tensor.uint64_data.iter().map(|word| Number::Integer((*word).into())).collect(),
        _ => tensor.int32_data.iter().map(|word| Number::Integer((*word).into())).collect(),
    };
    // A `float16` is listed as its bits.
    let listed = if stored == Element::Float(16) { Element::Unsigned(16) } else { stored };
    let mut bytes = Vec::new();
    numbers.into_iter().for_each(|number| listed.encode(number, &mut bytes));
    bytes.into()
}
