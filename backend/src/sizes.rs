//! Settles the dynamic sizes of a kernel, and the integer arguments that bound its loops.
//!
//! Each comes from the first of these that has it: `--dim`, the files of `--input` or the schedule's record, the
//! largest call in the file, and last a guess, which is reported.

use crate::npy::{npy_integer, npy_shape};
use sched_frontend::largest_call;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Dimensions, Module, Numbers, Op, Severity, Value, bounding_values, dynamic_axes};

/// The guess for a bound that no array limits, if it reaches into an array, and if it only repeats the work.
const GUESSED_LENGTH: i64 = 256;
const GUESSED_REPEATS: i64 = 10;
/// A bound that can be this large without leaving an array is taken to have no limit.
const LARGEST_GUESS: i64 = 1 << 27;

/// The sizes of one function.
#[derive(Default)]
pub(crate) struct Settled {
    /// Those that the kernel is compiled for.
    pub dims: Vec<Dim>,
    /// The values of further integers, which the kernel reads in each call.
    pub trial_integers: Vec<Dim>,
    /// Where they came from, unless the user has given them.
    pub notes: Vec<Diagnostic>,
}

/// `kernel` is the kernel of the function of that name in `file`.
pub(crate) fn settle(kernel: Op, file: &Module, program: &Program) -> Result<Settled, Diagnostic> {
    let arguments = kernel.body().map_or_default(|body| body.args());
    let bounding = bounding_values(kernel, false);
    let is_bound = |argument: &&Value| bounding.contains(argument) && argument.ty().bits() > Some(1);
    let bounds: Vec<_> = arguments.iter().filter(is_bound).map(|argument| argument.position()).collect();
    let mut settled = Settled { dims: program.dims.clone(), ..Settled::default() };
    if bounds.is_empty() && dynamic_axes(kernel).is_empty() {
        return Ok(settled);
    }
    let has_files = !program.inputs.is_empty();
    for position in bounds.iter().copied().filter(|position| !settled.has(*position, 0)).collect::<Vec<_>>() {
        let given = program.inputs.get(position).and_then(npy_integer);
        settled.trial_integers.extend(given.and_then(|value| Dim::checked(position, 0, value)));
    }
    let mut recorded = program.recorded_dims()?;
    recorded.retain(|dim| !settled.has(dim.argument, dim.axis) && !(has_files && bounds.contains(&dim.argument)));
    settled.dims.extend(recorded);
    if has_files {
        for (argument, axis) in Dimensions::open_axes(kernel, &settled.dims)? {
            let shape = program.inputs.get(argument).map(npy_shape).transpose()?.unwrap_or_default();
            settled.dims.extend(shape.get(axis).and_then(|size| Dim::checked(argument, axis, *size)));
        }
    } else {
        settled.take_from_call(kernel, file, &bounds)?;
        settled.guess(kernel, &bounds);
    }
    settled.cover_accesses(kernel)?;
    Ok(settled)
}

fn spelled(kernel: Op, dims: &[Dim]) -> String {
    let arguments = kernel.body().map_or_default(|body| body.args());
    let spell = |dim: &Dim| match arguments[dim.argument].ty().is_array() {
        true => format!("--dim {dim}"),
        false => format!("--dim {}={}", dim.argument, dim.low),
    };
    Vec::from_iter(dims.iter().map(spell)).join(" ")
}

impl Settled {
    fn has(&self, argument: usize, axis: usize) -> bool {
        self.dims.iter().chain(&self.trial_integers).any(|dim| (dim.argument, dim.axis) == (argument, axis))
    }

    /// Compiles the kernel for the values that it would have read in each call.
    pub fn fix_integers(&mut self) {
        self.dims.append(&mut self.trial_integers);
    }

    fn take_from_call(&mut self, kernel: Op, file: &Module, bounds: &[usize]) -> Result<(), Diagnostic> {
        let mut open = Dimensions::open_axes(kernel, &self.dims)?;
        open.extend(bounds.iter().filter(|position| !self.has(**position, 0)).map(|position| (*position, 0)));
        let name = kernel.symbol_name().unwrap_or_default();
        let Some(mut call) = (!open.is_empty()).then(|| largest_call(file, name)).flatten() else { return Ok(()) };
        call.dims.retain(|dim| open.contains(&(dim.argument, dim.axis)));
        if !call.dims.is_empty() {
            let which = if call.has_rivals { "its largest call" } else { "its call" };
            let line = call.place.map_or_default(|place| format!(" at {place}"));
            let message = format!("@{name} takes its sizes from {which}{line}: {}", spelled(kernel, &call.dims));
            self.notes.push(Diagnostic::new(Severity::Note, None, message));
            self.dims.extend(call.dims);
        }
        Ok(())
    }

