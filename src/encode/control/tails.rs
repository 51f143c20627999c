//! Merging tails: nodes that end in the same code and go on to the same places share one copy of it.
//!
//! ```text
//! a: call f; call h; br c          a: call f; br t
//! b: call g; call h; br c    =>    b: call g; br t
//!                                  t: call h; br c
//! ```
//!
//! It works on stack code with locals, where equal instructions do the same and their cost is known.
//! A tail may begin with one value on the stack, which becomes its input. Nodes merge only if each of
//! their edges goes the same way, forward or back, so no loop gains an entry. Calls are equal only if
//! they have the same handlers.
//!
//! Each round sorts the nodes by their code, read backward, and there are a few rounds.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::graph::{Graph, Node, Transfer};
use super::tidy::tidy;
use crate::encode::prepare::call_suffixes::Unwind;
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Block, Type};

const ROUNDS: usize = 6;
/// The bytes of a `block` with its `end`, of a `br`, and of a `return` or an `unreachable`.
const BLOCK: isize = 3;
const BR: isize = 2;
const RETURN: isize = 1;

/// `size` is that of an instruction in bytes. `graph` must be tidy and reducible, and stays so.
pub fn merge(graph: &mut Graph, size: &dyn Fn(Instr) -> usize) {
    let mut alphabet = Alphabet { letters: FxHashMap::default(), data: PrimaryMap::new(), size };
    for _ in 0..ROUNDS {
        let node_count = graph.nodes.len();
        for group in groups_by_ending(graph) {
            let mut tails: Vec<_> =
                group.into_iter().map(|block| Tail::new(graph, block, &mut alphabet)).collect();
            tails.sort_by(|a, b| a.letters.cmp(&b.letters));
            for Merge { members, len, .. } in choose(graph, &tails, &alphabet) {
                let input = alphabet.input(tails[members.start].letters[len - 1]);
                share(graph, &tails[members], len, input);
            }
        }
        if graph.nodes.len() == node_count {
            break;
        }
        tidy(graph);
    }
}

/// What nodes must have in common to share a tail.
#[derive(PartialEq, Eq, Hash)]
struct Ending {
    transfer: Transfer,
    edges: Vec<Direction>,
}

#[derive(PartialEq, Eq, Hash)]
enum Direction {
    ForwardTo(Block),
    BackTo(Block),
}

/// Each set of several nodes that have one ending.
fn groups_by_ending(graph: &Graph) -> Vec<Vec<Block>> {
    let mut groups: Vec<Vec<Block>> = vec![];
    let mut positions = FxHashMap::default();
    for (block, node) in graph.nodes.iter() {
        if matches!(node.transfer, Transfer::Return | Transfer::Catch(_)) {
            continue;
        }
        let direction =
            |&target| if target <= block { Direction::BackTo(target) } else { Direction::ForwardTo(target) };
        let ending = Ending { transfer: node.transfer, edges: node.targets.iter().map(direction).collect() };
        let position = *positions.entry(ending).or_insert(groups.len());
        if position == groups.len() {
            groups.push(vec![]);
        }
        groups[position].push(block);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// What is on the stack before an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stack {
    /// Nothing or one value, as at the start of a node.
    Input(Option<Type>),
    Other,
}

/// Stands for an instruction together with the [`Stack`] before it, and where it throws to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Letter(u32);
entity_impl!(Letter, "letter");

struct LetterData {
    size: usize,
    stack: Stack,
}

struct Alphabet<'a> {
    letters: FxHashMap<(Instr, Stack, Unwind), Letter>,
    data: PrimaryMap<Letter, LetterData>,
    size: &'a dyn Fn(Instr) -> usize,
}

impl Alphabet<'_> {
    fn letter(&mut self, instr: Instr, stack: Stack, unwind: Unwind) -> Letter {
        let entry = self.letters.entry((instr, stack, unwind_of(&[instr], unwind)));
        *entry.or_insert_with(|| self.data.push(LetterData { size: (self.size)(instr), stack }))
    }

    fn may_begin_node(&self, letter: Letter) -> bool {
        self.data[letter].stack != Stack::Other
    }

    /// The input of a node that begins with `letter`.
    fn input(&self, letter: Letter) -> Option<Type> {
        let Stack::Input(input) = self.data[letter].stack else {
            unreachable!("a tail begins as a node may")
        };
        input
    }
}

struct Tail {
    block: Block,
    /// The node's code, backward.
    letters: Vec<Letter>,
}

impl Tail {
    fn new(graph: &Graph, block: Block, alphabet: &mut Alphabet) -> Tail {
        let node = &graph.nodes[block];
        let backward = node.code.iter().zip(stacks(node, &graph.locals)).rev();
        Tail {
            block,
            letters: backward.map(|(&instr, stack)| alphabet.letter(instr, stack, node.unwind)).collect(),
        }
    }

    /// How many instructions at their ends the two have in common, from one with which a node may begin.
    fn shared_len(&self, other: &Tail, alphabet: &Alphabet) -> usize {
        let mut len = self.letters.iter().zip(&other.letters).take_while(|(a, b)| a == b).count();
        while len > 0 && !alphabet.may_begin_node(self.letters[len - 1]) {
            len -= 1;
        }
        len
    }
}

