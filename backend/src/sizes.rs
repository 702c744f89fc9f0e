//! Settles the dynamic sizes of a kernel, and the integer arguments that bound its loops.
//!
//! Each comes from the first of these that has it: `--dim`, the files of `--input` or the schedule's record, the
//! largest call in the file, and last a guess, which is reported.

use crate::npy::{npy_integer, npy_shape};
use sched_frontend::largest_call;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Dimensions, Module, Numbers, Op, Severity, Value, bounding_values, dynamic_axes};

/// The guess for a bound that no array limits, if it reaches into an array.
const GUESSED_LENGTH: i64 = 256;
/// The guess for a bound that only repeats the work.
const GUESSED_REPEATS: i64 = 10;
/// A bound that can be this large without leaving an array is taken to have no limit.
const LARGEST_GUESS: i64 = 1 << 27;

/// The sizes of one function.
#[derive(Default)]
pub(crate) struct Settled {
    /// The sizes that the kernel is compiled for.
    pub dims: Vec<Dim>,
    /// The values of further integers, which the kernel reads in each call.
    pub trial_integers: Vec<Dim>,
    /// Where the sizes came from, unless the user has given them.
    pub notes: Vec<Diagnostic>,
}

/// Settles the sizes of `kernel`, which was made from the function of the same name in `file`.
pub(crate) fn settle(kernel: Op, file: &Module, program: &Program) -> Result<Settled, Diagnostic> {
    let bounds = bound_arguments(kernel);
    let mut settled = Settled { dims: program.dims.clone(), ..Settled::default() };
    if bounds.is_empty() && dynamic_axes(kernel).is_empty() {
        return Ok(settled);
    }
    for position in settled.open_bounds(&bounds) {
        let given = program.inputs.get(position).and_then(npy_integer);
        settled.trial_integers.extend(given.and_then(|value| Dim::checked(position, 0, value)));
    }
    let has_files = !program.inputs.is_empty();
    let mut recorded = program.recorded_dims()?;
    recorded.retain(|dim| !settled.has(dim.argument, dim.axis) && !(has_files && bounds.contains(&dim.argument)));
    settled.dims.extend(recorded);
    if has_files {
        for (argument, axis) in Dimensions::open_axes(kernel, &settled.dims)? {
            let Some(input) = program.inputs.get(argument) else { continue };
            let shape = npy_shape(input)?;
            settled.dims.extend(shape.get(axis).and_then(|size| Dim::checked(argument, axis, *size)));
        }
    } else {
        settled.take_from_call(kernel, file, &bounds)?;
        settled.guess(kernel, &bounds);
    }
    settled.cover_accesses(kernel)?;
    Ok(settled)
}

/// The positions of the integer arguments that bound loops. A flag is no bound.
fn bound_arguments(kernel: Op) -> Vec<usize> {
    let bounding = bounding_values(kernel, false);
    let is_bound = |argument: &Value| bounding.contains(argument) && argument.ty().bits() > Some(1);
    kernel.body_args().into_iter().filter(is_bound).map(Value::position).collect()
}

/// The `--dim` options that would give these sizes.
fn as_options(kernel: Op, dims: &[Dim]) -> String {
    let arguments = kernel.body_args();
    let option = |dim: &Dim| {
        if arguments[dim.argument].ty().is_array() {
            format!("--dim {dim}")
        } else {
            format!("--dim {}={}", dim.argument, dim.low)
        }
    };
    Vec::from_iter(dims.iter().map(option)).join(" ")
}

impl Settled {
    fn has(&self, argument: usize, axis: usize) -> bool {
        self.dims.iter().chain(&self.trial_integers).any(|dim| (dim.argument, dim.axis) == (argument, axis))
    }

    /// The positions among `bounds` that have no value yet.
    fn open_bounds(&self, bounds: &[usize]) -> Vec<usize> {
        bounds.iter().copied().filter(|position| !self.has(*position, 0)).collect()
    }

    /// Compiles the kernel for the values that it would have read in each call.
    pub fn fix_integers(&mut self) {
        self.dims.append(&mut self.trial_integers);
    }

    /// Takes the sizes and bounds that are still open from the largest call in `file`.
    fn take_from_call(&mut self, kernel: Op, file: &Module, bounds: &[usize]) -> Result<(), Diagnostic> {
        let mut open = Dimensions::open_axes(kernel, &self.dims)?;
        open.extend(self.open_bounds(bounds).into_iter().map(|position| (position, 0)));
        if open.is_empty() {
            return Ok(());
        }
        let name = kernel.symbol_name().expect("a function has a name");
        let Some(mut call) = largest_call(file, name) else { return Ok(()) };
        call.dims.retain(|dim| open.contains(&(dim.argument, dim.axis)));
        if !call.dims.is_empty() {
            let which = if call.has_rivals { "its largest call" } else { "its call" };
            let line = call.place.map_or_default(|place| format!(" at {place}"));
            let message = format!("@{name} takes its sizes from {which}{line}: {}", as_options(kernel, &call.dims));
            self.notes.push(Diagnostic::new(Severity::Note, None, message));
            self.dims.extend(call.dims);
        }
        Ok(())
    }

