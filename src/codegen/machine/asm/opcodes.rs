//! The table of opcodes. Each row is spelled as in the processor manuals' opcode column.
//!
//! A general-purpose opcode is listed in its 32-bit form, and a floating-point one in its packed
//! single-precision form. [`Opcode::sized`] and [`Opcode::float`] derive the others.
//! Unless its row says otherwise, a legacy opcode changes the flags and a VEX opcode keeps them.

/// The width of a general-purpose operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    B8,
    B16,
    B32,
    B64,
}

impl Size {
    pub fn of_bits(bits: u32) -> Size {
        [Size::B8, Size::B16, Size::B32, Size::B64][(bits / 8).ilog2() as usize]
    }

    pub fn bits(self) -> u32 {
        8 << self as u32
    }
}

/// A condition on the flags, numbered as opcodes number it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cc {
    Below = 2,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Unordered,
    Ordered,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Cc {
    pub fn negated(self) -> Cc {
        use Cc::*;
        #[rustfmt::skip]
        let all = [
            Below, AboveOrEqual, Equal, NotEqual, BelowOrEqual, Above, Sign, NoSign, Unordered, Ordered,
            Less, GreaterOrEqual, LessOrEqual, Greater,
        ];
        all[(self as usize ^ 1) - Below as usize]
    }
}

/// What an instruction does with the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagEffect {
    Keeps,
    /// It sets them for a later instruction to read.
    Compares,
    /// It leaves something in them that nothing may read.
    Changes,
    Reads,
    ReadsAndChanges,
}

/// The operations that share the classic block of opcodes, numbered as it numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    /// Adds the carry flag too.
    Adc = 2,
    /// Subtracts the carry flag too.
    Sbb = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl Alu {
    /// `op r/m, r`
    pub fn to_rm(self) -> Opcode {
        legacy(0, self as u32 * 8 + 1).flags(self.flag_effect())
    }

    /// `op r, r/m`
    pub fn to_reg(self) -> Opcode {
        let opcode = legacy(0, self as u32 * 8 + 3).flags(self.flag_effect());
        if matches!(self, Alu::Sub | Alu::Sbb | Alu::Cmp) {
            opcode
        } else {
            Opcode { swap: Some(0), ..opcode }
        }
    }

    /// `op r/m, imm`
    pub const fn imm(self) -> Opcode {
        legacy(0, 0x81).digit(self as u8).short_imm().flags(self.flag_effect())
    }

    const fn flag_effect(self) -> FlagEffect {
        match self {
            Alu::Add | Alu::Or | Alu::And | Alu::Sub | Alu::Xor => FlagEffect::Changes,
            Alu::Adc | Alu::Sbb => FlagEffect::ReadsAndChanges,
            Alu::Cmp => FlagEffect::Compares,
        }
    }
}

/// How an instruction names its `r/m` operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    ModRm,
    /// It is a register, added to the opcode byte.
    InOpcode,
    /// There is none.
    Bare,
}

/// The vector length of a VEX opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    /// It has only one form, since it moves a scalar or works on general registers.
    Fixed,
    Xmm,
    Ymm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub(super) vex: bool,
    /// 0x66, 0xf3, 0xf2 or none.
    pub(super) prefix: u8,
    /// The escape bytes: none, 0x0f, 0x0f38 or 0x0f3a, numbered from 0.
    pub(super) map: u8,
    pub(super) byte: u8,
    pub(super) wide: bool,
    pub(super) locked: bool,
    pub(super) length: Length,
    pub(super) form: Form,
    /// What fills the `reg` field when no register does.
    pub(super) digit: u8,
    pub(super) imm_bytes: u8,
    /// Whether the opcode two higher takes a sign-extended byte as its immediate.
    pub(super) short_imm: bool,
    /// Whether its `reg` field, and whether its `r/m` field, names a byte register.
    pub(super) byte_registers: [bool; 2],
    /// The bits of `byte` to flip so that swapped operands give the same result.
    swap: Option<u8>,
    flag_effect: FlagEffect,
}

