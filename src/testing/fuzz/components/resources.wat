;; It defines the resource, so that both sides of the call hold handles of it.
(component $Resources
  (core module $Log
    (global $digest (mut i64) (i64.const 0))
    (func (export "destroy") (param $rep i32)
      (global.set $digest (i64.add (i64.mul (global.get $digest) (i64.const 31)) (i64.extend_i32_u (local.get $rep)))))
    (func (export "digest") (result i64) (global.get $digest)))
  (core instance $log (instantiate $Log))
  (type $defined (resource (rep i32) (dtor (core func $log "destroy"))))
  (export $resource "resource" (type $defined))
  (core func $new (canon resource.new $defined))
  (core module $Maker
    (import "" "new" (func $new (param i32) (result i32)))
    (func (export "make") (param i32) (result i32) (call $new (local.get 0))))
  (core instance $maker (instantiate $Maker (with "" (instance (export "new" (func $new))))))
  (func (export "make") (param "rep" u32) (result (own $resource)) (canon lift (core func $maker "make")))
  (func (export "digest") (result u64) (canon lift (core func $log "digest"))))
