//! Adding code to a function, a few instructions or an exit at a time.

use smallvec::SmallVec;

use super::{
    Block, Const, Edge, Exit, Family, Function, List, Op, Prim, Shape, Signature, Type, Value, Weight,
};

impl Function {
    pub fn add_int(&mut self, ty: Type, value: i64) -> Value {
        self.add_const(Const::int(ty, value))
    }

    pub fn add_edge(&mut self, target: Block, args: &[Value]) -> Edge {
        Edge::new(target, self.add_list(args.iter().copied()))
    }

    pub fn append_prim(&mut self, block: Block, prim: Prim, args: &[Value]) -> Value {
        self.append(block, Op::Prim(prim), args, Some(prim.result().ty()))
    }

    /// Appends the member of `family` for the integers `a` and `b`.
    pub fn append_binary(&mut self, block: Block, family: Family, a: Value, b: Value) -> Value {
        self.append_prim(block, Prim::on_integers(family, self.ty(a)), &[a, b])
    }

    /// Appends the member of `family` for the integer `a` and a constant.
    pub fn append_with_constant(&mut self, block: Block, family: Family, a: Value, constant: i64) -> Value {
        let constant = self.add_int(self.ty(a), constant);
        self.append_binary(block, family, a, constant)
    }

    /// Appends a call, and returns its results.
    pub fn append_call(&mut self, block: Block, op: Op, args: &[Value], signature: &Signature) -> Vec<Value> {
        let call = self.append(block, op, args, signature.sole_result());
        if signature.results.len() == 1 {
            return vec![call];
        }
        let results = signature.results.iter().zip(0..);
        results.map(|(&ty, position)| self.append(block, Op::Result(position), &[call], Some(ty))).collect()
    }

    /// Ends `block` with a jump.
    pub fn jump(&mut self, block: Block, target: Block, args: &[Value]) {
        let edge = self.add_edge(target, args);
        self.set_exit(block, Exit::Jump, &[], &[edge]);
    }

    /// Ends `block` with a branch to two new blocks, and returns them.
    pub fn branch(&mut self, block: Block, condition: Value) -> [Block; 2] {
        let targets = [(); 2].map(|()| self.add_block(&[]));
        let edges = targets.map(|target| Edge::new(target, List::default()));
        self.set_exit(block, Exit::Branch, &[condition], &edges);
        targets
    }

    /// Ends `block` with a branch that takes `edge` if the truth of `condition` is `taken_if`. Otherwise it
    /// goes on to a new block, which is returned.
    pub fn side_exit(&mut self, block: Block, condition: Value, taken_if: bool, edge: Edge) -> Block {
        let next = Edge::new(self.add_block(&[]), List::default());
        self.set_exit(block, Exit::Branch, &[condition], &if taken_if { [edge, next] } else { [next, edge] });
        next.target
    }

    /// Gives the two edges of the branch that ends `block` their weights.
    pub fn weigh_branch(&mut self, block: Block, if_true: Option<Weight>, if_false: Option<Weight>) {
        self.blocks[block].edges[0].weight = if_true;
        self.blocks[block].edges[1].weight = if_false;
    }

    /// Makes `block` jump along the edge at `position`, and drops its other edges.
    pub fn take_edge(&mut self, block: Block, position: usize) {
        let data = &mut self.blocks[block];
        data.exit = Exit::Jump;
        data.operands = List::default();
        data.edges = SmallVec::from_slice(&[data.edges[position]]);
    }
}

impl Prim {
    /// The member of `family` whose operands are integers of type `ty`.
    pub fn on_integers(family: Family, ty: Type) -> Prim {
        let shape = if ty == Type::I32 { Shape::I32 } else { Shape::I64 };
        Prim::find(family, shape).expect("integers have this operator")
    }
}
