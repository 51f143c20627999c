/* The three functions that clang's -wasm-enable-sjlj calls. */
#ifdef __wasm__
#include <setjmp.h>

enum { LONGJMP_TAG = 1 };

void __wasm_setjmp(jmp_buf buffer, unsigned label, void *invocation) {
  buffer->invocation = invocation;
  buffer->label = label;
}

unsigned __wasm_setjmp_test(jmp_buf buffer, void *invocation) {
  return buffer->invocation == invocation ? buffer->label : 0;
}

void __wasm_longjmp(jmp_buf buffer, int value) {
  buffer->thrown.buffer = buffer;
  buffer->thrown.value = value ? value : 1;
  __builtin_wasm_throw(LONGJMP_TAG, &buffer->thrown);
}
#endif
