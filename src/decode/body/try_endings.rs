//! Looking ahead to how each legacy `try` ends.
//!
//! A call needs its clauses when it is decoded, but a `try` names them only after its body, and only the code
//! of a `catch` shows whether it needs the exception itself. So the first `try` of a function has the whole
//! body read once more. That is ahead of the validator: what is invalid gets some harmless meaning here, and
//! is refused when the decoder comes to it.

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::{FunctionBody, Operator};

use super::handlers::Level;
use crate::decode::context::Context;
use crate::ir::{Clause, TagId};

pub enum Ending {
    /// A clause keeps its exception if a `rethrow` names it.
    Catches(Vec<Clause>),
    Delegate(Level),
}

pub struct TryEndings<'a> {
    body: FunctionBody<'a>,
    /// By the offset of the `try`.
    endings: Option<FxHashMap<u64, Ending>>,
}

impl<'a> TryEndings<'a> {
    pub fn new(body: FunctionBody<'a>) -> Self {
        TryEndings { body, endings: None }
    }

    /// The ending of the `try` at `offset`.
    pub fn take(&mut self, context: &Context, offset: u64) -> Result<Ending> {
        let endings = match &mut self.endings {
            Some(endings) => endings,
            None => self.endings.insert(read_endings(&self.body, context)?),
        };
        Ok(endings.remove(&offset).expect("the reader has seen each construct end"))
    }
}

struct OpenTry {
    offset: u64,
    clauses: Vec<Clause>,
}

fn read_endings(body: &FunctionBody, context: &Context) -> Result<FxHashMap<u64, Ending>> {
    let mut endings = FxHashMap::default();
    // An entry for each open construct, and first for the function.
    let mut open: Vec<Option<OpenTry>> = vec![None];
    let mut reader = body.get_operators_reader()?;
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        let level = |depth: u32| open.len().saturating_sub(1).saturating_sub(depth as usize);
        match operator {
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::TryTable { .. } => {
                open.push(None);
            }
            Operator::Try { .. } => open.push(Some(OpenTry { offset, clauses: vec![] })),
            Operator::Catch { tag_index } if (tag_index as usize) < context.module.tags.len() => {
                add_clause(&mut open, Some(TagId::from_u32(tag_index)));
            }
            Operator::CatchAll => add_clause(&mut open, None),
            Operator::Rethrow { relative_depth } => {
                let level = level(relative_depth);
                if let Some(Some(named)) = open.get_mut(level)
                    && let Some(clause) = named.clauses.last_mut()
                {
                    clause.keeps_exception = true;
                }
            }
            Operator::Delegate { relative_depth } => {
                // Its label counts from outside the `try`.
                let target = Level(level(relative_depth).saturating_sub(1));
                if let Some(Some(ended)) = open.pop() {
                    endings.insert(ended.offset, Ending::Delegate(target));
                }
            }
            Operator::End => {
                if let Some(Some(ended)) = open.pop() {
                    endings.insert(ended.offset, Ending::Catches(ended.clauses));
                }
            }
            _ => {}
        }
    }
    reader.finish()?;
    Ok(endings)
}

fn add_clause(open: &mut [Option<OpenTry>], tag: Option<TagId>) {
    if let Some(Some(innermost)) = open.last_mut() {
        innermost.clauses.push(Clause { tag, keeps_exception: false });
    }
}
