//! Loads an object into this process and calls it. The only place where kernel code runs.
#![allow(unsafe_code)]

use super::llvm::{c_string, initialize, take_error};
use super::{Object, openmp_library};
use crate::array::{Array, sizes_of};
use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::{LLVMOrcCreateDynamicLibrarySearchGeneratorForPath, LLVMOrcJITDylibAddGenerator};
use sched_ir::{Diagnostic, Signature};
use sched_machine::{Lowering, allowed_cores};
use sched_passes::{DATA, SHAKE, Status};
use std::collections::BTreeSet;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering};

type PackedEntry = unsafe extern "C" fn(*const usize) -> i32;

/// Sets how many threads kernels use. Call it in a child process, before the first kernel is loaded.
pub fn set_threads(threads: usize) {
    // SAFETY: a child of `isolate` has one thread until a kernel starts more.
    unsafe {
        std::env::set_var("OMP_NUM_THREADS", threads.to_string());
        // Unbound threads may start on one core. With cores to spare, binding could collide with other work.
        if threads > 1 && threads == allowed_cores() && std::env::var_os("OMP_PROC_BIND").is_none() {
            std::env::set_var("OMP_PROC_BIND", "true");
        }
    }
}

/// Like [`set_threads`], and keeps each thread on one core, as timing needs.
pub fn pin_threads(threads: usize) {
    set_threads(threads);
    if threads == 1 {
        // The system has just put this process on a core that it found free. A refusal only adds noise.
        let mut cores = nix::sched::CpuSet::new();
        let own = nix::sched::sched_getcpu().and_then(|core| cores.set(core));
        let _ = own.and_then(|()| nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &cores));
    } else if threads < allowed_cores() && std::env::var_os("OMP_PROC_BIND").is_none() {
        // SAFETY: as in `set_threads`.
        unsafe { std::env::set_var("OMP_PROC_BIND", "spread") };
    }
}

/// A kernel that is ready to be called. Its code stays loaded for the life of the process.
#[derive(Clone)]
pub struct Kernel {
    entry: PackedEntry,
    weights: &'static [u8],
    /// See [`SHAKE`].
    shake: Option<&'static [AtomicI32; 2]>,
    /// What it takes and gives.
    pub signature: Signature,
    pub(crate) freedoms: BTreeSet<String>,
}

impl Kernel {
    /// Loads `object`, which must have been compiled for this machine.
    pub fn load(object: &Object) -> Result<Kernel, Diagnostic> {
        initialize();
        let cannot = |error: Diagnostic| error.context("cannot load the kernel").or_at(object.signature.place.clone());
        link(object).map_err(cannot)
    }

    /// Chooses the errors that a kernel of [`Lowering::Shaken`] makes: their pattern, and a signed factor for them.
    pub(crate) fn shake(&self, pattern: i32, factor: i32) {
        for (setting, value) in self.shake.into_iter().flatten().zip([pattern, factor]) {
            setting.store(value, Ordering::SeqCst);
        }
    }

    /// Prepares calls on `arrays`, one for each parameter of the signature. They give the dynamic sizes.
    pub fn bind<'a>(&'a self, arrays: &'a mut [Array]) -> Call<'a> {
        let sizes: Vec<_> = sizes_of(&self.signature, arrays);
        let types = self.signature.at(&sizes).parameters.into_iter().map(|parameter| parameter.ty);
        assert!(types.eq(arrays.iter().map(|array| array.ty().clone())), "the arrays do not fit the kernel");
        let pointers = arrays.iter_mut().map(|array| array.bytes_mut().as_mut_ptr().expose_provenance()).collect();
        Call { kernel: self, arrays, pointers, turns: Vec::new(), largest: sizes.clone() }.at_sizes(&[sizes])
    }
}

/// A kernel with its arguments.
pub struct Call<'a> {
    kernel: &'a Kernel,
    arrays: &'a mut [Array],
    pointers: Vec<usize>,
    /// The sizes of the arrays.
    largest: Vec<i64>,
    /// The pointers and the sizes for each call of a run.
    turns: Vec<Vec<usize>>,
}

