//! The text of a file, and positions in it.

use crate::diagnostic::Place;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The text of a schedule or payload, with the name that diagnostics call it by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    name: String,
    /// Shared, since a model's may be very long.
    text: Arc<String>,
}

impl Source {
    /// A source that is already in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), text: Arc::new(text.into()) }
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The byte offset of a place in this file.
    pub fn offset(&self, place: &Place) -> Option<usize> {
        let before: usize = self.text.split_inclusive('\n').take(place.line - 1).map(str::len).sum();
        Some(before + place.column - 1).filter(|offset| self.text.is_char_boundary(*offset))
    }

    /// The place of a byte offset. Columns count bytes, as MLIR's do.
    pub fn place(&self, offset: usize) -> Place {
        let before = &self.text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Place { file: self.name.clone(), line: before.matches('\n').count() + 1, column: offset - line_start + 1 }
    }
}

/// The source that holds `place`, and the offset there.
pub fn locate<'a>(sources: &[&'a Source], place: &Place) -> Option<(&'a Source, usize)> {
    let source = sources.iter().find(|source| source.name == place.file)?;
    Some((source, source.offset(place)?))
}

/// The name of an op, value or symbol at the start of `text`.
pub fn leading_name(text: &str) -> &str {
    let body = text.trim_prefix(['%', '@', '!', '#', '^', '"']);
    let length = body.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$#-".contains(c)).unwrap_or(body.len());
    &text[..text.len() - body.len() + length]
}
