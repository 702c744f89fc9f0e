//! The options of the registered passes, as in `sched-lower{c-entry cpu=znver4 numerics=strict}`.

use sched_ir::Dim;
use sched_machine::{Cpu, Numerics, Target};
use std::num::NonZeroU32;

pub(crate) struct Options {
    pub target: Target,
    /// Whether the function is to be that of `sched export --format shared-lib`.
    pub has_c_entry: bool,
    /// That function, if the module has several.
    pub function: Option<String>,
    /// The values or ranges of its dynamic sizes.
    pub dims: Vec<Dim>,
    /// For the canonical form: the most bytes that ops should hand to each other in one part. Without it there are no parts.
    pub part_bytes: Option<i64>,
    /// How many threads share those parts.
    pub threads: i64,
}

impl std::str::FromStr for Options {
    type Err = String;

    fn from_str(text: &str) -> Result<Options, String> {
        let target = Target::new(Cpu::host(), Numerics::Default);
        let mut options =
            Options { target, has_c_entry: false, function: None, dims: Vec::new(), part_bytes: None, threads: 1 };
        for option in text.split_whitespace() {
            let (name, value) = option.split_once('=').unwrap_or((option, "true"));
            let value = value.trim_matches('"');
            let bad_value = |why: String| format!("bad value for `{name}`: {why}");
            let count = || {
                value
                    .parse::<NonZeroU32>()
                    .map(|count| i64::from(count.get()))
                    .map_err(|why| bad_value(why.to_string()))
            };
            match name {
                "c-entry" => options.has_c_entry = value.parse().map_err(|_| bad_value("expected none".to_owned()))?,
                "cpu" => options.target.cpu = value.parse().map_err(bad_value)?,
                "numerics" => options.target.numerics = value.parse().map_err(bad_value)?,
                "function" => options.function = Some(value.to_owned()),
                "dim" => options.dims.push(value.parse().map_err(bad_value)?),
                "part-bytes" => options.part_bytes = Some(count()?),
                "threads" => options.threads = count()?,
                _ => {
                    let known = "c-entry, cpu, dim, function, numerics, part-bytes and threads";
                    return Err(format!("no option `{name}`: there are {known}"));
                }
            }
        }
        Ok(options)
    }
}
