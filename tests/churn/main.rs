//! Plug-ins and modules give back all that they took. The test counts what its process holds, so it is alone there.

mod load;

use load::{Holdings, MODULE, crowd, procession};
use wasmelt::Module;

#[test]
fn nothing_is_left_behind() {
    let with_data = format!(r#"{MODULE} (data (i32.const 4096) "{}")"#, "x".repeat(30_000));
    let work = |size: usize| {
        let module = Module::new(&with_data).unwrap();
        crowd(&module, size);
        procession(&module, 10 * size);
    };
    work(64);
    let before = Holdings::now();
    work(400);
    let after = Holdings::now();
    assert!(after.is_about(before), "{before:?} became {after:?}");
}
