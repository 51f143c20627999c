//! The names of Rust and C++ functions as their programmers would write them.

use std::fmt::{self, Write};

use super::escape::printable;

/// The most bytes of a name that are kept. A short symbol can stand for a name of any length.
const MAX_LEN: usize = 1024;

/// What comes between a module of a component and a name in that module.
pub const QUALIFIER: char = '!';

pub fn qualified(module: &str, name: &str) -> String {
    format!("{module}{QUALIFIER}{name}")
}

/// `symbol` demangled if it is mangled, cut short if it is very long, and printable.
pub fn readable(symbol: &str) -> String {
    let mut name = Bounded::default();
    if demangle(symbol, &mut name).is_err() && !name.is_cut {
        name = Bounded::default();
        _ = name.write_str(symbol);
    }
    if name.is_cut {
        name.text += "...";
    }
    if name.text.contains(char::is_control) { printable(&name.text).to_string() } else { name.text }
}

/// Whether `symbol` starts as those of C++ and Rust do.
pub fn is_mangled(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") || symbol.starts_with(b"_R")
}

fn demangle(mut symbol: &str, out: &mut Bounded) -> fmt::Result {
    if let Some((module, name)) = symbol.split_once(QUALIFIER) {
        write!(out, "{module}{QUALIFIER}")?;
        symbol = name;
    }
    let remangled = remangled(symbol);
    let symbol = remangled.as_deref().unwrap_or(symbol);
    if !is_mangled(symbol.as_bytes()) {
        return Err(fmt::Error);
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return write!(out, "{rust:#}");
    }
    let cpp = cpp_demangle::Symbol::new(symbol).map_err(|_| fmt::Error)?;
    cpp.structured_demangle(out, &cpp_demangle::DemangleOptions::new())
}

/// The symbol of a Rust function whose name the linker took for C++, which leaves escapes and a hash in it.
///
/// `a::b$LT$T$GT$::h0123456789abcdef` => `_ZN1a10b$LT$T$GT$17h0123456789abcdefE`
fn remangled(name: &str) -> Option<String> {
    let (_, hash) = name.split_at_checked(name.len().checked_sub("::h0123456789abcdef".len())?)?;
    if !hash.strip_prefix("::h")?.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    Some(format!("_ZN{parts}E"))
}

/// The namespaces of a demangled name and then the function's own, without a signature.
///
/// `int a::B<c::D>::f(int) const` => `a`, `B<c::D>`, `f`
pub fn path(name: &str) -> Vec<&str> {
    let mut parts = vec![];
    let (mut start, mut end) = (0, name.len());
    let mut nesting = 0;
    for (at, c) in name.char_indices() {
        match c {
            // What follows may be a bracket of any kind.
            'o' if at == start && name[at..].starts_with("operator") => {
                end = name[at..].rfind('(').map_or(end, |parameters| at + parameters);
                break;
            }
            '(' if nesting == 0 && at > start => {
                end = at;
                break;
            }
            '(' | '<' | '[' | '{' => nesting += 1,
            '>' if name[..at].ends_with('-') => {}
            ')' | '>' | ']' | '}' => nesting -= 1,
            ':' if nesting == 0 && at > start && name[at..].starts_with("::") => {
                parts.push(&name[start..at]);
                start = at + "::".len();
            }
            // That was the type of the result.
            ' ' if nesting == 0 => {
                parts.clear();
                start = at + 1;
            }
            _ => {}
        }
    }
    let last = &name[start..end];
    let is_rust_type_arguments = last.starts_with('<') && !parts.is_empty();
    if !is_rust_type_arguments {
        parts.push(last);
    }
    parts
}

/// Text that refuses to grow past [`MAX_LEN`], which stops a demangler.
#[derive(Default)]
struct Bounded {
    text: String,
    is_cut: bool,
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let fits = more.floor_char_boundary(MAX_LEN - self.text.len());
        self.text += &more[..fits];
        self.is_cut |= fits < more.len();
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_demangled_and_other_names_stay() {
        for (symbol, name) in [
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1234_5tally5ratio", "tally::ratio"),
            ("core::ptr::drop$LT$T$GT$::h0123456789abcdef", "core::ptr::drop<T>"),
            ("_ZN5stats5ratioEii", "stats::ratio(int, int)"),
            ("stats::ratio(int, int)", "stats::ratio(int, int)"),
            ("_Zebra", "_Zebra"),
            ("i", "i"),
            ("_ZN3a\x1bb17h0123456789abcdefE", r"a\u{1b}b"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }

    #[test]
    fn a_name_that_doubles_with_each_parameter_is_cut_short() {
        // Each parameter is a pair of the one before it.
        let pairs: String = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"
            .chars()
            .map(|previous| format!("S_IS{previous}_S{previous}_E"))
            .collect();
        let name = readable(&format!("_Z1f1PIiiE{pairs}"));
        assert!(name.starts_with("f(P<int, int>, P<P<int, int>, P<int, int>"), "{name}");
        assert_eq!(name.len(), MAX_LEN + "...".len());
    }

    #[test]
    fn a_path_has_no_signature() {
        assert_eq!(path("main"), ["main"]);
        assert_eq!(path("int a::B<c::D>::f(int) const"), ["a", "B<c::D>", "f"]);
        assert_eq!(
            path("(anonymous namespace)::A::operator<(A)"),
            ["(anonymous namespace)", "A", "operator<"]
        );
        assert_eq!(path("<a::B as c::D<fn() -> u8>>::f::<u8>"), ["<a::B as c::D<fn() -> u8>>", "f"]);
    }
}
