//! Structured control flow from a reducible graph, after Ramsey, *Beyond Relooper*.
//!
//! Code is laid out along the dominator tree. A node that only one branch leads to is *inline*: it
//! becomes an arm of an `if`, or follows a `br_if`. Any other comes after the code of its immediate
//! dominator, in reverse postorder with its siblings, at the end of a `block` or an `if`. A loop ends
//! as soon after its last back edge as nesting allows, and a block begins as late as it can.
//!
//! Engines lay machine code out with the side of a branch that is not taken next, whether that is the code
//! after a `br_if` or the `else` of an `if`. So unless the aim is size, every branch is a `br_if` to its
//! later side, and the machine code keeps the graph's order.
//!
//! A first walk writes everything but the beginnings of blocks, and a backward one adds those. Linear,
//! apart from sorting each node's predecessors.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::graph::{Graph, Node, Transfer};
use crate::analysis::Dominators;
use crate::encode::stack::instr::{Instr, Negation, last_operand};
use crate::ir::{Block, Type};

/// A `block`, `loop` or `if`, or the function's body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scope(u32);
entity_impl!(Scope, "scope");

impl Scope {
    pub const BODY: Scope = Scope(0);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Block,
    Loop,
    If,
}

pub enum Step {
    Code(Instr),
    Begin(Scope, Kind, Option<Type>),
    Else,
    End(Scope),
    Br(Scope),
    BrIf(Scope),
    BrTable(Box<[Scope]>),
    /// A `Transfer::Try`, with its code and the scopes of its targets.
    Try(u32, Vec<Instr>, Box<[Scope]>),
    Unreachable,
    /// A place where the innermost scope has nothing on the stack. None is left in the end.
    Boundary,
}

struct ScopeData {
    kind: Kind,
    result: Option<Type>,
    /// How many branches name it.
    branches: u32,
}

/// Returns the body without its final `end`. `graph` must be tidy.
pub fn structure(graph: Graph, result_count: usize, for_size: bool) -> Vec<Step> {
    let cfg = graph.cfg();
    let dominators = Dominators::new(&cfg);
    let mut places: SecondaryMap<Block, Place> = SecondaryMap::new();
    dominators.preorder().iter().enumerate().for_each(|(order, &block)| places[block].preorder = order);
    let mut exit = None;
    for block in cfg.blocks() {
        let mut preds: Vec<Block> = cfg.preds(block).iter().map(|pred| pred.block).collect();
        let forward = preds.partition_point(|&pred| pred < block);
        places[block].back_edges = preds.len() - forward;
        if graph.nodes[block].transfer == Transfer::Return {
            (exit, places[block].label) = (Some(block), Some(Scope::BODY));
        } else if let Some(parent) = dominators.parent(block) {
            let Node { transfer, targets, .. } = &graph.nodes[parent];
            let is_nearest = targets.iter().all(|&target| target <= parent || target >= block);
            places[block].is_inline = forward == 1
                && matches!(transfer, Transfer::Jump | Transfer::Branch)
                && (for_size || is_nearest);
            if !places[block].is_inline {
                places[parent].followers.push(block);
            }
        }
        preds.sort_unstable_by_key(|&pred| places[pred].preorder);
        places[block].preds = preds;
    }

    // A scope with several results would need a type of its own, so those are returned explicitly.
    let follow = exit.filter(|_| result_count <= 1);
    let result = exit.and_then(|exit| graph.nodes[exit].input);
    let mut scopes = PrimaryMap::new();
    scopes.push(ScopeData { kind: Kind::Block, result, branches: 0 });
    let tasks = vec![Task::Node(Block::ENTRY, follow)];
    let mut writer = Writer {
        for_size,
        nodes: graph.nodes,
        dominators,
        places,
        scopes,
        tasks,
        open: vec![],
        steps: vec![],
    };
    while let Some(task) = writer.tasks.pop() {
        writer.perform(task);
    }
    writer.close_loops(writer.input(follow));
    match writer.steps.last() {
        Some(Step::Br(Scope::BODY)) => _ = writer.steps.pop(),
        Some(Step::End(_)) if result_count > 0 && follow.is_none() => writer.steps.push(Step::Unreachable),
        _ => {}
    }
    begin_blocks(writer.steps, writer.scopes)
}

