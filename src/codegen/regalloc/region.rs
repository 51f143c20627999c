//! Finding the region in which a leftover value is best kept in one register.
//!
//! The leftover is cut into *atoms*: its mentions, and the stretches between them within a block. Control
//! flow links the atoms. An atom in the register saves its mentions' weight, and a link between register
//! and memory costs a load or a store. The best choice is a minimum cut. We approximate it by joining
//! atoms along the hottest links first, unless both sides pull apart harder than the link holds.
//!
//! Where calls block the register, this splits around them. Where a loop does, it splits at its edges.

use cranelift_entity::SecondaryMap;

use super::assign::Leftover;
use super::bundles::{Bundles, Hint, Mention};
use super::occupancy::{Occupancy, Owner};
use super::points::{Point, Points, Span, is_write_point};
use crate::codegen::machine::asm::{Reg, RegSet};
use crate::ir::Block;

/// How many registers one leftover may be spread over.
const MAX_ROUNDS: usize = 4;
/// How many registers are tried in a round.
const CANDIDATES: usize = 3;
/// The cost of a link, per execution. Half of the crossings are stores, and many of those are not needed.
const CROSSING: f32 = 0.7;
/// The share of that cost that is saved when the other side is in a register too.
const MOVE_SAVING: f32 = 0.6;

struct Atom {
    span: Span,
    frequency: f32,
    /// What having it in a register saves, with what its links to settled neighbours cost or save.
    gain: f32,
    /// The registers that are free throughout it. None are once it has one.
    free: RegSet,
    /// Whether its value starts here.
    defines: bool,
    placed: bool,
}

struct Link {
    ends: [usize; 2],
    cost: f32,
}

/// For each block, the atoms at its first point and at its last. It is empty between leftovers.
pub type Ends = SecondaryMap<Block, [Option<u32>; 2]>;

struct Graph {
    atoms: Vec<Atom>,
    /// Hottest first.
    links: Vec<Link>,
}

/// Puts parts of `leftover` in free registers wherever that pays.
pub fn grow(
    points: &Points,
    bundles: &Bundles,
    occupancy: &mut Occupancy,
    leftover: &Leftover,
    ends: &mut Ends,
) {
    let mut graph = Graph::new(points, bundles, occupancy, leftover, ends);
    let mentions = || leftover.spans.iter().flat_map(|&span| bundles.mentions_in(leftover.bundle, span));
    for _ in 0..MAX_ROUNDS {
        if graph.atoms.iter().all(|atom| atom.gain <= 0.0 || (atom.free & occupancy.open).is_empty()) {
            break;
        }
        let choices = graph.candidates(occupancy.open, mentions()).map(|reg| (reg, graph.best_region(reg)));
        let best = choices.reduce(|best, choice| if choice.1.0 > best.1.0 { choice } else { best });
        match best {
            Some((reg, (gain, region))) if gain > 0.0 => {
                graph.place(&region, reg, occupancy, leftover.bundle)
            }
            _ => break,
        }
    }
}

impl Graph {
    fn new(
        points: &Points,
        bundles: &Bundles,
        occupancy: &Occupancy,
        leftover: &Leftover,
        ends: &mut Ends,
    ) -> Graph {
        let mut graph = Graph { atoms: vec![], links: vec![] };
        let (bundle, flow) = (leftover.bundle, points.flow);
        let mut blocks = vec![];
        for (block, piece) in points.by_block(&leftover.spans) {
            let (frequency, first) = (flow.frequencies.block(block), graph.atoms.len());
            let mut add = |span: Span, gain: f32, defines: bool| {
                if span.start > piece.start && !defines {
                    let last = graph.atoms.len() - 1;
                    graph.links.push(Link { ends: [last, last + 1], cost: frequency * CROSSING });
                }
                graph.atoms.push(Atom {
                    span,
                    frequency,
                    gain,
                    free: occupancy.free(&[span]),
                    defines,
                    placed: false,
                });
                span.end
            };
            let mentions = bundles.mentions_in(bundle, piece);
            let mut groups = mentions.chunk_by(|a, b| a.span.start == b.span.start).peekable();
            let mut done: Point = piece.start;
            while let Some(group) = groups.next() {
                let start = group[0].span.start;
                let mut end = group.iter().map(|mention| mention.span.end).max().unwrap_or(start);
                let limit = groups.peek().map_or(piece.end, |next| next[0].span.start);
                // A value cannot enter a register at a write point, so the next atom should not start there.
                if is_write_point(end) && end < limit && occupancy.clobbered(end).is_empty() {
                    end += 1;
                }
                if done < start {
                    done = add(Span { start: done, end: start }, 0.0, false);
                }
                let gain = group.iter().map(|mention| mention.weight).sum();
                done = add(Span { start: start.max(done), end }, gain, group[0].defines);
            }
            if done < piece.end {
                add(Span { start: done, end: piece.end }, 0.0, false);
            }
            if piece.start == points.span(block).start {
                ends[block][0] = Some(first as u32);
            }
            if piece.end == points.span(block).end {
                ends[block][1] = Some(graph.atoms.len() as u32 - 1);
            }
            blocks.push(block);
        }
        blocks.dedup();

        let cost = |edge| flow.frequencies.edge(edge) * CROSSING;
        // A neighbour that is no atom is in a register, or the value is not live there.
        let saving =
            |edge, point| occupancy.register_of(bundle, point).map_or(0.0, |_| cost(edge) * MOVE_SAVING);
        let atoms = |block: Block| ends[block].map(|atom| atom.map(|atom| atom as usize));
        for &block in &blocks {
            if let [Some(first), _] = atoms(block) {
                for &pred in flow.cfg.preds(block) {
                    let edge = flow.cfg.edge(pred);
                    match atoms(pred.block) {
                        [_, Some(last)] => graph.links.push(Link { ends: [last, first], cost: cost(edge) }),
                        _ => graph.atoms[first].gain += saving(edge, points.span(pred.block).end - 1),
                    }
                }
            }
            if let [_, Some(last)] = atoms(block) {
                let outward = flow.cfg.edges(block).filter(|&edge| atoms(flow.cfg.target(edge))[0].is_none());
                let savings = outward.map(|edge| saving(edge, points.span(flow.cfg.target(edge)).start));
                graph.atoms[last].gain += savings.sum::<f32>();
            }
        }
        blocks.into_iter().for_each(|block| ends[block] = [None; 2]);
        graph.links.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        graph
    }

