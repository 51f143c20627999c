;; A WASI 0.2 command, composed of two components: one makes a greeting in UTF-16, and the other prints it.
(component
  (import "wasi:io/error@0.2.0" (instance $errors (export "error" (type (sub resource)))))
  (alias export $errors "error" (type $error))
  (import "wasi:io/streams@0.2.0" (instance $streams
    (export "output-stream" (type $stream (sub resource)))
    (export "error" (type $own-error (eq $error)))
    (type $failure (variant (case "last-operation-failed" (own $own-error)) (case "closed")))
    (export "stream-error" (type $stream-error (eq $failure)))
    (export "[method]output-stream.blocking-write-and-flush"
      (func (param "self" (borrow $stream)) (param "contents" (list u8)) (result (result (error $stream-error)))))))
  (alias export $streams "output-stream" (type $stream))
  (import "wasi:cli/stdout@0.2.0" (instance $stdout
    (export "output-stream" (type $own-stream (eq $stream)))
    (export "get-stdout" (func (result (own $own-stream))))))

  (component $Greeter
    (core module $greeter
      (memory (export "memory") 1)
      (data (i32.const 0) "\08\00\00\00\06\00\00\00" "G\00r\00\fc\00\df\00e\00\n\00")
      (func $greeting (export "greeting") (result i32) (i32.const 0)))
    (core instance $greeter (instantiate $greeter))
    (func (export "greeting") (result string)
      (canon lift (core func $greeter "greeting") (memory (core memory $greeter "memory")) string-encoding=utf16)))
  (instance $greeter (instantiate $Greeter))

  ;; The one string that it ever receives stays at address 64.
  (core module $heap
    (memory (export "memory") 1)
    (func $realloc (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64)))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (core func $greeting (canon lower (func $greeter "greeting") (memory $memory) (realloc (core func $heap "realloc"))))
  (core func $stdout (canon lower (func $stdout "get-stdout")))
  (core func $write (canon lower (func $streams "[method]output-stream.blocking-write-and-flush") (memory $memory)))

  (core module $main
    (import "" "memory" (memory 1))
    (import "" "greeting" (func $greeting (param i32)))
    (import "" "stdout" (func $stdout (result i32)))
    (import "" "write" (func $write (param i32 i32 i32 i32)))
    (func $run (export "run") (result i32)
      (call $greeting (i32.const 0))
      (call $write (call $stdout) (i32.load (i32.const 0)) (i32.load (i32.const 4)) (i32.const 8))
      (i32.load8_u (i32.const 8))))
  (core instance $main
    (instantiate $main
      (with "" (instance (export "memory" (memory $memory)) (export "greeting" (func $greeting))
        (export "stdout" (func $stdout)) (export "write" (func $write))))))
  (func $run (result (result)) (canon lift (core func $main "run")))
  (instance $command (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $command)))
