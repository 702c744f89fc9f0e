//! What tells records apart: digests, the shapes of payloads, and the attributes of a tuned schedule.

use sched_backend::Payload;
use sched_interpreter::DIMS;
use sched_ir::{Dim, Module, Source, ops};
use sched_machine::{Cpu, Numerics, Target};
use sched_planner::generate::Choices;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};

/// A hash that is the same in every run of one version. In JSON it is 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u64);

pub fn digest(value: &impl Hash) -> Digest {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    value.hash(&mut hasher);
    Digest(hasher.finish())
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        format!("{:016x}", digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Digest, Self::Error> {
        u64::from_str_radix(&text, 16).map(Digest)
    }
}

/// A payload, as far as it takes to find others that differ only in size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// The digest of its ops and types without their sizes, and of its template.
    pub family: Digest,
    /// The sizes of its arguments and results.
    pub sizes: Vec<i64>,
    /// The bytes of its arguments, results and weights, which a call must move at least once.
    pub bytes: usize,
}

impl Shape {
    pub(crate) fn of(payload: &Payload, template: Digest) -> Shape {
        let types = payload.signature.parameters.iter().map(|parameter| &parameter.ty);
        let kinds: Vec<_> = types.clone().map(|ty| (ty.element, ty.shape.len())).collect();
        let ops: Vec<_> = payload.function().walk().into_iter().map(|op| op.name()).collect();
        let sizes = types.flat_map(|ty| ty.shape.clone()).collect();
        let timed = payload.signature.timed_sizes();
        let bytes = timed.iter().map(|sizes| payload.signature.at(sizes).bytes() / timed.len()).sum::<usize>()
            + payload.weight_bytes();
        Shape { family: digest(&(kinds, ops, template)), sizes, bytes }
    }

    /// How far the sizes of two payloads are apart. `None` if they differ in more than size.
    pub(crate) fn distance(&self, other: &Shape) -> Option<f64> {
        let ratios = self.sizes.iter().zip(&other.sizes).map(|(own, other)| (*own + 1) as f64 / (*other + 1) as f64);
        (self.family == other.family).then(|| ratios.map(|ratio| ratio.ln().abs()).sum())
    }
}

const ATTRIBUTES: [&str; 4] = ["sched.numerics", "sched.cpu", "sched.threads", "sched.choices"];

const SYMBOLS: &str = "sched.symbols";

/// What a schedule says of its origin, in attributes of its module.
#[derive(Clone, Default)]
pub struct TunedFor {
    /// The arithmetic.
    pub numerics: Option<Numerics>,
    /// The processor.
    pub cpu: Option<Cpu>,
    /// The number of threads.
    pub threads: Option<usize>,
    /// The values that the symbolic sizes of a model had, by name.
    pub symbols: Vec<(String, i64)>,
    pub(crate) choices: Choices,
}

impl TunedFor {
    /// Reads the attributes. Call it in a child process.
    pub fn of(schedule: &Source) -> TunedFor {
        let module = Module::parse(schedule).ok();
        let modules = module.as_ref().map_or_default(|module| module.op().find_all(ops::BUILTIN_MODULE));
        let text = |name| modules.iter().find_map(|module| module.text(name)).unwrap_or_default();
        let [numerics, cpu, threads, choices] = ATTRIBUTES.map(text);
        let symbols = text(SYMBOLS).split("; ").filter_map(|symbol| symbol.rsplit_once('='));
        let choices = choices.split("; ").filter_map(|choice| choice.split_once(": "));
        TunedFor {
            numerics: numerics.parse().ok(),
            cpu: if cpu.is_empty() { None } else { cpu.parse().ok() },
            threads: threads.parse().ok(),
            symbols: symbols.filter_map(|(name, size)| Some((name.to_owned(), size.parse().ok()?))).collect(),
            choices: choices.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        }
    }

    /// The attributes that [`TunedFor::of`] reads, and the ranges of the dynamic sizes.
    pub(crate) fn attributes(
        target: &Target,
        threads: usize,
        choices: &Choices,
        dims: &[Dim],
        symbols: &[(String, i64)],
    ) -> Vec<(&'static str, String)> {
        let choices: Vec<_> = choices.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let values = [target.numerics.to_string(), target.cpu.name.clone(), threads.to_string(), choices.join("; ")];
        let dims: Vec<_> = dims.iter().map(Dim::to_string).collect();
        let symbols: Vec<_> = symbols.iter().map(|(name, size)| format!("{name}={size}")).collect();
        let sizes = [(DIMS, dims.join(" ")), (SYMBOLS, symbols.join("; "))];
        ATTRIBUTES.into_iter().zip(values).chain(sizes.into_iter().filter(|(_, text)| !text.is_empty())).collect()
    }
}
