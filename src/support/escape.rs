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

/// The first few of `names`, quoted, for a message.
pub fn first_few<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.escape_debug())).collect();
    let more = if names.next().is_some() { ", ..." } else { "" };
    format!("{}{more}", shown.join(", "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_control_characters_change() {
        assert_eq!(super::printable("é \"a\"\x1b[2J\n\u{9b}").to_string(), "é \"a\"\\u{1b}[2J\\n\\u{9b}");
    }
}