    /// What is known of the arguments, with `more` besides.
    fn numbers(&self, kernel: Op, more: &[Dim]) -> Numbers {
        let arguments = kernel.body_args();
        let mut numbers = Numbers::default();
        for dim in self.dims.iter().chain(&self.trial_integers).chain(more) {
            let Some(argument) = arguments.get(dim.argument).copied() else { continue };
            numbers = if argument.ty().is_array() {
                numbers.with_size(argument, dim.axis, dim.low)
            } else {
                numbers.with(argument, dim.low)
            };
        }
        numbers
    }

    /// Makes up a value for each bound that has none, and warns of that.
    fn guess(&mut self, kernel: Op, bounds: &[usize]) {
        let open = self.open_bounds(bounds);
        let Some(first) = open.first() else { return };
        let guesses = self.fitting_bounds(kernel, &open);
        let place = kernel.body_args()[*first].place();
        let message = format!("no call gives the loop bounds, so they are made up: {}", as_options(kernel, &guesses));
        let warning = Diagnostic::new(Severity::Warning, place, message);
        self.notes.push(warning.with_help("set them with such options, or give the arguments with `--input`"));
        self.trial_integers.extend(guesses);
    }

    /// For each integer argument in `open`, the largest value with which the loops stay inside their arrays.
    fn fitting_bounds(&self, kernel: Op, open: &[usize]) -> Vec<Dim> {
        let ops = kernel.walk();
        let arguments = kernel.body_args();
        let fits = |guesses: &[Dim]| {
            let numbers = self.numbers(kernel, guesses);
            !ops.iter().any(|op| numbers.overruns(*op))
        };

        // Some loops run only if the others do, and a stencil's need a few points. So all start alike, as far as they fit.
        let all_equal_to = |value| Vec::from_iter(open.iter().map(|position| Dim::fixed(*position, 0, value)));
        let start = largest(8, |value| fits(&all_equal_to(value)));
        let mut guesses = all_equal_to(start);

        // Then each grows in turn, until an array limits it.
        let mut limited_values = Vec::new();
        let mut unlimited = Vec::new();
        for (at, position) in open.iter().enumerate() {
            let bits = arguments[*position].ty().bits().unwrap_or(64).min(32);
            let most = LARGEST_GUESS.min((1 << (bits - 1)) - 1);
            let value = largest(most, |value| fits(&with_value(&guesses, at, value)));
            if value < most {
                guesses = with_value(&guesses, at, value);
                limited_values.push(value);
            } else {
                unlimited.push((at, most));
            }
        }

        // A bound that nothing limits is as long as the shortest of the others, unless it only repeats the work.
        let length = limited_values.into_iter().min().unwrap_or(GUESSED_LENGTH);
        for (at, most) in unlimited {
            let reach_with = |value| {
                let numbers = self.numbers(kernel, &with_value(&guesses, at, value));
                Vec::from_iter(ops.iter().map(|op| numbers.reach(*op)))
            };
            let reach = reach_with(length);
            let has_accesses = reach.iter().any(Option::is_some);
            let only_repeats = has_accesses && reach == reach_with(length + 1);
            let value = if only_repeats { GUESSED_REPEATS } else { length };
            guesses = with_value(&guesses, at, value.min(most));
        }
        guesses
    }

    /// Where integers bound the loops, gives each axis that has no size the one that its loads and stores need.
    fn cover_accesses(&mut self, kernel: Op) -> Result<(), Diagnostic> {
        let arguments = kernel.body_args();
        let is_integer = |dim: &Dim| arguments.get(dim.argument).is_some_and(|argument| !argument.ty().is_array());
        if !self.dims.iter().chain(&self.trial_integers).any(is_integer) {
            return Ok(());
        }
        let open = Dimensions::open_axes(kernel, &self.dims)?;
        if open.is_empty() {
            return Ok(());
        }
        let numbers = self.numbers(kernel, &[]);
        let reaches: Vec<_> = kernel.walk().into_iter().filter_map(|op| numbers.reach(op)).collect();
        for (argument, axis) in open {
            let own = reaches.iter().filter(|(array, _)| *array == arguments[argument]);
            let needed: Option<Vec<_>> = own.map(|(_, sizes)| sizes[axis]).collect();
            let is_only_indexed = arguments[argument].users().iter().all(|user| numbers.reach(*user).is_some());
            if is_only_indexed && let Some(needed) = needed {
                self.dims.extend(Dim::checked(argument, axis, needed.into_iter().max().unwrap_or(1)));
                // With other bounds, the arrays would be too short.
                self.fix_integers();
            }
        }
        Ok(())
    }
}

/// A copy of `bounds` in which the one at index `at` has `value`.
fn with_value(bounds: &[Dim], at: usize, value: i64) -> Vec<Dim> {
    let mut changed = bounds.to_vec();
    changed[at] = Dim::fixed(bounds[at].argument, 0, value);
    changed
}

/// The largest number from 1 to `most` for which `holds`, which is true of all below it too.
fn largest(most: i64, holds: impl Fn(i64) -> bool) -> i64 {
    if holds(most) {
        return most;
    }
    let (mut low, mut high) = (1, most - 1);
    while low < high {
        let middle = (low + high + 1) / 2;
        (low, high) = if holds(middle) { (middle, high) } else { (low, middle - 1) };
    }
    low
}
