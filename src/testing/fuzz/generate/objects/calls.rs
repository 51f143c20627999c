//! Calls: direct, through tables, through references and through tables of methods.

use super::Hazard;
use super::arrays::nullable;
use super::body::{BUDGETS, Body, DEPTH};
use super::module::{ENTRY_RANK, TABLE_LEN, rank_of};
use super::types::{Heap, Kind, Null, Signature, Slot, TypeId, ValueType};

/// A call that is ready to be written.
struct Call {
    /// What must run first.
    setup: String,
    /// The operator, its immediates and its operands.
    instruction: String,
    results: Vec<Slot>,
}

/// Says whether a callee with these results will do.
type Suits<'s> = &'s dyn Fn(&[Slot]) -> bool;

impl Body<'_, '_> {
    pub fn result_of_call(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let types = self.types;
        let fits = |results: &[Slot]| matches!(results, [result] if types.fits(result.holds, ty));
        let result = types.slot(self.module.random, ty);
        let Call { setup, instruction, results } = self.call(&fits, Some(&[result]), depth)?;
        let mut code = format!("({instruction})");
        if !setup.is_empty() {
            code = format!("(block (result {}) {setup} {code})", results[0]);
        }
        Some(self.coerce(code, results[0], ty))
    }

    pub fn call_statement(&mut self) -> Option<String> {
        let Call { setup, instruction, results } = self.call(&|_| true, None, DEPTH)?;
        let declared = Vec::from_iter(results.iter().map(|result| result.declared));
        Some(format!("{setup} ({instruction}) {}", self.consume(&declared)))
    }

    /// Takes values of these types off the stack, and notes most of them.
    pub fn consume(&mut self, types: &[ValueType]) -> String {
        let (mut pops, mut notes) = (String::new(), String::new());
        for &ty in types.iter().rev() {
            if self.percent(20) {
                pops += "(drop)";
                continue;
            }
            let name = self.local(ty);
            pops += &format!("(local.set {name})");
            notes += &self.observe_variable(&name, ty);
        }
        let garbage = if self.percent(30) { self.churn().unwrap_or_default() } else { String::new() };
        pops + &garbage + &notes
    }

    /// A return or a tail call, under a condition.
    pub fn leave(&mut self) -> Option<String> {
        if self.function.rank == ENTRY_RANK {
            return None;
        }
        let code = match self.tail_call() {
            Some(call) => call,
            None => format!("(return {})", self.values(&self.function.signature.results, 1)),
        };
        Some(format!("(if {} (then {code}))", self.condition()))
    }

    pub fn tail_call(&mut self) -> Option<String> {
        let (types, own) = (self.types, &self.function.signature.results);
        let fits = |(result, own): (&Slot, &Slot)| {
            types.fits(result.holds, own.holds) && types.validates(result.declared, own.declared)
        };
        let all_fit = |results: &[Slot]| results.len() == own.len() && results.iter().zip(own).all(fits);
        let indirect = match self.random().within(0..=2) {
            0 => self.call_through_table(&all_fit, 1),
            _ => self.call_through_reference(&all_fit, 1),
        };
        let Call { setup, instruction, .. } = indirect.or_else(|| self.call(&all_fit, Some(own), 1))?;
        Some(format!("{setup} (return_{instruction})"))
    }

    /// A call whose results suit. If the callee is made for it, it gets `wanted` or any.
    fn call(&mut self, suits: Suits, wanted: Option<&[Slot]>, depth: u32) -> Option<Call> {
        // Any function may throw.
        if !self.may_throw && !self.module.scope.tags.is_empty() {
            return None;
        }
        let indirect = match self.random().within(0..=4) {
            0 => self.call_through_table(suits, depth),
            1 => self.call_through_reference(suits, depth),
            2 => self.call_method(suits, depth),
            _ => None,
        };
        indirect.or_else(|| self.call_directly(suits, wanted, depth))
    }

