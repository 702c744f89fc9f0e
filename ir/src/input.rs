//! Reads input files, and refuses those that are too large or too deeply nested for MLIR.

use crate::diagnostic::Diagnostic;
use crate::mlir::Module;
use crate::source::Source;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Room for the most weights that a kernel can hold, in hexadecimal.
const LARGEST_FILE: u64 = 4 << 30;
/// MLIR parses and walks by recursion, and some of its analyses take time for each pair of levels.
const DEEPEST: usize = 256;

impl Source {
    /// Reads a file of text, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Source, Diagnostic> {
        Source::decode(&InputFile::read(path)?)
    }

    /// The text of a file. Bytecode is printed by MLIR, so decode that in a child process.
    pub fn decode(file: &InputFile) -> Result<Source, Diagnostic> {
        let name = file.path.display().to_string();
        let text = if file.is_bytecode() {
            Module::parse_bytecode(&file.bytes, &name)?.to_string()
        } else {
            with_newlines(encoding_rs::UTF_8.decode(&file.bytes).0.into_owned())
        };
        let source = Source::new(name, text);
        if let Some(offset) = too_deep(source.text().as_bytes()) {
            let message = format!("brackets are nested more than {DEEPEST} deep here");
            return Err(Diagnostic::error(Some(source.place(offset)), message));
        }
        Ok(source)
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
        let (path, file) = if path == Path::new("-") {
            (Path::new("<stdin>"), io::stdin().as_fd().try_clone_to_owned().map(File::from))
        } else {
            (path, File::open(path))
        };
        let bytes = file.and_then(read_bounded).map_err(|error| Diagnostic::io("read", path, &error))?;
        Ok(InputFile { path: path.to_owned(), bytes: Arc::new(bytes) })
    }

    /// Whether it holds MLIR's bytecode.
    pub fn is_bytecode(&self) -> bool {
        self.bytes.starts_with(b"ML\xefR")
    }
}

/// Reads all of a file, unless it is longer than [`LARGEST_FILE`].
fn read_bounded(file: File) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it has more than {} GiB", LARGEST_FILE >> 30));
    let stated_length = file.metadata()?.len();
    if stated_length > LARGEST_FILE {
        return Err(too_large());
    }
    // A pipe states no length.
    let mut bytes = Vec::with_capacity(stated_length as usize);
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(too_large());
    }
    Ok(bytes)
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
