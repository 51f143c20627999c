//! Random types of values, and their text.

use crate::component::types::{ResourceId, Type, TypeId, Types};
use crate::testing::fuzz::generate::Random;

const PRIMITIVES: [(&str, Type); 16] = [
    ("bool", Type::Bool),
    ("s8", Type::Integer { bytes: 1, signed: true }),
    ("u8", Type::Integer { bytes: 1, signed: false }),
    ("s16", Type::Integer { bytes: 2, signed: true }),
    ("u16", Type::Integer { bytes: 2, signed: false }),
    ("s32", Type::Integer { bytes: 4, signed: true }),
    ("u32", Type::Integer { bytes: 4, signed: false }),
    ("s64", Type::Integer { bytes: 8, signed: true }),
    ("u64", Type::Integer { bytes: 8, signed: false }),
    ("f32", Type::Float { bytes: 4 }),
    ("f64", Type::Float { bytes: 8 }),
    ("char", Type::Char),
    // Most of the canonical ABI is about strings.
    ("string", Type::String),
    ("string", Type::String),
    ("string", Type::String),
    ("string", Type::String),
];

/// The counts of flags, and of cases, at which the size changes.
const FLAG_COUNTS: [u32; 7] = [1, 3, 8, 9, 16, 17, 32];
const CASE_COUNTS: [u32; 8] = [1, 2, 2, 3, 3, 5, 256, 257];

/// Which handles a type may hold. Only a parameter may borrow, and a map has none.
#[derive(Clone, Copy, PartialEq)]
pub enum Handles {
    None,
    Owned,
    Any,
}

/// A type, and how to refer to it in the text.
#[derive(Clone)]
pub struct Named {
    pub id: TypeId,
    pub text: String,
}

#[derive(Default)]
pub struct TypeMaker {
    pub types: Types,
    /// The text of each compound type. Number `n` is known as `$tn`, and the one resource as `$resource`.
    pub definitions: Vec<String>,
}

impl TypeMaker {
    /// A type that nests at most `depth` deep.
    pub fn make(&mut self, random: &mut Random, depth: u32, handles: Handles) -> Named {
        if depth == 0 || random.percent(25) {
            let (text, ty) = random.pick(&PRIMITIVES);
            return Named { id: self.types.intern(ty), text: text.into() };
        }
        let (ty, text) = self.compound(random, depth - 1, handles);
        self.definitions.push(text);
        Named { id: self.types.intern(ty), text: format!("$t{}", self.definitions.len() - 1) }
    }

    fn compound(&mut self, random: &mut Random, depth: u32, handles: Handles) -> (Type, String) {
        let mut inner = |random: &mut Random| self.make(random, depth, handles);
        let resource = ResourceId::from_u32(0);
        match random.within(0..=13) {
            0..=2 => {
                let Named { id, text } = inner(random);
                (Type::List(id), format!("(list {text})"))
            }
            3 => {
                let fields: Vec<Named> = (0..random.within(1..=6)).map(|_| inner(random)).collect();
                let texts: Vec<&str> = fields.iter().map(|field| field.text.as_str()).collect();
                (
                    Type::Tuple(fields.iter().map(|field| field.id).collect()),
                    format!("(tuple {})", texts.join(" ")),
                )
            }
            4 => {
                let (mut fields, mut text) = (vec![], String::new());
                for label in labels(random.within(1..=6)) {
                    let field = inner(random);
                    text += &format!(" (field {label:?} {})", field.text);
                    fields.push((label, field.id));
                }
                (Type::Record(fields), format!("(record{text})"))
            }
            5..=6 => {
                let (mut cases, mut text) = (vec![], String::new());
                let count = random.pick(&CASE_COUNTS);
                for label in labels(count) {
                    let payload =
                        if random.percent((300 / count).min(80)) { Some(inner(random)) } else { None };
                    text += &format!(
                        " (case {label:?} {})",
                        payload.as_ref().map_or("", |payload| &payload.text)
                    );
                    cases.push((label, payload.map(|payload| payload.id)));
                }
                (Type::Variant(cases), format!("(variant{text})"))
            }
            7 => {
                let Named { id, text } = inner(random);
                (Type::Option(id), format!("(option {text})"))
            }
            8 => {
                let [ok, error] =
                    [(); 2].map(|()| if random.percent(75) { Some(inner(random)) } else { None });
                let ok_text = ok.as_ref().map_or("", |ok| &ok.text);
                let error_text =
                    error.as_ref().map_or(String::new(), |error| format!("(error {})", error.text));
                let text = format!("(result {ok_text} {error_text})");
                (Type::Result(ok.map(|ok| ok.id), error.map(|error| error.id)), text)
            }
            9 => {
                let names = labels(random.pick(&CASE_COUNTS));
                let text = format!("(enum \"{}\")", names.join("\" \""));
                (Type::Enum(names), text)
            }
            10 => {
                let names = labels(random.pick(&FLAG_COUNTS));
                let text = format!("(flags \"{}\")", names.join("\" \""));
                (Type::Flags(names), text)
            }
            11 if handles == Handles::Any => (Type::Borrow(resource), "(borrow $resource)".into()),
            11..=12 if handles != Handles::None => (Type::Own(resource), "(own $resource)".into()),
            _ => {
                let (item, key) = (self.make(random, depth, Handles::None), self.types.intern(Type::String));
                (
                    Type::Map(self.types.intern(Type::Tuple(vec![key, item.id]))),
                    format!("(map string {})", item.text),
                )
            }
        }
    }
}

fn labels(count: u32) -> Vec<String> {
    (0..count).map(|number| format!("n{number}")).collect()
}