/// `bytes` is the escape and the opcode byte.
const fn legacy(prefix: u8, bytes: u32) -> Opcode {
    let map = match bytes >> 8 {
        0 => 0,
        0x0f => 1,
        0x0f38 => 2,
        0x0f3a => 3,
        _ => panic!("no such opcode map"),
    };
    Opcode {
        vex: false,
        prefix,
        map,
        byte: bytes as u8,
        wide: false,
        locked: false,
        length: Length::Fixed,
        form: Form::ModRm,
        digit: 0,
        imm_bytes: (map == 3) as u8,
        short_imm: false,
        byte_registers: [false; 2],
        swap: None,
        flag_effect: FlagEffect::Changes,
    }
}

const fn vex(prefix: u8, bytes: u32) -> Opcode {
    Opcode { length: Length::Xmm, ..scalar_vex(prefix, bytes) }
}

/// A VEX opcode that has no 256-bit form.
const fn scalar_vex(prefix: u8, bytes: u32) -> Opcode {
    Opcode { vex: true, flag_effect: FlagEffect::Keeps, ..legacy(prefix, bytes) }
}

impl Opcode {
    const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit, ..self }
    }

    const fn imm(self, imm_bytes: u8) -> Opcode {
        Opcode { imm_bytes, ..self }
    }

    const fn short_imm(self) -> Opcode {
        Opcode { short_imm: true, ..self.imm(4) }
    }

    const fn form(self, form: Form) -> Opcode {
        Opcode { form, ..self }
    }

    const fn byte_rm(self) -> Opcode {
        Opcode { byte_registers: [false, true], ..self }
    }

    const fn swap(self, bits: u8) -> Opcode {
        Opcode { swap: Some(bits), ..self }
    }

    const fn flags(self, flag_effect: FlagEffect) -> Opcode {
        Opcode { flag_effect, ..self }
    }

    /// The same instruction, used for the flags that it sets.
    pub const fn comparing(self) -> Opcode {
        self.flags(FlagEffect::Compares)
    }

    pub const fn wide(self) -> Opcode {
        Opcode { wide: true, ..self }
    }

    /// The form that reads and writes its memory operand in one step, and is a full fence.
    pub const fn locked(self) -> Opcode {
        Opcode { locked: true, ..self }
    }

    /// The 256-bit form, if there is one.
    pub const fn ymm(self) -> Opcode {
        match self.length {
            Length::Fixed => self,
            Length::Xmm | Length::Ymm => Opcode { length: Length::Ymm, ..self },
        }
    }

    #[inline]
    pub fn sized(self, size: Size) -> Opcode {
        let narrow = |bytes: u8| self.imm(self.imm_bytes.min(bytes));
        match size {
            Size::B8 => {
                Opcode { byte: self.byte - 1, short_imm: false, byte_registers: [true; 2], ..narrow(1) }
            }
            Size::B16 => Opcode { prefix: 0x66, ..narrow(2) },
            Size::B32 => self,
            Size::B64 => self.wide(),
        }
    }

    /// The form for lanes of `bits` bits, that works on all of them or on the lowest only.
    pub fn float(self, bits: u32, packed: bool) -> Opcode {
        let prefix = match (packed, bits) {
            (true, 64) => 0x66,
            (true, _) => 0,
            (false, 64) => 0xf2,
            (false, _) => 0xf3,
        };
        Opcode { prefix, ..self }
    }

    /// The form of `CMOV`, `SET` or `JCC` that tests `cc`.
    pub fn when(self, cc: Cc) -> Opcode {
        Opcode { byte: self.byte + cc as u8, ..self }
    }

    /// The opcode that gives the same result from swapped operands.
    pub fn swapped(self) -> Option<Opcode> {
        self.swap.map(|bits| Opcode { byte: self.byte ^ bits, ..self })
    }

    pub fn flag_effect(self) -> FlagEffect {
        self.flag_effect
    }

    pub fn has_immediate(self) -> bool {
        self.imm_bytes > 0
    }

    /// The size that [`Opcode::sized`] gave it. A VEX opcode shows only whether it is wide.
    pub fn operand_size(self) -> Option<Size> {
        match self {
            Opcode { wide: true, .. } => Some(Size::B64),
            Opcode { vex: true, .. } => None,
            Opcode { byte_registers: [true, true], .. } => Some(Size::B8),
            Opcode { prefix: 0x66, .. } => Some(Size::B16),
            _ => Some(Size::B32),
        }
    }

    /// The width at which a general-purpose opcode writes a register.
    pub fn result_size(self) -> Size {
        if self.wide { Size::B64 } else { Size::B32 }
    }
}

