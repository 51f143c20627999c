//! Stores, and the patterns around them that alias analysis and a collector's barrier must get right.

use super::arrays::nullable;
use super::body::{Body, DEPTH};
use super::hierarchy::SAFE_LEN;
use super::module::{Global, TABLE_LEN, Table};
use super::types::{ANYREF, Field, Heap, Kind, TypeId, ValueType};

impl Body<'_, '_> {
    pub fn store_field(&mut self) -> Option<String> {
        let mutable = self.types.fields(Kind::Struct, |field| field.is_mutable);
        let (id, position) = self.random().any(mutable)?;
        let (object, value) = (self.object(id, DEPTH), self.field_value(id, position, DEPTH));
        Some(self.store(id, position, &object, &value))
    }

    /// A store to a field, or to some elements of an array. An array must be code without effects.
    pub fn store(&mut self, id: TypeId, position: usize, object: &str, value: &str) -> String {
        if self.types[id].kind == Kind::Array {
            return self.change_array(id, object, value);
        }
        format!("(struct.set {id} {} {object} {value})", self.types.field_name(id, position))
    }

    pub fn store_global(&mut self) -> Option<String> {
        let mutable = self.module.scope.globals.iter().filter(|global| global.is_mutable);
        let Global { name, slot, .. } = self.module.random.any(mutable)?.clone();
        Some(format!("(global.set {name} {})", self.value(slot.holds, DEPTH)))
    }

    pub fn change_table(&mut self) -> Option<String> {
        let mutable = self.module.scope.tables.iter().filter(|table| table.is_mutable);
        let Table { name, slot, .. } = self.module.random.any(mutable)?.clone();
        let [start, from, count] = [(); 3].map(|()| self.index_below(TABLE_LEN / 2));
        Some(match self.random().within(0..=7) {
            0 => format!("(table.fill {name} {start} {} {count})", self.value(slot.holds, DEPTH)),
            1 => format!("(table.copy {name} {name} {start} {from} {count})"),
            2 => format!(
                "(table.init {name} {} {start} {from} {count})",
                self.module.passive_segment(slot.holds)
            ),
            3 => {
                // What it grows by is moved to where code reads.
                let grow = format!("(table.grow {name} {} (i32.const 3))", self.value(slot.holds, DEPTH));
                let last = format!("(i32.sub (table.size {name}) (i32.const 1))");
                let garbage = self.churn().unwrap_or_default();
                format!("(drop {grow}) {garbage} (table.copy {name} {name} {start} {last} (i32.const 1))")
            }
            _ => format!(
                "(table.set {name} {} {})",
                self.index_below(TABLE_LEN),
                self.value(slot.holds, DEPTH)
            ),
        })
    }

    /// Some field that can be stored to, of a struct or of an array.
    fn mutable_field(&mut self, suits: impl Fn(&Field) -> bool) -> Option<(TypeId, usize)> {
        let kind = self.random().pick(&[Kind::Struct, Kind::Array]);
        self.module.random.any(self.types.fields(kind, |field| field.is_mutable && suits(field)))
    }

    /// `id`, or one of its supertypes that has the field too.
    fn view(&mut self, id: TypeId, position: usize) -> TypeId {
        let mut views = vec![id];
        while let Some(parent) = self.types[views[views.len() - 1]].parent
            && position < self.types[parent].fields.len()
        {
            views.push(parent);
        }
        self.random().pick(&views)
    }

    /// Reads a field before and after a store to it, through another type and maybe to another object.
    pub fn load_store_load(&mut self) -> Option<String> {
        let (id, position) = self.mutable_field(|_| true)?;
        let ty = self.types[id].fields[position].ty;
        let (object, other) = (self.object(id, 1), self.value(nullable(id), 1));
        let (set_first, first) = self.bind(nullable(id), &object);
        let either = format!("(select (result {}) {first} {other} {})", nullable(id), self.condition());
        let (set_second, second) = self.bind(nullable(id), &either);

        let (reader, writer) = (self.view(id, position), self.view(id, position));
        let load = if self.types[id].kind == Kind::Struct {
            self.read_field(reader, position, &first)
        } else if self.types[id].least_len == SAFE_LEN {
            let index = format!("(i32.const {})", self.random().within(0..=SAFE_LEN - 1));
            self.read_element(reader, &first, &index)
        } else {
            return None;
        };
        // Either a load or a store tells the optimizer what the field holds.
        let (before, after) = if self.percent(50) {
            let (set, get) = self.bind(ty, &load);
            (set, self.observe_value(ty, &get))
        } else {
            let value = self.value(ty, 0);
            (self.store(reader, position, &first, &value), String::new())
        };
        let value = self.value(ty, 1);
        let store = self.store(writer, position, &second, &value);
        let between = if self.percent(25) { self.statements() } else { String::new() };
        let reload = self.observe_value(ty, &load);
        Some(format!("{set_first} {set_second} {before} {store} {between} {reload} {after}"))
    }

    /// Lets an object grow old, makes it the only holder of a new one, and looks at it after more garbage.
    pub fn store_young_in_old(&mut self) -> Option<String> {
        let types = self.types;
        let holds_objects =
            |field: &Field| matches!(field.ty, ValueType::Ref(heap, _) if types.top(heap) != Heap::Func);
        let (id, position) = self.mutable_field(holds_objects)?;
        let (aging, garbage) = (self.churn()?, self.churn()?);
        let object = self.value(nullable(id), 1);
        let (set, holder) = self.bind(nullable(id), &object);
        let young = self.new_value(types[id].fields[position].ty, DEPTH);
        let store = self.store(id, position, &holder, &young);
        Some(format!("{set} {aging} {store} {garbage} {}", self.observe_value(nullable(id), &holder)))
    }

    pub fn change_list(&mut self) -> Option<String> {
        /// What a walk along the whole list is taken to cost.
        const WALK: u32 = 500;
        if !self.module.has_list {
            return None;
        }
        if self.percent(60) {
            let count = self.random().pick(&[1, 10, 200, 2000]);
            self.spend(count / 2)?;
            let item = self.value(ANYREF, DEPTH);
            return Some(format!("(call {} {item} (i32.const {count}))", self.module.own("list_push")));
        }
        self.spend(WALK)?;
        if self.percent(50) {
            return Some(format!("(call {})", self.module.own("list_reverse")));
        }
        let (item, gap) = (self.new_value(ANYREF, DEPTH), self.random().pick(&[7, 50, 300]));
        Some(format!("(call {} {item} (i32.const {gap}))", self.module.own("list_renew")))
    }
}
