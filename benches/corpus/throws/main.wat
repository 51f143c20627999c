;; Throws ten million exceptions through three frames. The middle one catches each by reference and throws
;; it again, so an engine that never frees exceptions shows in the peak memory.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  (tag $error (param i32))
  (global $checksum (mut i64) (i64.const 0))

  ;; Each frame calls the next slot. The first slot is known only at run time, so the frames stay frames.
  (type $frame (func (param i32 i32)))
  (table funcref (elem $outer $middle $inner))

  (func $outer (type $frame) (param $slot i32) (param $value i32)
    (call_indirect (type $frame)
      (local.tee $slot (i32.add (local.get $slot) (i32.const 1))) (local.get $value) (local.get $slot)))

  (func $middle (type $frame) (param $slot i32) (param $value i32)
    (local $exception exnref)
    (block $caught (result i32 exnref)
      (try_table (catch_ref $error $caught)
        (call_indirect (type $frame)
          (local.tee $slot (i32.add (local.get $slot) (i32.const 1))) (local.get $value) (local.get $slot)))
      (unreachable))
    (local.set $exception)
    (call $mix)
    (throw_ref (local.get $exception)))

  (func $inner (type $frame) (param $slot i32) (param $value i32)
    (throw $error (local.get $value)))

  (func $mix (param $value i32)
    (global.set $checksum
      (i64.add (i64.mul (global.get $checksum) (i64.const 31)) (i64.extend_i32_u (local.get $value)))))

  (func (export "_start")
    (local $slot i32) (local $left i32)
    ;; The number of arguments after the program's name, which is 0.
    (drop (call $args_sizes_get (i32.const 0) (i32.const 4)))
    (local.set $slot (i32.sub (i32.load (i32.const 0)) (i32.const 1)))

    (local.set $left (i32.const 10_000_000))
    (loop $again
      (call $mix
        (block $caught (result i32)
          (try_table (catch $error $caught)
            (call_indirect (type $frame) (local.get $slot) (local.get $left) (local.get $slot)))
          (unreachable)))
      (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (call $print (global.get $checksum)))

  ;; Prints a number in decimal. The digits end at 1024, and the vector that describes them follows.
  (func $print (param $number i64)
    (local $at i32)
    (i32.store8 (local.tee $at (i32.const 1023)) (i32.const 0x0a))
    (loop $digit
      (i64.store8 (local.tee $at (i32.sub (local.get $at) (i32.const 1)))
        (i64.add (i64.const 0x30) (i64.rem_u (local.get $number) (i64.const 10))))
      (br_if $digit
        (i64.ne (local.tee $number (i64.div_u (local.get $number) (i64.const 10))) (i64.const 0))))
    (i32.store (i32.const 1024) (local.get $at))
    (i32.store (i32.const 1028) (i32.sub (i32.const 1024) (local.get $at)))
    (drop (call $fd_write (i32.const 1) (i32.const 1024) (i32.const 1) (i32.const 1032))))
)
