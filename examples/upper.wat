;; A filter that turns ASCII letters to upper case, sixteen at a time.
;;
;;     echo 'Hello, vectors' | wasmelt run examples/upper.wat
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))

  ;; The first page holds the text. The second starts with a buffer's address and length, and a count.
  (memory (export "memory") 2)
  (global $buffer i32 (i32.const 0x10000))
  (global $count i32 (i32.const 0x10008))

  (func $set_buffer (param $start i32) (param $end i32)
    (i32.store (global.get $buffer) (local.get $start))
    (i32.store offset=4 (global.get $buffer) (i32.sub (local.get $end) (local.get $start))))

  ;; Takes the outcome of a transfer, and returns how many bytes it moved.
  (func $moved (param $error i32) (result i32)
    (if (local.get $error) (then (call $proc_exit (i32.const 1))))
    (i32.load (global.get $count)))

  (func $read (result i32)
    (call $set_buffer (i32.const 0) (i32.const 0x10000))
    (call $moved (call $fd_read (i32.const 0) (global.get $buffer) (i32.const 1) (global.get $count))))

  (func $write (param $len i32) (local $at i32)
    (loop $more
      (call $set_buffer (local.get $at) (local.get $len))
      (call $moved (call $fd_write (i32.const 1) (global.get $buffer) (i32.const 1) (global.get $count)))
      (local.set $at (i32.add (local.get $at)))
      (br_if $more (i32.lt_u (local.get $at) (local.get $len)))))

  (func $upper (param $text v128) (result v128)
    (v128.bitselect
      (i8x16.sub (local.get $text) (i8x16.splat (i32.const 32)))
      (local.get $text)
      (i8x16.lt_u (i8x16.sub (local.get $text) (i8x16.splat (i32.const 97))) (i8x16.splat (i32.const 26)))))

  (func $main (export "_start") (local $len i32) (local $at i32)
    (loop $blocks
      (if (i32.eqz (local.tee $len (call $read))) (then (return)))
      (local.set $at (i32.const 0))
      (loop $vectors
        (v128.store (local.get $at) (call $upper (v128.load (local.get $at))))
        (local.set $at (i32.add (local.get $at) (i32.const 16)))
        (br_if $vectors (i32.lt_u (local.get $at) (local.get $len))))
      (call $write (local.get $len))
      (br $blocks))))
