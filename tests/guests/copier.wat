;; A retry policy whose `decide` passes a 32 MiB string from one inner component to another, for
;; ever. The host makes each copy, so it costs next to no fuel.
(component
  (component $receiver
    (core module $code
      (memory (export "memory") 513)
      (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 0))
      (func (export "take") (param i32 i32)))
    (core instance $code (instantiate $code))
    (func (export "take") (param "text" string)
      (canon lift (core func $code "take")
        (memory (core memory $code "memory")) (realloc (core func $code "realloc")))))

  (component $sender
    (import "take" (func $take (param "text" string)))
    (core module $heap
      (memory (export "memory") 513)
      (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64)))
    (core instance $heap (instantiate $heap))
    (alias core export $heap "memory" (core memory $memory))
    (alias core export $heap "realloc" (core func $realloc))
    (core func $take (canon lower (func $take) (memory $memory)))
    (core module $code
      (import "receiver" "take" (func $take (param i32 i32)))
      ;; Address 0 holds zeros, which read as `ok`.
      (func (export "configure") (param i32 i32) (result i32) (i32.const 0))
      (func (export "decide") (param i64 i32 i32) (result i32)
        (loop (call $take (i32.const 0x10000) (i32.const 0x2000000)) (br 0))
        unreachable))
    (core instance $code (instantiate $code (with "receiver" (instance (export "take" (func $take))))))

    (type $cause-type (enum "failed" "timed-out" "lease-expired"))
    (export $cause "cause" (type $cause-type))
    (type $failure-type (record
      (field "queue" string) (field "task-type" string) (field "key" string)
      (field "attributes" string) (field "priority" u8) (field "attempts" u32)
      (field "cause" $cause) (field "error-kind" string) (field "retry-after-ms" (option u64))
      (field "enqueued-at" u64) (field "first-failed-at" u64) (field "last-failed-at" u64)
      (field "deadline" (option u64)) (field "seed" u64)))
    (export $failure "failure" (type $failure-type))
    (type $schedule-type (record (field "retry-at" u64) (field "expires-at" (option u64))))
    (export $schedule "schedule" (type $schedule-type))
    (type $verdict-type (variant (case "retry" $schedule) (case "park" string)))
    (export $verdict "verdict" (type $verdict-type))

    (func (export "configure") (param "config" string) (result (result (error string)))
      (canon lift (core func $code "configure") (memory $memory) (realloc $realloc)))
    (func (export "decide") (param "now" u64) (param "failures" (list $failure)) (result (list $verdict))
      (canon lift (core func $code "decide") (memory $memory) (realloc $realloc))))

  (instance $receiver (instantiate $receiver))
  (instance $sender (instantiate $sender (with "take" (func $receiver "take"))))
  (export "turnwise:policy/setup@0.1.0" (instance $sender))
  (export "turnwise:policy/retry@0.1.0" (instance $sender)))
