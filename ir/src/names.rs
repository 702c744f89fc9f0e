//! Spells names and strings for generated MLIR and C.

use std::fmt::{self, Display, Write};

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

/// The first name that `is_free` accepts: `stem` itself, or `stem` with `separator` and a number from `first` on.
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
