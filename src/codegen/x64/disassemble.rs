//! Machine code as text: an image's for `--emit asm`, and one opcode's for `--emit mir`.

use std::io::{self, Write};

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind};

use crate::codegen::image::Image;
use crate::codegen::machine::asm::{Fields, Mem, Opcode, Reg, encode};
use crate::runtime::abi::Trap;
use crate::support::escape::printable;

/// Writes each routine. Offsets count from its start, and a jump's target is such an offset.
pub fn disassemble(image: &Image, out: &mut impl Write) -> io::Result<()> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);

    let ends = image.routines.iter().skip(1).map(|next| next.start).chain([image.code_len]);
    for ((routine, name), end) in image.routines.iter().zip(&image.names).zip(ends) {
        writeln!(out, "{}:", printable(name))?;
        let code = &image.text[routine.start as usize..end as usize];
        for inst in Decoder::new(64, code, DecoderOptions::NONE) {
            if inst.mnemonic() == Mnemonic::Int3 {
                continue;
            }
            let text = trap_or_transfer(image, routine.start, &inst).unwrap_or_else(|| {
                let mut text = String::new();
                formatter.format(&inst, &mut text);
                name_place(image, routine.start, &inst, text)
            });
            writeln!(out, "{:6x}  {text}", inst.ip())?;
        }
    }
    Ok(())
}

/// Puts a name in `text` for an address that is relative to the instruction, in the routine at `start`.
fn name_place(image: &Image, start: u32, inst: &Instruction, text: String) -> String {
    if !inst.is_ip_rel_memory_operand() {
        return text;
    }
    let (Some((before, _)), Some((_, after))) = (text.split_once('['), text.split_once(']')) else {
        return text;
    };
    let target = start.wrapping_add(inst.ip_rel_memory_address() as u32);
    let name = match target.checked_sub(image.data_offset) {
        Some(offset) => format!("data+{offset:#x}"),
        None if inst.mnemonic() == Mnemonic::Lea => "jump table".into(),
        None => {
            let bits = image.text[target as usize..].first_chunk().expect("a constant has sixteen bytes");
            format!("constant {:#x}", u128::from_le_bytes(*bits))
        }
    };
    format!("{before}[{name}]{after}")
}

/// The text of a trap or a direct call or tail call in the routine at `start`.
fn trap_or_transfer(image: &Image, start: u32, inst: &Instruction) -> Option<String> {
    match (inst.mnemonic(), inst.op0_kind()) {
        (Mnemonic::Ud1, _) => {
            Some(format!("trap \"{}\"", Trap::from_code(inst.memory_displacement32() as u8)?.message()))
        }
        (Mnemonic::Call | Mnemonic::Jmp, OpKind::NearBranch64) => {
            let target = start.wrapping_add(inst.near_branch64() as u32);
            let callee = image.routines.binary_search_by_key(&target, |routine| routine.start).ok()?;
            let mnemonic = if inst.mnemonic() == Mnemonic::Call { "call" } else { "jmp" };
            Some(format!("{mnemonic} {}", printable(&image.names[callee])))
        }
        _ => None,
    }
}

/// How Intel's syntax writes an instruction.
pub struct Spelling {
    pub mnemonic: String,
    pub is_memory_first: bool,
}

/// Spells `opcode` by encoding it with arbitrary operands and reading that back.
pub fn spelling(opcode: Opcode, has_memory_operand: bool) -> Spelling {
    let rm = if has_memory_operand { Mem::at(Reg::RCX, 0).into() } else { Reg::RCX.into() };
    let mut bytes = vec![];
    encode(&mut bytes, opcode, &Fields { rm: Some(rm), ..Fields::default() });
    let inst = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    let mut formatter = IntelFormatter::new();
    // A pseudo-operation's name would depend on the immediate.
    formatter.options_mut().set_use_pseudo_ops(false);
    let mut mnemonic = String::new();
    formatter.format_mnemonic(&inst, &mut mnemonic);
    Spelling { mnemonic, is_memory_first: inst.op0_kind() == OpKind::Memory }
}