    fn call_directly(&mut self, suits: Suits, wanted: Option<&[Slot]>, depth: u32) -> Option<Call> {
        let (types, own_rank) = (self.types, self.function.rank);
        let functions = self.module.scope.functions.iter();
        let fitting = functions.filter(|callee| callee.rank < own_rank && suits(&callee.signature.results));
        let callee = match self.module.random.any(fitting).cloned() {
            Some(known) if !self.module.has_room_for_a_function() || self.percent(65) => {
                self.spend(BUDGETS[known.rank])?;
                known
            }
            _ if own_rank > 0 && self.module.has_room_for_a_function() => {
                let rank = self.random().within(0..=own_rank as u32 - 1) as usize;
                self.spend(BUDGETS[rank])?;
                let Signature { params, results } = types.new_signature(self.module.random, |random| {
                    let holds = types.any_type(random);
                    types.slot(random, holds)
                });
                let results = match (wanted, self.random().any(types.of_kind(Kind::Func))) {
                    (Some(wanted), _) => wanted.to_vec(),
                    // It can then end with a tail call of a function of that type.
                    (None, Some(id)) if self.percent(60) => types[id].signature.results.clone(),
                    (None, _) => results,
                };
                self.module.define_function(None, Signature { params, results }, rank)
            }
            _ => return None,
        };
        let instruction = format!("call {} {}", callee.name, self.values(&callee.signature.params, depth));
        Some(Call { setup: String::new(), instruction, results: callee.signature.results })
    }

    /// Pays for a call of a function of this type, if one may be made.
    fn afford(&mut self, id: TypeId, suits: Suits) -> Option<()> {
        let signature = &self.types[id].signature;
        if rank_of(signature) >= self.function.rank || !suits(&signature.results) {
            return None;
        }
        self.spend(BUDGETS[rank_of(signature)])
    }

    fn typed_call(&self, id: TypeId, setup: String, instruction: String) -> Call {
        Call { setup, instruction, results: self.types[id].signature.results.clone() }
    }

    fn call_through_reference(&mut self, suits: Suits, depth: u32) -> Option<Call> {
        let mut fitting = self.types.of_kind(Kind::Func);
        fitting.retain(|&id| suits(&self.types[id].signature.results));
        let id = self.random().any(fitting)?;
        self.afford(id, suits)?;
        let arguments = self.values(&self.types[id].signature.params, depth);
        let instruction = format!("call_ref {id} {arguments} {}", self.object(id, depth));
        Some(self.typed_call(id, String::new(), instruction))
    }

    /// The call names the type that the table is meant for, or a supertype.
    fn call_through_table(&mut self, suits: Suits, depth: u32) -> Option<Call> {
        let mut choices = vec![];
        let is_hazard = self.module.hazard(Hazard::Type);
        for table in &self.module.scope.tables {
            let ValueType::Ref(heap, null) = table.slot.holds else { continue };
            for id in self.types.of_kind(Kind::Func) {
                let is_safe = null != Null::Possible && self.types.is_below(heap, Heap::Defined(id));
                if is_safe || (is_hazard && self.types.top(heap) == Heap::Func) {
                    choices.push((table.name.clone(), id));
                }
            }
        }
        let (table, id) = self.random().any(choices)?;
        self.afford(id, suits)?;
        let arguments = self.values(&self.types[id].signature.params, depth);
        let instruction =
            format!("call_indirect {table} (type {id}) {arguments} {}", self.index_below(TABLE_LEN));
        Some(self.typed_call(id, String::new(), instruction))
    }

    /// Calls a function that is two fields away from an object, and passes it that object if it can.
    fn call_method(&mut self, suits: Suits, depth: u32) -> Option<Call> {
        let types = self.types;
        // The fields of a struct that are sure to refer to a type of this kind, with that type.
        let links = |from: TypeId, kind: Kind| {
            let mut links = vec![];
            for (position, field) in types[from].fields.iter().enumerate() {
                if let ValueType::Ref(Heap::Defined(to), Null::Excluded | Null::Avoided) = field.ty
                    && types[to].kind == kind
                {
                    links.push((position, to));
                }
            }
            links
        };
        let mut paths = vec![];
        for class in types.of_kind(Kind::Struct) {
            for (first, table) in links(class, Kind::Struct) {
                paths
                    .extend(links(table, Kind::Func).into_iter().map(|method| (class, first, table, method)));
            }
        }
        let (class, first, table, (second, id)) = self.random().any(paths)?;
        self.afford(id, suits)?;

        let object = self.object(class, depth);
        let (setup, receiver) = self.bind(nullable(class), &object);
        let arguments = match &types[id].signature.params[..] {
            [this, rest @ ..] if types.fits(nullable(class), this.holds) => {
                self.coerce(receiver.clone(), nullable(class).into(), this.holds) + &self.values(rest, depth)
            }
            params => self.values(params, depth),
        };
        let methods = self.read_field(class, first, &receiver);
        let instruction = format!("call_ref {id} {arguments} {}", self.read_field(table, second, &methods));
        Some(self.typed_call(id, setup, instruction))
    }
}
