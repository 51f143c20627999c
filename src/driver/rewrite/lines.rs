//! Describing the new code to debuggers: its DWARF, and its source map.

use anyhow::Result;
use wasmparser::{Parser, Payload};

use super::customs;
use crate::debug::{self, Body, Source, SourceMap};
use crate::encode::Encoded;
use crate::ir::Inlinings;

/// Where the encoder's bodies lie in its output.
pub struct Code {
    /// The offset of the code section's contents, which is what DWARF's addresses count from.
    start: u32,
    bodies: Vec<Body>,
}

impl Code {
    pub fn of(encoded: &Encoded) -> Result<Code> {
        let mut code = Code { start: 0, bodies: vec![] };
        let mut positions = encoded.positions.iter();
        for payload in Parser::new(0).parse_all(&encoded.bytes) {
            match payload? {
                Payload::CodeSectionStart { unchecked_range, .. } => {
                    code.start = unchecked_range.start as u32
                }
                Payload::CodeSectionEntry(body) => {
                    let (start, end) = (body.range().start as u32, body.range().end as u32);
                    let steps = positions.next().expect("each body has its positions").iter();
                    let steps = steps.map(|&(offset, position)| (start + offset, position)).collect();
                    code.bodies.push(Body { steps, end });
                }
                _ => {}
            }
        }
        Ok(code)
    }

    /// Adds DWARF to `output`, from that of `input`.
    pub fn append_dwarf(&self, output: &mut Vec<u8>, input: &[u8], inlinings: &Inlinings) {
        for (name, data) in debug::dwarf_of_module(&self.bodies, self.start, inlinings, &Source::read(input))
        {
            customs::append(output, name, &data);
        }
    }

    pub fn source_map(&self, input: &SourceMap, inlinings: &Inlinings) -> SourceMap {
        input.for_new_code(&self.bodies, inlinings)
    }
}
