//! The types of a linked case. They say more than WebAssembly's do, so that its calls can be safe.

use std::fmt;

use cranelift_entity::{PrimaryMap, entity_impl};
use wasmparser::WasmFeatures;

use crate::ir::Type;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

/// A signature's number. It displays as the name of its type, which is the same in every module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SignatureId(u32);
entity_impl!(SignatureId, "$sig");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    Number(Type),
    Func(FuncRef),
    Extern,
    Exn,
    /// The types that hold only null.
    NoFunc,
    NoExtern,
    NoExn,
}

/// A reference to a function that has `signature`, whether or not its type says so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FuncRef {
    pub signature: SignatureId,
    pub is_typed: bool,
    pub null: Null,
}

/// Whether a reference can be null, from the strictest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Null {
    /// Its type does not allow it.
    Excluded,
    /// Its type allows it, but the generator sees to it that it is not.
    Avoided,
    Possible,
}

impl ValueType {
    /// Whether a value of this type may go where one of `wanted` is expected.
    pub fn fits(self, wanted: ValueType) -> bool {
        use ValueType::*;
        match (self, wanted) {
            (Func(own), Func(wanted)) => {
                own.signature == wanted.signature
                    && own.null <= wanted.null
                    && (own.is_typed || !wanted.is_typed)
            }
            (NoFunc, Func(wanted)) => wanted.null == Null::Possible,
            (NoExtern, Extern) | (NoExn, Exn) => true,
            _ => self == wanted,
        }
    }

    /// The widest type of its kind.
    pub fn top(self) -> Type {
        match self {
            ValueType::Number(ty) => ty,
            ValueType::Func(_) | ValueType::NoFunc => Type::FuncRef,
            ValueType::Extern | ValueType::NoExtern => Type::ExternRef,
            ValueType::Exn | ValueType::NoExn => Type::ExnRef,
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueType::Number(_) | ValueType::Extern | ValueType::Exn => self.top().fmt(f),
            ValueType::Func(reference) => reference.fmt(f),
            ValueType::NoFunc => f.write_str("nullfuncref"),
            ValueType::NoExtern => f.write_str("nullexternref"),
            ValueType::NoExn => f.write_str("nullexnref"),
        }
    }
}

impl fmt::Display for FuncRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.is_typed, self.null) {
            (true, Null::Excluded) => write!(f, "(ref {})", self.signature),
            (true, _) => write!(f, "(ref null {})", self.signature),
            (false, Null::Excluded) => f.write_str("(ref func)"),
            (false, _) => f.write_str("funcref"),
        }
    }
}

#[derive(Clone, Default)]
pub struct Signature {
    pub params: Vec<ValueType>,
    pub results: Vec<ValueType>,
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "(param {}) (result {})", spaced(&self.params), spaced(&self.results))
    }
}

/// The types that a case uses. They are few, so that what one module offers often fits what another wants.
pub struct Types {
    /// No two are the same to WebAssembly, and each mentions only earlier ones.
    pub signatures: PrimaryMap<SignatureId, Signature>,
    /// The types of values, each as often as it should be chosen.
    pub values: Vec<ValueType>,
    /// The types of the elements of tables.
    pub elements: Vec<FuncRef>,
}

impl Types {
    pub fn new(random: &mut Random, features: WasmFeatures) -> Types {
        let mut values = vec![ValueType::Number(Type::I32), ValueType::Number(Type::I64)];
        for (ty, is_allowed, percent) in [
            (ValueType::Number(Type::F64), true, 20),
            (ValueType::Number(Type::V128), features.simd(), 15),
            (ValueType::Extern, features.reference_types(), 15),
            (ValueType::Exn, features.exceptions(), 30),
            (ValueType::NoExn, features.exceptions(), 15),
            (ValueType::NoFunc, features.gc(), 10),
            (ValueType::NoExtern, features.gc(), 10),
        ] {
            if is_allowed && random.percent(percent) {
                values.push(ty);
            }
        }
        let mut types = Types { signatures: PrimaryMap::new(), values, elements: vec![] };
        let count = random.within(2..=4) as usize;
        while types.signatures.len() < count {
            let signature = types.new_signature(random, features);
            if types.signatures.values().all(|other| other.to_string() != signature.to_string()) {
                let id = types.signatures.push(signature);
                types.add_references(random, features, id);
            }
        }
        types
    }

    /// A type for something that may go to another instance. References matter most there.
    pub fn pick_to_share(&self, random: &mut Random) -> ValueType {
        match random.any(self.values.iter().filter(|ty| matches!(ty, ValueType::Func(_)))) {
            Some(&reference) if random.percent(40) => reference,
            _ => random.pick(&self.values),
        }
    }

    fn new_signature(&self, random: &mut Random, features: WasmFeatures) -> Signature {
        let param_count = random.pick(&[0, 1, 1, 2]);
        let result_count = random.pick(&[0, 1, 1, if features.multi_value() { 2 } else { 1 }]);
        let params = (0..param_count).map(|_| self.pick_to_share(random)).collect();
        let results = match random.any(self.signatures.values()) {
            // A tail call needs a callee with the same results.
            Some(earlier) if random.percent(30) => earlier.results.clone(),
            _ => random.picks(&self.values, result_count),
        };
        Signature { params, results }
    }

    fn add_references(&mut self, random: &mut Random, features: WasmFeatures, signature: SignatureId) {
        for _ in 0..2 {
            let is_typed = features.function_references() && random.percent(55);
            let null = if features.function_references() && random.percent(25) {
                Null::Excluded
            } else {
                random.pick(&[Null::Avoided, Null::Possible])
            };
            let reference = FuncRef { signature, is_typed, null };
            if features.reference_types() {
                self.values.push(ValueType::Func(reference));
                self.elements.push(reference);
            } else {
                // Code has no way to test for null.
                self.elements.push(FuncRef { null: Null::Avoided, ..reference });
            }
        }
    }
}