/// What the layout knows about a node.
#[derive(Clone, Default)]
struct Place {
    preorder: usize,
    /// In the dominator tree's preorder.
    preds: Vec<Block>,
    is_inline: bool,
    /// The nodes that it immediately dominates and that are not inline.
    followers: Vec<Block>,
    /// How many edges back to it are still to be written.
    back_edges: usize,
    /// The scope that a branch to it names: one that ends before it, or once it has begun, its loop.
    label: Option<Scope>,
}

/// The node that control reaches by running off the end of the present code, if any may.
type Follow = Option<Block>;

enum Task {
    Node(Block, Follow),
    Else(Option<Type>),
    /// Ends an `if`, and gives the node after it the label that it had before.
    EndIf(Scope, Follow, Option<Scope>),
}

/// A way to write a branch to `taken` and `other`.
enum Form {
    /// `br_if taken`, and on to `other`.
    BrIf,
    /// `br_if` to where `taken` jumps, with the value that it pushes put at this place in the code.
    BrIfWithValue(usize),
    /// `if taken end`, where `other` follows anyway.
    If,
    /// `if taken else other end`
    IfElse,
    /// `if taken end other`, where `taken` never reaches its end.
    IfThenRest,
}

enum Open {
    Loop { header: Block, scope: Scope },
    If,
}

struct Writer {
    for_size: bool,
    nodes: PrimaryMap<Block, Node>,
    dominators: Dominators,
    places: SecondaryMap<Block, Place>,
    scopes: PrimaryMap<Scope, ScopeData>,
    tasks: Vec<Task>,
    open: Vec<Open>,
    steps: Vec<Step>,
}

impl Writer {
    fn perform(&mut self, task: Task) {
        match task {
            Task::Node(block, follow) => self.node(block, follow),
            Task::Else(result) => {
                self.close_loops(result);
                self.steps.push(Step::Else);
            }
            Task::EndIf(scope, follow, label) => {
                self.close_loops(self.scopes[scope].result);
                self.open.pop();
                self.steps.push(Step::End(scope));
                follow.into_iter().for_each(|follow| self.places[follow].label = label);
            }
        }
    }

    fn node(&mut self, block: Block, mut follow: Follow) {
        let input = self.nodes[block].input;
        self.close_loops(input);
        self.steps.extend(self.places[block].label.map(Step::End));
        if input.is_none() {
            self.steps.push(Step::Boundary);
        }
        if self.places[block].back_edges > 0 {
            let scope = self.add_scope(Kind::Loop, None);
            self.places[block].label = Some(scope);
            self.open.push(Open::Loop { header: block, scope });
            self.steps.extend([Step::Begin(scope, Kind::Loop, None), Step::Boundary]);
        }
        let followers = std::mem::take(&mut self.places[block].followers);
        for &follower in followers.iter().rev() {
            self.tasks.push(Task::Node(follower, follow.replace(follower)));
        }

        let Node { code, transfer, targets, .. } = std::mem::take(&mut self.nodes[block]);
        if transfer == Transfer::Branch {
            let targets = [targets[0], targets[1]];
            let (form, side) = if self.for_size {
                self.shortest_form(&code, targets, follow, !followers.is_empty())
            } else {
                // A back edge counts as the latest of all.
                let lateness = |side: usize| (targets[side] <= block, targets[side]);
                (Form::BrIf, usize::from(lateness(1) > lateness(0)))
            };
            return self.branch(code, targets, side, form, follow);
        }
        if let Transfer::Try(number) = transfer {
            let labels = targets.iter().map(|&target| self.label(target)).collect();
            return self.steps.push(Step::Try(number, code, labels));
        }
        self.code(code);
        match transfer {
            Transfer::Jump => self.jump(targets[0], follow),
            Transfer::Switch => {
                let labels = targets.iter().map(|&target| self.label(target)).collect();
                self.steps.push(Step::BrTable(labels));
            }
            _ => self.steps.push(Step::Unreachable),
        }
    }

