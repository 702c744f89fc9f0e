//! Computes, at compile time, the tables that follow from a kernel's weights.

use super::{Kernel, compile};
use crate::array::Array;
use rustc_hash::FxHashMap;
use sched_ir::{Diagnostic, Dimensions, Module, Signature};
use sched_machine::{Numerics, Target};

/// The code that makes tables, by its text. The layers of a model share it.
pub(super) struct TableMakers {
    numerics: Numerics,
    compiled: FxHashMap<String, Kernel>,
}

impl TableMakers {
    pub fn new(numerics: Numerics) -> TableMakers {
        TableMakers { numerics, compiled: FxHashMap::default() }
    }

    /// The result of the one function of `module` on `weights`.
    pub fn run(&mut self, module: Module, weights: &[&[u8]]) -> Result<Vec<u8>, Diagnostic> {
        let text = module.to_string();
        if !self.compiled.contains_key(&text) {
            let function = module.body().first().expect("it holds the function");
            let signature = Signature::of(function, &mut Dimensions::infer(function, &[])?)?;
            let target = Target { serial: true, ..Target::host(self.numerics) };
            self.compiled.insert(text.clone(), Kernel::load(&compile(module, &signature, &target)?)?);
        }
        let kernel = &self.compiled[&text];
        let mut arrays = Vec::new();
        for (position, parameter) in kernel.signature.parameters.iter().enumerate() {
            arrays.push(match weights.get(position) {
                Some(bytes) => Array::from_bytes(&parameter.ty, bytes)?,
                None => Array::zeros(&parameter.ty)?,
            });
        }
        kernel.bind(&mut arrays).run()?;
        Ok(arrays[weights.len()].bytes().to_vec())
    }
}
