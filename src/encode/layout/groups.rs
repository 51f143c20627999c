//! The recursion groups of the output.
//!
//! A type that the outside can tell keeps its group. The other types that are used are *private*, and become one
//! new group. That drops their unused neighbours, lets them be in the order of their use, and keeps them all
//! distinct, since each has its own position. A private type that nothing extends becomes final.
//!
//! They keep their old groups instead if the new one would equal another of the output. Linear, apart from the
//! ranking.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::exposure::{fixed_types, with_all_they_rest_on};
use super::ranking::{Item, rank};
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
pub fn arrange(module: &Module, census: &Census) -> Vec<Group> {
    let types = &module.types;
    let counted = types.keys().filter(|&ty| census.types[ty] > 0);
    let roots = counted.chain(stored_types(module).filter_map(Type::defined));
    let used = reachable(roots, |ty, successors| successors.extend(types[ty].named()));
    let fixed = fixed_types(module, &used, census.converts);
    let mut uses = census.types.clone();
    for ty in used.iter() {
        for named in types[ty].named() {
            uses[named] += 1;
        }
    }

    let mut groups = old_groups(types, &fixed);
    let private: Vec<TypeId> = used.iter().filter(|&ty| !fixed.contains(ty)).collect();
    // Plain signatures are as short by themselves, and need no feature.
    if private.iter().all(|&ty| is_plain_signature(types, ty)) {
        groups.extend(private.iter().map(|&ty| old_group(types, ty)));
    } else {
        groups.push(private_group(types, &private, &uses));
        if !are_distinct(types, &groups) {
            groups = old_groups(types, &with_all_they_rest_on(types, used.iter()));
        }
    }
    in_order_of_use(types, groups, &uses)
}

fn is_plain_signature(types: &Types, ty: TypeId) -> bool {
    let Definition { composite, supertype, is_final } = &types[ty];
    matches!(composite, Composite::Func(_)) && supertype.is_none() && *is_final && types.group(ty).len() == 1
}

fn old_group(types: &Types, ty: TypeId) -> Group {
    types.group(ty).map(|ty| Member { ty, is_final: types[ty].is_final }).collect()
}

/// `members` must be whole groups.
fn old_groups(types: &Types, members: &EntitySet<TypeId>) -> Vec<Group> {
    let firsts = members.iter().filter(|&ty| types.group(ty).next() == Some(ty));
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
