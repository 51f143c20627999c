//! The modules in `examples/` do what their comments say.

use crate::scratch::{HELLO, Scratch};

#[test]
fn hello() {
    for level in ["-O0", "-O1", "-O2"] {
        Scratch::with_app(HELLO, &[level]).app(&[]).prints("Hello, world!\n");
    }
}

#[test]
fn math() {
    let math = |name| Scratch::with_app(include_str!("../../examples/math.wat"), &["--invoke", name]);
    math("gcd").app(&["1071", "462"]).prints("21\n");
    math("hypot").app(&["3", "4"]).prints("5\n");
    assert_eq!(math("lcm").app(&["0", "0"]).traps("integer divide by zero"), ["0: lcm at 0x58"]);
}

#[test]
fn upper() {
    let scratch = Scratch::with_app(include_str!("../../examples/upper.wat"), &[]);
    let text = "`az{ @AZ[ é\n".repeat(20_000);
    scratch.write("input", &text);
    scratch.shell("cat input | ./app").prints(&text.to_ascii_uppercase());
}
