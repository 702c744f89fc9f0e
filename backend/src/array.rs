//! Dense arrays in memory that suits a kernel.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use memmap2::{Advice, MmapMut};
use sched_ir::{ArrayType, Diagnostic, Element, Signature};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const HUGE_PAGE: usize = 2 << 20;
/// Arrays from this size on get huge pages, as a tuned allocator would give them. On small pages the
/// placement in the second-level cache, and so the time, differs from run to run.
const HUGE_FROM: usize = 32 << 10;

/// A dense, row-major array that starts on a page.
pub struct Array {
    ty: ArrayType,
    memory: MmapMut,
    start: usize,
}

impl Array {
    /// An array of zeros.
    pub fn zeros(ty: &ArrayType) -> Result<Array, Diagnostic> {
        let huge = ty.bytes() >= HUGE_FROM;
        let length = ty.bytes().saturating_add(if huge { 2 * HUGE_PAGE } else { 1 });
        let memory = MmapMut::map_anon(length)
            .map_err(|error| Diagnostic::error(None, format!("cannot allocate an array of {ty}: {error}")))?;
        let start = if huge { memory.as_ptr().align_offset(HUGE_PAGE) } else { 0 };
        if huge {
            // A kernel without huge pages refuses, and the array works all the same.
            let _ = memory.advise(Advice::HugePage);
        }
        Ok(Array { ty: ty.clone(), memory, start })
    }

    /// An array that holds `bytes`, which must be as many as the type has.
    pub(crate) fn from_bytes(ty: &ArrayType, bytes: &[u8]) -> Result<Array, Diagnostic> {
        let mut array = Array::zeros(ty)?;
        array.bytes_mut().copy_from_slice(bytes);
        Ok(array)
    }

    /// A copy.
    pub fn try_clone(&self) -> Result<Array, Diagnostic> {
        Array::from_bytes(&self.ty, self.bytes())
    }

    /// Replaces each element by a function of it. An integer beyond 2^53 is rounded.
    pub fn update(&mut self, mut change: impl FnMut(f64) -> f64) {
        fn each<T: Pod>(bytes: &mut [u8], mut change: impl FnMut(T) -> T) {
            cast_slice_mut(bytes).iter_mut().for_each(|element| *element = change(*element));
        }
        let (element, bytes) = (self.ty.element, self.bytes_mut());
        match element {
            Element::F16 => each(bytes, |bits| f16::from_f64(change(f16::from_bits(bits).into())).to_bits()),
            Element::Bf16 => each(bytes, |bits| bf16::from_f64(change(bf16::from_bits(bits).into())).to_bits()),
            Element::F32 => each(bytes, |value: f32| change(value.into()) as f32),
            Element::F64 => each(bytes, change),
            Element::I1 | Element::I8 => each(bytes, |value: i8| change(value.into()) as i8),
            Element::I16 => each(bytes, |value: i16| change(value.into()) as i16),
            Element::I32 => each(bytes, |value: i32| change(value.into()) as i32),
            Element::I64 | Element::Index => each(bytes, |value: i64| change(value as f64) as i64),
        }
    }

    /// Fills the array with a value that shows where nothing was written: NaN, for floats.
    pub fn poison(&mut self) {
        let byte = if self.ty.element.epsilon().is_some() { 0xff } else { 0x5a };
        self.bytes_mut().fill(byte);
    }

    /// The type.
    pub fn ty(&self) -> &ArrayType {
        &self.ty
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.memory[self.start..self.start + self.ty.bytes()]
    }

    /// The elements' bytes, to write.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..self.start + self.ty.bytes()]
    }

    /// Replaces the contents of `out` with the elements in `range`. An integer beyond 2^53 is rounded.
    pub fn read(&self, range: std::ops::Range<usize>, out: &mut Vec<f64>) {
        fn convert<T: Pod>(bytes: &[u8], out: &mut Vec<f64>, widen: impl Fn(T) -> f64) {
            out.extend(cast_slice(bytes).iter().map(|element| widen(*element)));
        }
        let size = self.ty.element.bytes();
        let bytes = &self.bytes()[range.start * size..range.end * size];
        out.clear();
        match self.ty.element {
            Element::F16 => convert(bytes, out, |bits| f16::from_bits(bits).into()),
            Element::Bf16 => convert(bytes, out, |bits| bf16::from_bits(bits).into()),
            Element::F32 => convert::<f32>(bytes, out, f64::from),
            Element::F64 => convert::<f64>(bytes, out, f64::from),
            Element::I1 => convert(bytes, out, |byte: u8| f64::from(byte != 0)),
            Element::I8 => convert::<i8>(bytes, out, f64::from),
            Element::I16 => convert::<i16>(bytes, out, f64::from),
            Element::I32 => convert::<i32>(bytes, out, f64::from),
            Element::I64 | Element::Index => convert(bytes, out, |value: i64| value as f64),
        }
    }

    /// One element, with all the digits that tell it from its neighbours.
    pub fn show(&self, index: usize) -> String {
        let mut value = Vec::new();
        self.read(index..index + 1, &mut value);
        match self.ty.element {
            Element::I64 | Element::Index => cast_slice::<_, i64>(self.bytes())[index].to_string(),
            Element::F16 | Element::Bf16 | Element::F32 => format!("{:?}", value[0] as f32),
            Element::F64 => format!("{:?}", value[0]),
            _ => value[0].to_string(),
        }
    }
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.ty, serde_bytes::Bytes::new(self.bytes())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Array, D::Error> {
        let (ty, bytes) = <(ArrayType, &serde_bytes::Bytes)>::deserialize(deserializer)?;
        if bytes.len() != ty.bytes() {
            return Err(serde::de::Error::invalid_length(bytes.len(), &"the size of the array"));
        }
        Array::from_bytes(&ty, bytes).map_err(serde::de::Error::custom)
    }
}

/// The independent sizes in a call with these arrays.
pub(crate) fn sizes_of(signature: &Signature, arrays: &[Array]) -> Vec<i64> {
    signature.sizes.iter().map(|dim| arrays[dim.argument].ty().shape[dim.axis]).collect()
}
