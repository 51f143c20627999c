;; passes: if-conversion
;; flags: --train
(module
  (memory 1)
  (func $divides (export "divides") (param i32) (result i32)
    (if (result i32) (local.get 0) (then (i32.div_u (i32.const 6) (local.get 0))) (else (i32.const 0))))
  (func $loads (export "loads") (param i32 i32) (result i32)
    (if (result i32) (local.get 0) (then (i32.load (local.get 1))) (else (i32.const 9))))
  (func $truncates (export "truncates") (param i32 f32) (result i32)
    (if (result i32) (local.get 0) (then (i32.trunc_f32_s (local.get 1))) (else (i32.const 9))))
  (func $is_predictable (param i32) (result i32)
    (if (result i32) (local.get 0) (then (i32.const 1)) (else (i32.const 2))))
  (func (export "train") (local $n i32) (local $is_odd i32)
    (loop $again
      (local.set $is_odd (i32.and (local.get $n) (i32.const 1)))
      (drop (call $divides (local.get $is_odd)))
      (drop (call $loads (local.get $is_odd) (i32.const 0)))
      (drop (call $truncates (local.get $is_odd) (f32.const 0)))
      (drop (call $is_predictable (local.get $n)))
      (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100))))))
(assert_return (invoke "divides" (i32.const 0)) (i32.const 0))
(assert_return (invoke "loads" (i32.const 0) (i32.const -1)) (i32.const 9))
(assert_return (invoke "truncates" (i32.const 0) (f32.const nan)) (i32.const 9))
