;; A component's `realloc`, which may not leave its instance, and whose result is checked.
(module $canon
  (import "" "realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "" "check_block" (func $check_block (param i32 i32 i32)))
  (import "" "may_leave" (global $may_leave (mut i32)))

  (func $checked_realloc (export "realloc") (param $old i32) (param $old_size i32) (param $align i32) (param $size i32) (result i32)
    (local $new i32)
    (global.set $may_leave (i32.const 0))
    (local.set $new (call $realloc (local.get $old) (local.get $old_size) (local.get $align) (local.get $size)))
    (global.set $may_leave (i32.const 1))
    (call $check_block (local.get $new) (local.get $size) (local.get $align))
    (local.get $new)))
