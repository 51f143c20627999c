//! Merging tails: nodes that end in the same code and go on to the same places share one copy of it.
//!
//! It works on stack code with locals, where equal instructions do the same and their cost is known.
//! A tail may begin with one value on the stack, which becomes its input. Nodes merge only if each of
//! their edges goes the same way, forward or back, so no loop gains an entry.
//!
//! Each round sorts the nodes by their code, read backward, and there are a few rounds.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Node, Transfer};
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Block, Type};

const ROUNDS: usize = 6;
/// The bytes of a `block` with its `end`, and of a `br`.
const BLOCK: isize = 3;
const BR: isize = 2;

/// `size` is that of an instruction in bytes. `graph` must be tidy and reducible, and stays so.
pub fn merge(graph: &mut Graph, size: impl Fn(Instr) -> usize) {
    let mut alphabet = Alphabet { letters: FxHashMap::default(), sizes: vec![], size };
    for _ in 0..ROUNDS {
        let mut numbers = FxHashMap::default();
        let mut groups: Vec<Vec<Block>> = vec![];
        for (block, node) in graph
            .nodes
            .iter()
            .filter(|(_, node)| !matches!(node.transfer, Transfer::Return | Transfer::Try(_)))
        {
            let edges: Vec<_> = node.targets.iter().map(|&target| (target, target <= block)).collect();
            let number = *numbers.entry((node.transfer, edges)).or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(block);
        }

        let node_count = graph.nodes.len();
        for group in groups.into_iter().filter(|group| group.len() > 1) {
            let mut tails: Vec<_> =
                group.into_iter().map(|block| Tail::new(graph, block, &mut alphabet)).collect();
            tails.sort_by(|a, b| a.letters.cmp(&b.letters));
            for Merge { members, len, .. } in choose(graph, &tails, &alphabet.sizes) {
                share(graph, &tails[members], len);
            }
        }
        if graph.nodes.len() == node_count {
            break;
        }
        graph.tidy();
    }
}

/// An instruction with what is on the stack before it.
type Symbol = (Instr, Stack);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stack {
    /// Nothing or one value, as at the start of a node.
    Input(Option<Type>),
    Other,
}

/// Numbers the symbols.
struct Alphabet<Size> {
    letters: FxHashMap<Symbol, u32>,
    /// The size of each letter's instruction, and whether a node can begin with it.
    sizes: Vec<(usize, bool)>,
    size: Size,
}

struct Tail {
    block: Block,
    /// The node's code, backward.
    letters: Vec<u32>,
    stacks: Vec<Stack>,
}

impl Tail {
    fn new(graph: &Graph, block: Block, alphabet: &mut Alphabet<impl Fn(Instr) -> usize>) -> Tail {
        let node = &graph.nodes[block];
        let mut stacks = stacks(node, &graph.locals);
        stacks.reverse();
        let letter = |(&instr, &stack): (&Instr, &Stack)| {
            *alphabet.letters.entry((instr, stack)).or_insert_with(|| {
                alphabet.sizes.push(((alphabet.size)(instr), stack != Stack::Other));
                alphabet.sizes.len() as u32 - 1
            })
        };
        Tail { block, letters: node.code.iter().rev().zip(&stacks).map(letter).collect(), stacks }
    }
}

/// What is on the stack before each instruction.
fn stacks(node: &Node, locals: &PrimaryMap<Local, Type>) -> Vec<Stack> {
    // The results of a call that has several are of unknown type.
    let mut types: Vec<Option<Type>> = node.input.map(Some).into_iter().collect();
    let step = |&instr: &Instr| {
        let before = match types[..] {
            [] => Stack::Input(None),
            [Some(ty)] => Stack::Input(Some(ty)),
            _ => Stack::Other,
        };
        let ty = match instr {
            Instr::Get(local) | Instr::Set(local) | Instr::Tee(local) => Some(locals[local]),
            Instr::Const(constant) | Instr::Shuffle(constant) => Some(constant.ty()),
            Instr::IsZero(_) | Instr::Drop => Some(Type::I32),
            Instr::Op { ty, .. } => ty,
            Instr::TailCall { .. } => None,
        };
        let (pops, pushes) = instr.arity();
        types.truncate(types.len() - pops);
        types.extend(std::iter::repeat_n(ty, pushes));
        before
    };
    node.code.iter().map(step).collect()
}

