//! Finds the knobs that a schedule declares, the attributes that follow them, and the constraints on them.

use super::formula::{CONSTRAINT, Formula, Operator, Term};
use super::text::{Token, find_entries, tokens_of};
use super::{Form, Knob, Setting, Slot, State, Template};
use crate::program::Program;
use rustc_hash::FxHashMap;
use sched_ir::{Attr, Block, Diagnostic, HOLDS_SEQUENCES, Mixed, Op, OpName, Type, Value, ops};

const KNOB: OpName = ops::TRANSFORM_TUNE_KNOB;
const ALTERNATIVES: OpName = ops::TRANSFORM_TUNE_ALTERNATIVES;
/// `sched.knob.factor = "unroll"` on an op makes its attribute `factor` follow the knob `unroll`.
pub(super) const FOLLOWS: &str = "sched.knob.";

impl Template {
    /// Finds what can vary in the schedule of `program`. With `survey`, it applies the schedule once, to learn how
    /// large its plain numbers may get.
    pub fn read(program: &Program, survey: bool) -> Result<Template, Diagnostic> {
        let (module, entry) = program.parse_schedule()?;
        let mut template = Template {
            source: program.schedule_file().clone(),
            structure: String::new(),
            knobs: Vec::new(),
            has_open_knobs: false,
            slots: Vec::new(),
            numbers: Vec::new(),
            formula: Formula::default(),
            header: None,
            attributes: Vec::new(),
        };
        let steps: Vec<_> = module.op().walk().into_iter().filter(|op| op.dialect() == "transform").collect();
        let sequences = steps.iter().filter(|op| op.is(ops::TRANSFORM_NAMED_SEQUENCE));
        template.structure = sequences.map(|sequence| sequence.print_alone()).collect();
        let declares = |op: &&Op| op.is(KNOB) || (op.is(ALTERNATIVES) && op.operands().is_empty());
        steps.iter().filter(declares).try_for_each(|op| template.declare(*op))?;
        template.has_open_knobs = template.knobs.iter().any(|knob| knob.state == State::Open);
        steps.iter().try_for_each(|op| template.link_attributes(*op))?;
        template.find_numbers(&steps, (survey && !template.has_open_knobs).then_some(program));
        if let Some(entry) = entry {
            template.read_header(entry.parent().expect("a sequence stands in a module"));
            entry.body().map(|body| template.constrain(body, &mut FxHashMap::default(), &[])).transpose()?;
        }
        Ok(template)
    }

    fn knob_named(&self, name: Option<&str>) -> Option<usize> {
        self.knobs.iter().position(|knob| Some(&*knob.name) == name)
    }