/// The move that extends `from` bits to `to`.
pub fn extension(from: Size, to: Size, signed: bool) -> Opcode {
    match (from, signed) {
        (Size::B8, false) => MOVZX8,
        (Size::B16, false) => MOVZX16,
        (Size::B8, true) => MOVSX8.sized(to),
        (Size::B16, true) => MOVSX16.sized(to),
        (Size::B32, true) => MOVSX32,
        _ => MOV.sized(from),
    }
}

macro_rules! opcodes {
    ($($name:ident $mnemonic:ident = $opcode:expr;)*) => {
        $(pub const $name: Opcode = $opcode;)*

        /// Every opcode, with the mnemonic that a disassembler should give it.
        #[cfg(test)]
        pub(super) const ALL: &[(Opcode, iced_x86::Mnemonic)] = &[$(($name, iced_x86::Mnemonic::$mnemonic)),*];
    };
}

opcodes! {
    MOV Mov = legacy(0, 0x8b).flags(FlagEffect::Keeps);
    MOV_STORE Mov = legacy(0, 0x89).flags(FlagEffect::Keeps);
    MOV_IMM Mov = legacy(0, 0xc7).imm(4).flags(FlagEffect::Keeps);
    MOV_IMM32 Mov = legacy(0, 0xb8).form(Form::InOpcode).imm(4).flags(FlagEffect::Keeps);
    MOV_IMM64 Mov = legacy(0, 0xb8).form(Form::InOpcode).imm(8).wide().flags(FlagEffect::Keeps);
    MOVZX8 Movzx = legacy(0, 0x0fb6).byte_rm().flags(FlagEffect::Keeps);
    MOVZX16 Movzx = legacy(0, 0x0fb7).flags(FlagEffect::Keeps);
    MOVSX8 Movsx = legacy(0, 0x0fbe).byte_rm().flags(FlagEffect::Keeps);
    MOVSX16 Movsx = legacy(0, 0x0fbf).flags(FlagEffect::Keeps);
    MOVSX32 Movsxd = legacy(0, 0x63).wide().flags(FlagEffect::Keeps);
    LEA Lea = legacy(0, 0x8d).flags(FlagEffect::Keeps);
    XCHG Xchg = legacy(0, 0x87).flags(FlagEffect::Keeps);
    XADD Xadd = legacy(0, 0x0fc1);
    CMPXCHG Cmpxchg = legacy(0, 0x0fb1);
    PUSH Push = legacy(0, 0x50).form(Form::InOpcode).flags(FlagEffect::Keeps);
    POP Pop = legacy(0, 0x58).form(Form::InOpcode).flags(FlagEffect::Keeps);
    CMOV Cmovo = legacy(0, 0x0f40).swap(1).flags(FlagEffect::Reads);
    SET Seto = legacy(0, 0x0f90).byte_rm().flags(FlagEffect::Reads);

    TEST Test = legacy(0, 0x85).comparing();
    TEST_IMM Test = legacy(0, 0xf7).imm(4).comparing();
    BT Bt = legacy(0, 0x0fa3).comparing();
    BT_IMM Bt = legacy(0, 0x0fba).digit(4).imm(1).comparing();
    NOT Not = legacy(0, 0xf7).digit(2).flags(FlagEffect::Keeps);
    NEG Neg = legacy(0, 0xf7).digit(3);
    MUL_WIDE Mul = legacy(0, 0xf7).digit(4);
    IMUL_WIDE Imul = legacy(0, 0xf7).digit(5);
    DIV Div = legacy(0, 0xf7).digit(6);
    IDIV Idiv = legacy(0, 0xf7).digit(7);
    CDQ Cdq = legacy(0, 0x99).form(Form::Bare);
    IMUL Imul = legacy(0, 0x0faf).swap(0);
    IMUL_IMM Imul = legacy(0, 0x69).short_imm();
    SHL_IMM Shl = legacy(0, 0xc1).digit(4).imm(1);
    SHR_IMM Shr = legacy(0, 0xc1).digit(5).imm(1);
    SAR_IMM Sar = legacy(0, 0xc1).digit(7).imm(1);
    BSWAP Bswap = legacy(0, 0x0fc8).form(Form::InOpcode).flags(FlagEffect::Keeps);
    POPCNT Popcnt = legacy(0xf3, 0x0fb8);
    TZCNT Tzcnt = legacy(0xf3, 0x0fbc);
    LZCNT Lzcnt = legacy(0xf3, 0x0fbd);
    ANDN Andn = scalar_vex(0, 0x0f38f2).flags(FlagEffect::Changes);
    BLSR Blsr = scalar_vex(0, 0x0f38f3).digit(1).flags(FlagEffect::Changes);
    BLSI Blsi = scalar_vex(0, 0x0f38f3).digit(3).flags(FlagEffect::Changes);
    BZHI Bzhi = scalar_vex(0, 0x0f38f5).flags(FlagEffect::Changes);
    SHLX Shlx = scalar_vex(0x66, 0x0f38f7);
    SARX Sarx = scalar_vex(0xf3, 0x0f38f7);
    SHRX Shrx = scalar_vex(0xf2, 0x0f38f7);
    RORX Rorx = scalar_vex(0xf2, 0x0f3af0);

    CALL_INDIRECT Call = legacy(0, 0xff).digit(2);
    JMP_INDIRECT Jmp = legacy(0, 0xff).digit(4);
    CALL Call = legacy(0, 0xe8).form(Form::Bare).imm(4);
    JMP Jmp = legacy(0, 0xe9).form(Form::Bare).imm(4);
    JMP_SHORT Jmp = legacy(0, 0xeb).form(Form::Bare).imm(1);
    JCC Jo = legacy(0, 0x0f80).form(Form::Bare).imm(4).flags(FlagEffect::Reads);
    JCC_SHORT Jo = legacy(0, 0x70).form(Form::Bare).imm(1).flags(FlagEffect::Reads);
    RET Ret = legacy(0, 0xc3).form(Form::Bare);
    RET_POP Ret = legacy(0, 0xc2).form(Form::Bare).imm(2);

    VMOVUPS Vmovups = vex(0, 0x0f10);
    VMOVUPS_STORE Vmovups = vex(0, 0x0f11);
    VMOVAPS Vmovaps = vex(0, 0x0f28);
    VMOVD_TO_XMM Vmovd = scalar_vex(0x66, 0x0f6e);
    VMOVD_FROM_XMM Vmovd = scalar_vex(0x66, 0x0f7e);
    VMOVLHPS Vmovlhps = scalar_vex(0, 0x0f16);
    VUCOMIS Vucomiss = scalar_vex(0, 0x0f2e).comparing();
    VMOVMSKPS Vmovmskps = vex(0, 0x0f50);
    VSQRTPS Vsqrtps = vex(0, 0x0f51);
    VANDPS Vandps = vex(0, 0x0f54);
    VORPS Vorps = vex(0, 0x0f56);
    VXORPS Vxorps = vex(0, 0x0f57);
    VADDPS Vaddps = vex(0, 0x0f58);
    VMULPS Vmulps = vex(0, 0x0f59);
    VCVTPS2PD Vcvtps2pd = vex(0, 0x0f5a);
    VSUBPS Vsubps = vex(0, 0x0f5c);
    VMINPS Vminps = vex(0, 0x0f5d);
    VDIVPS Vdivps = vex(0, 0x0f5e);
    VMAXPS Vmaxps = vex(0, 0x0f5f);
    VCMPPS Vcmpps = vex(0, 0x0fc2).imm(1);
    VSHUFPS Vshufps = vex(0, 0x0fc6).imm(1);
    VUNPCKLPS Vunpcklps = vex(0, 0x0f14);
    VROUNDPS Vroundps = vex(0x66, 0x0f3a08);
    VROUNDPD Vroundpd = vex(0x66, 0x0f3a09);
    VBLENDPS Vblendps = vex(0x66, 0x0f3a0c);
    VINSERTPS Vinsertps = scalar_vex(0x66, 0x0f3a21);
    VBLENDVPS Vblendvps = vex(0x66, 0x0f3a4a);
    VBLENDVPD Vblendvpd = vex(0x66, 0x0f3a4b);
    VPBLENDVB Vpblendvb = vex(0x66, 0x0f3a4c);
    VFMADD231PS Vfmadd231ps = vex(0x66, 0x0f38b8);
    VFNMADD231PS Vfnmadd231ps = vex(0x66, 0x0f38bc);
    VCVTSI2SS Vcvtsi2ss = scalar_vex(0xf3, 0x0f2a);
    VCVTTSS2SI Vcvttss2si = scalar_vex(0xf3, 0x0f2c);
    VCVTDQ2PS Vcvtdq2ps = vex(0, 0x0f5b);
    VCVTTPS2DQ Vcvttps2dq = vex(0xf3, 0x0f5b);
    VCVTDQ2PD Vcvtdq2pd = vex(0xf3, 0x0fe6);
    VCVTTPD2DQ Vcvttpd2dq = vex(0x66, 0x0fe6);

    VPADDB Vpaddb = vex(0x66, 0x0ffc);
    VPADDW Vpaddw = vex(0x66, 0x0ffd);
    VPADDD Vpaddd = vex(0x66, 0x0ffe);
    VPADDQ Vpaddq = vex(0x66, 0x0fd4);
    VPSUBB Vpsubb = vex(0x66, 0x0ff8);
    VPSUBW Vpsubw = vex(0x66, 0x0ff9);
    VPSUBD Vpsubd = vex(0x66, 0x0ffa);
    VPSUBQ Vpsubq = vex(0x66, 0x0ffb);
    VPADDSB Vpaddsb = vex(0x66, 0x0fec);
    VPADDSW Vpaddsw = vex(0x66, 0x0fed);
    VPADDUSB Vpaddusb = vex(0x66, 0x0fdc);
    VPADDUSW Vpaddusw = vex(0x66, 0x0fdd);
    VPSUBSB Vpsubsb = vex(0x66, 0x0fe8);
    VPSUBSW Vpsubsw = vex(0x66, 0x0fe9);
    VPSUBUSB Vpsubusb = vex(0x66, 0x0fd8);
    VPSUBUSW Vpsubusw = vex(0x66, 0x0fd9);
    VPMINSB Vpminsb = vex(0x66, 0x0f3838);
    VPMINSW Vpminsw = vex(0x66, 0x0fea);
    VPMINSD Vpminsd = vex(0x66, 0x0f3839);
    VPMINUB Vpminub = vex(0x66, 0x0fda);
    VPMINUW Vpminuw = vex(0x66, 0x0f383a);
    VPMINUD Vpminud = vex(0x66, 0x0f383b);
    VPMAXSB Vpmaxsb = vex(0x66, 0x0f383c);
    VPMAXSW Vpmaxsw = vex(0x66, 0x0fee);
    VPMAXSD Vpmaxsd = vex(0x66, 0x0f383d);
    VPMAXUB Vpmaxub = vex(0x66, 0x0fde);
    VPMAXUW Vpmaxuw = vex(0x66, 0x0f383e);
    VPMAXUD Vpmaxud = vex(0x66, 0x0f383f);
    VPAVGB Vpavgb = vex(0x66, 0x0fe0);
    VPAVGW Vpavgw = vex(0x66, 0x0fe3);
    VPABSB Vpabsb = vex(0x66, 0x0f381c);
    VPABSW Vpabsw = vex(0x66, 0x0f381d);
    VPABSD Vpabsd = vex(0x66, 0x0f381e);
    VPMULLW Vpmullw = vex(0x66, 0x0fd5);
    VPMULLD Vpmulld = vex(0x66, 0x0f3840);
    VPMULUDQ Vpmuludq = vex(0x66, 0x0ff4);
    VPMULDQ Vpmuldq = vex(0x66, 0x0f3828);
    VPMULHRSW Vpmulhrsw = vex(0x66, 0x0f380b);
    VPMADDWD Vpmaddwd = vex(0x66, 0x0ff5);
    VPMADDUBSW Vpmaddubsw = vex(0x66, 0x0f3804);
    VPCMPEQB Vpcmpeqb = vex(0x66, 0x0f74);
    VPCMPEQW Vpcmpeqw = vex(0x66, 0x0f75);
    VPCMPEQD Vpcmpeqd = vex(0x66, 0x0f76);
    VPCMPEQQ Vpcmpeqq = vex(0x66, 0x0f3829);
    VPCMPGTB Vpcmpgtb = vex(0x66, 0x0f64);
    VPCMPGTW Vpcmpgtw = vex(0x66, 0x0f65);
    VPCMPGTD Vpcmpgtd = vex(0x66, 0x0f66);
    VPCMPGTQ Vpcmpgtq = vex(0x66, 0x0f3837);
    VPAND Vpand = vex(0x66, 0x0fdb);
    VPANDN Vpandn = vex(0x66, 0x0fdf);
    VPOR Vpor = vex(0x66, 0x0feb);
    VPXOR Vpxor = vex(0x66, 0x0fef);
    VPTEST Vptest = vex(0x66, 0x0f3817).comparing();
    VPMOVMSKB Vpmovmskb = vex(0x66, 0x0fd7);

    VPSLLW Vpsllw = vex(0x66, 0x0ff1);
    VPSLLD Vpslld = vex(0x66, 0x0ff2);
    VPSLLQ Vpsllq = vex(0x66, 0x0ff3);
    VPSRLW Vpsrlw = vex(0x66, 0x0fd1);
    VPSRLD Vpsrld = vex(0x66, 0x0fd2);
    VPSRLQ Vpsrlq = vex(0x66, 0x0fd3);
    VPSRAW Vpsraw = vex(0x66, 0x0fe1);
    VPSRAD Vpsrad = vex(0x66, 0x0fe2);
    VPSLLW_IMM Vpsllw = vex(0x66, 0x0f71).digit(6).imm(1);
    VPSLLD_IMM Vpslld = vex(0x66, 0x0f72).digit(6).imm(1);
    VPSLLQ_IMM Vpsllq = vex(0x66, 0x0f73).digit(6).imm(1);
    VPSRLW_IMM Vpsrlw = vex(0x66, 0x0f71).digit(2).imm(1);
    VPSRLD_IMM Vpsrld = vex(0x66, 0x0f72).digit(2).imm(1);
    VPSRLQ_IMM Vpsrlq = vex(0x66, 0x0f73).digit(2).imm(1);
    VPSRAW_IMM Vpsraw = vex(0x66, 0x0f71).digit(4).imm(1);
    VPSRAD_IMM Vpsrad = vex(0x66, 0x0f72).digit(4).imm(1);

    VPACKSSWB Vpacksswb = vex(0x66, 0x0f63);
    VPACKUSWB Vpackuswb = vex(0x66, 0x0f67);
    VPACKSSDW Vpackssdw = vex(0x66, 0x0f6b);
    VPACKUSDW Vpackusdw = vex(0x66, 0x0f382b);
    VPUNPCKLBW Vpunpcklbw = vex(0x66, 0x0f60);
    VPUNPCKLWD Vpunpcklwd = vex(0x66, 0x0f61);
    VPUNPCKLDQ Vpunpckldq = vex(0x66, 0x0f62);
    VPUNPCKLQDQ Vpunpcklqdq = vex(0x66, 0x0f6c);
    VPUNPCKHBW Vpunpckhbw = vex(0x66, 0x0f68);
    VPUNPCKHWD Vpunpckhwd = vex(0x66, 0x0f69);
    VPUNPCKHDQ Vpunpckhdq = vex(0x66, 0x0f6a);
    VPUNPCKHQDQ Vpunpckhqdq = vex(0x66, 0x0f6d);
    VPMOVSXBW Vpmovsxbw = vex(0x66, 0x0f3820);
    VPMOVSXWD Vpmovsxwd = vex(0x66, 0x0f3823);
    VPMOVSXDQ Vpmovsxdq = vex(0x66, 0x0f3825);
    VPMOVZXBW Vpmovzxbw = vex(0x66, 0x0f3830);
    VPMOVZXWD Vpmovzxwd = vex(0x66, 0x0f3833);
    VPMOVZXDQ Vpmovzxdq = vex(0x66, 0x0f3835);
    VPMOVSXBD Vpmovsxbd = vex(0x66, 0x0f3821);
    VPMOVSXBQ Vpmovsxbq = vex(0x66, 0x0f3822);
    VPMOVSXWQ Vpmovsxwq = vex(0x66, 0x0f3824);
    VPMOVZXBD Vpmovzxbd = vex(0x66, 0x0f3831);
    VPMOVZXBQ Vpmovzxbq = vex(0x66, 0x0f3832);
    VPMOVZXWQ Vpmovzxwq = vex(0x66, 0x0f3834);
    VBROADCASTI128 Vbroadcasti128 = vex(0x66, 0x0f385a).ymm();
    VINSERTI128 Vinserti128 = vex(0x66, 0x0f3a38).ymm();
    VEXTRACTI128 Vextracti128 = vex(0x66, 0x0f3a39).ymm();
    VZEROUPPER Vzeroupper = scalar_vex(0, 0x0f77).form(Form::Bare);
    VPBROADCASTB Vpbroadcastb = vex(0x66, 0x0f3878);
    VPBROADCASTW Vpbroadcastw = vex(0x66, 0x0f3879);
    VPBROADCASTD Vpbroadcastd = vex(0x66, 0x0f3858);
    VPBROADCASTQ Vpbroadcastq = vex(0x66, 0x0f3859);
    VPSHUFB Vpshufb = vex(0x66, 0x0f3800);
    VPSHUFD Vpshufd = vex(0x66, 0x0f70).imm(1);
    VPBLENDW Vpblendw = vex(0x66, 0x0f3a0e);
    VPALIGNR Vpalignr = vex(0x66, 0x0f3a0f);
    VPEXTRB Vpextrb = scalar_vex(0x66, 0x0f3a14);
    VPEXTRW Vpextrw = scalar_vex(0x66, 0x0f3a15);
    VPEXTRD Vpextrd = scalar_vex(0x66, 0x0f3a16);
    VPINSRB Vpinsrb = scalar_vex(0x66, 0x0f3a20);
    VPINSRW Vpinsrw = scalar_vex(0x66, 0x0fc4).imm(1);
    VPINSRD Vpinsrd = scalar_vex(0x66, 0x0f3a22);
}
