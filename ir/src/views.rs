//! Typed views of the ops that sched reads most, so that no caller needs to know an attribute's name or an operand's position.
//!
//! ```text
//! if let Some(pad) = Pad::of(op) { pad.low() }      in place of      op.mixed("static_low", &op.operand_group(1))
//! ```
//!
//! [`VectorAccess`](crate::VectorAccess) does the same for vector reads and writes, and [`Op::structure`] for linalg.

use crate::mlir::{Attr, Block, Mixed, Op, Type, Value};
use crate::ops;

macro_rules! view {
    ($(#[$doc:meta])* $name:ident: $($op:ident)|+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(Op);

        impl $name {
            /// The view of `op`, if it is such an op.
            pub fn of(op: Op) -> Option<$name> {
                matches!(op.name(), $(ops::$op)|+).then_some($name(op))
            }

            /// All such ops in `root`, each before those that it holds.
            pub fn all_in(root: Op) -> Vec<$name> {
                root.walk().into_iter().filter_map($name::of).collect()
            }

            /// The op itself.
            pub fn op(self) -> Op {
                self.0
            }
        }
    };
}

view! {
    /// A `func.func`.
    Function: FUNC_FUNC
}

impl Function {
    /// Its symbol, without the `@`.
    pub fn name(self) -> &'static str {
        self.0.symbol_name().expect("a function has a name")
    }

    /// Whether only its own module can call it.
    pub fn is_private(self) -> bool {
        self.0.text("sym_visibility") == Some("private")
    }

    /// The types of its arguments, and those of its results.
    pub fn types(self) -> (Vec<Type>, Vec<Type>) {
        self.0.attr("function_type").and_then(Attr::as_type).and_then(Type::signature).expect("a function has a type")
    }
}

view! {
    /// An `scf.for`.
    ForLoop: SCF_FOR
}

impl ForLoop {
    /// The first value of its variable.
    pub fn lower(self) -> Value {
        self.0.operand(0)
    }

    /// The value before which it ends.
    pub fn upper(self) -> Value {
        self.0.operand(1)
    }

    /// What each iteration adds to its variable.
    pub fn step(self) -> Value {
        self.0.operand(2)
    }

    /// Its one block.
    pub fn body(self) -> Block {
        self.0.body().expect("a loop has a body")
    }

    /// Its induction variable.
    pub fn variable(self) -> Value {
        self.body().args()[0]
    }

    /// The block arguments for the values that it carries.
    pub fn carried(self) -> Vec<Value> {
        self.body().args().split_off(1)
    }

    /// The values that it carries into its first iteration.
    pub fn initial_values(self) -> Vec<Value> {
        self.0.operands().split_off(3)
    }
}

view! {
    /// A `tensor.pad`.
    Pad: TENSOR_PAD
}

impl Pad {
    /// The tensor that is padded.
    pub fn source(self) -> Value {
        self.0.operand(0)
    }

    /// How many elements it adds before each axis.
    pub fn low(self) -> Vec<Mixed> {
        self.0.mixed("static_low", &self.0.operand_group(1))
    }

    /// How many elements it adds after each axis.
    pub fn high(self) -> Vec<Mixed> {
        self.0.mixed("static_high", &self.0.operand_group(2))
    }
}

view! {
    /// A `linalg.pack` or a `linalg.unpack`.
    Packing: LINALG_PACK | LINALG_UNPACK
}

impl Packing {
    /// The axes of the plain tensor that are cut into tiles, in the order of the tile's axes.
    pub fn tiled_axes(self) -> Vec<usize> {
        positions(self.0, "inner_dims_pos").expect("the op is valid")
    }

    /// The order of the axes that count tiles, if the op states one.
    pub fn outer_order(self) -> Option<Vec<usize>> {
        positions(self.0, "outer_dims_perm").filter(|order| !order.is_empty())
    }

    /// The size of a tile along each of [`Packing::tiled_axes`].
    pub fn tile_sizes(self) -> Vec<Mixed> {
        let dynamic =
            if self.0.is(ops::LINALG_PACK) { self.0.operand_group(3) } else { self.0.operands().split_off(2) };
        self.0.mixed("static_inner_tiles", &dynamic)
    }
}

view! {
    /// A `vector.multi_reduction`.
    MultiReduction: VECTOR_MULTI_REDUCTION
}

impl MultiReduction {
    /// The vector that is reduced.
    pub fn source(self) -> Value {
        self.0.operand(0)
    }

    /// The value that the reduction starts from.
    pub fn accumulator(self) -> Value {
        self.0.operand(1)
    }

    /// The axes of the source that the result lacks.
    pub fn reduced_axes(self) -> Vec<usize> {
        positions(self.0, "reduction_dims").expect("the op is valid")
    }
}

fn positions(op: Op, attribute: &str) -> Option<Vec<usize>> {
    Some(op.ints(attribute)?.into_iter().map(|position| position as usize).collect())
}
