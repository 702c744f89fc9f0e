//! The names that the author gave to handles. MLIR's parser drops them, so they are read from the text.

use sched_ir::{Op, Place, Source, Value, leading_name, locate};

/// Finds handles in the files that a schedule came from.
#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a [&'a Source]);

impl Names<'_> {
    /// The handle as it is written, as in `` `%loops#1` ``, or a description of it.
    pub fn of(self, handle: Value) -> String {
        match (self.definition(handle), handle.def()) {
            (Some((name, _)), _) => format!("`{name}`"),
            (None, Some(op)) => format!("result {} of `{}`", handle.position(), op.name()),
            (None, None) => format!("argument {}", handle.position()),
        }
    }

    /// Where the handle's name is introduced.
    pub fn made_at(self, handle: Value) -> Option<Place> {
        self.definition(handle).map(|(_, place)| place).or_else(|| handle.place())
    }

    /// Where `step` mentions the handle, or else where `step` is.
    pub fn used_at(self, step: Op, handle: Value) -> Option<Place> {
        let mention = || {
            let (name, _) = self.definition(handle)?;
            let (source, start) = locate(self.0, &step.place()?)?;
            // Only the op's own line, so that the error stays on it.
            let line = source.text()[start..].lines().next()?;
            let (found, _) = line.match_indices(&name).find(|(at, _)| leading_name(&line[*at..]) == name)?;
            Some(source.place(start + found))
        };
        mention().or_else(|| step.place())
    }

    fn definition(self, handle: Value) -> Option<(String, Place)> {
        let (source, offset) = locate(self.0, &handle.place()?)?;
        if handle.def().is_none() {
            let name = leading_name(&source.text()[offset..]);
            return if name.starts_with('%') { Some((name.to_owned(), source.place(offset))) } else { None };
        }
        let mut position = handle.position();
        for (start, name, count) in result_groups(&source.text()[..offset])? {
            if position < count {
                let name = if count > 1 { format!("{name}#{position}") } else { name.to_owned() };
                return Some((name, source.place(start)));
            }
            position -= count;
        }
        None
    }
}

/// Reads a trailing `%a, %b:2 =`, as the offset, name and number of results of each group.
fn result_groups(before_op: &str) -> Option<Vec<(usize, &str, usize)>> {
    let mut rest = before_op.trim_end().strip_suffix('=')?;
    let mut groups = Vec::new();
    loop {
        let start = rest.rfind('%')?;
        let name = leading_name(&rest[start..]);
        let count = match rest[start + name.len()..].trim() {
            "" => 1,
            count => count.strip_prefix(':')?.trim().parse().ok()?,
        };
        groups.insert(0, (start, name, count));
        let earlier = rest[..start].trim_end();
        // A comma at the end of a comment does not continue the list.
        match earlier.strip_suffix(',').filter(|text| !text.lines().last().is_some_and(|line| line.contains("//"))) {
            Some(text) => rest = text,
            None => return Some(groups),
        }
    }
}
