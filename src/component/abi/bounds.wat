;; The checks on pointers into one memory.
(module $canon
  (import "" "memory" (memory 0))
  (import "canonical ABI" "unaligned pointer" (func $unaligned))
  (import "canonical ABI" "pointer or length out of bounds" (func $out_of_bounds))

  (func $check_block (export "check_block") (param $pointer i32) (param $size i32) (param $align i32)
    (if (i32.and (local.get $pointer) (i32.sub (local.get $align) (i32.const 1)))
      (then (call $unaligned) (unreachable)))
    (if (i64.gt_u
          (i64.add (i64.extend_i32_u (local.get $pointer)) (i64.extend_i32_u (local.get $size)))
          (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
      (then (call $out_of_bounds) (unreachable))))

  ;; Checks a list or a string, and returns its size in bytes, which must be below 2^28.
  (func $check_list (export "check_list") (param $pointer i32) (param $len i32) (param $stride i32) (param $align i32) (result i32)
    (local $size i64)
    (local.set $size (i64.mul (i64.extend_i32_u (local.get $len)) (i64.extend_i32_u (local.get $stride))))
    (if (i64.ge_u (local.get $size) (i64.const 0x1000_0000))
      (then (call $out_of_bounds) (unreachable)))
    (call $check_block (local.get $pointer) (i32.wrap_i64 (local.get $size)) (local.get $align))
    (i32.wrap_i64 (local.get $size))))