    fn jump(&mut self, target: Block, follow: Follow) {
        if self.places[target].is_inline && self.places[target].label.is_none() {
            self.tasks.push(Task::Node(target, follow));
        } else if Some(target) != follow {
            let label = self.label(target);
            self.steps.push(Step::Br(label));
        }
    }

    /// The form for a branch that ends `code`, and the side that its condition is to select.
    ///
    /// `owns_follow` says that `follow` is one of this node's followers, so that an `if` spares a block.
    fn shortest_form(
        &self,
        code: &[Instr],
        targets: [Block; 2],
        follow: Follow,
        owns_follow: bool,
    ) -> (Form, usize) {
        let negation = Negation::of(code);
        let is_inline =
            targets.map(|target| self.places[target].is_inline && self.places[target].label.is_none());
        let is_follow = targets.map(|target| Some(target) == follow);
        let reaches_follow = targets.map(|target| follow.is_some_and(|follow| self.reaches(target, follow)));
        let cheaper = usize::from(negation.cost() < 0 || negation.cost() == 0 && targets[1] < targets[0]);

        let carried = |side: usize| {
            let spares_block = owns_follow && self.nodes[targets[side]].targets.first().copied() == follow;
            (is_inline[side] && !spares_block).then(|| self.carried_value(code, targets[side])).flatten()
        };
        match is_inline {
            _ if let Some(start) = carried(cheaper) => (Form::BrIfWithValue(start), cheaper),
            _ if let Some(start) = carried(1 - cheaper) => (Form::BrIfWithValue(start), 1 - cheaper),
            [false, false] if is_follow == [false; 2] => (Form::BrIf, cheaper),
            [false, false] => (Form::BrIf, usize::from(is_follow[0])),
            [true, false] if is_follow[1] && owns_follow => (Form::If, 0),
            [false, true] if is_follow[0] && owns_follow => (Form::If, 1),
            [true, false] => (Form::BrIf, 1),
            [false, true] => (Form::BrIf, 0),
            [true, true] => match (reaches_follow, targets.map(|target| self.continues_loop(target))) {
                ([true, true], _) => (Form::IfElse, cheaper),
                ([false, true], _) | ([false, false], [true, false]) => (Form::IfThenRest, 0),
                ([true, false], _) | ([false, false], [false, true]) => (Form::IfThenRest, 1),
                _ => (Form::IfThenRest, cheaper),
            },
        }
    }

    fn branch(&mut self, mut code: Vec<Instr>, targets: [Block; 2], side: usize, form: Form, follow: Follow) {
        if side == 1 {
            Negation::of(&code).apply(&mut code);
        }
        let (taken, other) = (targets[side], targets[1 - side]);
        if let Form::BrIfWithValue(start) = form {
            code.insert(start, self.nodes[taken].code[0]);
        }
        self.code(code);
        match form {
            Form::BrIf => {
                let label = self.label(taken);
                self.steps.push(Step::BrIf(label));
                self.jump(other, follow);
            }
            Form::BrIfWithValue(_) => {
                let label = self.label(self.nodes[taken].targets[0]);
                self.steps.extend([Step::BrIf(label), Step::Code(Instr::Drop)]);
                self.jump(other, follow);
            }
            Form::If => {
                self.begin_if(follow);
                self.tasks.push(Task::Node(taken, follow));
            }
            Form::IfElse => {
                self.begin_if(follow);
                self.tasks.extend([
                    Task::Node(other, follow),
                    Task::Else(self.input(follow)),
                    Task::Node(taken, follow),
                ]);
            }
            Form::IfThenRest => {
                self.tasks.push(Task::Node(other, follow));
                self.begin_if(None);
                self.tasks.push(Task::Node(taken, None));
            }
        }
    }

