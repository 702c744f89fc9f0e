//! The ends and the type of a function.

use super::{Attr, Block, Op, Type, Value};
use crate::ops;

impl Op {
    /// The `func.return` ops of this function.
    pub fn returns(self) -> Vec<Op> {
        self.blocks().into_iter().filter_map(Block::terminator).filter(|end| end.is(ops::FUNC_RETURN)).collect()
    }

    /// Makes the type of this function that of its arguments and of the values that it returns.
    pub fn update_function_type(self) {
        let types = |values: Vec<Value>| Vec::from_iter(values.into_iter().map(Value::ty));
        let arguments = types(self.body_args());
        let results = types(self.returns().first().map_or_default(|end| end.operands()));
        let ty = Attr::of_type(Type::function(&arguments, &results));
        if self.attr("function_type") != Some(ty) {
            self.set_attr("function_type", ty);
            self.remove_attr("arg_attrs");
            self.remove_attr("res_attrs");
        }
    }
}
