//! Finds a place for each temporary buffer, so that a call of the kernel allocates nothing.
//!
//! ```text
//! %a = memref.alloc() : memref<16xf32>          %a = memref.alloca() : memref<16xf32>
//! %b = memref.alloc() : memref<4096xf32>   =>   %b = memref.view (the bytes at %scratch + 64)
//! ```
//!
//! `bounds` finds the most bytes that each buffer can need, and `lifetimes` how long it is in use. Later, once the
//! parallel regions exist, `placement` puts it on the stack or in scratch memory.

mod bounds;
mod lifetimes;
mod placement;

pub(crate) use bounds::{decide, leave_on_heap};
pub(crate) use lifetimes::{last_user, take_over_allocations};
pub use placement::Scratch;
pub(crate) use placement::place;
