;; passes: dead-fields merge-types merge-objects
;; flags: -Oz
;; The identity of an exported function's type rests on its group, and so on the struct.
(module
  (rec (type $get (func (result i32))) (type $neighbour (struct (field i32) (field i64))))
  (global $neighbour (ref $neighbour) (struct.new $neighbour (i32.const 1) (i64.const 2)))
  (func $get (export "get") (type $get) (struct.get $neighbour 0 (global.get $neighbour))))
(assert_return (invoke "get") (i32.const 1))
;; Whoever gets an `externref` can convert it back, and read or compare it.
(module
  (type $pair (struct (field i32) (field i32)))
  (global $a (ref $pair) (struct.new $pair (i32.const 1) (i32.const 2)))
  (global $b (ref $pair) (struct.new $pair (i32.const 1) (i32.const 2)))
  (func $pick (export "pick") (param i32) (result externref)
    (extern.convert_any (select (result anyref) (global.get $a) (global.get $b) (local.get 0)))))
(assert_return (invoke "pick" (i32.const 0)) (ref.extern))
