;; The state of a component instance, apart from its handles.
(module $canon
  ;; Zero during a call into it from outside, and for good once such a call has trapped.
  (global $may_enter (export "may_enter") (mut i32) (i32.const 1))
  ;; Zero while its `realloc` or `post-return` runs.
  (global $may_leave (export "may_leave") (mut i32) (i32.const 1)))
