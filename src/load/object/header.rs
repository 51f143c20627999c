//! Filling in `header.h`. Of the module's text, only identifiers get there.

use super::api::{Api, Function, Kind};
use crate::ir::{Signature, Type};
use crate::runtime::abi::Trap;
use crate::runtime::hosted::status;

const TEMPLATE: &str = include_str!("header.h");

pub fn write(api: &Api) -> String {
    let instance = format!("{}_instance *", api.prefix);
    let mut lines = vec![];
    for line in TEMPLATE.lines() {
        match line {
            "STATUSES" => lines.extend(statuses()),
            "IMPORTS" => {
                for field in &api.fields {
                    let params = params(&format!("void *context, {instance}"), field.signature);
                    lines.push(format!("    int (*{})({params});", field.name));
                }
            }
            "EXPORTS" => lines.extend(api.functions.iter().map(|function| declaration(function, &instance))),
            _ => lines.push(line.replace("PREFIX", &api.prefix)),
        }
    }
    lines.join("\n") + "\n"
}

fn statuses() -> Vec<String> {
    let mut named = vec![("OK".to_string(), status::OK)];
    for trap in (0..).map_while(Trap::from_code) {
        named.push((format!("TRAP{}", shouted(&format!("{trap:?}"))), status::FIRST_TRAP + trap as i32));
    }
    let others = [("EXITED", status::EXITED), ("INTERRUPTED", status::INTERRUPTED), ("BUSY", status::BUSY)];
    named.extend(others.map(|(name, number)| (name.to_string(), number)));
    named.iter().map(|(name, number)| format!("#define WASMELT_{name} {number}")).collect()
}

/// `DivideByZero` => `_DIVIDE_BY_ZERO`
fn shouted(name: &str) -> String {
    let mut text = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            text.push('_');
        }
        text.push(letter.to_ascii_uppercase());
    }
    text
}

fn declaration(Function { name, kind }: &Function, instance: &str) -> String {
    match *kind {
        Kind::Call(signature, _) => format!("int {name}({});", params(instance, signature)),
        Kind::Memory(_) => format!("uint8_t *{name}({instance}, size_t *size);"),
        Kind::Global(ty, _) => format!("void {name}({instance}, {} *value);", type_name(ty)),
    }
}

fn params(first: &str, signature: &Signature) -> String {
    let mut params = vec![first.to_string()];
    for (position, &ty) in signature.params.iter().enumerate() {
        params.push(match ty {
            Type::V128 => format!("const {} *a{position}", type_name(ty)),
            _ => format!("{} a{position}", type_name(ty)),
        });
    }
    for (position, &ty) in signature.results.iter().enumerate() {
        params.push(format!("{} *result{position}", type_name(ty)));
    }
    params.join(", ")
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::I32 => "int32_t",
        Type::I64 => "int64_t",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::V128 => "wasmelt_v128",
        _ => unreachable!("no {ty} passes to C"),
    }
}
