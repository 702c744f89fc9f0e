//! Writes the sequences of a schedule as member functions of a pass.

use super::table;
use super::text::{Identifiers, comment, upper_camel, words, wrapped};
use rustc_hash::FxHashMap;
use sched_interpreter::{Names, Template};
use sched_ir::state::HandleKind;
use sched_ir::{Attr, Block, Diagnostic, Mixed, Op, Place, Value, locate, ops, unused_name};
use serde::{Deserialize, Serialize};

/// A size that the user of a pass can change.
#[derive(Serialize, Deserialize)]
pub struct PassOption {
    pub(super) member: String,
    /// Its name on the command line.
    pub flag: String,
    /// Its name in the schedule.
    pub knob: String,
    /// Its value there.
    pub default: i64,
}

/// The members of a pass, as they are collected from its schedules.
#[derive(Default)]
pub struct Members {
    pub identifiers: Identifiers,
    pub options: Vec<PassOption>,
    pub functions: Vec<String>,
}

/// What a value of the schedule is in C++.
#[derive(Clone)]
enum Meaning {
    Variable(String),
    /// An expression if it is a number, and its attribute if that is known here.
    Parameter(Option<String>, Option<Attr>),
    /// A result of the ops of a handle.
    Result(String, i64),
}

pub struct Writer<'a> {
    members: &'a mut Members,
    names: Names<'a>,
    template: &'a Template,
    /// What tells this schedule's members from those of others.
    prefix: &'a str,
    sequences: FxHashMap<Op, String>,
    meanings: FxHashMap<Value, Meaning>,
    /// The member for each knob.
    knobs: FxHashMap<String, String>,
    locals: Identifiers,
    lines: Vec<String>,
    depth: usize,
}

impl<'a> Writer<'a> {
    pub fn new(members: &'a mut Members, names: Names<'a>, template: &'a Template, prefix: &'a str) -> Self {
        let (sequences, meanings, knobs, locals) = Default::default();
        Writer { members, names, template, prefix, sequences, meanings, knobs, locals, lines: Vec::new(), depth: 0 }
    }

    /// The name of the function for a named sequence, which is written on first use.
    pub fn sequence(&mut self, sequence: Op, name: &str) -> Result<String, Diagnostic> {
        if let Some(known) = self.sequences.get(&sequence) {
            return Ok(known.clone());
        }
        let body = sequence.body().ok_or_else(|| sequence.error("this sequence is declared, but not defined"))?;
        let function = self.members.identifiers.fresh(&format!("schedule{}", upper_camel(name)));
        let outer =
            (std::mem::take(&mut self.lines), std::mem::take(&mut self.locals), std::mem::replace(&mut self.depth, 2));
        let parameter = |argument: Value| match (HandleKind::of(argument), self.variable(argument)) {
            (HandleKind::Op, name) => Ok(format!("const Handle &{name}")),
            (HandleKind::Param, name) => {
                self.meanings.insert(argument, Meaning::Parameter(Some(name.clone()), None));
                Ok(format!("int64_t {name}"))
            }
            (HandleKind::Value, _) => {
                Err(sequence.error("a sequence that takes a handle to values cannot be exported"))
            }
        };
        let parameters = body.args().into_iter().map(parameter).collect::<Result<Vec<_>, _>>()?.join(", ");
        let yielded = self.block(body)?;
        if !yielded.is_empty() {
            self.line(format!("return {{{}}};", yielded.join(", ")));
        }
        let ty = match yielded.len() {
            0 => "void".to_owned(),
            1 => "Handle".to_owned(),
            count => format!("std::array<Handle, {count}>"),
        };
        let lines = self.lines.join("\n");
        self.members
            .functions
            .push(format!("  {ty} {function}({parameters}) {{\n{}\n  }}\n", lines.trim_start_matches('\n')));
        (self.lines, self.locals, self.depth) = outer;
        self.sequences.insert(sequence, function.clone());
        Ok(function)
    }

    fn line(&mut self, text: String) {
        let margin = "  ".repeat(self.depth);
        self.lines.extend(text.split('\n').flat_map(|line| wrapped(format!("{margin}{line}"))));
    }

    fn variable(&mut self, value: Value) -> String {
        let name = self.locals.fresh(&self.names.of(value));
        self.meanings.insert(value, Meaning::Variable(name.clone()));
        name
    }

    /// Writes the steps of a block, and returns the handles that it yields.
    fn block(&mut self, block: Block) -> Result<Vec<String>, Diagnostic> {
        for op in block.ops_before_terminator() {
            self.copy_comments(op);
            self.step(op)?;
        }
        block.yielded().into_iter().map(|value| self.handle(value)).collect()
    }

    /// The author's comment lines above an op.
    fn copy_comments(&mut self, op: Op) {
        let start = op.results().first().and_then(|result| self.names.made_at(*result)).or(op.place());
        let Some((source, offset)) = start.and_then(|place| locate(self.names.0, &place)) else { return };
        let above = source.text()[..offset].rsplit('\n').skip(1).map_while(|line| line.trim().strip_prefix("//"));
        let above: Vec<_> = above.map(|text| comment(text.trim_prefix(' '))).collect();
        self.lines.extend((!above.is_empty()).then(String::new));
        above.into_iter().rev().for_each(|line| self.line(line));
    }

