;; What the caller and the callee have in common: a memory, an allocator, handles, and a digest of what has happened.
(core module $Side
  (import "" "make" (func $make (param i32) (result i32)))
  (memory (export "memory") 8)
  (global $top (mut i32) (i32.const 0x2_0000))
  (global $digest (mut i64) (i64.const 0))
  ;; When this reaches zero, `realloc` adds `$error` to its result.
  (global $countdown (mut i32) (i32.const 0))
  (global $error (mut i32) (i32.const 0))

  (func $note (export "note") (param $value i64)
    (global.set $digest
      (i64.mul (i64.xor (i64.rotl (global.get $digest) (i64.const 23)) (local.get $value)) (i64.const 0x9e37_79b9_7f4a_7c15))))

  (func (export "prepare") (param $handles i32) (param $countdown i32) (param $error i32)
    (global.set $countdown (local.get $countdown))
    (global.set $error (local.get $error))
    (loop $next
      (if (local.get $handles)
        (then
          (call $note (i64.extend_i32_u (call $make (local.get $handles))))
          (local.set $handles (i32.sub (local.get $handles) (i32.const 1)))
          (br $next)))))

  ;; A block always moves, and the old one is cleared, since what a transcoder leaves there is its own affair.
  (func (export "realloc") (param $old i32) (param $old_size i32) (param $align i32) (param $size i32) (result i32)
    (local $new i32)
    (call $note (i64.extend_i32_u (local.get $old)))
    (call $note (i64.extend_i32_u (local.get $old_size)))
    (call $note (i64.extend_i32_u (local.get $size)))
    (if (i32.eqz (local.get $old)) (then (call $note (i64.extend_i32_u (local.get $align)))))
    (local.set $new (i32.and (i32.add (global.get $top) (i32.const 7)) (i32.const -8)))
    (global.set $top (i32.add (local.get $new) (local.get $size)))
    (memory.copy (local.get $new) (local.get $old)
      (select (local.get $size) (local.get $old_size) (i32.lt_u (local.get $size) (local.get $old_size))))
    (memory.fill (local.get $old) (i32.const 0) (local.get $old_size))
    (if (i32.eqz (local.get $old))
      (then
        (global.set $countdown (i32.sub (global.get $countdown) (i32.const 1)))
        (if (i32.eqz (global.get $countdown)) (then (return (i32.add (local.get $new) (global.get $error)))))))
    (local.get $new))

  (func (export "digest") (result i64)
    (local $at i32)
    (loop $next
      (call $note (i64.load (local.get $at)))
      (br_if $next (i32.le_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (global.get $top))))
    (global.get $digest)))