    /// If all that `arm` does is to pass on a value that `br_if` can carry, where in `code` to push it.
    fn carried_value(&self, code: &[Instr], arm: Block) -> Option<usize> {
        let Node { code: pushes, transfer: Transfer::Jump, .. } = &self.nodes[arm] else { return None };
        let condition = last_operand(code)?;
        match pushes[..] {
            [Instr::Const(_)] => Some(condition.start),
            [Instr::Get(local)] => {
                let writes = |instr: &Instr| *instr == Instr::Set(local) || *instr == Instr::Tee(local);
                (!code[condition.clone()].iter().any(writes)).then_some(condition.start)
            }
            _ => None,
        }
    }

    /// Whether an edge leads to `target` from a node that `root` dominates.
    fn reaches(&self, root: Block, target: Block) -> bool {
        let preds = &self.places[target].preds;
        let first = preds.partition_point(|&pred| self.places[pred].preorder < self.places[root].preorder);
        preds.get(first).is_some_and(|&pred| self.dominators.dominates(root, pred))
    }

    fn continues_loop(&self, arm: Block) -> bool {
        matches!(self.open.last(), Some(&Open::Loop { header, .. }) if self.reaches(arm, header))
    }

    fn begin_if(&mut self, follow: Follow) {
        let result = self.input(follow);
        let scope = self.add_scope(Kind::If, result);
        // `return` is shorter than a branch.
        let labelled = follow.filter(|&follow| self.places[follow].label != Some(Scope::BODY));
        let outer = labelled.and_then(|follow| self.places[follow].label.replace(scope));
        self.tasks.push(Task::EndIf(scope, labelled, outer));
        self.open.push(Open::If);
        self.steps.push(Step::Begin(scope, Kind::If, result));
    }

    /// Ends the loops that are complete, before code that expects `result` on the stack.
    fn close_loops(&mut self, result: Option<Type>) {
        while let Some(&Open::Loop { header, scope }) = self.open.last()
            && self.places[header].back_edges == 0
        {
            self.open.pop();
            self.scopes[scope].result = result;
            self.steps.push(Step::End(scope));
        }
    }

    /// The scope for a branch to `target` to name. It counts the branch.
    fn label(&mut self, target: Block) -> Scope {
        let scope = self.places[target]
            .label
            .unwrap_or_else(|| self.add_scope(Kind::Block, self.nodes[target].input));
        self.places[target].label = Some(scope);
        self.scopes[scope].branches += 1;
        if self.scopes[scope].kind == Kind::Loop {
            self.places[target].back_edges -= 1;
        }
        scope
    }

    fn input(&self, follow: Follow) -> Option<Type> {
        self.nodes[follow?].input
    }

    fn add_scope(&mut self, kind: Kind, result: Option<Type>) -> Scope {
        self.scopes.push(ScopeData { kind, result, branches: 0 })
    }

    fn code(&mut self, code: Vec<Instr>) {
        self.steps.extend(code.into_iter().map(Step::Code));
    }
}

/// Begins each block at the last boundary that is before all its branches and at its own depth.
fn begin_blocks(steps: Vec<Step>, mut scopes: PrimaryMap<Scope, ScopeData>) -> Vec<Step> {
    let (mut reversed, mut open) = (Vec::with_capacity(steps.len()), vec![]);
    for mut step in steps.into_iter().rev() {
        match &mut step {
            Step::End(scope) => open.push(*scope),
            Step::Begin(scope, _, result) => {
                *result = scopes[*scope].result;
                open.pop();
            }
            Step::Br(scope) | Step::BrIf(scope) => scopes[*scope].branches -= 1,
            Step::BrTable(table) | Step::Try(_, _, table) => {
                table.iter().for_each(|&scope| scopes[scope].branches -= 1)
            }
            Step::Boundary => {
                let is_complete =
                    |scope: &mut Scope| scopes[*scope].kind == Kind::Block && scopes[*scope].branches == 0;
                while let Some(scope) = open.pop_if(is_complete) {
                    reversed.push(Step::Begin(scope, Kind::Block, scopes[scope].result));
                }
                continue;
            }
            Step::Code(_) | Step::Else | Step::Unreachable => {}
        }
        reversed.push(step);
    }
    reversed.reverse();
    reversed
}
