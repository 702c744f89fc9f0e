//! NumPy's `.npy` files.

use crate::array::Array;
use npyz::{DType, NpyHeader, Order, WriterBuilder};
use sched_ir::{ArrayType, Diagnostic, Element, InputFile, Layout, Parameter, Place, Signature};
use std::path::Path;

/// NumPy's codes for an element type: the usual one, then for integers the unsigned one. Both are read.
/// MLIR's integers have no sign, and NumPy stores the `bfloat16` of `ml_dtypes` as two raw bytes.
fn codes(element: Element) -> &'static [&'static str] {
    match element {
        Element::F16 => &["f2"],
        Element::Bf16 => &["V2"],
        Element::F32 => &["f4"],
        Element::F64 => &["f8"],
        Element::I1 => &["b1"],
        Element::I8 => &["i1", "u1"],
        Element::I16 => &["i2", "u2"],
        Element::I32 => &["i4", "u4"],
        Element::I64 | Element::Index => &["i8", "u8"],
    }
}

/// NumPy's name for a code, as in `float32`.
fn numpy_name(code: &str) -> String {
    let bits = code[1..].parse::<usize>().unwrap_or(0) * 8;
    match &code[..1] {
        "f" => format!("float{bits}"),
        "i" => format!("int{bits}"),
        "u" => format!("uint{bits}"),
        "b" => "bool".to_owned(),
        _ if code == "V2" => "bfloat16".to_owned(),
        _ => format!("'{code}'"),
    }
}

/// The shape of the array in a file.
pub fn npy_shape(file: &InputFile) -> Result<Vec<i64>, Diagnostic> {
    let header = read_header(&file.path, &file.bytes[..])?;
    Ok(header.shape().iter().map(|size| *size as i64).collect())
}

/// The integer in a file that holds just one.
pub(crate) fn npy_integer(file: &InputFile) -> Option<i64> {
    let read = |element| read_npy(file, &ArrayType { shape: Vec::new(), element }, "").ok();
    let array = [Element::I64, Element::I32, Element::I16, Element::I8].into_iter().find_map(read)?;
    array.show(0).parse().ok()
}

fn refusal(path: &Path, why: String) -> Diagnostic {
    Diagnostic::error(Place::start_of(path.display()), format!("{} {why}", path.display()))
}

fn read_header(path: &Path, data: impl std::io::Read) -> Result<NpyHeader, Diagnostic> {
    NpyHeader::from_reader(data).map_err(|error| refusal(path, format!("is not a .npy file: {error}")))
}

/// Reads an array that must have the type `wanted`, in either byte order and either axis order.
/// `purpose` names what it is for, as in "argument 0".
fn read_npy(InputFile { path, bytes }: &InputFile, wanted: &ArrayType, purpose: &str) -> Result<Array, Diagnostic> {
    let refuse = |why| refusal(path, why);
    let mut data = &bytes[..];
    let header = read_header(path, &mut data)?;
    let DType::Plain(type_str) = header.dtype() else { return Err(refuse("holds records, not numbers".to_owned())) };
    let type_str = type_str.to_string();
    let (byte_order, code) = type_str.split_at(1);
    if !codes(wanted.element).contains(&code) {
        let name = numpy_name(codes(wanted.element)[0]);
        return Err(refuse(format!("holds {}, but {purpose} is {wanted}", numpy_name(code)))
            .with_help(format!("convert it with `.astype(\"{name}\")`")));
    }
    if !header.shape().iter().map(|size| *size as i64).eq(wanted.shape.iter().copied()) {
        return Err(refuse(format!("has the shape {:?}, but {purpose} is {wanted}", header.shape())));
    }
    if data.len() != wanted.bytes() {
        return Err(refuse(format!("has {} bytes of data, where its header promises {}", data.len(), wanted.bytes())));
    }
    let mut array = Array::from_bytes(wanted, data)?;
    let size = wanted.element.bytes();
    if header.order() == Order::Fortran {
        for (index, element) in array.bytes_mut().chunks_mut(size).enumerate() {
            let stored = column_major_position(index, &wanted.shape);
            element.copy_from_slice(&data[stored * size..][..size]);
        }
    }
    if byte_order == ">" {
        array.bytes_mut().chunks_mut(size).for_each(<[u8]>::reverse);
    }
    Ok(array)
}