impl Call<'_> {
    /// Makes a run call the kernel once for each of these sizes, on the start of each array.
    pub fn at_sizes(mut self, all: &[Vec<i64>]) -> Self {
        let fits = |sizes: &Vec<i64>| {
            sizes.len() == self.largest.len() && sizes.iter().zip(&self.largest).all(|(size, most)| size <= most)
        };
        assert!(all.iter().all(fits), "the arrays are too small for these sizes");
        let turn =
            |sizes: &Vec<i64>| self.pointers.iter().copied().chain(sizes.iter().map(|size| *size as usize)).collect();
        self.turns = all.iter().map(turn).collect();
        self
    }

    /// Removes the kernel's weights from the caches of all cores, and perhaps the arrays.
    pub fn evict(&mut self, with_arrays: bool) {
        #[cfg(target_arch = "x86_64")]
        let is_quick = std::arch::x86_64::__cpuid_count(7, 0).ebx & (1 << 23) != 0;
        let arrays = if with_arrays { &self.arrays[..] } else { &[] };
        for bytes in arrays.iter().map(Array::bytes).chain([self.kernel.weights]) {
            for line in bytes.chunks(64).map(<[u8]>::as_ptr) {
                // SAFETY: the line lies in a borrowed array, whose contents these instructions keep.
                unsafe {
                    #[cfg(target_arch = "x86_64")]
                    match is_quick {
                        true => std::arch::asm!("clflushopt [{}]", in(reg) line),
                        false => std::arch::x86_64::_mm_clflush(line),
                    }
                    #[cfg(target_arch = "aarch64")]
                    std::arch::asm!("dc civac, {}", in(reg) line);
                }
            }
        }
        std::sync::atomic::fence(Ordering::SeqCst);
    }

    /// Runs the kernel once at each of its sizes.
    pub fn run(&mut self) -> Result<(), Diagnostic> {
        // SAFETY: the arrays are borrowed for the life of `self`, and are as large as the code expects at these
        // sizes. A payload can still index out of bounds, which is why this runs in a child process.
        let mut statuses = self.turns.iter().map(|arguments| unsafe { (self.kernel.entry)(arguments.as_ptr()) });
        let Some(code) = statuses.find(|status| *status != 0) else { return Ok(()) };
        let status = Status::ALL.into_iter().find(|status| *status as i32 == code);
        Err(self.kernel.signature.error(status.map_or("the kernel has failed", Status::meaning)))
    }
}

fn link(object: &Object) -> Result<Kernel, Diagnostic> {
    let mut jit = null_mut();
    // SAFETY: the JIT owns the generator and the copy of the object, and is never disposed of, so the
    // addresses that it gives stay valid. `wrapper.rs` and OpenMP define the types of the symbols.
    unsafe {
        take_error(LLVMOrcCreateLLJIT(&raw mut jit, null_mut()))?;
        let library = LLVMOrcLLJITGetMainJITDylib(jit);
        let lookup = |name: &str| {
            let mut address = 0;
            take_error(LLVMOrcLLJITLookup(jit, &raw mut address, c_string(name).as_ptr())).map(|()| address as usize)
        };
        if object.uses_threads() {
            let (mut generator, path) = (null_mut(), c_string(&openmp_library().to_string_lossy()));
            take_error(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
                &raw mut generator,
                path.as_ptr(),
                0,
                None,
                null_mut(),
            ))?;
            LLVMOrcJITDylibAddGenerator(library, generator);
            std::mem::transmute::<usize, unsafe extern "C" fn() -> i32>(lookup("omp_get_max_threads")?)();
            remove_openmp_registration();
        }
        for bytes in object.foreign.iter().chain([&object.bytes]) {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"kernel".as_ptr());
            take_error(LLVMOrcLLJITAddObjectFile(jit, library, buffer))?;
        }
        let weights = match object.data_bytes {
            0 => &[],
            length => std::slice::from_raw_parts(std::ptr::with_exposed_provenance(lookup(DATA)?), length),
        };
        let shake = match object.target.lowering {
            Lowering::Shaken => Some(&*std::ptr::with_exposed_provenance(lookup(SHAKE)?)),
            _ => None,
        };
        let entry = std::mem::transmute::<usize, PackedEntry>(lookup(Object::PACKED_ENTRY)?);
        Ok(Kernel { entry, weights, shake, signature: object.signature.clone(), freedoms: object.freedoms.clone() })
    }
}

/// When it starts, LLVM's OpenMP runtime makes a file that only an orderly exit removes. A child has none.
fn remove_openmp_registration() {
    // SAFETY: `getuid` has no preconditions.
    let name = format!("__KMP_REGISTERED_LIB_{}_{}", std::process::id(), unsafe { nix::libc::getuid() });
    for folder in ["/dev/shm", "/tmp"] {
        let _ = std::fs::remove_file(std::path::Path::new(folder).join(&name));
    }
}
