//! WIT's spelling of Rust's names, worked out at compile time: `would-block` for `WouldBlock` or `would_block`.

/// Joins literals and identifiers, which it respells, into a `&'static str`.
macro_rules! name {
    ($($part:tt)*) => {{
        use $crate::runtime::preview2::name::Name;
        const NAME: &Name = &Name::EMPTY$(.then(stringify!($part)))*;
        NAME.as_str()
    }};
}
pub(super) use name;

pub struct Name {
    bytes: [u8; 64],
    len: usize,
}

impl Name {
    pub const EMPTY: Name = Name { bytes: [0; _], len: 0 };

    /// Appends an identifier, or a string literal that still has its quotes.
    pub const fn then(mut self, token: &str) -> Name {
        let token = match token.as_bytes() {
            [b'"', inner @ .., b'"'] | [b'r', b'#', inner @ ..] => inner,
            identifier => identifier,
        };
        let mut position = 0;
        while position < token.len() {
            let byte = token[position];
            if position > 0 && byte.is_ascii_uppercase() {
                self.push(b'-');
            }
            self.push(if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() });
            position += 1;
        }
        self
    }

    const fn push(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(name) => name,
            Err(_) => panic!("names are ASCII"),
        }
    }
}