struct Merge {
    /// Positions among the sorted tails.
    members: std::ops::Range<usize>,
    len: usize,
    gain: isize,
}

/// Picks disjoint runs of `tails` to merge, those that gain most first.
fn choose(graph: &Graph, tails: &[Tail], sizes: &[(usize, bool)]) -> Vec<Merge> {
    // The length of the longest tail that each shares with the one before it.
    let shared = |position: usize| {
        let Some(before) = position.checked_sub(1).filter(|_| position < tails.len()) else { return 0 };
        let pairs = tails[before].letters.iter().zip(&tails[position].letters);
        let common = &tails[before].letters[..pairs.take_while(|(a, b)| a == b).count()];
        common.iter().rposition(|&letter| sizes[letter as usize].1).map_or(0, |last| last + 1)
    };

    // Each longest run that shares some length is a candidate.
    let (mut candidates, mut open) = (vec![], vec![]);
    for position in 1..=tails.len() {
        let (len, mut start) = (shared(position), position - 1);
        while let Some((first, longer)) = open.pop_if(|&mut (_, open_len)| open_len > len) {
            let gain = gain(graph, &tails[first..position], longer, position - first == tails.len(), sizes);
            candidates.extend((gain > 0).then_some(Merge { members: first..position, len: longer, gain }));
            start = first;
        }
        if len > open.last().map_or(0, |&(_, open_len)| open_len) {
            open.push((start, len));
        }
    }

    candidates.sort_by_key(|merge| (std::cmp::Reverse(merge.gain), merge.members.start));
    let mut taken = vec![false; tails.len()];
    candidates.retain(|merge| {
        let is_free = !taken[merge.members.clone()].contains(&true);
        if is_free {
            taken[merge.members.clone()].fill(true);
        }
        is_free
    });
    candidates
}

/// About how many bytes it saves to share the last `len` instructions of `tails`.
fn gain(graph: &Graph, tails: &[Tail], len: usize, is_whole_group: bool, sizes: &[(usize, bool)]) -> isize {
    let node = &graph.nodes[tails[0].block];
    let code: usize = tails[0].letters[..len].iter().map(|&letter| sizes[letter as usize].0).sum();
    let returns =
        node.transfer == Transfer::Jump && graph.nodes[node.targets[0]].transfer == Transfer::Return;
    let (transfer, overhead) = match node.transfer {
        Transfer::Jump if returns => (1, BLOCK),
        // The new node takes over the label of the old target.
        Transfer::Jump if is_whole_group => (BR, 0),
        Transfer::Jump => (BR, BLOCK + BR),
        Transfer::Branch | Transfer::Switch | Transfer::Try(_) => {
            (node.targets.len() as isize + 1, BLOCK + BR)
        }
        Transfer::Return | Transfer::Unreachable => (1, BLOCK),
    };
    // A node that is shared whole needs no `if` or `block` around it any more.
    let whole = tails.iter().filter(|tail| tail.letters.len() == len).count() as isize;
    (tails.len() as isize - 1) * (code as isize + transfer - BR) + whole * BLOCK - overhead
}

/// Moves the last `len` instructions of `tails` to a new node.
fn share(graph: &mut Graph, tails: &[Tail], len: usize) {
    let Stack::Input(input) = tails[0].stacks[len - 1] else { unreachable!("a tail begins as a node can") };
    let shared = graph.nodes.next_key();
    let mut tail = Node::default();
    for member in tails {
        let node = &mut graph.nodes[member.block];
        tail = Node {
            input,
            code: node.code.split_off(node.code.len() - len),
            transfer: std::mem::replace(&mut node.transfer, Transfer::Jump),
            targets: std::mem::replace(&mut node.targets, [shared].into_iter().collect()),
            rank: tail.rank.max(node.rank),
        };
    }
    graph.nodes.push(tail);
}
