;; Only the import could write the float, and it is called only if the float has changed.
;; flags: --command
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1) (data (i32.const 1024) "\00\00\c0\3f")
  (func $descend (param $n i32)
    (if (f32.ne (f32.load (i32.const 1024)) (f32.const 1.5)) (then (call $missed)))
    (if (local.get $n)
      (then
        (call $descend (i32.sub (local.get $n) (i32.const 1)))
        (i32.store (i32.const 8) (local.get $n)))))
  (func (export "_start") (call $descend (i32.const 9)) (call $descend (i32.load (i32.const 8)))))
