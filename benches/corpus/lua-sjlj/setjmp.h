/* Older versions of wasi-libc have no setjmp. clang lowers calls of these two, with the help of setjmp.c. */
#pragma once
#ifdef __wasm__
typedef struct {
  void *invocation; /* of the function that called setjmp */
  unsigned label;   /* which of its calls of setjmp that was */
  struct {
    void *buffer;
    int value;
  } thrown;
} jmp_buf[1];
int setjmp(jmp_buf) __attribute__((returns_twice));
_Noreturn void longjmp(jmp_buf, int);
#else
#include_next <setjmp.h>
#endif
