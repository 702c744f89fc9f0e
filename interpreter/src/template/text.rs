//! Where ops and their numbers stand in a file. MLIR's parser keeps only the start of each op.

use crate::names::Names;
use sched_ir::{Mixed, Op, Source, leading_name, locate};
use std::ops::Range;

/// A word, a string or a sign.
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The tokens from `start` on, without comments.
fn tokens(text: &str, mut start: usize) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let mut rest = text[start..].trim_start();
        while rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let (first, mut escaped) = (rest.chars().next()?, true);
        let closes = |c: char| {
            let was_escaped = escaped;
            escaped = c == '\\' && !was_escaped;
            c == '"' && !was_escaped
        };
        let length = match first {
            '"' => rest.find(closes).map_or(rest.len(), |end| end + 1),
            _ => leading_name(rest).len().max(first.len_utf8()),
        };
        let token = Token { text: &rest[..length], start: text.len() - rest.len() };
        start = token.end();
        Some(token)
    })
}

/// The offset of an op's name, unless its location says something else.
fn name_offset(source: &Source, op: Op) -> Option<usize> {
    let (_, offset) = locate(&[source], &op.place()?)?;
    let word = leading_name(&source.text()[offset..]).trim_start_matches('"');
    if !word.is_empty() && op.name().ends_with(word) { Some(offset) } else { None }
}

/// The offset of an op's first result, or else of its name.
fn start(source: &Source, op: Op) -> Option<usize> {
    let result = op.results().first().and_then(|result| Names(&[source]).made_at(*result));
    result.and_then(|place| locate(&[source], &place)).map(|(_, offset)| offset).or(name_offset(source, op))
}

/// The tokens of an op from its name on, with those of its regions.
pub(super) fn tokens_of(source: &Source, op: Op) -> Option<Vec<Token<'_>>> {
    let first = name_offset(source, op)?;
    let next = op.next().and_then(|next| start(source, next)).filter(|next| *next > first);
    let mut depth = 0;
    let is_own = |token: &Token| {
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        depth >= 0 && next.is_none_or(|next| token.start < next)
    };
    Some(tokens(source.text(), first).take_while(is_own).collect())
}

/// All of the text of an op whose last region ends it.
pub(super) fn extent(source: &Source, op: Op) -> Option<Range<usize>> {
    let last = tokens_of(source, op)?.into_iter().rfind(|token| token.text == "}")?;
    Some(start(source, op)?..last.end())
}

/// Where each of `entries` stands: in the first such run of tokens, after one of `keywords` if there is any.
pub(super) fn find_entries(tokens: &[Token], keywords: &[&str], entries: &[Mixed]) -> Option<Vec<Range<usize>>> {
    let from = tokens.iter().skip(1).position(|token| keywords.contains(&token.text)).map_or(0, |before| before + 1);
    let shows = |(token, entry): (&Token, &Mixed)| match entry {
        Mixed::Static(number) => token.text.parse() == Ok(*number) || token.text.parse() == Ok(*number != 0),
        Mixed::Dynamic(_) => token.text.starts_with('%'),
    };
    let run = tokens[from..].windows((2 * entries.len()).checked_sub(1)?).find(|run| {
        run.iter().step_by(2).zip(entries).all(shows) && run.iter().skip(1).step_by(2).all(|token| token.text == ",")
    })?;
    Some(run.iter().step_by(2).map(|token| token.start..token.end()).collect())
}

/// The range from the first of some entries to the last. There must be one.
pub(super) fn span(entries: &[Range<usize>]) -> Range<usize> {
    entries[0].start..entries[entries.len() - 1].end
}

/// `text` with some ranges replaced. One that lies in another is left out.
pub(super) fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        if range.start >= done {
            result.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    result + &text[done..]
}