/// What is on the stack before each instruction.
fn stacks(node: &Node, locals: &PrimaryMap<Local, Type>) -> Vec<Stack> {
    let mut stacks = Vec::with_capacity(node.code.len());
    // The results of a call that has several are of unknown type.
    let mut types: Vec<Option<Type>> = vec![];
    if node.input.is_some() {
        types.push(node.input);
    }
    for &instr in &node.code {
        stacks.push(match types[..] {
            [] => Stack::Input(None),
            [Some(ty)] => Stack::Input(Some(ty)),
            _ => Stack::Other,
        });
        let pushed = match instr {
            Instr::Get(local) | Instr::Tee(local) => Some(locals[local]),
            Instr::Const(constant) | Instr::Shuffle(constant) => Some(constant.ty()),
            Instr::IsZero(_) => Some(Type::I32),
            Instr::Op { ty, .. } => ty,
            Instr::Set(_) | Instr::Drop | Instr::TailCall { .. } | Instr::Rethrow(_) | Instr::Trap(_) => None,
        };
        let (pops, pushes) = instr.arity();
        types.truncate(types.len() - pops);
        types.extend(std::iter::repeat_n(pushed, pushes));
    }
    stacks
}

struct Merge {
    /// Positions among the sorted tails.
    members: Range<usize>,
    /// How many instructions they are to share.
    len: usize,
    gain: isize,
}

/// Picks disjoint runs of the sorted `tails` to merge, those that gain most first.
fn choose(graph: &Graph, tails: &[Tail], alphabet: &Alphabet) -> Vec<Merge> {
    let mut candidates = candidates(graph, tails, alphabet);
    candidates.sort_by_key(|merge| (Reverse(merge.gain), merge.members.start));
    let mut chosen = vec![];
    let mut is_taken = vec![false; tails.len()];
    for merge in candidates {
        let members = &mut is_taken[merge.members.clone()];
        if !members.contains(&true) {
            members.fill(true);
            chosen.push(merge);
        }
    }
    chosen
}

/// Tails that share `len` instructions, from the one at `start` to the one at hand.
struct OpenRun {
    start: usize,
    len: usize,
}

/// Each longest run of `tails` that share some length and gain by it. Such runs nest, so one sweep with a
/// stack finds them, as it does the LCP intervals of a suffix array.
fn candidates(graph: &Graph, tails: &[Tail], alphabet: &Alphabet) -> Vec<Merge> {
    let mut candidates = vec![];
    let mut open: Vec<OpenRun> = vec![];
    for end in 1..=tails.len() {
        let len = tails.get(end).map_or(0, |next| tails[end - 1].shared_len(next, alphabet));
        let mut start = end - 1;
        while let Some(run) = open.pop_if(|run| run.len > len) {
            start = run.start;
            let is_whole_group = end - start == tails.len();
            let gain = gain(graph, &tails[start..end], run.len, is_whole_group, alphabet);
            if gain > 0 {
                candidates.push(Merge { members: start..end, len: run.len, gain });
            }
        }
        if len > open.last().map_or(0, |run| run.len) {
            open.push(OpenRun { start, len });
        }
    }
    candidates
}

/// About how many bytes it saves to share the last `len` instructions of `tails`.
fn gain(graph: &Graph, tails: &[Tail], len: usize, is_whole_group: bool, alphabet: &Alphabet) -> isize {
    let node = &graph.nodes[tails[0].block];
    let code: usize = tails[0].letters[..len].iter().map(|&letter| alphabet.data[letter].size).sum();
    let returns = node.jump_target().is_some_and(|target| graph.nodes[target].transfer == Transfer::Return);
    let (transfer, overhead) = match node.transfer {
        Transfer::Jump if returns => (RETURN, BLOCK),
        // The new node takes over the label of the old target.
        Transfer::Jump if is_whole_group => (BR, 0),
        Transfer::Jump => (BR, BLOCK + BR),
        Transfer::Branch(_) | Transfer::BranchOn(_) | Transfer::Switch | Transfer::Catch(_) => {
            (node.targets.len() as isize + 1, BLOCK + BR)
        }
        Transfer::Return | Transfer::Unreachable => (RETURN, BLOCK),
    };
    let saved_by_each = code as isize + transfer - BR;
    // A node that is shared whole needs no `if` or `block` around it any more.
    let whole = tails.iter().filter(|tail| tail.letters.len() == len).count() as isize;
    (tails.len() as isize - 1) * saved_by_each + whole * BLOCK - overhead
}

/// Moves the last `len` instructions of `tails` to a new node.
fn share(graph: &mut Graph, tails: &[Tail], len: usize, input: Option<Type>) {
    let model = &graph.nodes[tails[0].block];
    let code = model.code[model.code.len() - len..].to_vec();
    let unwind = unwind_of(&code, model.unwind);
    let shared = graph.nodes.push(Node { input, code, unwind, targets: model.targets.clone(), ..*model });
    for tail in tails {
        let node = &mut graph.nodes[tail.block];
        node.code.truncate(node.code.len() - len);
        node.unwind = unwind_of(&node.code, node.unwind);
        node.transfer = Transfer::Jump;
        node.targets = smallvec![shared];
        graph.nodes[shared].rank = node.rank.max(graph.nodes[shared].rank);
    }
}

/// Where `code` throws to, which is part of a node with this `unwind`.
fn unwind_of(code: &[Instr], unwind: Unwind) -> Unwind {
    if unwind != Unwind::Never && code.iter().any(Instr::may_throw) { unwind } else { Unwind::Never }
}
