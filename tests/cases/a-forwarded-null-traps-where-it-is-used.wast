;; Once a read is known to give null, the access through it is sure to trap. What comes before that still happens.
(module
  (type $link (struct (field (mut (ref null $link)))))
  (global $steps (mut i32) (i32.const 0))
  ;; With this, the field may hold anything, for all that the whole program tells.
  (global (export "kept") (mut (ref null $link)) (ref.null none))
  (func (export "last") (local $null (ref null $link))
    (local.set $null (struct.get $link 0 (struct.new_default $link)))
    (struct.set $link 0 (local.get $null) (struct.new_default $link)))
  (func (export "between") (local $null (ref null $link))
    (local.set $null (struct.get $link 0 (struct.new_default $link)))
    (global.set $steps (i32.const 1))
    (struct.set $link 0 (local.get $null) (ref.null none))
    (global.set $steps (i32.const 2)))
  (func (export "steps") (result i32) (global.get $steps)))
(assert_trap (invoke "last") "null reference")
(assert_trap (invoke "between") "null reference")
(assert_return (invoke "steps") (i32.const 1))
