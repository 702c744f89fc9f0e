//! A user's schedule as a family of schedules. Each member is the user's own text with a few numbers changed, so
//! names and comments stay.
//!
//! `read` makes a [`Template`]. In it, `knobs` finds the knobs that a schedule declares, `numbers` makes knobs of its
//! plain numbers, and `constraints` collects the conditions on both. `text` knows where each stands in the file.
//! `search` picks members that meet the constraints, and `standalone` takes out of one what stock MLIR cannot run.

mod constraints;
mod knobs;
mod numbers;
mod read;
mod search;
mod standalone;
mod text;

use crate::formula::Formula;
use sched_ir::{Diagnostic, Place, Quoted, Source};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A schedule, and the decisions in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    source: Source,
    /// The schedule as MLIR prints it: the same for files that differ only in names, comments and layout.
    pub structure: String,
    /// A knob comes after those that decide whether it is reached.
    knobs: Vec<Knob>,
    /// Whether the schedule, as it is written, leaves any knob open.
    has_open_knobs: bool,
    slots: Vec<Slot>,
    /// The knob of each number that has one, by its op, its attribute and its position there.
    numbers: Vec<(Option<Place>, String, usize, usize)>,
    /// The constraints that do not depend on the payload. Its inputs are the knobs.
    formula: Formula,
    /// Where the schedule's module can take further attributes, and the values of the string attributes that it has.
    header: Option<usize>,
    attributes: Vec<(String, Range<usize>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Knob {
    name: String,
    place: Option<Place>,
    /// The most promising first.
    options: Vec<Setting>,
    state: State,
    /// The options that `transform.tune.alternatives` around it must have, by their knobs.
    reached_if: Vec<(usize, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    /// The schedule leaves it to be decided.
    Open,
    /// The schedule has selected the first option.
    Selected,
    /// It is a plain number, or a list of them, which is the first option.
    Plain,
    /// The user has set it to the first option.
    Fixed,
}

/// One value of a knob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Setting {
    /// As users see it: without a type or quotes.
    label: String,
    /// As MLIR reads it.
    literal: String,
    number: Option<i64>,
}

impl Setting {
    fn of_number(number: i64) -> Setting {
        Setting { label: number.to_string(), literal: number.to_string(), number: Some(number) }
    }

    fn of_list(numbers: &[i64]) -> Setting {
        Setting { label: format!("{numbers:?}"), literal: format!("{numbers:?}"), number: None }
    }
}

/// A part of the text that shows a knob's value.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Slot {
    range: Range<usize>,
    knob: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Form {
    /// The ` = 4 from` of a knob.
    Selection,
    /// The ` selected_region = 1` of alternatives.
    Region,
    /// A number, or the entries of a list.
    Bare,
}

/// One member of a [`Template`]: the position of an option for each knob, or `None` to leave it as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection(Vec<Option<usize>>);

impl Template {
    /// Sets a knob, which is then no longer searched.
    pub fn fix(&mut self, name: &str, value: &str) -> Result<(), Diagnostic> {
        let Some(position) = self.knobs.iter().position(|knob| knob.name == name) else {
            let error = Diagnostic::error(Place::start_of(self.source.name()), format!("there is no knob `{name}`"));
            let names: Vec<_> = self.knobs.iter().map(|knob| &*knob.name).collect();
            return Err(if names.is_empty() {
                error
            } else {
                error.with_help(format!("there are: {}", names.join(", ")))
            });
        };
        let knob = &mut self.knobs[position];
        let squeezed = |text: &str| text.replace([' ', '[', ']'], "");
        // A plain number may be set to any positive one, and any other knob only to one of its options.
        let is_number = knob.state == State::Plain && knob.options[0].number.is_some();
        let any = match value.parse() {
            Ok(number) if is_number && number > 0 => Some(Setting::of_number(number)),
            _ => None,
        };
        let listed = knob.options.iter().find(|option| squeezed(&option.label) == squeezed(value)).cloned();
        let setting = any.or(listed).ok_or_else(|| {
            let labels: Vec<_> = knob.options.iter().map(|option| &*option.label).collect();
            let help =
                if is_number { "a positive integer".to_owned() } else { format!("one of {}", labels.join(", ")) };
            Diagnostic::error(knob.place.clone(), format!("`{name}` cannot be `{value}`"))
                .with_help(format!("it takes {help}"))
        })?;
        (knob.options, knob.state) = (vec![setting], State::Fixed);
        Ok(())
    }

    /// The name of the knob that a number of an op is. The `value` of a parameter counts too.
    pub fn knob_of(&self, op: &Option<Place>, attribute: &str, position: usize) -> Option<&str> {
        let listed =
            self.numbers.iter().find(|(place, name, at, _)| (place, &**name, *at) == (op, attribute, position));
        let parameter = || self.knobs.iter().find(|knob| attribute == "value" && knob.place == *op);
        listed.map(|(.., knob)| &self.knobs[*knob]).or_else(parameter).map(|knob| &*knob.name)
    }

    /// The schedule with the knobs that have been fixed, and all else as it was.
    pub fn with_fixed(&self) -> Source {
        let option = |knob: &Knob| match knob.state {
            State::Fixed | State::Selected => Some(0),
            State::Open | State::Plain => None,
        };
        self.write(&Selection(self.knobs.iter().map(option).collect()), &[])
    }

    /// The text of a member, whose module has these string attributes.
    pub fn write(&self, Selection(chosen): &Selection, attributes: &[(&str, String)]) -> Source {
        let shown = self.slots.iter().filter_map(|slot| {
            let Setting { label, literal, .. } = &self.knobs[slot.knob].options[chosen[slot.knob]?];
            let text = match slot.form {
                Form::Selection => format!(" = {literal} from"),
                Form::Region => format!(" selected_region = {label}"),
                Form::Bare => label.trim_matches(['[', ']']).to_owned(),
            };
            Some((slot.range.clone(), text))
        });
        let stamped = attributes.iter().filter_map(|(name, value)| {
            match self.attributes.iter().find(|(other, _)| other == name) {
                Some((_, range)) => Some((range.clone(), Quoted(value).to_string())),
                None => self.header.map(|at| (at..at, format!(", {name} = {}", Quoted(value)))),
            }
        });
        Source::new(self.source.name(), text::edited(self.source.text(), shown.chain(stamped).collect()))
    }
}
