;; A memory whose blocks are never freed. The word at address 0 is the first free address.
(module $canon
  (import "canonical ABI" "out of memory" (func $out_of_memory))
  (memory (export "memory") 1)
  (data (i32.const 0) "\08")

  ;; Frees every block.
  (func $reset (export "reset")
    (i32.store (i32.const 0) (i32.const 8)))

  (func $allocate (export "realloc") (param $old i32) (param $old_size i32) (param $align i32) (param $size i32) (result i32)
    (local $start i64) (local $end i64) (local $missing_pages i32)
    (if (i32.and (i32.ne (local.get $old) (i32.const 0)) (i32.le_u (local.get $size) (local.get $old_size)))
      (then (return (local.get $old))))
    ;; No type is aligned to more than 8.
    (local.set $start (i64.and (i64.add (i64.load32_u (i32.const 0)) (i64.const 7)) (i64.const -8)))
    (local.set $end (i64.add (local.get $start) (i64.extend_i32_u (local.get $size))))
    ;; The memory reaches past the block, so that its end is an address.
    (local.set $missing_pages
      (i32.sub (i32.add (i32.wrap_i64 (i64.shr_u (local.get $end) (i64.const 16))) (i32.const 1)) (memory.size)))
    (if (i32.gt_s (local.get $missing_pages) (i32.const 0))
      (then
        (if (i32.eq (memory.grow (local.get $missing_pages)) (i32.const -1))
          (then (call $out_of_memory) (unreachable)))))
    (i64.store32 (i32.const 0) (local.get $end))
    (if (local.get $old_size)
      (then (memory.copy (i32.wrap_i64 (local.get $start)) (local.get $old) (local.get $old_size))))
    (i32.wrap_i64 (local.get $start))))
