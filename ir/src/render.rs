//! Shows a diagnostic with the lines of source that it points to.

use crate::diagnostic::{Diagnostic, Severity};
use crate::source::{Source, leading_name, locate};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::fmt;

impl Diagnostic {
    /// The message and its notes, each with its line from `sources`.
    pub fn render(&self, sources: &[&Source], colour: bool) -> String {
        let groups: Vec<_> = std::iter::once(self).chain(&self.notes).map(|part| part.group(sources)).collect();
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&groups)
    }

    fn group<'a>(&'a self, sources: &[&'a Source]) -> Group<'a> {
        let title = match self.severity {
            Severity::Error => Level::ERROR.primary_title(&self.message),
            Severity::Warning => Level::WARNING.primary_title(&self.message),
            Severity::Remark => Level::INFO.with_name("remark").primary_title(&self.message),
            Severity::Note => Level::NOTE.secondary_title(&self.message),
            Severity::Help => Level::HELP.secondary_title(&self.message),
        };
        let Some(place) = &self.place else { return Group::with_title(title) };
        let Some((source, offset)) = locate(sources, place) else {
            return title.element(Origin::path(&place.file).line(place.line).char_column(place.column));
        };
        let span = offset..offset + leading_name(&source.text()[offset..]).len();
        title.element(Snippet::source(source.text()).path(&place.file).annotation(AnnotationKind::Primary.span(span)))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.render(&[], false))
    }
}

impl std::error::Error for Diagnostic {}
