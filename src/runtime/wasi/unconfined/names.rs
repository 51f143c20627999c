//! The paths that the arguments and variables name, and how each is spelled.

use bitflags::bitflags;
use rustix::io::Result;

use super::super::Invocation;
use super::super::environment;
use super::super::lexical::{components, is_absolute, is_top};
use super::super::list::List;

/// What sets a path apart within an argument, as in `--in=/a,/b` and `open('/a')`.
const SEPARATORS: &[u8] = b" \t\n'\"=,:;@()<>[]";

/// Variables that the shell keeps for itself. They name no file for the program to write, and
/// `SHELL=/bin/sh` must not send an unpacker's `bin/sh` to the root.
const OF_THE_SHELL: [&[u8]; 4] = [b"_", b"OLDPWD", b"PATH", b"SHELL"];

bitflags! {
    #[derive(Clone, Copy)]
    pub struct Given: u8 {
        /// With a leading slash.
        const ABSOLUTE = 1;
        /// With a slash elsewhere.
        const RELATIVE = 2;
        /// With no slash, so that it may be no path at all.
        const WORD = 4;
        /// In an argument.
        const ARGUMENT = 8;
        /// As `PWD`, which is absolute but not the user's choice, and so yields to any other spelling.
        const PWD = 16;
    }
}

/// All the paths that have the same components.
#[derive(Clone, Copy)]
pub struct Name {
    /// One of them.
    pub text: &'static [u8],
    pub given: Given,
}

/// A hash table with linear probing, since a command may name many thousands of files and open each.
pub struct Names {
    /// At least half are free. A free slot was given in no way.
    slots: List<Name, 0>,
}

impl Names {
    pub fn of(invocation: &Invocation) -> Result<Names> {
        let mut count: usize = 1;
        visit_names(invocation, &mut |_| count += 1);
        let mut names = Names { slots: List::new() };
        names.slots.pad((2 * count).next_power_of_two(), Name { text: &[], given: Given::empty() })?;
        visit_names(invocation, &mut |name| {
            let slot = names.slot_for(name.text);
            names.slots[slot] = Name { text: name.text, given: names.slots[slot].given | name.given };
        });
        Ok(names)
    }

    pub fn get(&self, path: &[u8]) -> Name {
        self.slots[self.slot_for(path)]
    }

    pub fn absolute(&self) -> impl Iterator<Item = &Name> {
        self.slots.iter().filter(|name| name.given.contains(Given::ABSOLUTE))
    }

    /// The slot that holds `path`, or else the free one where it belongs.
    fn slot_for(&self, path: &[u8]) -> usize {
        let mut slot = hash(path) as usize % self.slots.len();
        while !self.slots[slot].given.is_empty() && !components(self.slots[slot].text).eq(components(path)) {
            slot = (slot + 1) % self.slots.len();
        }
        slot
    }
}

/// FNV-1a, of the components.
fn hash(path: &[u8]) -> u32 {
    let mut hash: u32 = 0x811c_9dc5;
    for name in components(path) {
        for &byte in name {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }
    }
    hash
}

fn visit_names(invocation: &Invocation, visit: &mut dyn FnMut(Name)) {
    for argument in invocation.arguments().skip(1) {
        let mut visit_argument = |text| visit(Name { text, given: spelling(text) | Given::ARGUMENT });
        for text in [argument, option_value(argument)] {
            if !text.is_empty() {
                visit_argument(text);
            }
        }
        for part in argument.split(|byte| SEPARATORS.contains(byte)) {
            if is_surely_a_path(part) {
                visit_argument(part);
            }
        }
    }
    for definition in invocation.variables() {
        let (variable, text) = (environment::name(definition), environment::value(definition));
        if is_surely_a_path(text) && !OF_THE_SHELL.contains(&variable) {
            visit(Name { text, given: if variable == b"PWD" { Given::PWD } else { spelling(text) } });
        }
    }
}

/// The `x` of `-ox`, `--out=x` or `of=x`. It is empty if there is none.
fn option_value(argument: &[u8]) -> &[u8] {
    match argument {
        [b'-', letter, value @ ..] if *letter != b'-' && !value.contains(&b'=') => value,
        _ => environment::value(argument),
    }
}

/// Neither the `root` of `USER=root` nor the `/` of `1 / 2` is.
fn is_surely_a_path(text: &[u8]) -> bool {
    text.contains(&b'/') && !is_top(text)
}

fn spelling(text: &[u8]) -> Given {
    if is_absolute(text) {
        Given::ABSOLUTE
    } else if text.contains(&b'/') {
        Given::RELATIVE
    } else {
        Given::WORD
    }
}
