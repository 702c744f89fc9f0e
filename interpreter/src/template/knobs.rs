//! Finds the knobs that a schedule declares, and the attributes that follow them.

use super::text::{find_entries, span, tokens_of};
use super::{Form, Knob, Setting, Slot, State, Template};
use sched_ir::{Attr, Diagnostic, Mixed, Op, OpName, Type, ops};
use std::ops::Range;

pub(super) const KNOB: OpName = ops::TRANSFORM_TUNE_KNOB;
pub(super) const ALTERNATIVES: OpName = ops::TRANSFORM_TUNE_ALTERNATIVES;
/// `sched.knob.factor = "unroll"` on an op makes its attribute `factor` follow the knob `unroll`.
pub(super) const FOLLOWS: &str = "sched.knob.";

impl Template {
    pub(super) fn knob_named(&self, name: Option<&str>) -> Option<usize> {
        self.knobs.iter().position(|knob| Some(&*knob.name) == name)
    }

    /// Adds a knob op or alternatives. All ops of one name are one knob.
    pub(super) fn declare(&mut self, op: Op) -> Result<(), Diagnostic> {
        let (name, is_knob) = (op.text("name").unwrap_or_default(), op.is(KNOB));
        let selected = op.attr(if is_knob { "selected" } else { "selected_region_attr" }).map(setting);
        let mut options = options_of(op);
        if options.is_empty() {
            if selected.is_some() {
                return Ok(());
            }
            let error = op.error(format!("the knob `{name}` needs a list of options, as in `options = [8, 16]`"));
            return Err(error);
        }
        options.sort_by_key(|option| selected.as_ref().is_none_or(|selected| selected.label != option.label));
        let range = self.selection_range(op, name, selected.is_some())?;
        let knob = self.knob_named(Some(name)).unwrap_or(self.knobs.len());
        let reached_if = self.reached_if(op);
        match self.knobs.get_mut(knob) {
            Some(known)
                if options.len() == known.options.len() && options.iter().all(|one| known.options.contains(one)) =>
            {
                known.reached_if.retain(|condition| reached_if.contains(condition));
            }
            Some(known) => {
                let error = op.error(format!("there are two knobs `{name}`, with different options"));
                return Err(error.with_note(known.place.clone(), "this is the other"));
            }
            None => {
                let state = if selected.is_some() { State::Selected } else { State::Open };
                self.knobs.push(Knob { name: name.to_owned(), place: op.place(), options, state, reached_if });
            }
        }
        self.slots.push(Slot { range, knob, form: if is_knob { Form::Selection } else { Form::Region } });
        Ok(())
    }

    /// Where the selection of a knob op or of alternatives stands in the text, or would stand.
    fn selection_range(&self, op: Op, name: &str, is_selected: bool) -> Result<Range<usize>, Diagnostic> {
        /// The position of the `>` among the tokens of `transform.tune.knob<"name">`.
        const HEAD_END: usize = 3;
        let tokens = tokens_of(&self.source, op).unwrap_or_default();
        if tokens.get(HEAD_END).is_none_or(|token| token.text != ">") {
            return Err(op.error(format!("write this as `{}<\"{name}\">`, with no `loc`", op.name())));
        }
        let last = if !is_selected {
            HEAD_END
        } else if op.is(KNOB) {
            tokens.iter().position(|token| token.text == "from").expect("it parsed")
        } else {
            // `selected_region = 1` is three tokens.
            HEAD_END + 3
        };
        Ok(tokens[HEAD_END].end()..tokens[last].end())
    }

    /// The knob that picks the region of some alternatives.
    pub(super) fn selector(&self, alternatives: Op) -> Option<usize> {
        let declaration = match alternatives.operands().first() {
            Some(parameter) => parameter.def_named(KNOB)?,
            None => alternatives,
        };
        self.knob_named(declaration.text("name"))
    }

    /// The regions that must be selected for `op` to run, each with the knob that selects it.
    pub(super) fn reached_if(&self, op: Op) -> Vec<(usize, i64)> {
        let condition = |outer: Op| {
            let region = outer.blocks().into_iter().position(|block| op.ancestor_in(block).is_some())?;
            Some((self.selector(outer)?, region as i64))
        };
        op.ancestors().filter(|outer| outer.is(ALTERNATIVES)).filter_map(condition).collect()
    }

    /// Adds a slot for each number of `op` that follows a knob, as [`FOLLOWS`] describes.
    pub(super) fn link_attributes(&mut self, op: Op) -> Result<(), Diagnostic> {
        for (link, names) in op.attrs() {
            let Some(wanted) = link.strip_prefix(FOLLOWS) else { continue };
            let ranges = self
                .find_attribute(op, wanted)
                .ok_or_else(|| op.error(format!("`{link}` needs this op to spell out numbers for `{wanted}`")))?;
            let links = match names.as_list() {
                Some(names) if names.len() == ranges.len() => names.into_iter().zip(ranges).collect(),
                Some(_) => return Err(op.error(format!("`{link}` needs {} entries, as `{wanted}` has", ranges.len()))),
                None => vec![(names, span(&ranges))],
            };
            for (name, range) in links.into_iter().filter(|(name, _)| name.as_int().is_none()) {
                let unknown = || op.error(format!("`{link}` names {name}, but no `{KNOB}` has that name"));
                let knob = self.knob_named(name.as_str()).ok_or_else(unknown)?;
                self.slots.push(Slot { range, knob, form: Form::Bare });
            }
        }
        Ok(())
    }

    /// Where each number of the attribute that the user calls `wanted` stands in the text of `op`, which may be any op.
    fn find_attribute(&self, op: Op, wanted: &str) -> Option<Vec<Range<usize>>> {
        let spellings =
            [wanted.to_owned(), format!("static_{wanted}"), format!("static_{}", wanted.replace("tile_", ""))];
        let attribute = spellings.iter().find(|name| op.attr(name).is_some())?;
        let entries = match op.int(attribute) {
            Some(number) => vec![Mixed::Static(number)],
            None => {
                // In the text, any handle matches a dynamic entry, so the first operand stands in for all.
                let count = op.ints(attribute)?.len();
                let stand_ins = op.operands().first().map_or_default(|operand| vec![*operand; count]);
                op.mixed(attribute, &stand_ins)
            }
        };
        find_entries(&tokens_of(&self.source, op)?, &[wanted], &entries)
    }
}

/// The options that a knob op lists, or the numbers of the regions of alternatives.
fn options_of(op: Op) -> Vec<Setting> {
    let Some(options) = op.attr("options") else {
        return (0..op.blocks().len() as i64).map(Setting::of_number).collect();
    };
    match options.as_list() {
        Some(all) => all.into_iter().map(setting).collect(),
        None => options.as_ints().into_iter().flatten().map(Setting::of_number).collect(),
    }
}

fn setting(attr: Attr) -> Setting {
    let text = attr.to_string();
    match (attr.as_int(), attr.as_ints(), attr.as_str()) {
        (Some(number), ..) if attr.ty() == Type::int(64) => Setting::of_number(number),
        (Some(number), ..) if attr.ty() != Type::int(1) => Setting { literal: text, ..Setting::of_number(number) },
        (_, Some(numbers), _) => Setting { literal: text, ..Setting::of_list(&numbers) },
        (number, _, string) => Setting { label: string.unwrap_or(&text).to_owned(), number, literal: text },
    }
}
