;; The end of this access is past 2^64, so working out its bytes at compile time must not overflow.
(module
  (memory i64 0)
  (func (export "load") (drop (v128.load32x2_u (i64.const -1)))))
(assert_trap (invoke "load") "out of bounds memory access")
