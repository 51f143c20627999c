//! Divides by the number of its arguments.

mod stats {
    pub fn ratio(total: usize, count: usize) -> usize {
        total / count // in ratio
    }
}

#[inline(never)]
fn report(count: usize) -> usize {
    stats::ratio(700, count) + 1 // in report
}

fn main() {
    println!("{}", report(std::env::args().count() - 1)); // in main
}