    fn step(&mut self, op: Op) -> Result<(), Diagnostic> {
        let constant = |writer: &mut Self, attr: Option<Attr>| {
            let number = attr.and_then(Attr::as_int).map(|number| writer.number(op.place(), "value", 0, number));
            Meaning::Parameter(number, attr)
        };
        let meaning = match op.name() {
            ops::TRANSFORM_PARAM_CONSTANT => constant(self, op.attr("value")),
            ops::TRANSFORM_TUNE_KNOB => constant(self, op.attr("selected")),
            ops::TRANSFORM_GET_RESULT => Meaning::Result(self.handle(op.operand(0))?, table::only_position(op)?),
            ops::TRANSFORM_CAST => Meaning::Variable(self.handle(op.operand(0))?),
            ops::TRANSFORM_FOREACH => return self.foreach(op),
            ops::TRANSFORM_TUNE_ALTERNATIVES => {
                let selected = op
                    .operands()
                    .first()
                    .map_or(op.attr("selected_region_attr"), |region| self.attribute(*region).ok());
                let region = op.blocks()
                    [selected.and_then(Attr::as_int).ok_or_else(|| op.error("no region is selected"))? as usize];
                let yielded = self.block(region)?.into_iter().map(Meaning::Variable);
                self.meanings.extend(op.results().into_iter().zip(yielded));
                return Ok(());
            }
            _ => return table::call(self, op).map(|(what, call)| self.bind(op, &what, &call)),
        };
        self.meanings.insert(op.result(0), meaning);
        Ok(())
    }

    fn bind(&mut self, op: Op, what: &str, call: &str) {
        let is_used =
            op.results().iter().any(|result| !result.is_unused() && HandleKind::of(*result) == HandleKind::Op);
        let names: Vec<_> = op.results().into_iter().filter(|_| is_used).map(|result| self.variable(result)).collect();
        self.line(comment(what));
        self.line(match &names[..] {
            [] => format!("{call};"),
            [name] if !op.is(ops::TRANSFORM_SPLIT_HANDLE) && !op.name().contains("tile_using_for") => {
                format!("Handle {name} = {call};")
            }
            _ => format!("auto [{}] = {call};", names.join(", ")),
        });
    }

    fn foreach(&mut self, op: Op) -> Result<(), Diagnostic> {
        let ([targets], Some(body)) = (&op.operands()[..], op.body()) else {
            return Err(op.error("a `transform.foreach` over several handles cannot be exported"));
        };
        let (all, one) = (self.handle(*targets)?, self.variable(body.args()[0]));
        let collected: Vec<_> = op.results().into_iter().map(|result| self.variable(result)).collect();
        collected.iter().for_each(|name| self.line(format!("Handle {name}({all}.tracker);")));
        self.line(format!("for (const Handle &{one} : {all}.each()) {{"));
        self.depth += 1;
        let yielded = self.block(body)?;
        collected.iter().zip(yielded).for_each(|(name, more)| self.line(format!("{name}.add({more}.ops());")));
        self.depth -= 1;
        self.line("}".to_owned());
        Ok(())
    }

    fn unsupported(&self, value: Value, use_as: &str) -> Diagnostic {
        Diagnostic::error(self.names.made_at(value), format!("{} cannot be exported as {use_as}", self.names.of(value)))
    }

    pub fn handle(&self, value: Value) -> Result<String, Diagnostic> {
        match self.meanings.get(&value) {
            Some(Meaning::Variable(name)) => Ok(name.clone()),
            _ => Err(self.unsupported(value, "a handle to ops")),
        }
    }

    /// The handle and the position of a result that `transform.get_result` took.
    pub fn result(&self, value: Value) -> Result<(String, i64), Diagnostic> {
        match self.meanings.get(&value) {
            Some(Meaning::Result(handle, position)) => Ok((handle.clone(), *position)),
            _ => Err(self.unsupported(value, "a result of an op")),
        }
    }

    pub fn attribute(&self, value: Value) -> Result<Attr, Diagnostic> {
        match self.meanings.get(&value) {
            Some(Meaning::Parameter(_, Some(attr))) => Ok(*attr),
            _ => Err(self.unsupported(value, "a constant")),
        }
    }

    /// An argument of a call: a handle or a number.
    pub fn argument(&self, value: Value) -> Result<String, Diagnostic> {
        match self.meanings.get(&value) {
            Some(Meaning::Variable(text) | Meaning::Parameter(Some(text), _)) => Ok(text.clone()),
            _ => Err(self.unsupported(value, "an argument")),
        }
    }

    /// One number of an attribute: the option for its knob, if it has one.
    pub fn number(&mut self, place: Option<Place>, attribute: &str, position: usize, value: i64) -> String {
        let Some(knob) = self.template.knob_of(&place, attribute, position) else { return value.to_string() };
        let make = || {
            let member =
                self.members.identifiers.fresh(&format!("option{}", upper_camel(&format!("{} {knob}", self.prefix))));
            let stem = words(self.prefix).chain(words(knob)).collect::<Vec<_>>().join("-").to_lowercase();
            let flag = unused_name(&stem, '-', 2, |flag| self.members.options.iter().all(|other| other.flag != flag));
            self.members.options.push(PassOption {
                member: member.clone(),
                flag,
                knob: knob.to_owned(),
                default: value,
            });
            member
        };
        self.knobs.entry(knob.to_owned()).or_insert_with(make).clone()
    }

    /// A list of sizes in braces. Its gaps are filled from `parameters`.
    pub fn sizes(&mut self, op: Op, attribute: &str, parameters: &[Value]) -> Result<String, Diagnostic> {
        let entry = |(position, entry)| match entry {
            Mixed::Static(number) => Ok(self.number(op.place(), attribute, position, number)),
            Mixed::Dynamic(value) if HandleKind::of(value) == HandleKind::Param => self.argument(value),
            Mixed::Dynamic(value) => Err(self.unsupported(value, "a size")),
        };
        let entries =
            op.mixed(attribute, parameters).into_iter().enumerate().map(entry).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("{{{}}}", entries.join(", ")))
    }
}
