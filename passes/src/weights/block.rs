//! The block of memory that holds all constant data of a kernel.

use rustc_hash::FxHashMap;
use sched_ir::{Diagnostic, Module};
use std::hash::BuildHasher;

/// The symbol of the block that holds a kernel's weights.
pub const DATA: &str = "sched_data";
/// The alignment of the block of weights, and of each tensor in it.
pub const DATA_ALIGNMENT: usize = 64;
/// Code reaches its data by 32-bit offsets.
const MOST_BYTES: usize = 1900 << 20;

/// Runs the one function of a module on some arrays, and returns the bytes of its result.
pub type Evaluate<'a> = &'a mut dyn FnMut(Module, &[&[u8]]) -> Result<Vec<u8>, Diagnostic>;

/// The constant data of a kernel. Equal tensors are stored once.
pub struct Weights<'a> {
    bytes: Vec<u8>,
    /// The offset of each tensor, by the hash of its bytes.
    offsets: FxHashMap<u64, usize>,
    evaluate: Evaluate<'a>,
}

impl<'a> Weights<'a> {
    /// An empty block, whose tables `evaluate` will compute.
    pub fn new(evaluate: Evaluate<'a>) -> Weights<'a> {
        Weights { bytes: Vec::new(), offsets: FxHashMap::default(), evaluate }
    }

    /// What the symbol [`DATA`] must hold.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Stores a tensor, and returns its offset in the block.
    pub(super) fn add(&mut self, bytes: &[u8]) -> Result<usize, Diagnostic> {
        let hash = self.offsets.hasher().hash_one(bytes);
        if let Some(offset) = self.offsets.get(&hash).filter(|offset| self.bytes[**offset..].starts_with(bytes)) {
            return Ok(*offset);
        }
        // No tensor is at the very start, so that each has a pointer of its own.
        let offset = self.bytes.len().max(1).next_multiple_of(DATA_ALIGNMENT);
        if offset + bytes.len() > MOST_BYTES {
            return Err(Diagnostic::error(None, format!("its weights take more than {} MiB", MOST_BYTES >> 20)));
        }
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        self.offsets.insert(hash, offset);
        Ok(offset)
    }

    /// Stores what the one function of `module` returns for `arguments`, and returns its offset in the block.
    pub(super) fn add_result(&mut self, module: Module, arguments: &[&[u8]]) -> Result<usize, Diagnostic> {
        let result = (self.evaluate)(module, arguments)?;
        self.add(&result)
    }
}
