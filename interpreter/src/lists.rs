//! The numbers that a transform op takes, such as its tile sizes: where they stand, and how they may be tuned.

use sched_ir::{Mixed, Op};

/// An attribute of a transform op that holds a list of numbers, or a single one.
#[derive(Clone, Copy)]
pub(crate) struct NumberList {
    pub attribute: &'static str,
    /// The word before the numbers in the op's text.
    pub keyword: &'static str,
    pub parameters: Parameters,
    pub tuning: Tuning,
}

/// The operands that stand for the dynamic entries of a list, as `%n` does in `tile_sizes [%n, 8]`.
#[derive(Clone, Copy)]
pub(crate) enum Parameters {
    /// The list has no dynamic entries.
    None,
    /// All operands but the first.
    AfterTarget,
    /// The group of operands at this position.
    Group(usize),
}

/// What knobs a template makes of a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tuning {
    /// It makes none.
    Fixed,
    /// Each entry is a size for one loop of the target.
    Sizes,
    /// Each entry stays equal to a tile size before it.
    FollowsSizes,
    /// Each entry is a small count.
    Count,
    /// The whole list is an order of loops.
    Order,
}

/// The numbers in an attribute of `step`, whose op has these `lists`. An attribute that is absent has none.
pub(crate) fn entries(lists: &[NumberList], step: Op, attribute: &str) -> Vec<Mixed> {
    if let Some(number) = step.int(attribute) {
        return vec![Mixed::Static(number)];
    }
    let list = lists.iter().find(|list| list.attribute == attribute);
    let parameters = match list.map_or(Parameters::None, |list| list.parameters) {
        Parameters::None => Vec::new(),
        Parameters::AfterTarget => step.operands().split_off(1),
        Parameters::Group(group) => step.operand_group(group),
    };
    step.mixed(attribute, &parameters)
}
