;; A collector that recursed would overflow its stack on these chains of structs, arrays and exceptions.
(module
  (type $node (struct (field $left (ref null $node)) (field $value i32) (field $right (ref null $node))))
  (type $row (array anyref))
  (tag $cause (param i32 exnref))
  ;; Makes 5 MB of garbage, which is more than a nursery holds.
  (type $bytes (array (mut i8)))
  (global $litter (export "litter") (mut anyref) (ref.null any))
  (func $churn (local $count i32)
    (loop $next
      (global.set $litter (array.new $bytes (i32.const 0x58) (i32.const 5000)))
      (br_if $next (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 1000)))))

  ;; The spine turns left and right by turns, and each node has a leaf on its other side.
  (func (export "tree") (param $n i32) (result i64) (local $node (ref null $node)) (local $leaf (ref $node)) (local $sum i64)
    (loop $build
      (local.set $leaf (struct.new $node (ref.null none) (local.get $n) (ref.null none)))
      (local.set $node
        (if (result (ref $node)) (i32.and (local.get $n) (i32.const 1))
          (then (struct.new $node (local.get $node) (i32.const 1) (local.get $leaf)))
          (else (struct.new $node (local.get $leaf) (i32.const 0) (local.get $node)))))
      (br_if $build (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (call $churn)
    (loop $walk
      (if (result (ref null $node) (ref null $node)) (struct.get $node $value (local.get $node))
        (then (struct.get $node $left (local.get $node)) (struct.get $node $right (local.get $node)))
        (else (struct.get $node $right (local.get $node)) (struct.get $node $left (local.get $node))))
      (local.set $sum (i64.add (i64.extend_i32_u (struct.get $node $value)) (local.get $sum)))
      (br_if $walk (i32.eqz (ref.is_null (local.tee $node)))))
    (local.get $sum))

  (func (export "arrays") (param $n i32) (result i64) (local $row (ref null $row)) (local $sum i64)
    (loop $build
      (local.set $row (array.new_fixed $row 2 (local.get $row) (ref.i31 (local.get $n))))
      (br_if $build (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (call $churn)
    (loop $walk
      (i31.get_u (ref.cast (ref i31) (array.get $row (local.get $row) (i32.const 1))))
      (local.set $sum (i64.add (i64.extend_i32_u) (local.get $sum)))
      (local.set $row (ref.cast (ref null $row) (array.get $row (local.get $row) (i32.const 0))))
      (br_if $walk (i32.eqz (ref.is_null (local.get $row)))))
    (local.get $sum))

  (func (export "exceptions") (param $n i32) (result i64) (local $exception exnref) (local $sum i64)
    (loop $build
      (local.set $exception
        (block $caught (result exnref)
          (try_table (catch_all_ref $caught) (throw $cause (local.get $n) (local.get $exception)))
          (unreachable)))
      (br_if $build (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (call $churn)
    (loop $walk
      (block $caught (result i32 exnref)
        (try_table (catch $cause $caught) (throw_ref (local.get $exception)))
        (unreachable))
      (local.set $exception)
      (local.set $sum (i64.add (i64.extend_i32_u) (local.get $sum)))
      (br_if $walk (i32.eqz (ref.is_null (local.get $exception)))))
    (local.get $sum)))
(assert_return (invoke "tree" (i32.const 200000)) (i64.const 20000100000))
(assert_return (invoke "arrays" (i32.const 200000)) (i64.const 20000100000))
(assert_return (invoke "exceptions" (i32.const 100000)) (i64.const 5000050000))
