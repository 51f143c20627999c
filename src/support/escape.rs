//! Showing text that came from a module.

use std::fmt::{self, Write};

/// `text` with its control characters escaped, so that a terminal shows them and does not obey them.
pub fn printable(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        for c in text.chars() {
            if c.is_control() {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_control_characters_change() {
        assert_eq!(super::printable("é \"a\"\x1b[2J\n\u{9b}").to_string(), "é \"a\"\\u{1b}[2J\\n\\u{9b}");
    }
}
