//! Input files.

use crate::diagnostic::{Diagnostic, Place};
use crate::mlir::Module;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display, Write};
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Room for the most weights that a kernel can hold, in hexadecimal.
const LARGEST_FILE: u64 = 4 << 30;
/// MLIR parses and walks by recursion, and some of its analyses take time for each pair of levels.
const DEEPEST: usize = 256;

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

    /// Reads a file of text, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Source, Diagnostic> {
        Source::decode(&InputFile::read(path)?)
    }

    /// The text of a file. Bytecode is printed by MLIR, so decode that in a child process.
    pub fn decode(file: &InputFile) -> Result<Source, Diagnostic> {
        let name = file.path.display().to_string();
        let source = match file.is_bytecode() {
            true => Source::new(&name, Module::parse_bytecode(&file.bytes, &name)?.to_string()),
            false => Source::new(name, with_newlines(encoding_rs::UTF_8.decode(&file.bytes).0.into_owned())),
        };
        let Some(offset) = too_deep(source.text().as_bytes()) else { return Ok(source) };
        Err(Diagnostic::error(Some(source.place(offset)), format!("brackets are nested more than {DEEPEST} deep here")))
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

/// Text whose lines end in a carriage return alone, with newlines in their place.
fn with_newlines(text: String) -> String {
    if text.contains('\r') && !text.contains("\r\n") { text.replace('\r', "\n") } else { text }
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
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<InputFile, Diagnostic> {
        let (path, file) = match path == Path::new("-") {
            true => (Path::new("<stdin>"), std::io::stdin().as_fd().try_clone_to_owned().map(File::from)),
            false => (path, File::open(path)),
        };
        let read = |file: File| {
            let length = file.metadata()?.len();
            let mut bytes = Vec::with_capacity(if length > LARGEST_FILE { 0 } else { length as usize });
            match length > LARGEST_FILE || file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
                true => Err(std::io::Error::other(format!("it has more than {} GiB", LARGEST_FILE >> 30))),
                false => Ok(bytes),
            }
        };
        let bytes = file.and_then(read).map_err(|error| Diagnostic::io("read", path, &error))?;
        Ok(InputFile { path: path.to_owned(), bytes: Arc::new(bytes) })
    }

    /// Whether it holds MLIR's bytecode.
    pub fn is_bytecode(&self) -> bool {
        self.bytes.starts_with(b"ML\xefR")
    }
}

/// The offset of the first bracket that lies too deep, outside strings and comments.
fn too_deep(text: &[u8]) -> Option<usize> {
    let (mut open, mut at) = (Vec::new(), 0);
    let past =
        |from: usize, ends: [u8; 2]| memchr::memchr2(ends[0], ends[1], text.get(from..)?).map(|offset| from + offset);
    while let Some(byte) = text.get(at) {
        match (byte, text.get(at + 1)) {
            (b'/', Some(b'/')) => at = past(at, [b'\n'; 2])?,
            (b'-', Some(b'>')) | (b'<' | b'>', Some(b'=')) => at += 1,
            (b'"', _) => {
                at = past(at + 1, *b"\"\\")?;
                while text[at] == b'\\' {
                    at = past(at + 2, *b"\"\\")?;
                }
            }
            (b'(' | b'[' | b'{' | b'<', _) if open.len() == DEEPEST => return Some(at),
            (b'(' | b'[' | b'{' | b'<', _) => open.push(*byte),
            (b'>', _) => open.truncate(open.len() - usize::from(open.last() == Some(&b'<'))),
            // An angle that is still open was a comparison.
            (b')' | b']' | b'}', _) => open.truncate(open.iter().rposition(|byte| *byte != b'<').unwrap_or(0)),
            _ => {}
        }
        at += 1;
    }
    None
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

/// `stem`, or else the first that `is_free` of `stem` with `separator` and each number from `first` on.
pub fn unused_name(stem: &str, separator: char, first: usize, is_free: impl Fn(&str) -> bool) -> String {
    let mut names = [stem.to_owned()].into_iter().chain((first..).map(|number| format!("{stem}{separator}{number}")));
    names.find(|name| is_free(name)).expect("numbers do not run out")
}

/// Words that C or C++ keeps for itself, and common macros in lower case.
pub const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class compl \
    concept const consteval constexpr constinit const_cast continue decltype default delete do double dynamic_cast else enum \
    errno explicit export extern false float for friend goto if inline int int64_t linux long main mutable namespace new \
    noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return \
    short signed sizeof static static_assert static_cast stderr stdin stdout struct switch template this thread_local throw \
    true try typedef typeid typename union unix unsigned using virtual void volatile wchar_t while xor xor_eq";
