//! The state of a pass that is being written: its members, and what each value of a schedule has become in C++.

use super::text::{Identifiers, upper_camel, words, wrapped};
use rustc_hash::FxHashMap;
use sched_interpreter::{Names, Template, transform_op};
use sched_ir::state::HandleKind;
use sched_ir::{Attr, Diagnostic, Mixed, Op, Place, Value, unused_name};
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
    /// Whether a schedule calls a pass that only sched's plugin provides.
    pub needs_sched_plugin: bool,
}

/// What a value of the schedule is in C++.
#[derive(Clone)]
pub enum Meaning {
    /// A handle to ops.
    Variable(String),
    /// A parameter: its expression if it is a number, and its attribute if that is known here.
    Parameter(Option<String>, Option<Attr>),
    /// A result of the ops of a handle.
    Result(String, i64),
}

/// Writes one schedule into the members of a pass.
pub struct Writer<'a> {
    pub members: &'a mut Members,
    pub names: Names<'a>,
    /// The function for each named sequence that has been written.
    pub sequences: FxHashMap<Op, String>,
    pub meanings: FxHashMap<Value, Meaning>,
    /// The variables of the current function.
    pub locals: Identifiers,
    /// The code of the current function.
    pub lines: Vec<String>,
    /// How many levels the next line is indented by.
    pub depth: usize,
    template: &'a Template,
    /// What tells this schedule's members from those of others.
    prefix: &'a str,
    /// The member for each knob.
    knobs: FxHashMap<String, String>,
}

impl<'a> Writer<'a> {
    pub fn new(members: &'a mut Members, names: Names<'a>, template: &'a Template, prefix: &'a str) -> Self {
        let (sequences, meanings, knobs, locals) = Default::default();
        Writer { members, names, template, prefix, sequences, meanings, knobs, locals, lines: Vec::new(), depth: 0 }
    }

    /// Appends code to the current function.
    pub fn line(&mut self, text: String) {
        let margin = "  ".repeat(self.depth);
        self.lines.extend(text.split('\n').flat_map(|line| wrapped(format!("{margin}{line}"))));
    }

    /// Names a new variable for a handle.
    pub fn variable(&mut self, value: Value) -> String {
        let name = self.locals.fresh(&self.names.of(value));
        self.meanings.insert(value, Meaning::Variable(name.clone()));
        name
    }

    fn unsupported(&self, value: Value, use_as: &str) -> Diagnostic {
        Diagnostic::error(self.names.made_at(value), format!("{} cannot be exported as {use_as}", self.names.of(value)))
    }

    /// The variable for a handle to ops.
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

    /// The value of a constant parameter.
    pub fn attribute(&self, value: Value) -> Result<Attr, Diagnostic> {
        match self.meanings.get(&value) {
            Some(Meaning::Parameter(_, Some(attr))) => Ok(*attr),
            _ => Err(self.unsupported(value, "a constant")),
        }
    }

    /// An argument of a call: a handle or a number.
    fn argument(&self, value: Value) -> Result<String, Diagnostic> {
        match self.meanings.get(&value) {
            Some(Meaning::Variable(text) | Meaning::Parameter(Some(text), _)) => Ok(text.clone()),
            _ => Err(self.unsupported(value, "an argument")),
        }
    }

    /// The operands of `op`, as the arguments of a call.
    pub fn arguments(&self, op: Op) -> Result<String, Diagnostic> {
        let arguments = op.operands().into_iter().map(|operand| self.argument(operand));
        Ok(arguments.collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    /// One number of an attribute: the option for its knob, if it has one.
    pub fn number(&mut self, place: Option<Place>, attribute: &str, position: usize, value: i64) -> String {
        let Some(knob) = self.template.knob_of(&place, attribute, position) else { return value.to_string() };
        if let Some(member) = self.knobs.get(knob) {
            return member.clone();
        }
        let Members { identifiers, options, .. } = self.members;
        let name = format!("{} {knob}", self.prefix);
        let member = identifiers.fresh(&format!("option{}", upper_camel(&name)));
        let stem = words(&name).collect::<Vec<_>>().join("-").to_lowercase();
        let flag = unused_name(&stem, '-', 2, |flag| options.iter().all(|other| other.flag != flag));
        options.push(PassOption { member: member.clone(), flag, knob: knob.to_owned(), default: value });
        self.knobs.insert(knob.to_owned(), member.clone());
        member
    }

    /// The list of numbers in an attribute of `op`, in braces.
    pub fn list(&mut self, op: Op, attribute: &str) -> Result<String, Diagnostic> {
        let mut entries = Vec::new();
        for (position, entry) in transform_op(op).entries(op, attribute).into_iter().enumerate() {
            entries.push(match entry {
                Mixed::Static(number) => self.number(op.place(), attribute, position, number),
                Mixed::Dynamic(value) if HandleKind::of(value) == HandleKind::Param => self.argument(value)?,
                Mixed::Dynamic(value) => return Err(self.unsupported(value, "a size")),
            });
        }
        Ok(format!("{{{}}}", entries.join(", ")))
    }
}
