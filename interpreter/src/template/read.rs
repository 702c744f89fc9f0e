//! Makes a template of a schedule.

use super::knobs::{ALTERNATIVES, KNOB};
use super::text::{Token, tokens_of};
use super::{State, Template};
use crate::formula::Formula;
use crate::program::Program;
use rustc_hash::FxHashMap;
use sched_ir::{Diagnostic, HOLDS_SEQUENCES, Op, ops};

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
        let surveyed = if survey && !template.has_open_knobs { Some(program) } else { None };
        template.find_numbers(&steps, surveyed);
        if let Some(entry) = entry {
            template.read_header(entry.parent().expect("a sequence stands in a module"));
            if let Some(body) = entry.body() {
                template.constrain(body, &mut FxHashMap::default(), &[])?;
            }
        }
        Ok(template)
    }

    /// Notes where the attributes of the schedule's module stand in the text.
    fn read_header(&mut self, module: Op) {
        let tokens = tokens_of(&self.source, module).unwrap_or_default();
        let header = &tokens[..tokens.iter().position(|token| token.text == "}").unwrap_or(0)];
        self.header = header.iter().find(|token| token.text == HOLDS_SEQUENCES).map(Token::end);
        let strings = header.windows(3).filter(|run| run[1].text == "=" && run[2].text.starts_with('"'));
        self.attributes = strings.map(|run| (run[0].text.to_owned(), run[2].start..run[2].end())).collect();
    }
}