    /// Adds a knob op or alternatives. Those of one name are one knob.
    fn declare(&mut self, op: Op) -> Result<(), Diagnostic> {
        let (name, is_knob) = (op.text("name").unwrap_or_default(), op.is(KNOB));
        let selected = op.attr(if is_knob { "selected" } else { "selected_region_attr" }).map(setting);
        let listed = match op.attr("options") {
            Some(options) => options
                .as_list()
                .map(|all| all.into_iter().map(setting).collect())
                .or_else(|| options.as_ints().map(|all| all.into_iter().map(Setting::of_number).collect())),
            None => Some((0..op.blocks().len() as i64).map(Setting::of_number).collect()),
        };
        let Some(mut options) = listed.filter(|options: &Vec<Setting>| !options.is_empty()) else {
            let error = op.error(format!("the knob `{name}` needs a list of options, as in `options = [8, 16]`"));
            return selected.map(drop).ok_or(error);
        };
        options.sort_by_key(|option| selected.as_ref().is_none_or(|selected| selected.label != option.label));
        let tokens = tokens_of(&self.source, op).filter(|tokens| tokens.get(3).is_some_and(|token| token.text == ">"));
        let tokens =
            tokens.ok_or_else(|| op.error(format!("write this as `{}<\"{name}\">`, with no `loc`", op.name())))?;
        let last = match (&selected, is_knob) {
            (None, _) => 3,
            (Some(_), true) => tokens.iter().position(|token| token.text == "from").expect("it parsed"),
            (Some(_), false) => 6,
        };
        let range = tokens[3].end()..tokens[last].end();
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

    /// The knob that picks the region of some alternatives.
    fn selector(&self, alternatives: Op) -> Option<usize> {
        let parameter = alternatives.operands().first().map(|parameter| parameter.def_named(KNOB));
        self.knob_named(parameter.unwrap_or(Some(alternatives))?.text("name"))
    }

    pub(super) fn reached_if(&self, op: Op) -> Vec<(usize, i64)> {
        let condition = |outer: Op| {
            let region = outer.blocks().into_iter().position(|block| op.ancestor_in(block).is_some())?;
            Some((self.selector(outer)?, region as i64))
        };
        op.ancestors().filter(|outer| outer.is(ALTERNATIVES)).filter_map(condition).collect()
    }

    fn link_attributes(&mut self, op: Op) -> Result<(), Diagnostic> {
        for (link, names) in op.attrs() {
            let Some(wanted) = link.strip_prefix(FOLLOWS) else { continue };
            let spellings =
                [wanted.to_owned(), format!("static_{wanted}"), format!("static_{}", wanted.replace("tile_", ""))];
            let target = spellings.iter().find(|name| op.attr(name).is_some());
            let (entries, tokens) = (target.map(|name| entries(op, name)), tokens_of(&self.source, op));
            let found = entries.zip(tokens).and_then(|(entries, tokens)| find_entries(&tokens, &[wanted], &entries));
            let ranges =
                found.ok_or_else(|| op.error(format!("`{link}` needs this op to spell out numbers for `{wanted}`")))?;
            let links = match names.as_list() {
                Some(names) if names.len() == ranges.len() => names.into_iter().zip(ranges).collect(),
                Some(_) => return Err(op.error(format!("`{link}` needs {} entries, as `{wanted}` has", ranges.len()))),
                None => vec![(names, ranges[0].start..ranges[ranges.len() - 1].end)],
            };
            for (name, range) in links.into_iter().filter(|(name, _)| name.as_int().is_none()) {
                let unknown = || op.error(format!("`{link}` names {name}, but no `{KNOB}` has that name"));
                self.slots.push(Slot {
                    range,
                    knob: self.knob_named(name.as_str()).ok_or_else(unknown)?,
                    form: Form::Bare,
                });
            }
        }
        Ok(())
    }

    fn read_header(&mut self, module: Op) {
        let tokens = tokens_of(&self.source, module).unwrap_or_default();
        let header = &tokens[..tokens.iter().position(|token| token.text == "}").unwrap_or(0)];
        self.header = header.iter().find(|token| token.text == HOLDS_SEQUENCES).map(Token::end);
        let strings = header.windows(3).filter(|run| run[1].text == "=" && run[2].text.starts_with('"'));
        self.attributes = strings.map(|run| (run[0].text.to_owned(), run[2].start..run[2].end())).collect();
    }

    /// Adds the constraints in `block` whose failure would end the schedule. Returns the terms of what it yields.
    fn constrain(
        &mut self,
        block: Block,
        terms: &mut FxHashMap<Value, usize>,
        guards: &[usize],
    ) -> Result<Vec<usize>, Diagnostic> {
        let unknown = self.formula.push(Term::Unknown);
        let terms_of = |terms: &FxHashMap<Value, usize>, values: Vec<Value>| {
            values.iter().map(|value| terms.get(value).copied().unwrap_or(unknown)).collect::<Vec<_>>()
        };
        for op in block.ops_before_terminator() {
            let operands = terms_of(terms, op.operands());
            let results = match op.name() {
                KNOB => {
                    Vec::from_iter(self.knob_named(op.text("name")).map(|knob| self.formula.push(Term::Input(knob))))
                }
                ops::TRANSFORM_PARAM_CONSTANT => {
                    let plain = self.knobs.iter().position(|knob| knob.place == op.place()).map(Term::Input);
                    Vec::from_iter(plain.or(op.int("value").map(Term::Number)).map(|term| self.formula.push(term)))
                }
                CONSTRAINT => self.formula.add(op, &operands, guards)?,
                ALTERNATIVES => {
                    let selector = self.selector(op).map(|knob| self.formula.push(Term::Input(knob)));
                    for (region, number) in op.blocks().into_iter().zip(0..) {
                        let compared = vec![selector.unwrap_or(unknown), self.formula.push(Term::Number(number))];
                        let guard = self.formula.push(Term::Apply(Operator::Equal, compared));
                        self.constrain(region, terms, &[guards, &[guard]].concat())?;
                    }
                    Vec::new()
                }
                ops::TRANSFORM_INCLUDE | ops::TRANSFORM_SEQUENCE if !crate::walk::suppresses_failures(op) => {
                    let callee = op.attr("target").map_or(Some(op), |target| op.lookup(target));
                    let Some(body) = callee.and_then(Op::body) else { continue };
                    terms.extend(body.args().into_iter().zip(operands));
                    self.constrain(body, terms, guards)?
                }
                _ => Vec::new(),
            };
            terms.extend(op.results().into_iter().zip(results));
        }
        Ok(terms_of(terms, block.yielded()))
    }
}

/// The numbers in an attribute that holds one or several.
pub(super) fn entries(op: Op, attribute: &str) -> Vec<Mixed> {
    let stand_ins =
        op.operands().first().map_or_default(|operand| vec![*operand; op.ints(attribute).unwrap_or_default().len()]);
    op.int(attribute).map_or_else(|| op.mixed(attribute, &stand_ins), |number| vec![Mixed::Static(number)])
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
