//! Input files.

use crate::diagnostic::{Diagnostic, Place};
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display, Write};
use std::io::Read;
use std::path::{Path, PathBuf};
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

    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Source, Diagnostic> {
        let (name, bytes) = if path == Path::new("-") {
            let mut bytes = Vec::new();
            ("<stdin>".to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        let bytes = bytes.map_err(|error| Diagnostic::io("read", Path::new(&name), &error))?;
        Ok(Source::new(name, encoding_rs::UTF_8.decode(&bytes).0))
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
    pub(crate) fn offset(&self, place: &Place) -> Option<usize> {
        let before: usize = self.text.split_inclusive('\n').take(place.line - 1).map(str::len).sum();
        Some(before + place.column - 1).filter(|offset| self.text.is_char_boundary(*offset))
    }

    /// The place of a byte offset. Columns count bytes, as MLIR's do.
    pub(crate) fn place(&self, offset: usize) -> Place {
        let before = &self.text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Place { file: self.name.clone(), line: before.matches('\n').count() + 1, column: offset - line_start + 1 }
    }
}

/// A file of data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    /// Where it was read from.
    pub path: PathBuf,
    /// Its contents.
    pub bytes: Arc<Vec<u8>>,
}

impl InputFile {
    /// Reads it.
    pub fn read(path: &Path) -> Result<InputFile, Diagnostic> {
        let bytes = std::fs::read(path).map_err(|error| Diagnostic::io("read", path, &error))?;
        Ok(InputFile { path: path.to_owned(), bytes: Arc::new(bytes) })
    }
}

/// The source that holds `place`, and the offset there.
pub(crate) fn locate<'a>(sources: &[&'a Source], place: &Place) -> Option<(&'a Source, usize)> {
    let source = sources.iter().find(|source| source.name == place.file)?;
    Some((source, source.offset(place)?))
}

/// The name of an op, value or symbol at the start of `text`.
pub(crate) fn leading_name(text: &str) -> &str {
    let body = text.strip_prefix(['%', '@', '!', '#', '^', '"']).unwrap_or(text);
    let length = body.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$#-".contains(c)).unwrap_or(body.len());
    &text[..text.len() - body.len() + length]
}

/// Text as an MLIR string literal.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_char('"')?;
        for byte in self.0.bytes() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => formatter.write_char(byte.into())?,
                _ => write!(formatter, "\\{byte:02X}")?,
            }
        }
        formatter.write_char('"')
    }
}