/// Where an array in Fortran's order holds the element that has the position `row_major` in C's order.
fn column_major_position(row_major: usize, shape: &[i64]) -> usize {
    let mut rest = row_major;
    let mut position = 0;
    for extent in shape.iter().rev().map(|extent| *extent as usize) {
        position = position * extent + rest % extent;
        rest /= extent;
    }
    position
}

/// An array for each parameter. Inputs come from their files, and the others hold zeros.
pub fn read_arguments(signature: &Signature, files: &[InputFile]) -> Result<Vec<Array>, Diagnostic> {
    check_file_count(signature, "--input", signature.inputs(), files.len())?;
    let mut arrays = Vec::new();
    for (position, parameter) in signature.parameters.iter().enumerate() {
        let array = match files.get(position) {
            Some(file) => read_argument(file, parameter, &signature.describe(position))?,
            None => Array::zeros(&parameter.ty).map_err(|error| error.or_at(signature.place.clone()))?,
        };
        arrays.push(array);
    }
    Ok(arrays)
}

/// Reads the array for `parameter`, and lays it out by the parameter's strides.
fn read_argument(file: &InputFile, parameter: &Parameter, purpose: &str) -> Result<Array, Diagnostic> {
    let dense = read_npy(file, &parameter.seen_type(), purpose)?;
    let Some(layout) = &parameter.layout else { return Ok(dense) };
    let flat = spread(layout, &dense, &parameter.ty)?;
    if gather(layout, &flat)?.bytes() != dense.bytes() {
        return Err(refusal(&file.path, format!("has different values where the strides of {purpose} overlap")));
    }
    Ok(flat)
}

/// Refuses an option that names another number of files than there are `parameters`.
pub fn check_file_count<'a>(
    signature: &Signature,
    option: &str,
    parameters: impl Iterator<Item = (usize, &'a Parameter)>,
    count: usize,
) -> Result<(), Diagnostic> {
    let wanted: Vec<_> = parameters
        .map(|(position, parameter)| format!("{} ({})", signature.describe(position), parameter.seen_type()))
        .collect();
    if wanted.len() == count {
        return Ok(());
    }
    let error = signature.error(format!(
        "`{option}` names {count} of the {} files that `@{}` needs",
        wanted.len(),
        signature.name
    ));
    Err(if wanted.is_empty() { error } else { error.with_help(format!("give one for each of: {}", wanted.join(", "))) })
}

/// The contents of a `.npy` file with the elements that the function sees in `array`.
pub fn npy_file(parameter: &Parameter, array: &Array) -> Result<Vec<u8>, Diagnostic> {
    let gathered = parameter.layout.as_ref().map(|layout| gather(layout, array)).transpose()?;
    Ok(to_npy(gathered.as_ref().unwrap_or(array), parameter.is_unsigned))
}

/// The flat array of type `flat` that holds the elements of `dense`. The gaps are zero.
fn spread(layout: &Layout, dense: &Array, flat: &ArrayType) -> Result<Array, Diagnostic> {
    let mut array = Array::zeros(flat)?;
    let size = flat.element.bytes();
    for (position, element) in layout.positions().zip(dense.bytes().chunks(size)) {
        array.bytes_mut()[position * size..][..size].copy_from_slice(element);
    }
    Ok(array)
}

/// A dense array of the elements that `flat` holds in `layout`.
fn gather(layout: &Layout, flat: &Array) -> Result<Array, Diagnostic> {
    let element = flat.ty().element;
    let mut dense = Array::zeros(&ArrayType { shape: layout.shape.clone(), element })?;
    let size = element.bytes();
    for (position, element) in layout.positions().zip(dense.bytes_mut().chunks_mut(size)) {
        element.copy_from_slice(&flat.bytes()[position * size..][..size]);
    }
    Ok(dense)
}

fn to_npy(array: &Array, is_unsigned: bool) -> Vec<u8> {
    let ty = array.ty();
    let code = codes(ty.element)[usize::from(is_unsigned)];
    let byte_order = if ty.element.bytes() == 1 || code == "V2" { '|' } else { '<' };
    let type_str = format!("{byte_order}{code}");
    let shape: Vec<_> = ty.shape.iter().map(|size| *size as u64).collect();
    let options =
        npyz::WriteOptions::new_header_only().dtype(DType::Plain(type_str.parse().expect("the code is valid")));
    let mut file = options.shape(&shape).writer(Vec::new()).write_header_only().expect("writing to memory cannot fail");
    file.extend_from_slice(array.bytes());
    file
}
