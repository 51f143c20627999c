//! Writing one machine instruction: `op(opcode)`, then its fields, then what it defines.

use smallvec::SmallVec;

use super::Selector;
use crate::codegen::machine::asm::{Class, Mem, Opcode, Reg, RegSet, Symbol};
use crate::codegen::mir::{Field, Kind, Location, Operand, Role, VReg};
use crate::ir::Position;

/// The role of an ordinary operand that cannot be in memory.
pub const IN_REGISTER: Role = Role::Use { spillable: false, late: false };

/// What an `r/m` field reads.
#[derive(Clone, Copy)]
pub enum Source {
    /// A register, or its slot if it is spilled.
    Reg(VReg),
    /// A register only, for an opcode that cannot read memory or would read too much of a slot.
    OnlyReg(VReg),
    Mem(Mem<VReg>),
    /// The memory of a load at this position, whose work the instruction does as well as its own.
    Load(Mem<VReg>, Position),
    /// Sixteen constant bytes in memory.
    Constant(u128),
}

impl From<VReg> for Source {
    fn from(vreg: VReg) -> Source {
        Source::Reg(vreg)
    }
}

impl From<Mem<VReg>> for Source {
    fn from(mem: Mem<VReg>) -> Source {
        Source::Mem(mem)
    }
}

#[must_use]
pub struct Draft {
    opcode: Opcode,
    operands: SmallVec<[Operand; 5]>,
    rm: Option<Source>,
    imm: i32,
}

pub fn op(opcode: Opcode) -> Draft {
    Draft { opcode, operands: SmallVec::new(), rm: None, imm: 0 }
}

/// The three-operand form: `opcode result, a, b`.
pub fn avx(opcode: Opcode, a: VReg, b: impl Into<Source>) -> Draft {
    op(opcode).vvvv(a).rm(b)
}

/// The two-address form: `result = a; opcode result, b`.
pub fn tied(opcode: Opcode, a: VReg, b: impl Into<Source>) -> Draft {
    op(opcode).tied(a).rm(b)
}

pub fn fixed_use(vreg: VReg, location: Location) -> Operand {
    Operand { vreg, role: Role::FixedUse(location), field: Field::Implicit }
}

pub fn fixed_def(vreg: VReg, location: Location) -> Operand {
    Operand { vreg, role: Role::FixedDef(location), field: Field::Implicit }
}

impl Draft {
    pub fn reg(self, vreg: VReg) -> Draft {
        self.reading(vreg, Field::Reg, IN_REGISTER)
    }

    pub fn vvvv(self, vreg: VReg) -> Draft {
        self.reading(vreg, Field::Vvvv, IN_REGISTER)
    }

    /// The register that selects between the others in a variable blend.
    pub fn mask(self, vreg: VReg) -> Draft {
        self.reading(vreg, Field::Imm, IN_REGISTER)
    }

    /// What the result starts as.
    pub fn tied(self, vreg: VReg) -> Draft {
        self.reading(vreg, Field::Tied, Role::Use { spillable: true, late: false })
    }

    pub fn rm(self, source: impl Into<Source>) -> Draft {
        Draft { rm: Some(source.into()), ..self }
    }

    pub fn imm(self, imm: i32) -> Draft {
        Draft { imm, ..self }
    }

    /// Adds the instruction, whose result is in its `reg` field if it has an `r/m` operand, and else there.
    pub fn gpr(self, selector: &mut Selector) -> VReg {
        let field = if self.rm.is_some() { Field::Reg } else { Field::Rm };
        self.defining(selector, Class::Gpr, field)
    }

    /// Adds the instruction, whose result is in its `reg` field.
    pub fn xmm(self, selector: &mut Selector) -> VReg {
        self.defining(selector, Class::Xmm, Field::Reg)
    }

    pub fn defining(mut self, selector: &mut Selector, class: Class, field: Field) -> VReg {
        let vreg = selector.temporary(class);
        self.operands.push(Operand { vreg, role: Role::Def, field });
        self.run(selector);
        vreg
    }

    /// Adds the instruction, which defines no register.
    pub fn run(mut self, selector: &mut Selector) {
        if selector.is_ymm {
            self.opcode = self.opcode.ymm();
            // A constant in memory has only 128 bits.
            if let Some(Source::Constant(bits)) = self.rm {
                self.rm = Some(selector.constant(Class::Xmm, bits).into());
            }
        }
        // The tied operand is copied to the result first, so the others must be elsewhere. But if two
        // registers commute, the emitter can exchange them.
        let is_tied = self.operands.iter().any(|operand| operand.field == Field::Tied);
        for operand in &mut self.operands {
            if is_tied && operand.field == Field::Vvvv {
                operand.role = Role::Use { spillable: false, late: true };
            }
        }
        let rm_is_late = is_tied && self.opcode.swapped().is_none();
        let mut mem = None;
        match self.rm {
            None => {}
            Some(Source::Reg(vreg)) => {
                self.read(vreg, Field::Rm, Role::Use { spillable: true, late: rm_is_late })
            }
            Some(Source::OnlyReg(vreg)) => {
                self.read(vreg, Field::Rm, Role::Use { spillable: false, late: rm_is_late })
            }
            Some(Source::Constant(bits)) => {
                mem = Some(Mem::symbol(Symbol::Constant(selector.constant_number(bits))))
            }
            Some(Source::Mem(address) | Source::Load(address, _)) => {
                for (part, field) in [(address.base, Field::Base), (address.index, Field::Index)] {
                    if let Some(vreg) = part {
                        self.read(vreg, field, Role::Use { spillable: false, late: is_tied });
                    }
                }
                mem = Some(address.over(None, None));
            }
        }
        let position = match self.rm {
            Some(Source::Load(_, position)) => position,
            _ => selector.position,
        };
        let kind = Kind::Op { opcode: self.opcode, mem, imm: self.imm };
        selector.at(position, |selector| selector.push(kind, self.operands));
    }

    fn read(&mut self, vreg: VReg, field: Field, role: Role) {
        self.operands.push(Operand { vreg, role, field });
    }

    fn reading(mut self, vreg: VReg, field: Field, role: Role) -> Draft {
        self.read(vreg, field, role);
        self
    }
}

impl Selector<'_> {
    /// Adds an instruction that reads `rax` and `operand`, and writes `rax` and `rdx`. Returns one of those.
    pub(super) fn with_accumulator(&mut self, kind: Kind, rax: VReg, operand: VReg, result: Reg) -> VReg {
        let vreg = self.temporary(Class::Gpr);
        let operands = [
            fixed_use(rax, Location::Reg(Reg::RAX)),
            Operand { vreg: operand, role: Role::Use { spillable: true, late: true }, field: Field::Rm },
            fixed_def(vreg, Location::Reg(result)),
        ];
        self.push_clobbering(kind, RegSet::of(&[Reg::RAX, Reg::RDX]), operands);
        vreg
    }
}
