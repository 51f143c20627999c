;; A load yields its segment's bytes only if no write that can run may touch them. Each write here is the
;; only one in its module that does.
(module
  (memory 1) (data (i32.const 16) "\01\02\03\04\05\06\07\08") (data (i32.const 18) "\ff")
  (func (export "get") (result i32) (i32.load (i32.const 16)))
  (func (export "next") (result i32) (i32.load offset=20 (i32.const 0)))
  (func (export "last-byte") (i32.store8 (i32.const 19) (i32.const 0))))
(assert_return (invoke "get") (i32.const 0x04ff0201))
(invoke "last-byte")
(assert_return (invoke "get") (i32.const 0x00ff0201))
(assert_return (invoke "next") (i32.const 0x08070605))

(module
  (memory 1) (data (i32.const 16) "\01")
  (func (export "get") (result i64) (i64x2.extract_lane 1 (v128.load (i32.const 1))))
  (func (export "masked") (param i32) (i32.store8 offset=1 (i32.and (local.get 0) (i32.const 15)) (i32.const 0))))
(assert_return (invoke "get") (i64.const 0x0100000000000000))
(invoke "masked" (i32.const 15))
(assert_return (invoke "get") (i64.const 0))

;; The address wraps round to the data.
(module
  (memory 1) (data (i32.const 0) "\01")
  (func (export "get") (result i32) (i32.load8_u (i32.const 0)))
  (func (export "wraps") (param i32)
    (i32.store8 (i32.sub (i32.and (local.get 0) (i32.const 7)) (i32.const 7)) (i32.const 9))))
(invoke "wraps" (i32.const 7))
(assert_return (invoke "get") (i32.const 9))

;; The first call stores what is there already, and only the second does not.
(module
  (memory 1) (data (i32.const 16) "\01")
  (func $set (param i32) (i32.store8 (i32.const 16) (local.get 0)))
  (func (export "get") (result i32) (i32.load8_u (i32.const 16)))
  (func (export "same") (call $set (i32.const 0x101)))
  (func (export "other") (if (i32.load8_u (i32.const 16)) (then (call $set (i32.const 2))))))
(invoke "same")
(assert_return (invoke "get") (i32.const 1))
(invoke "other")
(assert_return (invoke "get") (i32.const 2))

(module
  (memory $a 1) (memory $b 1) (memory $c i64 1) (memory $d 1)
  (data (memory $a) (i32.const 16) "\01") (data (memory $b) (i32.const 16) "\02")
  (data (memory $c) (i64.const 16) "\03") (data (memory $d) (i32.const 16) "\04") (data $passive "\09")
  (func (export "get") (result i32 i32 i32 i32)
    (i32.load8_u $a (i32.const 16)) (i32.load8_u $b (i32.const 16))
    (i32.load8_u $c (i64.const 16)) (i32.load8_u $d (i32.const 16)))
  (func (export "bulk") (param i32)
    (memory.copy $a $d (i32.const 16) (i32.const 16) (i32.const 1))
    (memory.init $b $passive (i32.const 16) (i32.const 0) (i32.const 1))
    (memory.fill $c (i64.const 0) (i32.const 7) (i64.extend_i32_u (local.get 0)))))
(invoke "bulk" (i32.const 17))
(assert_return (invoke "get") (i32.const 4) (i32.const 9) (i32.const 7) (i32.const 4))

;; A load past the initial size traps until the memory has grown.
(module
  (memory 1)
  (func (export "get") (result i32) (i32.load (i32.const 65534)))
  (func (export "grow") (drop (memory.grow (i32.const 1)))))
(assert_trap (invoke "get") "out of bounds memory access")
(invoke "grow")
(assert_return (invoke "get") (i32.const 0))