    /// The few registers that are least in the way, and that would save the most moves.
    fn candidates<'a>(
        &self,
        regs: RegSet,
        mentions: impl Iterator<Item = &'a Mention>,
    ) -> impl Iterator<Item = Reg> {
        let mut costs = [0.0f32; 16];
        for alike in self.atoms.chunk_by(|a, b| a.free == b.free) {
            let cost: f32 =
                alike.iter().filter(|atom| !atom.placed).map(|atom| atom.frequency + atom.gain).sum();
            (regs - alike[0].free).iter().for_each(|reg| costs[usize::from(reg.number())] += cost);
        }
        for mention in mentions {
            if let Some(Hint::Reg(reg)) = mention.hint {
                costs[usize::from(reg.number())] -= mention.weight * (1.0 - MOVE_SAVING);
            }
        }
        let mut regs: Vec<Reg> = regs.iter().collect();
        regs.sort_by(|a, b| costs[usize::from(a.number())].total_cmp(&costs[usize::from(b.number())]));
        regs.dedup_by_key(|reg| costs[usize::from(reg.number())]);
        regs.into_iter().take(CANDIDATES)
    }

    /// The gain from the best region that we find for `reg`, and which atoms are in it.
    fn best_region(&self, reg: Reg) -> (f32, Vec<bool>) {
        let usable = |atom: usize| self.atoms[atom].free.contains(reg);
        // Union-find. A leader's pull is its cluster's gain from being in the register.
        let mut leaders: Vec<usize> = (0..self.atoms.len()).collect();
        let mut pulls: Vec<f32> = self.atoms.iter().map(|atom| atom.gain).collect();
        let leader = |leaders: &mut [usize], mut atom: usize| {
            while leaders[atom] != atom {
                leaders[atom] = leaders[leaders[atom]];
                atom = leaders[atom];
            }
            atom
        };
        for &Link { ends: [a, b], cost } in
            self.links.iter().filter(|link| usable(link.ends[0]) != usable(link.ends[1]))
        {
            pulls[if usable(a) { a } else { b }] -= cost;
        }
        for link in self.links.iter().filter(|link| link.ends.into_iter().all(usable)) {
            let [a, b] = link.ends.map(|atom| leader(&mut leaders, atom));
            let (high, low) = if pulls[a] > pulls[b] { (a, b) } else { (b, a) };
            if pulls[high] > link.cost && pulls[low] < -link.cost {
                pulls[high] -= link.cost;
                pulls[low] += link.cost;
            } else if a != b {
                leaders[low] = high;
                pulls[high] += pulls[low];
            }
        }

        let region: Vec<bool> = (0..self.atoms.len())
            .map(|atom| usable(atom) && pulls[leader(&mut leaders, atom)] > 0.0)
            .collect();
        let saved: f32 =
            self.atoms.iter().zip(&region).filter(|(_, inside)| **inside).map(|(atom, _)| atom.gain).sum();
        let cut = self.links.iter().filter(|link| region[link.ends[0]] != region[link.ends[1]]);
        (saved - cut.map(|link| link.cost).sum::<f32>(), region)
    }

    fn place(&mut self, region: &[bool], reg: Reg, occupancy: &mut Occupancy, bundle: Owner) {
        for (atom, _) in self.atoms.iter_mut().zip(region).filter(|(_, inside)| **inside) {
            let mut span = atom.span;
            if is_write_point(span.start)
                && !atom.defines
                && occupancy.owner(reg, span.start - 1) != Some(bundle)
            {
                span.start += 1;
            }
            occupancy.occupy(reg, span, bundle);
            (atom.free, atom.placed) = (RegSet::EMPTY, true);
        }
        self.links.retain(|&Link { ends: [a, b], cost }| {
            if region[a] != region[b] {
                self.atoms[if region[a] { b } else { a }].gain += cost * MOVE_SAVING;
            }
            !region[a] && !region[b]
        });
    }
}
