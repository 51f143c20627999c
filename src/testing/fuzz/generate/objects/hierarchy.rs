//! Making up types: recursion groups, subtypes of every kind, and classes with tables of methods.

use cranelift_entity::EntityRef;

use super::types::{Definition, Field, Habit, Heap, Kind, Null, Signature, Slot, TypeId, Types, ValueType};
use crate::ir::Type;
use crate::testing::fuzz::generate::random::Random;

const NUMBERS: [Type; 8] =
    [Type::I32, Type::I32, Type::I32, Type::I32, Type::I64, Type::F32, Type::F64, Type::V128];

/// The `least_len` of the arrays that have one, so that small indices need no guard.
pub const SAFE_LEN: u32 = 4;

impl Types {
    /// Adds `count` types, and at times some classes.
    pub fn add(&mut self, random: &mut Random, count: u32) {
        let end = self.definitions.len() + count as usize;
        while self.definitions.len() < end {
            let start = self.definitions.len();
            let group = start..end.min(start + random.pick(&[1, 1, 1, 2, 3, 12]));
            // All of a group are outlined first, so that each can refer to the others.
            for _ in group.clone() {
                let outline = self.outline(random);
                self.definitions.push(outline);
            }
            for index in group.clone() {
                self.complete(random, TypeId::new(index));
            }
            self.groups.push(group);
        }
        if random.percent(40) {
            self.add_classes(random);
        }
    }

    /// A definition with only its kind and its place in the hierarchy.
    fn outline(&self, random: &mut Random) -> Definition {
        let kind = match self.definitions.len() {
            0 => Kind::Struct,
            1 => Kind::Array,
            _ => random.weighted([(5, Kind::Struct), (3, Kind::Array), (2, Kind::Func)].into_iter()),
        };
        let mut open = self.of_kind(kind);
        open.retain(|&id| !self[id].is_final);
        let parent = match random.within(0..=3) {
            0 => None,
            1 => open.last().copied(),
            _ => random.any(open),
        };
        Definition { is_final: random.percent(20), ..blank(kind, parent) }
    }

    fn complete(&mut self, random: &mut Random, id: TypeId) {
        let Definition { kind, parent, is_final, .. } = self[id];
        let mut definition = match parent {
            Some(parent) => self.inherit(random, parent, id),
            None => blank(kind, None),
        };
        definition.is_final = is_final;
        match kind {
            Kind::Struct => {
                // A wide struct has more fields than a word has bits.
                let added = if random.percent(2) { 70 } else { random.pick(&[0, 0, 1, 1, 2, 3, 4]) };
                for _ in 0..added {
                    definition.fields.push(self.new_field(random, id));
                }
            }
            Kind::Array if parent.is_none() => {
                definition.fields.push(self.new_field(random, id));
                definition.least_len = random.pick(&[0, SAFE_LEN]);
            }
            Kind::Func if parent.is_none() => {
                definition.signature = self.new_signature(random, |random| self.any_type(random).into());
            }
            Kind::Array | Kind::Func => {}
        }
        self.definitions[id] = definition;
    }

    /// The definition of `id` as a subtype of `parent` that adds nothing, but narrows what it may.
    fn inherit(&self, random: &mut Random, parent: TypeId, id: TypeId) -> Definition {
        let mut definition = Definition { parent: Some(parent), ..self[parent].clone() };
        for field in definition.fields.iter_mut().filter(|field| !field.is_mutable) {
            let narrowed = self.narrow(random, field.ty);
            if self.can_be_field_of(narrowed, id) {
                field.ty = narrowed;
            }
        }
        for param in &mut definition.signature.params {
            *param = self.widen(random, param.declared).into();
        }
        for result in &mut definition.signature.results {
            *result = self.narrow(random, result.declared).into();
        }
        definition
    }

    fn new_field(&self, random: &mut Random, origin: TypeId) -> Field {
        let mut ty = self.any_type(random);
        if let ValueType::Ref(heap, _) = ty
            && !self.can_be_field_of(ty, origin)
        {
            ty = ValueType::Ref(heap, Null::Possible);
        }
        let can_pack = ty == ValueType::Number(Type::I32);
        let packed_bits = if can_pack { random.pick(&[None, Some(8), Some(16)]) } else { None };
        let habits = [(6, Habit::Varies), (1, Habit::Constant), (1, Habit::ConstantPerType)];
        Field {
            ty,
            packed_bits,
            is_mutable: random.percent(70),
            habit: random.weighted(habits.into_iter()),
            origin,
        }
    }

