//! Structured control flow from a reducible graph, after Ramsey, *Beyond Relooper*.
//!
//! `places` says which nodes are inline. Each of the others comes at the end of a `block` or an `if`, which
//! branches to it name. A loop ends as soon after its last back edge as nesting allows, and a block begins as
//! late as it can.
//!
//! Engines lay machine code out with the side of a branch that is not taken next, whether that is the code
//! after a `br_if` or the `else` of an `if`. So unless the aim is size, every branch is a `br_if` to its
//! later side, and the machine code keeps the graph's order:
//!
//! ```text
//! the graph              for speed                   for size
//! a: branch b, c         block                       a; if
//! b: jump d                block                       b
//! c: jump d                  a; eqz; br_if 0         else
//! d:                         b; br 1                   c
//!                          end; c                    end; d
//!                        end; d
//! ```
//!
//! A first walk writes everything but the beginnings of blocks, and a backward one adds those. Linear.

mod handlers;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::catches::Catches;
use super::graph::{Graph, Node, Transfer};
use super::places::Places;
use super::steps::{Kind, Scope, ScopeData, Scopes, Step, begin_blocks, remove_blocks_around_tries};
use super::{after_try, guards};
use crate::encode::context::Context;
use crate::encode::prepare::call_suffixes::Unwind;
use crate::encode::stack::instr::{Instr, Local, Negation, last_operand};
use crate::ir::{Block, Type};
use handlers::Arm;

pub struct Structured {
    /// The body without its final `end`.
    pub steps: Vec<Step>,
    pub scopes: Scopes,
    pub locals: PrimaryMap<Local, Type>,
}

/// `graph` must be tidy.
pub fn structure(context: &Context, graph: Graph, catches: &Catches, result_count: usize) -> Structured {
    let Context { for_size, legacy_exceptions: legacy, .. } = *context;
    let has_handlers = graph.nodes.values().any(Node::is_pad);
    let cfg = if legacy && has_handlers { after_try::cfg(&graph) } else { graph.cfg() };
    let mut writer = Writer {
        for_size,
        legacy,
        catches,
        places: Places::new(&graph, &cfg, for_size),
        nodes: graph.nodes,
        labels: SecondaryMap::new(),
        written_back_edges: SecondaryMap::new(),
        scopes: PrimaryMap::new(),
        tasks: vec![],
        open: vec![],
        steps: vec![],
    };
    writer.body(result_count);

    let (mut scopes, mut locals) = (writer.scopes, graph.locals);
    let mut steps = begin_blocks(writer.steps, &mut scopes);
    if has_handlers {
        remove_blocks_around_tries(&mut steps);
        steps = guards::add(steps, &scopes, &mut locals);
    }
    Structured { steps, scopes, locals }
}

/// The node that control reaches by running off the end of the present code, if any may.
type Follow = Option<Block>;

/// What is left to write. A stack of these stands in for recursion.
enum Task {
    Node(Block, Follow),
    Else {
        result: Option<Type>,
    },
    Arm(Arm),
    /// Ends an `if` or a `try`. If it has served as the label of a node, that node gets its `outer_label` back.
    EndArms {
        scope: Scope,
        labelled: Option<Block>,
        outer_label: Option<Scope>,
    },
}

/// The targets of a branch, as they are to be written.
#[derive(Clone, Copy)]
struct Sides {
    /// Where control goes if the condition, as it is written, holds.
    taken: Block,
    other: Block,
    /// Whether that condition is the opposite of the node's own.
    is_negated: bool,
}

impl Sides {
    fn flipped(self) -> Sides {
        Sides { taken: self.other, other: self.taken, is_negated: !self.is_negated }
    }

