//! The globals of the output: the module's own, a *home* for each object that needs one, and the pool of constants.
//!
//! A constant expression can name an object only by making it or by reading a global. So an object that is named
//! once, and not by code, is made in that place. Any other is made by an immutable global of just its type, which is
//! one of the module's if that can serve. Linear, apart from the ranking.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::ranking::{Item, rank};
use crate::encode::census::Census;
use crate::ir::*;

pub struct Globals {
    /// Those of the module keep their ids.
    pub all: PrimaryMap<GlobalId, Global>,
    pub homes: SecondaryMap<ObjectId, Option<GlobalId>>,
    pub pool: FxHashMap<Const, GlobalId>,
}

impl Globals {
    pub fn new(module: &Module, census: &Census) -> Globals {
        let needs_home = |object| census.objects_in_code[object] > 0 || census.objects_in_inits[object] != 1;
        let exact_type = |object: ObjectId| Type::from(Heap::Aggregate(module.objects[object].ty).non_null());
        let mut exported = EntitySet::new();
        for export in &module.exports {
            if let Entity::Global(global) = export.entity {
                exported.insert(global);
            }
        }

        let mut globals =
            Globals { all: module.globals.clone(), homes: SecondaryMap::new(), pool: FxHashMap::default() };
        for (id, global) in globals.all.iter_mut() {
            let GlobalSource::Init(Init::Object(object)) = global.source else { continue };
            if global.mutable || !needs_home(object) || globals.homes[object].is_some() {
                continue;
            }
            // A narrower type suits whatever in the module reads the global.
            let may_be_narrowed = !exported.contains(id) && global.ty.top() == Type::AnyRef;
            if may_be_narrowed || global.ty == exact_type(object) {
                global.ty = exact_type(object);
                globals.homes[object] = Some(id);
            }
        }
        for object in module.objects.keys() {
            if needs_home(object) && globals.homes[object].is_none() {
                let source = GlobalSource::Init(Init::Object(object));
                let home = Global { ty: exact_type(object), mutable: false, source, name: None };
                globals.homes[object] = Some(globals.all.push(home));
            }
        }
        globals
    }

    pub fn add_to_pool(&mut self, constant: Const) -> GlobalId {
        let source = GlobalSource::Init(Init::Const(constant));
        let global = self.all.push(Global { ty: constant.ty(), mutable: false, source, name: None });
        self.pool.insert(constant, global);
        global
    }

    /// The imports, and then the others, each after the homes that it reads.
    pub fn order(&self, module: &Module, census: &Census) -> Vec<GlobalId> {
        let is_import = |global: &&Global| matches!(global.source, GlobalSource::Import(_));
        let imports = self.all.values().take_while(is_import).count();
        let mut items = vec![];
        for (id, global) in self.all.iter() {
            let mut item = Item { uses: census.globals[id].into(), len: 1, needs: vec![] };
            match global.source {
                GlobalSource::Init(Init::Object(object)) => {
                    if self.homes[object] == Some(id) {
                        item.uses += u64::from(census.objects_in_code[object]);
                        item.uses += u64::from(census.objects_in_inits[object]);
                    }
                    item.needs = self.homes_read(module, id, object);
                }
                // Nothing can outrank an import.
                GlobalSource::Import(_) => item.uses = u32::MAX.into(),
                GlobalSource::Init(_) => {}
            }
            items.push(item);
        }
        let defined = rank(items).into_iter().filter(|&position| position >= imports);
        (0..imports).chain(defined).map(GlobalId::new).collect()
    }

    /// The positions of the homes that `global` reads to get `root`.
    fn homes_read(&self, module: &Module, global: GlobalId, root: ObjectId) -> Vec<usize> {
        let mut homes = vec![];
        let mut stack = vec![root];
        while let Some(object) = stack.pop() {
            match self.homes[object] {
                Some(home) if home != global => homes.push(home.index()),
                _ => stack.extend(module.objects[object].values.iter().filter_map(Init::object)),
            }
        }
        homes
    }
}