    /// Whether a value of type `ty` can be made without one of `id`, or of a later type.
    fn can_be_field_of(&self, ty: ValueType, id: TypeId) -> bool {
        match ty {
            ValueType::Number(_) | ValueType::Ref(_, Null::Possible) => true,
            ValueType::Ref(Heap::Any | Heap::Eq | Heap::I31 | Heap::Extern, _) => true,
            ValueType::Ref(heap, _) => self
                .defined_below(heap)
                .first()
                .is_some_and(|&first| first < id || self[first].kind == Kind::Func),
        }
    }

    /// Some signatures have more parameters than there are registers.
    pub fn new_signature(&self, random: &mut Random, slot: impl Fn(&mut Random) -> Slot) -> Signature {
        let param_count = if random.percent(8) { random.within(10..=16) } else { random.within(0..=4) };
        let result_count = random.pick(&[0, 1, 1, 1, 1, 2]);
        let params = (0..param_count).map(|_| slot(random)).collect();
        Signature { params, results: (0..result_count).map(|_| slot(random)).collect() }
    }

    /// Adds a method, and classes whose first field is a table of such methods.
    fn add_classes(&mut self, random: &mut Random) {
        let start = self.definitions.len();
        let mut signature = self.new_signature(random, |random| self.any_type(random).into());
        let method = self.definitions.push(blank(Kind::Func, None));
        let table = self.definitions.push(blank(Kind::Struct, None));
        let root = self.definitions.push(blank(Kind::Struct, None));

        signature.params.insert(0, ValueType::Ref(Heap::Defined(root), Null::Avoided).into());
        self.definitions[method].signature = signature;
        let link = |origin, target, habit| {
            let ty = ValueType::Ref(Heap::Defined(target), Null::Excluded);
            Field { ty, packed_bits: None, is_mutable: false, habit, origin }
        };
        self.definitions[table].fields = vec![link(table, method, Habit::Varies); 2];
        self.definitions[root].fields = vec![link(root, table, Habit::ConstantPerType)];
        for _ in 0..random.within(1..=3) {
            let parent = random.any(self.defined_below(Heap::Defined(root)));
            let class = self.definitions.push(blank(Kind::Struct, parent));
            self.complete(random, class);
        }
        self.groups.push(start..self.definitions.len());
    }

    pub fn any_type(&self, random: &mut Random) -> ValueType {
        if random.percent(40) { ValueType::Number(random.pick(&NUMBERS)) } else { self.any_reference(random) }
    }

    pub fn any_reference(&self, random: &mut Random) -> ValueType {
        use Heap::*;
        let heap = match random.any(self.definitions.keys()) {
            Some(id) if random.percent(65) => Defined(id),
            _ => random
                .pick(&[Any, Any, Any, Any, Eq, Eq, I31, Struct, Array, None, Func, Extern, Extern, Exn]),
        };
        let null = random.pick(&[Null::Excluded, Null::Avoided, Null::Possible, Null::Possible]);
        self.inhabited(heap, null)
    }

    /// The reference type, with null allowed if it would otherwise be hard to make a value of it.
    fn inhabited(&self, heap: Heap, null: Null) -> ValueType {
        let needs_null = match heap {
            Heap::None | Heap::Exn => true,
            Heap::Struct | Heap::Array | Heap::Func => self.defined_below(heap).is_empty(),
            _ => false,
        };
        ValueType::Ref(heap, if needs_null { Null::Possible } else { null })
    }

    /// A slot for values of type `holds`.
    pub fn slot(&self, random: &mut Random, holds: ValueType) -> Slot {
        Slot { holds, declared: if random.percent(35) { self.widen(random, holds) } else { holds } }
    }

    /// `ty`, or a supertype.
    pub fn widen(&self, random: &mut Random, ty: ValueType) -> ValueType {
        let ValueType::Ref(heap, null) = ty else { return ty };
        let looser = random.pick(&[Null::Excluded, Null::Avoided, Null::Possible]);
        ValueType::Ref(random.pick(&self.ancestors(heap)), null.max(looser))
    }

    /// `ty`, or a subtype.
    pub fn narrow(&self, random: &mut Random, ty: ValueType) -> ValueType {
        let ValueType::Ref(heap, null) = ty else { return ty };
        let mut below = vec![heap, Heap::Eq, Heap::I31, Heap::Struct, Heap::Array];
        below.retain(|&other| self.is_below(other, heap));
        below.extend(self.defined_below(heap).into_iter().map(Heap::Defined));
        let stricter = random.pick(&[Null::Excluded, Null::Avoided, Null::Possible]);
        let narrowed = self.inhabited(random.pick(&below), null.min(stricter));
        if self.fits(narrowed, ty) { narrowed } else { ty }
    }
}

fn blank(kind: Kind, parent: Option<TypeId>) -> Definition {
    Definition {
        kind,
        parent,
        is_final: false,
        fields: vec![],
        signature: Signature::default(),
        least_len: 0,
    }
}