    /// What is known of the arguments, with `more` besides.
    fn numbers(&self, kernel: Op, more: &[Dim]) -> Numbers {
        let arguments = kernel.body().map_or_default(|body| body.args());
        let add = |numbers: Numbers, dim: &Dim| match arguments.get(dim.argument) {
            Some(argument) if argument.ty().is_array() => numbers.with_size(*argument, dim.axis, dim.low),
            Some(argument) => numbers.with(*argument, dim.low),
            None => numbers,
        };
        self.dims.iter().chain(&self.trial_integers).chain(more).fold(Numbers::default(), add)
    }

    /// Gives each bound that has no value the largest with which the loops stay inside their arrays.
    fn guess(&mut self, kernel: Op, bounds: &[usize]) {
        let open = bounds.iter().copied().filter(|position| !self.has(*position, 0));
        let mut guesses: Vec<_> = open.map(|position| Dim::fixed(position, 0, 1)).collect();
        if guesses.is_empty() {
            return;
        }
        let (ops, arguments) = (kernel.walk(), kernel.body().map_or_default(|body| body.args()));
        let with = |guesses: &[Dim], which: &[usize], value: i64| {
            let mut changed = guesses.to_vec();
            which.iter().for_each(|at| changed[*at] = Dim::fixed(changed[*at].argument, 0, value));
            changed
        };
        let fits = |guesses: &[Dim]| {
            let numbers = self.numbers(kernel, guesses);
            !ops.iter().any(|op| numbers.overruns(*op))
        };
        // Some loops run only if the others do, and a stencil's need a few points. So all start alike, as far as they fit.
        let all: Vec<_> = (0..guesses.len()).collect();
        guesses = with(&guesses, &all, largest(8, |value| fits(&with(&guesses, &all, value))));
        let mut unlimited = Vec::new();
        for at in all {
            let bits = arguments[guesses[at].argument].ty().bits().unwrap_or(64).min(32);
            let most = LARGEST_GUESS.min((1 << (bits - 1)) - 1);
            match largest(most, |value| fits(&with(&guesses, &[at], value))) {
                value if value < most => guesses = with(&guesses, &[at], value),
                _ => unlimited.push((at, most)),
            }
        }
        let limited = (0..guesses.len()).filter(|at| unlimited.iter().all(|(other, _)| other != at));
        let length = limited.map(|at| guesses[at].low).min().unwrap_or(GUESSED_LENGTH);
        for (at, most) in unlimited {
            let reach = |value| {
                let numbers = self.numbers(kernel, &with(&guesses, &[at], value));
                Vec::from_iter(ops.iter().map(|op| numbers.reach(*op)))
            };
            let has_loads = reach(length).iter().any(Option::is_some);
            let only_repeats = has_loads && reach(length) == reach(length + 1);
            guesses = with(&guesses, &[at], most.min(if only_repeats { GUESSED_REPEATS } else { length }));
        }
        let place = arguments[guesses[0].argument].place();
        let message = format!("no call gives the loop bounds, so they are made up: {}", spelled(kernel, &guesses));
        let warning = Diagnostic::new(Severity::Warning, place, message);
        self.notes.push(warning.with_help("set them with such options, or give the arguments with `--input`"));
        self.trial_integers.extend(guesses);
    }

    /// Where integers bound the loops, gives each axis that has no size the one that its loads and stores need.
    fn cover_accesses(&mut self, kernel: Op) -> Result<(), Diagnostic> {
        let arguments = kernel.body().map_or_default(|body| body.args());
        let is_integer = |dim: &Dim| arguments.get(dim.argument).is_some_and(|argument| !argument.ty().is_array());
        if !self.dims.iter().chain(&self.trial_integers).any(is_integer) {
            return Ok(());
        }
        let (open, numbers) = (Dimensions::open_axes(kernel, &self.dims)?, self.numbers(kernel, &[]));
        let reaches: Vec<_> =
            kernel.walk().into_iter().filter(|_| !open.is_empty()).filter_map(|op| numbers.reach(op)).collect();
        for (argument, axis) in open {
            let own = reaches.iter().filter(|(array, _)| *array == arguments[argument]);
            let needed: Option<Vec<_>> = own.map(|(_, sizes)| sizes[axis]).collect();
            let is_only_indexed = arguments[argument].users().iter().all(|user| numbers.reach(*user).is_some());
            if let Some(needed) = needed.filter(|_| is_only_indexed) {
                self.dims.extend(Dim::checked(argument, axis, needed.into_iter().max().unwrap_or(1)));
                // With other bounds, the arrays would be too short.
                self.fix_integers();
            }
        }
        Ok(())
    }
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
