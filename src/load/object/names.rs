//! From the names of a module, which may hold any character, to identifiers of C.
//!
//! A name that is an identifier stays as it is. Any other is *escaped*, and starts with a `0` as no identifier does.
//! So no two names meet, and none depends on what others there are.

use std::fmt::Write;

/// What every name of an object starts with, given the stem of its file.
pub fn prefix(stem: &str) -> String {
    let prefix: String = stem.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if is_identifier(&prefix) { prefix } else { format!("_{prefix}") }
}

/// The end of an identifier: `add` => `add`, `a-b` => `0a_2db`.
pub fn of_export(name: &str) -> String {
    if is_identifier(name) { name.into() } else { format!("0{}", escaped(name)) }
}

/// `env`, `log` => `env_log`, if both are identifiers. Two imports may have the same.
pub fn plain_import(module: &str, name: &str) -> Option<String> {
    if is_identifier(module) && is_identifier(name) { Some(format!("{module}_{name}")) } else { None }
}

/// `a_b`, `c` => `0a_5fb__c`. The first two underscores in a row part the names, since a digit follows any other.
pub fn escaped_import(module: &str, name: &str) -> String {
    format!("0{}__{}", escaped(module), escaped(name))
}

fn is_identifier(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_allowed)
}

/// Each byte but a letter or a digit becomes an underscore and two hexadecimal digits.
fn escaped(name: &str) -> String {
    let mut text = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() {
            text.push(byte.into());
        } else {
            write!(text, "_{byte:02x}").expect("a string takes any text");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Every string of up to `len` characters, from among those that escapes are made of.
    fn strings(len: usize) -> Vec<String> {
        let mut all = vec![String::new()];
        for _ in 0..len {
            let longer = all.iter().flat_map(|start| "_-02d".chars().map(move |c| format!("{start}{c}")));
            all = longer.chain([String::new()]).collect();
        }
        all
    }

    #[test]
    fn no_two_names_meet() {
        let exports = strings(5);
        let identifiers: HashSet<_> = exports.iter().map(|name| of_export(name)).collect();
        assert_eq!(identifiers.len(), exports.len());
        assert!(identifiers.iter().all(|end| is_identifier(&format!("call_{end}"))));

        let names = strings(3);
        let imports = names.iter().flat_map(|module| names.iter().map(|name| escaped_import(module, name)));
        assert_eq!(imports.collect::<HashSet<_>>().len(), names.len() * names.len());
    }

    #[test]
    fn any_stem_gives_an_identifier() {
        assert_eq!(["count", "my-lib.2", "7z", "é", ""].map(prefix), ["count", "my_lib_2", "_7z", "_", "_"]);
    }
}
