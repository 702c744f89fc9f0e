//! Errors, warnings and remarks as plain data.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::Path;

/// A position in a file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line.
    pub line: usize,
    /// The byte in the line.
    pub column: usize,
}

impl Place {
    /// Stands for a whole file.
    pub fn start_of(file: impl fmt::Display) -> Option<Place> {
        Some(Place { file: file.to_string(), line: 1, column: 1 })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Severity {
    /// The input is refused.
    Error,
    /// The result stands, but is probably not what was meant.
    Warning,
    /// Information that a schedule asked for.
    Remark,
    /// More about another message.
    Note,
    /// What to do about another message.
    Help,
}

/// A message at a place, with the notes that explain it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// What happened.
    pub message: String,
    /// Where.
    pub place: Option<Place>,
    /// Notes and help, which have no notes of their own.
    pub notes: Vec<Diagnostic>,
}

impl Diagnostic {
    /// A message without notes.
    pub fn new(severity: Severity, place: Option<Place>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity, message: message.into(), place, notes: Vec::new() }
    }

    /// An error without notes.
    pub fn error(place: Option<Place>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, place, message)
    }

    /// The error for a file that could not be read, written or the like.
    pub fn io(verb: &str, path: &Path, error: &dyn fmt::Display) -> Diagnostic {
        Diagnostic::error(Place::start_of(path.display()), format!("cannot {verb} {}: {error}", path.display()))
    }

    /// Adds a note.
    pub fn with_note(mut self, place: Option<Place>, message: impl Into<String>) -> Diagnostic {
        self.notes.push(Diagnostic::new(Severity::Note, place, message));
        self
    }

    /// Adds a suggestion.
    pub fn with_help(mut self, message: impl Into<String>) -> Diagnostic {
        self.notes.push(Diagnostic::new(Severity::Help, None, message));
        self
    }

    /// Adds `cause` and its notes as notes.
    pub fn caused_by(self, cause: Diagnostic) -> Diagnostic {
        let mut combined = self.with_note(cause.place, cause.message);
        combined.notes.extend(cause.notes);
        combined
    }

    /// Gives the message a place if it has none.
    pub fn or_at(mut self, place: Option<Place>) -> Diagnostic {
        self.place = self.place.or(place);
        self
    }

    /// Puts what was being done in front of the message.
    pub fn context(mut self, what: impl fmt::Display) -> Diagnostic {
        self.message = format!("{what}: {}", self.message);
        self
    }

    /// The first of `emitted` that is an error.
    pub(crate) fn first_error(emitted: Vec<Diagnostic>) -> Option<Diagnostic> {
        emitted.into_iter().find(|diagnostic| diagnostic.severity == Severity::Error)
    }
}
