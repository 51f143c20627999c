//! Branches that test a reference and hand it on: `br_on_null`, `br_on_cast` and their opposites.
//!
//! One can take the place of a test and a branch if the side on which the test passes begins by reading that
//! reference again. The reference may then need no local at all:
//!
//! ```text
//! call f; local.tee x; ref.is_null; br_if $none          call f; br_on_null $none
//! local.get x; ref.as_non_null; call g             =>    call g
//! ```
//!
//! The searches for other reads of such a local share a budget that is linear in the function's size.

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::graph::{Graph, Node, ReferenceTest, Transfer};
use super::tidy::tidy;
use crate::analysis::Cfg;
use crate::encode::prepare::call_suffixes::Unwind;
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Block, Gc, Op, Type, Types};

/// How many instructions the searches may visit for each of the function's.
const STEPS_PER_INSTR: usize = 16;

/// `graph` must be tidy, and stays so.
pub fn introduce(graph: &mut Graph, types: &Types, for_size: bool) {
    let cfg = graph.cfg();
    let mut budget = STEPS_PER_INSTR * graph.nodes.values().map(|node| node.code.len() + 1).sum::<usize>();
    let mut changed = false;
    for block in cfg.blocks() {
        let Some(candidate) = Candidate::find(graph, &cfg, types, block) else { continue };
        let frees_local = matches!(graph.nodes[block].code[candidate.test - 1], Instr::Tee(_))
            && !candidate.is_read_again(graph, &mut budget);
        let jumps_if_passed = if for_size {
            candidate.shortest_form(graph, &cfg, frees_local)
        } else {
            // A back edge, or else the later side, is the one to take.
            Some(
                candidate.failed > block
                    && (candidate.passed > candidate.failed || candidate.only_forwards(graph)),
            )
        };
        if let Some(jumps_if_passed) = jumps_if_passed {
            candidate.apply(graph, block, jumps_if_passed, frees_local);
            changed = true;
        }
    }
    if changed {
        tidy(graph);
    }
}

struct Candidate {
    local: Local,
    /// The position of the test in its node's code.
    test: usize,
    /// The type that is tested for, unless the test is for not being null.
    cast: Option<Type>,
    passed: Block,
    failed: Block,
    /// How many instructions `passed` begins with to get the reference back.
    reread: usize,
}

impl Candidate {
    fn find(graph: &Graph, cfg: &Cfg, types: &Types, block: Block) -> Option<Candidate> {
        let node = &graph.nodes[block];
        if node.transfer != Transfer::Branch(None) {
            return None;
        }
        let is_negated = node.code.last() == Some(&Instr::IsZero(Type::I32));
        let code = &node.code[..node.code.len() - usize::from(is_negated)];
        let [.., Instr::Get(local) | Instr::Tee(local), Instr::Op { op, .. }] = *code else { return None };
        let (cast, passes_if_true) = match op {
            Op::RefIsNull => (None, is_negated),
            Op::Gc(Gc::Test(cast)) => (Some(Type::from(cast.to())), !is_negated),
            _ => return None,
        };
        let passed = node.targets[usize::from(!passes_if_true)];
        let failed = node.targets[usize::from(passes_if_true)];
        // A guard would have to put the reference in a local again.
        if cfg.preds(passed).len() > 1 || graph.nodes[passed].unwind != Unwind::Never {
            return None;
        }

        let [Instr::Get(read), ref rest @ ..] = graph.nodes[passed].code[..] else { return None };
        let reread = match (cast, rest.first()) {
            _ if read != local => return None,
            (None, Some(Instr::Op { op: Op::RefAsNonNull, .. })) => 2,
            (None, _) => 1,
            (Some(tested), Some(&Instr::Op { op: Op::Gc(Gc::Cast(_)), ty: Some(ty), .. }))
                if types.is_subtype(tested, ty) =>
            {
                2
            }
            (Some(_), _) => return None,
        };
        Some(Candidate { local, test: code.len() - 1, cast, passed, failed, reread })
    }

    /// Whether all that the passing side does is to take the reference to a join.
    fn only_forwards(&self, graph: &Graph) -> bool {
        let node = &graph.nodes[self.passed];
        node.code.len() == self.reread && node.transfer == Transfer::Jump
    }

    /// Whether the branch is to jump if the test passes, unless the code is as short as it is.
    fn shortest_form(&self, graph: &Graph, cfg: &Cfg, frees_local: bool) -> Option<bool> {
        if self.only_forwards(graph) {
            return Some(true);
        }
        let failed = &graph.nodes[self.failed];
        // There is a label for that side already, although not one that takes a reference.
        if cfg.preds(self.failed).len() > 1 || failed.transfer == Transfer::Return {
            return if self.cast.is_none() { Some(false) } else { None };
        }
        // A `block` with a result takes the place of an `if`, which pays only if more goes than the one read.
        let returns = failed.jump_target().is_some_and(|next| graph.nodes[next].transfer == Transfer::Return);
        let ends = failed.transfer == Transfer::Unreachable || returns;
        if ends && frees_local { Some(true) } else { None }
    }

    /// Whether anything but the reread may want what the local now holds.
    fn is_read_again(&self, graph: &Graph, budget: &mut usize) -> bool {
        let mut seen = FxHashSet::default();
        let mut stack = vec![(self.failed, 0), (self.passed, self.reread)];
        while let Some((block, start)) = stack.pop() {
            let node = &graph.nodes[block];
            let Some(left) = budget.checked_sub(node.code.len() + node.targets.len() + 1) else {
                return true;
            };
            *budget = left;
            let is_access = |instr: &&Instr| **instr == Instr::Get(self.local) || instr.writes(self.local);
            // A handler may be reached before a write.
            let pad = if let Unwind::To(pad) = node.unwind { Some(pad) } else { None };
            let targets = match node.code[start..].iter().find(is_access) {
                Some(Instr::Get(_)) => return true,
                Some(_) => &[][..],
                None => &node.targets[..],
            };
            stack.extend(
                targets.iter().copied().chain(pad).filter(|&next| seen.insert(next)).map(|next| (next, 0)),
            );
        }
        false
    }

    fn apply(self, graph: &mut Graph, block: Block, jumps_if_passed: bool, frees_local: bool) {
        let Candidate { local, test, cast, passed, mut failed, reread } = self;
        let operand = graph.locals[local];
        let heap = operand.as_reference().expect("only references are tested").heap;
        graph.nodes[passed].code.drain(..reread);
        graph.nodes[passed].input = Some(cast.unwrap_or(heap.non_null().into()));
        if cast.is_some() {
            // A reference that fails a cast is handed on too.
            let rank = graph.nodes[failed].rank;
            failed = graph
                .nodes
                .push(Node { input: Some(operand.top()), ..Node::jump(vec![Instr::Drop], failed, rank) });
        }

        let node = &mut graph.nodes[block];
        node.code.truncate(test - usize::from(frees_local));
        node.transfer =
            Transfer::BranchOn(ReferenceTest { operand: operand.with_null(), cast, jumps_if_passed });
        node.targets = if jumps_if_passed { smallvec![passed, failed] } else { smallvec![failed, passed] };
    }
}