    /// The orientation in which `taken` passes `test` and `other` does not, if there is one.
    fn taking_only(self, test: impl Fn(Block) -> bool) -> Option<Sides> {
        match (test(self.taken), test(self.other)) {
            (true, false) => Some(self),
            (false, true) => Some(self.flipped()),
            _ => None,
        }
    }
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
    Loop {
        header: Block,
        scope: Scope,
    },
    /// Those of an `if`, or the clauses of a `try`.
    Arms,
}

struct Writer<'a> {
    for_size: bool,
    /// Whether a pad is written as a `try`.
    legacy: bool,
    catches: &'a Catches,
    places: Places,
    /// A node is emptied as it is written.
    nodes: PrimaryMap<Block, Node>,
    /// The scope that a branch to each node names: one that ends before it, or once it has begun, its loop.
    labels: SecondaryMap<Block, Option<Scope>>,
    written_back_edges: SecondaryMap<Block, usize>,
    scopes: Scopes,
    tasks: Vec<Task>,
    open: Vec<Open>,
    steps: Vec<Step>,
}

impl Writer<'_> {
    fn body(&mut self, result_count: usize) {
        let exit = self.places.exit;
        let body = self.add_scope(Kind::Block, self.input(exit));
        if let Some(exit) = exit {
            self.labels[exit] = Some(body);
        }
        // A scope with several results would need a type of its own, so those are returned explicitly.
        let follow = if result_count <= 1 { exit } else { None };
        self.tasks.push(Task::Node(Block::ENTRY, follow));
        while let Some(task) = self.tasks.pop() {
            self.perform(task);
        }
        self.close_loops(self.input(follow));
        match self.steps.last() {
            Some(Step::Br(Scope::BODY)) => {
                self.steps.pop();
            }
            // Control never gets here, but validation cannot tell.
            Some(Step::End(_)) if result_count > 0 && follow.is_none() => self.steps.push(Step::Unreachable),
            _ => {}
        }
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::Node(block, follow) => self.node(block, follow),
            Task::Arm(arm) => self.arm(arm),
            Task::Else { result } => {
                self.close_loops(result);
                self.steps.push(Step::Else);
            }
            Task::EndArms { scope, labelled, outer_label } => {
                self.close_loops(self.scopes[scope].result);
                self.open.pop();
                self.steps.push(Step::End(scope));
                if let Some(block) = labelled {
                    self.labels[block] = outer_label;
                }
            }
        }
    }

    fn node(&mut self, block: Block, mut follow: Follow) {
        if !self.nodes[block].is_pad() {
            self.begin_node(block);
        }
        for &follower in self.places[block].followers.iter().rev() {
            self.tasks.push(Task::Node(follower, follow));
            follow = self.follow_before(follower, follow);
        }

        let node = std::mem::take(&mut self.nodes[block]);
        match node.transfer {
            Transfer::Jump => {
                self.node_code(&node, self.nodes[node.targets[0]].input);
                self.jump(node.targets[0], follow);
            }
            Transfer::Branch(_) => {
                let sides = Sides { taken: node.targets[0], other: node.targets[1], is_negated: false };
                let (form, sides) = if self.for_size {
                    self.shortest_form(block, &node, sides, follow)
                } else {
                    (Form::BrIf, taking_later(block, sides))
                };
                self.branch(node, form, sides, follow);
            }
            Transfer::BranchOn(test) => {
                self.node_code(&node, Some(test.operand));
                let label = self.label(node.targets[0]);
                self.steps.push(Step::BrOn(label, test));
                self.jump(node.targets[1], follow);
            }
            Transfer::Switch => {
                self.node_code(&node, Some(Type::I32));
                let labels = self.labels_of(&node.targets);
                self.steps.push(Step::BrTable(labels));
            }
            Transfer::Catch(pad) => self.pad(block, pad, &node, follow),
            Transfer::Return | Transfer::Unreachable => {
                self.node_code(&node, None);
                self.steps.push(Step::Unreachable);
            }
        }
    }

    /// Ends the scope that forward branches to `block` have named, and begins its loop if it heads one.
    fn begin_node(&mut self, block: Block) {
        let input = self.nodes[block].input;
        self.close_loops(input);
        if let Some(scope) = self.labels[block] {
            self.steps.push(Step::End(scope));
        }
        if input.is_none() {
            self.steps.push(Step::Boundary);
        }
        if self.places[block].back_edges > 0 {
            let scope = self.add_scope(Kind::Loop, None);
            self.labels[block] = Some(scope);
            self.open.push(Open::Loop { header: block, scope });
            self.steps.extend([Step::Begin(scope, Kind::Loop, None), Step::Boundary]);
        }
    }

    /// Whether `target` is to be written where the edge to it is. An inline header is not, for its back
    /// edges.
    fn goes_here(&self, target: Block) -> bool {
        self.places[target].is_inline && self.labels[target].is_none()
    }

    fn jump(&mut self, target: Block, follow: Follow) {
        if self.goes_here(target) {
            self.tasks.push(Task::Node(target, follow));
        } else if Some(target) != follow {
            let label = self.label(target);
            self.steps.push(Step::Br(label));
        }
    }

    /// The shortest way to write the branch that ends `node`, which is `block`.
    fn shortest_form(&self, block: Block, node: &Node, sides: Sides, follow: Follow) -> (Form, Sides) {
        let cheaper = cheaper_sides(&node.code, sides);
        // If `follow` is one of this node's followers, an `if` spares the `block` that would end there.
        let owns_follow = !self.places[block].followers.is_empty();
        let is_follow = |target| Some(target) == follow;

        for sides in [cheaper, cheaper.flipped()] {
            let spares_block = owns_follow && self.nodes[sides.taken].jump_target() == follow;
            if self.goes_here(sides.taken)
                && !spares_block
                && let Some(start) = self.carried_value(node, sides.taken)
            {
                return (Form::BrIfWithValue(start), sides);
            }
        }
        if let Some(sides) = sides.taking_only(|target| self.goes_here(target)) {
            if owns_follow && is_follow(sides.other) {
                return (Form::If, sides);
            }
            return (Form::BrIf, sides.flipped());
        }
        if !self.goes_here(sides.taken) {
            return (Form::BrIf, sides.taking_only(|target| !is_follow(target)).unwrap_or(cheaper));
        }
        self.form_with_two_arms(cheaper, follow)
    }

    /// The shortest form for a branch whose sides are both inline.
    fn form_with_two_arms(&self, cheaper: Sides, follow: Follow) -> (Form, Sides) {
        let reaches_follow = |arm| follow.is_some_and(|follow| self.places.reaches(arm, follow));
        if reaches_follow(cheaper.taken) && reaches_follow(cheaper.other) {
            return (Form::IfElse, cheaper);
        }
        if let Some(sides) = cheaper.taking_only(|arm| !reaches_follow(arm)) {
            return (Form::IfThenRest, sides);
        }
        // With the back edge inside the `if`, the loop can end before the other arm.
        (Form::IfThenRest, cheaper.taking_only(|arm| self.continues_loop(arm)).unwrap_or(cheaper))
    }

    fn branch(&mut self, mut node: Node, form: Form, sides: Sides, follow: Follow) {
        let Sides { taken, other, is_negated } = sides;
        if is_negated {
            Negation::of(&node.code).apply(&mut node.code);
        }
        if let Form::BrIfWithValue(start) = form {
            node.code.insert(start, self.nodes[taken].code[0]);
        }
        self.node_code(&node, Some(Type::I32));
        if let Transfer::Branch(Some(is_likely)) = node.transfer {
            self.steps.push(Step::Hint(is_likely != is_negated));
        }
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
                self.tasks.push(Task::Node(other, follow));
                self.tasks.push(Task::Else { result: self.input(follow) });
                self.tasks.push(Task::Node(taken, follow));
            }
            Form::IfThenRest => {
                self.tasks.push(Task::Node(other, follow));
                self.begin_if(None);
                self.tasks.push(Task::Node(taken, None));
            }
        }
    }

    /// If all that `arm` does is to pass on a value that `br_if` can carry, where in `node` to push it.
    fn carried_value(&self, node: &Node, arm: Block) -> Option<usize> {
        let Node { code: pushes, transfer: Transfer::Jump, .. } = &self.nodes[arm] else { return None };
        let code = &node.code;
        let condition = last_operand(code)?;
        // A guard could not leave both values.
        if node.unwind != Unwind::Never && code[condition.clone()].iter().any(Instr::may_throw) {
            return None;
        }
        match pushes[..] {
            [Instr::Const(_)] => Some(condition.start),
            // The value is then read before the condition is computed, which must not change it.
            [Instr::Get(local)] if !code[condition.clone()].iter().any(|instr| instr.writes(local)) => {
                Some(condition.start)
            }
            _ => None,
        }
    }

    fn continues_loop(&self, arm: Block) -> bool {
        matches!(self.open.last(), Some(&Open::Loop { header, .. }) if self.places.reaches(arm, header))
    }

    /// Begins an `if`, which becomes the label of `follow`.
    fn begin_if(&mut self, follow: Follow) {
        let result = self.input(follow);
        let scope = self.add_scope(Kind::If, result);
        // The exit keeps its label, since `return` is shorter than a branch.
        let labelled = if follow == self.places.exit { None } else { follow };
        let mut outer_label = None;
        if let Some(block) = labelled {
            outer_label = self.labels[block].replace(scope);
        }
        self.tasks.push(Task::EndArms { scope, labelled, outer_label });
        self.open.push(Open::Arms);
        self.steps.push(Step::Begin(scope, Kind::If, result));
    }

    /// Ends the loops that are complete, before code that expects `result` on the stack.
    fn close_loops(&mut self, result: Option<Type>) {
        while let Some(&Open::Loop { header, scope }) = self.open.last()
            && self.written_back_edges[header] == self.places[header].back_edges
        {
            self.open.pop();
            self.scopes[scope].result = result;
            self.steps.push(Step::End(scope));
        }
    }

    /// The scope for a branch to `target` to name. It counts the branch.
    fn label(&mut self, target: Block) -> Scope {
        let scope =
            self.labels[target].unwrap_or_else(|| self.add_scope(Kind::Block, self.nodes[target].input));
        self.labels[target] = Some(scope);
        self.scopes[scope].branches += 1;
        if self.scopes[scope].kind == Kind::Loop {
            self.written_back_edges[target] += 1;
        }
        scope
    }

    fn labels_of(&mut self, targets: &[Block]) -> Box<[Scope]> {
        targets.iter().map(|&target| self.label(target)).collect()
    }

    fn input(&self, follow: Follow) -> Option<Type> {
        self.nodes[follow?].input
    }

    fn add_scope(&mut self, kind: Kind, result: Option<Type>) -> Scope {
        self.scopes.push(ScopeData { kind, result, branches: 0, uncaught: Unwind::Never, next_landing: None })
    }

    fn code(&mut self, code: &[Instr]) {
        self.steps.extend(code.iter().copied().map(Step::Code));
    }
}

/// The orientation that takes the later side of a branch from `block`. A back edge is the latest of all.
fn taking_later(block: Block, sides: Sides) -> Sides {
    if let Some(back) = sides.taking_only(|target| target <= block) {
        return back;
    }
    if sides.other > sides.taken { sides.flipped() } else { sides }
}

/// The orientation with the shorter condition, or else the one that takes the earlier side.
fn cheaper_sides(code: &[Instr], sides: Sides) -> Sides {
    match Negation::of(code) {
        Negation::Remove(_) => sides.flipped(),
        Negation::Replace(..) if sides.other < sides.taken => sides.flipped(),
        Negation::Replace(..) | Negation::Append => sides,
    }
}
