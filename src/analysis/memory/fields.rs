//! The fields of structs and the elements of arrays, as locations.
//!
//! Two accesses can touch the same place only if they have the same [`FieldId`]. That is the field as the topmost
//! type to declare it has it, since a store through a subtype changes a load through its supertype. An object is
//! *private* if its function makes it and does nothing with it but access it. Then no other reference can be to it.

use cranelift_entity::{EntityRef, EntitySet};

use crate::analysis::references::uncast;
use crate::ir::{Block, FieldId, Function, Gc, Member, Module, Op, Value};

/// A field of one struct, or an element of one array.
#[derive(Clone, Copy, Debug)]
pub struct FieldPlace {
    pub object: Value,
    pub index: Option<Value>,
    /// Whichever of the two is defined later. A constant is defined nowhere.
    pub base: Value,
    pub id: FieldId,
    pub member: Member,
}

impl FieldPlace {
    /// What `inst` accesses, if that is one such place and can change.
    pub fn of(module: &Module, function: &Function, inst: Value) -> Option<FieldPlace> {
        let args = function.args(inst);
        let (member, index) = match function.op(inst) {
            Op::Gc(Gc::StructGet(member) | Gc::StructSet(member)) => (member, None),
            Op::Gc(Gc::ArrayGet(member) | Gc::ArraySet(member)) => (member, Some(args[1])),
            _ => return None,
        };
        if member.mutable { Some(FieldPlace::new(module, function, member, args[0], index)) } else { None }
    }

    pub fn new(
        module: &Module,
        function: &Function,
        member: Member,
        object: Value,
        index: Option<Value>,
    ) -> FieldPlace {
        let object = uncast(function, object);
        let base = match index {
            Some(index) if function.constant(index).is_none() => index.max(object),
            _ => object,
        };
        FieldPlace { object, index, base, id: member.field_id(&module.types), member }
    }

    pub fn is_same(&self, other: &FieldPlace) -> bool {
        (self.object, self.index, self.id) == (other.object, other.index, other.id)
    }

    /// The value that the place starts with, if its object is made in this function and that says.
    pub fn initial_value(&self, module: &Module, function: &Function) -> Option<Value> {
        if !function.allocates(module, self.object, self.member.ty) {
            return None;
        }
        let values = function.args(self.object);
        let index = self.index.map(|index| function.int(index).and_then(|index| usize::try_from(index).ok()));
        match (function.op(self.object), index) {
            (Op::Gc(Gc::StructNew(_)), None) => values.get(usize::from(self.member.index)).copied(),
            (Op::Gc(Gc::ArrayNewFixed(_)), Some(Some(index))) => values.get(index).copied(),
            (Op::Gc(Gc::ArrayNew(_)), Some(Some(index))) => {
                let is_in_bounds = function.int(values[1]).is_some_and(|len| len > index as i64);
                if is_in_bounds { Some(values[0]) } else { None }
            }
            _ => None,
        }
    }
}

pub struct PrivateObjects(EntitySet<Value>);

impl PrivateObjects {
    pub fn of(function: &Function) -> PrivateObjects {
        let mut private = EntitySet::new();
        if !function.inventory().iter().any(|&op| is_allocation(op)) {
            return PrivateObjects(private);
        }
        let mut other_uses = function.use_counts();
        for inst in function.instructions() {
            if let Op::Gc(Gc::StructGet(_) | Gc::StructSet(_) | Gc::ArrayGet(_) | Gc::ArraySet(_)) =
                function.op(inst)
            {
                other_uses[function.args(inst)[0].index()] -= 1;
            }
        }
        let allocations = function.instructions().filter(|&inst| is_allocation(function.op(inst)));
        private.extend(allocations.filter(|inst| other_uses[inst.index()] == 0));
        PrivateObjects(private)
    }

    pub fn contains(&self, object: Value) -> bool {
        self.0.contains(object)
    }

    /// Whether the field `id` of `object`, or its element at `index` if there is one, may be `place`.
    pub fn may_be(
        &self,
        function: &Function,
        place: &FieldPlace,
        id: FieldId,
        object: Value,
        index: Option<Value>,
    ) -> bool {
        let constant = |index: Option<Value>| function.int(index?);
        if let (Some(ours), Some(theirs)) = (constant(place.index), constant(index))
            && ours != theirs
        {
            return false;
        }
        let object = uncast(function, object);
        id == place.id && (object == place.object || !self.are_distinct(function, object, place.object))
    }

    fn are_distinct(&self, function: &Function, a: Value, b: Value) -> bool {
        // A parameter of a loop's header would not do: it may be the object of the trip before, which a search that
        // goes round the loop still takes for the present one.
        let is_older = |old: Value| {
            is_allocation(function.op(old)) || function.params(Block::ENTRY).binary_search(&old).is_ok()
        };
        let is_newer = |new: Value, old: Value| is_allocation(function.op(new)) && is_older(old);
        let are_constants = matches!([a, b].map(|it| function.op(it)), [Op::Gc(Gc::Object(x)), Op::Gc(Gc::Object(y))] if x != y);
        self.contains(a) || self.contains(b) || is_newer(a, b) || is_newer(b, a) || are_constants
    }
}

pub fn is_allocation(op: Op) -> bool {
    matches!(op, Op::Gc(gc) if gc.allocated().is_some())
}
