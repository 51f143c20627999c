//! The recursion groups of the output.
//!
//! A type whose identity the outside can tell keeps its group. The private types that are used become one new
//! group. That drops their unused neighbours, lets them be in the order of their use, and keeps them all
//! distinct, since each has its own position. A private type that nothing extends becomes final.
//!
//! They keep their old groups instead if the new one would equal another of the output. Linear, apart from the
//! ranking.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::ranking::{Item, rank};
use crate::analysis::Exposure;
use crate::encode::census::{Census, stored_types};
use crate::ir::*;
use crate::support::reachable;

#[derive(Clone)]
pub struct Member {
    pub ty: TypeId,
    pub is_final: bool,
}

pub type Group = Vec<Member>;

/// Each group comes after those that it names.
pub fn arrange(program: &Program, census: &Census) -> Vec<Group> {
    let module = &program.module;
    let types = &module.types;
    let counted = types.keys().filter(|&ty| census.types[ty] > 0);
    let roots = counted.chain(stored_types(module).filter_map(Type::defined));
    let used = reachable(roots, |ty, successors| successors.extend(types[ty].named()));
    let exposure = Exposure::new(program, used.iter());
    let mut uses = census.types.clone();
    for ty in used.iter() {
        for named in types[ty].named() {
            uses[named] += 1;
        }
    }

    let fixed = old_groups(types, types.keys().filter(|&ty| exposure.is_fixed(ty)));
    let private: Vec<TypeId> = used.iter().filter(|&ty| !exposure.is_fixed(ty)).collect();
    let mut choices = vec![];
    // Plain signatures are as short by themselves, and need no feature.
    if private.iter().all(|&ty| can_be_plain_signature(types, ty)) {
        choices.push(private.iter().map(|&ty| vec![Member { ty, is_final: true }]).collect());
    }
    choices.push(vec![private_group(types, &private, &uses)]);
    for choice in choices {
        let groups = [&fixed[..], &choice].concat();
        if are_distinct(types, &groups) {
            return in_order_of_use(types, groups, &uses);
        }
    }
    in_order_of_use(types, old_groups(types, types.with_all_they_rest_on(used.iter()).iter()), &uses)
}

fn can_be_plain_signature(types: &Types, ty: TypeId) -> bool {
    let definition = &types[ty];
    matches!(definition.composite, Composite::Func(_))
        && definition.supertype.is_none()
        && definition.named().all(|named| named < ty)
}

fn old_group(types: &Types, ty: TypeId) -> Group {
    types.group(ty).map(|ty| Member { ty, is_final: types[ty].is_final }).collect()
}

/// `members` must be whole groups.
fn old_groups(types: &Types, members: impl Iterator<Item = TypeId>) -> Vec<Group> {
    let firsts = members.filter(|&ty| types.group(ty).next() == Some(ty));
    firsts.map(|first| old_group(types, first)).collect()
}

fn private_group(types: &Types, private: &[TypeId], uses: &SecondaryMap<TypeId, u32>) -> Group {
    let mut extended = EntitySet::new();
    let mut items = vec![];
    for &ty in private {
        let supertype = types[ty].supertype;
        extended.extend(supertype);
        let needs = supertype.and_then(|supertype| private.binary_search(&supertype).ok());
        items.push(Item { uses: uses[ty].into(), len: 1, needs: needs.into_iter().collect() });
    }
    let order = rank(items).into_iter().map(|position| private[position]);
    order.map(|ty| Member { ty, is_final: !extended.contains(ty) }).collect()
}

/// Whether no two of `groups` are equal. Each must come after those that it names.
fn are_distinct(types: &Types, groups: &[Group]) -> bool {
    let mut table = Types::default();
    let mut ids: SecondaryMap<TypeId, usize> = SecondaryMap::new();
    for group in groups {
        let first = table.len();
        for (position, member) in group.iter().enumerate() {
            ids[member.ty] = first + position;
        }
        let define = |&Member { ty, is_final }: &Member| Definition {
            is_final,
            ..types[ty].renumbered(|named| TypeId::new(ids[named]))
        };
        if table.intern_group(group.iter().map(define).collect()).index() != first {
            return false;
        }
    }
    true
}

fn in_order_of_use(types: &Types, groups: Vec<Group>, uses: &SecondaryMap<TypeId, u32>) -> Vec<Group> {
    let mut positions: SecondaryMap<TypeId, usize> = SecondaryMap::new();
    for (position, group) in groups.iter().enumerate() {
        for member in group {
            positions[member.ty] = position;
        }
    }
    let mut items = vec![];
    for (position, group) in groups.iter().enumerate() {
        let named = group.iter().flat_map(|member| types[member.ty].named());
        items.push(Item {
            uses: group.iter().map(|member| u64::from(uses[member.ty])).sum(),
            len: group.len(),
            needs: named.map(|ty| positions[ty]).filter(|&other| other != position).collect(),
        });
    }
    rank(items).into_iter().map(|position| groups[position].clone()).collect()
}
