;; The owner of a memory may reach it at a fixed address, while an importer goes through its base.
;; Both must see the same bytes, the same size and the same traps.
(module $owner
  (memory (export "memory") 1 3)
  (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))
  (func (export "grow") (result i32) (memory.grow (i32.const 1))))
(register "owner")

(module $user
  (import "owner" "memory" (memory 1))
  (import "owner" "grow" (func $grow (result i32)))
  (data (i32.const 8) "\2a")
  (func (export "store") (param i32 i32) (i32.store (local.get 0) (local.get 1)))
  (func (export "load-far") (param i32) (result i32) (i32.load offset=0xffffffff (local.get 0)))
  (func (export "grow") (result i32) (memory.grow (i32.const 1)))
  (func (export "pages-added-by-owner") (result i32) (local $before i32)
    (local.set $before (memory.size))
    (drop (call $grow))
    (i32.sub (memory.size) (local.get $before))))

(assert_return (invoke $owner "load" (i32.const 8)) (i32.const 42))
(assert_trap (invoke $user "store" (i32.const 0xfffd) (i32.const -1)) "out of bounds memory access")
(assert_return (invoke $owner "load" (i32.const 0xfffc)) (i32.const 0))
(assert_trap (invoke $user "store" (i32.const -4) (i32.const 1)) "out of bounds memory access")
(assert_trap (invoke $user "load-far" (i32.const -1)) "out of bounds memory access")

(assert_return (invoke $user "grow") (i32.const 1))
(invoke $user "store" (i32.const 0x1fffc) (i32.const 7))
(assert_return (invoke $owner "load" (i32.const 0x1fffc)) (i32.const 7))
(assert_return (invoke $user "pages-added-by-owner") (i32.const 1))
(assert_return (invoke $user "grow") (i32.const -1))
(assert_trap (invoke $owner "load" (i32.const 0x30000)) "out of bounds memory access")
