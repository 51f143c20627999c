//! Kernels over arrays, as compilers emit them: the loops and the groups of stores that the vectorizer looks for.
//!
//! Each kernel is called several times, on arrays that lie apart, that overlap by a few elements or by none, and
//! that reach to an end of the memory or past it. Its numbers of trips lie on both sides of each width of vector.

mod element;
mod kernel;

use self::kernel::Kernel;
use super::random::Random;
use super::state;
use crate::ir::{Const, Shape, Type};
use crate::runtime::abi::PAGE_SIZE;
use crate::testing::fuzz::case::{Call, Case, Stage};
use crate::testing::fuzz::sexp::Sexp;

/// The arrays lie in this many bytes at the end of the memory, which is one page.
const WINDOW: u32 = 2048;
const END: u32 = PAGE_SIZE as u32;
const START: u32 = END - WINDOW;
/// The room that is left before an array, for the elements at negative indices.
const MARGIN: u32 = 32;

pub fn generate(random: &mut Random) -> Case {
    let mut fields = format!("(memory 1) (data (i32.const {START}) \"{}\")", data(random));
    let mut calls = vec![];
    let may_trap = random.percent(20);
    for number in 0..random.within(2..=4) {
        let kernel = Kernel::new(random);
        let function = format!("kernel{number}");
        fields += &format!("(func ${function} {})", kernel.text(random));
        for _ in 0..random.within(3..=6) {
            calls.push(Call { function: function.clone(), args: arguments(random, &kernel, may_trap) });
        }
    }
    let mut stage = Stage { module: Sexp::parse(&format!("(module {fields})")), calls };
    state::observe_memory(&mut stage, "0", Type::I32, START);
    stage.into()
}

/// Stretches of values of one shape after another, so that each kind of element meets ordinary values too.
fn data(random: &mut Random) -> String {
    use Shape::*;
    let mut text = String::new();
    for _ in 0..WINDOW / 128 {
        let shape = random.pick(&[I8x16, I16x8, I32x4, I64x2, F32x4, F32x4, F64x2, F64x2]);
        for _ in 0..8 {
            for byte in random.value(shape).bits().to_le_bytes() {
                text += &format!("\\{byte:02x}");
            }
        }
    }
    text
}

/// The address of each array, the number of trips, and a scalar.
fn arguments(random: &mut Random, kernel: &Kernel, may_trap: bool) -> Vec<Const> {
    let strides: Vec<i32> = (0..kernel.arrays.len()).map(|array| kernel.stride(array)).collect();
    let widest = strides.iter().map(|stride| stride.unsigned_abs()).max().expect("a kernel has an array");
    let room = WINDOW / kernel.arrays.len() as u32;
    let max_trips = ((room - 2 * MARGIN) / (widest * kernel.copies)).max(1);
    let trips =
        if random.percent(30) { 1 << random.within(0..=6) } else { random.within(1..=80) }.min(max_trips);

    // The lowest address of each array. One that is walked backward is passed by its highest.
    let mut addresses: Vec<i64> = vec![];
    let mut args = vec![];
    for (number, (array, stride)) in (0..).zip(kernel.arrays.iter().zip(strides)) {
        let bytes = i64::from(array.bytes);
        let travel = i64::from((trips * kernel.copies - 1) * stride.unsigned_abs());
        let reach = i64::from(element::MAX_SHIFT) * bytes;
        let last_start = i64::from(END) - travel - bytes - reach;
        let mut address = match random.within(0..=9) {
            0..=2 if number > 0 => {
                // A few elements before or after another array, or a few bytes.
                let unit = if random.percent(75) { bytes } else { 1 };
                let distance = random.pick(&[0, 1, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33]) * unit;
                let other = random.pick(&addresses);
                if random.percent(50) { other + distance } else { other - distance }
            }
            3 => last_start,
            _ => i64::from(START + MARGIN + number * room),
        };
        address = address.min(last_start).max(reach);
        if may_trap && random.percent(15) {
            let excess = i64::from(random.within(1..=8)) * bytes;
            address = if stride < 0 && random.percent(75) { reach - excess } else { last_start + excess };
        }
        addresses.push(address);
        args.push(Const::int(Type::I32, if stride < 0 { address + travel } else { address }));
    }
    args.extend([Const::int(Type::I32, trips.into()), random.value(Shape::I32)]);
    args
}
