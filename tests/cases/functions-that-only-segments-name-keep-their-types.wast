;; A function that no call can reach through a table must keep its type for as long as anything names it.
;; Each $f has a parameter and a result that nothing uses.

;; A later segment overwrites its slot, in a table of its exact type.
(module
  (type $t (func (param i32) (result i32)))
  (table 1 (ref null $t))
  (elem (table 0) (i32.const 0) (ref $t) (ref.func $f))
  (elem (table 0) (i32.const 0) (ref $t) (ref.func $g))
  (func $f (type $t) (i32.const 4))
  (func $g (type $t) (i32.const 5))
  (func (export "t") (result i32) (call_indirect (type $t) (i32.const 9) (i32.const 0))))
(assert_return (invoke "t") (i32.const 5))

;; It fills a table whose every slot is then overwritten, and one that has no slots.
(module
  (type $t (func (param i32) (result i32)))
  (table $full 1 (ref $t) (ref.func $f))
  (table $empty 0 (ref $t) (ref.func $f2))
  (elem (table $full) (i32.const 0) (ref $t) (ref.func $g))
  (func $f (type $t) (i32.const 4))
  (func $f2 (type $t) (i32.const 3))
  (func $g (type $t) (i32.const 5))
  (func (export "t") (result i32) (call_indirect $full (type $t) (i32.const 9) (i32.const 0))))
(assert_return (invoke "t") (i32.const 5))

;; A null overwrites it, and it is also called directly.
(module
  (type $t (func (param i32 i32) (result i32)))
  (table 1 (ref null $t))
  (elem (table 0) (i32.const 0) (ref $t) (ref.func $f))
  (elem (table 0) (i32.const 0) (ref null $t) (ref.null $t))
  (func $f (type $t)
    (if (result i32) (local.get 0)
      (then (i32.add (call $f (i32.sub (local.get 0) (i32.const 1)) (local.get 1)) (i32.const 2)))
      (else (i32.const 0))))
  (func (export "direct") (param i32) (result i32) (call $f (local.get 0) (local.get 0)))
  (func (export "t") (result i32) (call_indirect (type $t) (i32.const 0) (i32.const 0) (i32.const 0))))
(assert_return (invoke "direct" (i32.const 3)) (i32.const 6))
(assert_trap (invoke "t") "uninitialized element")

;; Only a declaration with its exact type names it.
(module
  (type $t (func (param i32 i32) (result i32)))
  (elem declare (ref $t) (ref.func $f))
  (func $f (type $t)
    (if (result i32) (local.get 0)
      (then (i32.add (call $f (i32.sub (local.get 0) (i32.const 1)) (local.get 1)) (i32.const 2)))
      (else (i32.const 0))))
  (func (export "direct") (param i32) (result i32) (call $f (local.get 0) (local.get 0))))
(assert_return (invoke "direct" (i32.const 3)) (i32.const 6))
