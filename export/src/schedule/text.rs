//! Users' names and words, as C++ that says nothing else.

use sched_ir::RESERVED;
use std::collections::HashSet;
use std::fmt::Write;

const WIDTH: usize = 100;

/// A string literal.
pub fn literal(text: &str) -> String {
    let mut quoted = String::from('"');
    for byte in text.bytes() {
        let _ = match byte {
            b'"' | b'\\' => write!(quoted, "\\{}", char::from(byte)),
            // Two question marks may begin a trigraph.
            b'?' if quoted.ends_with('?') => write!(quoted, "\\?"),
            b' '..=b'~' => write!(quoted, "{}", char::from(byte)),
            _ => write!(quoted, "\\{byte:03o}"),
        };
    }
    quoted + "\""
}

/// A comment that ends with its line.
pub fn comment(text: &str) -> String {
    let plain = text.replace(char::is_control, " ");
    format!("// {}", plain.trim_end_matches(['\\', '/', '?', ' '])).trim_end().to_owned()
}

/// A line of code as lines of at most [`WIDTH`], as far as it can be broken after an `=` or a comma outside of strings.
pub fn wrapped(mut line: String) -> Vec<String> {
    let (margin, mut lines) = (" ".repeat(line.len() - line.trim_start().len() + 4), Vec::new());
    while line.len() > WIDTH && !line.trim_start().starts_with("//") {
        let outside = line.find('"').unwrap_or(line.len()).min(WIDTH);
        let after = |mark: &str| line[..outside].rfind(mark).map(|at| at + mark.len());
        let Some(end) = after("] = ").or(after(", ")).or(after(" = ")) else { break };
        lines.push(line[..end].trim_end().to_owned());
        line = format!("{margin}{}", &line[end..]);
    }
    lines.push(line);
    lines
}

/// The runs of letters and digits in a name.
pub fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

pub fn upper_camel(name: &str) -> String {
    words(name).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// The identifiers that have been given out in one scope.
#[derive(Clone, Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    /// A new identifier that is as near to `name` as can be. It begins in lower case, as no type or macro of MLIR's does.
    pub fn fresh(&mut self, name: &str) -> String {
        let joined = words(name).collect::<Vec<_>>().join("_");
        let is_fine = joined.starts_with(|c: char| c.is_ascii_lowercase())
            && !RESERVED.split_whitespace().any(|word| word == joined);
        let stem = if is_fine { joined } else { format!("the_{joined}") };
        let name = sched_ir::unused_name(&stem, '_', 2, |name| !self.0.contains(name));
        self.0.insert(name.clone());
        name
    }
}
