//! Writes the sequences of a schedule as member functions of a pass.
//!
//! ```text
//! %tile, %rows = transform.structured.tile_using_for %matmul tile_sizes [8]
//!
//! becomes      // Tile matmul.
//!              auto [tile, rows] = steps::tile<1>(matmul, {optionTileTileSizes0});
//! ```

use super::calls::{self, Call};
use super::text::{comment, upper_camel};
use super::writer::{Meaning, Writer};
use sched_interpreter::suppresses_failures;
use sched_ir::state::HandleKind;
use sched_ir::{Attr, Block, Diagnostic, Op, Value, locate, ops};

impl Writer<'_> {
    /// The name of the function for a named sequence, which is written on first use.
    pub fn sequence(&mut self, sequence: Op, name: &str) -> Result<String, Diagnostic> {
        if let Some(known) = self.sequences.get(&sequence) {
            return Ok(known.clone());
        }
        let body = sequence.body().ok_or_else(|| sequence.error("this sequence is declared, but not defined"))?;
        let function = self.members.identifiers.fresh(&format!("schedule{}", upper_camel(name)));
        // The sequence that includes this one is only half written, so its state is set aside.
        let outer =
            (std::mem::take(&mut self.lines), std::mem::take(&mut self.locals), std::mem::replace(&mut self.depth, 2));
        let parameters = body.args().into_iter().map(|argument| self.parameter(sequence, argument));
        let parameters = parameters.collect::<Result<Vec<_>, _>>()?.join(", ");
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

    /// The declaration of the C++ parameter for an argument of `sequence`.
    fn parameter(&mut self, sequence: Op, argument: Value) -> Result<String, Diagnostic> {
        let name = self.variable(argument);
        match HandleKind::of(argument) {
            HandleKind::Op => Ok(format!("const Handle &{name}")),
            HandleKind::Param => {
                self.meanings.insert(argument, Meaning::Parameter(Some(name.clone()), None));
                Ok(format!("int64_t {name}"))
            }
            HandleKind::Value => Err(sequence.error("a sequence that takes a handle to values cannot be exported")),
        }
    }

    /// Writes the steps of a block, and returns the handles that it yields.
    fn block(&mut self, block: Block) -> Result<Vec<String>, Diagnostic> {
        for op in block.ops_before_terminator() {
            self.copy_comments(op);
            self.step(op)?;
        }
        block.yielded().into_iter().map(|value| self.handle(value)).collect()
    }

    /// Copies the author's comment lines above an op.
    fn copy_comments(&mut self, op: Op) {
        let start = op.results().first().and_then(|result| self.names.made_at(*result)).or(op.place());
        let Some((source, offset)) = start.and_then(|place| locate(self.names.0, &place)) else { return };
        let above = source.text()[..offset].rsplit('\n').skip(1).map_while(|line| line.trim().strip_prefix("//"));
        let above: Vec<_> = above.map(|text| comment(text.trim_prefix(' '))).collect();
        if !above.is_empty() {
            self.lines.push(String::new());
        }
        above.into_iter().rev().for_each(|line| self.line(line));
    }

    fn step(&mut self, op: Op) -> Result<(), Diagnostic> {
        match op.name() {
            ops::TRANSFORM_PARAM_CONSTANT => self.constant(op, op.attr("value")),
            ops::TRANSFORM_TUNE_KNOB => self.constant(op, op.attr("selected")),
            ops::TRANSFORM_GET_RESULT => {
                let meaning = Meaning::Result(self.handle(op.operand(0))?, calls::only_position(op)?);
                self.meanings.insert(op.result(0), meaning);
            }
            ops::TRANSFORM_CAST => {
                let meaning = Meaning::Variable(self.handle(op.operand(0))?);
                self.meanings.insert(op.result(0), meaning);
            }
            ops::TRANSFORM_FOREACH => self.foreach(op)?,
            ops::TRANSFORM_TUNE_ALTERNATIVES => self.selected_region(op)?,
            ops::TRANSFORM_INCLUDE => self.include(op)?,
            _ => {
                let call = calls::call(self, op)?;
                self.statement(op, call);
            }
        }
        Ok(())
    }

    /// Notes the value of the parameter that `op` defines. It needs no C++ of its own.
    fn constant(&mut self, op: Op, value: Option<Attr>) {
        let number = value.and_then(Attr::as_int).map(|number| self.number(op.place(), "value", 0, number));
        self.meanings.insert(op.result(0), Meaning::Parameter(number, value));
    }

    /// Writes the one region of a `transform.tune.alternatives` that runs.
    fn selected_region(&mut self, op: Op) -> Result<(), Diagnostic> {
        let selected = match op.operands().first() {
            Some(parameter) => self.attribute(*parameter).ok(),
            None => op.attr("selected_region_attr"),
        };
        let position = selected.and_then(Attr::as_int).ok_or_else(|| op.error("no region is selected"))?;
        let yielded = self.block(op.blocks()[position as usize])?.into_iter().map(Meaning::Variable);
        self.meanings.extend(op.results().into_iter().zip(yielded));
        Ok(())
    }

    fn include(&mut self, op: Op) -> Result<(), Diagnostic> {
        calls::check_attributes(op, "target failure_propagation_mode")?;
        if suppresses_failures(op) {
            return Err(op.error("`failures(suppress)` cannot be exported as C++"));
        }
        let callee = op.attr("target").and_then(|target| op.lookup(target)).expect("the verifier found the callee");
        let name = op.text("target").unwrap_or_default();
        let arguments = self.arguments(op)?;
        let function = self.sequence(callee, name)?;
        self.statement(op, Call { purpose: format!("Apply @{name}."), code: format!("{function}({arguments})") });
        Ok(())
    }

    /// Writes a call, with a variable for each result of `op` if any of them is used.
    fn statement(&mut self, op: Op, Call { purpose, code }: Call) {
        let results = op.results();
        let is_used = results.iter().any(|result| !result.is_unused() && HandleKind::of(*result) == HandleKind::Op);
        self.line(comment(&purpose));
        if !is_used {
            return self.line(format!("{code};"));
        }
        let names: Vec<_> = results.into_iter().map(|result| self.variable(result)).collect();
        let always_returns_array =
            matches!(op.name(), ops::TRANSFORM_SPLIT_HANDLE | ops::TRANSFORM_STRUCTURED_TILE_USING_FOR);
        self.line(match &names[..] {
            [name] if !always_returns_array => format!("Handle {name} = {code};"),
            _ => format!("auto [{}] = {code};", names.join(", ")),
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
}
