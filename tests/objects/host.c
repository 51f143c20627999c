/* Uses two objects, in C or in C++, as a program or from a shared library. It prints "app" and "done". */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "count.h"
#include "other-lib.h"

static sigjmp_buf recovery;
static void on_fault(int number) { siglongjmp(recovery, number); }

/* Counts down through the instance that is the context, or else through the caller. */
static int back(void *context, count_instance *caller, int32_t left, int32_t *result) {
    count_instance *next = context && *(count_instance **)context ? *(count_instance **)context : caller;
    if (left == 0) return 0;
    return count_call_back(next, left - 1, result);
}

static int blend(void *context, count_instance *caller, int32_t a, double b, int64_t c, const wasmelt_v128 *d, float e,
                 int32_t f, int32_t g, int32_t h, int32_t i, wasmelt_v128 *vector, double *sum, int32_t *digits) {
    (void)context, (void)caller;
    for (int lane = 0; lane < 16; lane++) vector->bytes[lane] = d->bytes[15 - lane];
    *sum = b + (double)c + e;
    *digits = a * 10000 + f * 1000 + g * 100 + h * 10 + i;
    return 0;
}

static count_instance *new_count(void *context) {
    count_imports imports = {context, NULL, back, blend};
    count_instance *instance = count_new(&imports);
    assert(instance);
    return instance;
}

static void *calls_and_traps(void *unused) {
    count_instance *count = new_count(NULL);
    int32_t result = 0;
    size_t size = 0;
    assert(count_call_add(count, 5, &result) == 0 && result == 15);
    assert(count_call_add(count, 1, NULL) == 0);
    count_global_count(count, &result);
    assert(result == 16);
    const int32_t picked[] = {'h', 1, 16, 1, 1, -1};
    for (int32_t i = 0; i < 6; i++) assert(count_call_indirect(count, 1, i, &result) == 0 && result == picked[i]);
    assert(memcmp(count_memory(count, &size) + 8, "hello", 5) == 0 && size == 2 << 16);
    /* The object was compiled with a limit of two pages. */
    assert(count_call_indirect(count, 1, 3, &result) == 0 && result == -1);

    assert(count_call_load(count, 2 << 16, &result) == WASMELT_TRAP_MEMORY_OUT_OF_BOUNDS && result == -1);
    assert(strstr(count_error(count), "out of bounds memory access\n    0: load at 0x"));
    assert(count_call_indirect(count, 2, 0, &result) == WASMELT_TRAP_UNDEFINED_ELEMENT);
    assert(count_call_deep(count) == WASMELT_TRAP_STACK_EXHAUSTED);
    assert(count_call_catch(count, 9, &result) == 0 && result == 5);
    assert(count_call_back(count, 1000, &result) == 0 && result == 1001);
    assert(count_call_back(count, -1, &result) == WASMELT_TRAP_HOST);
    assert(count_call_add(count, 1, &result) == 0 && result == 17);
    count_free(count);
    return unused;
}

static void signatures(void) {
    count_instance *count = new_count(NULL);
    wasmelt_v128 vector = {{1, 2}};
    double sum = 0;
    float small = 0;
    int32_t digits = 0;
    assert(count_call_mix(count, 1, 0.5, -8, &vector, 0.25f, 2, 3, 4, 5, &vector, &sum, &digits) == 0);
    assert(vector.bytes[15] == 1 && vector.bytes[14] == 2 && vector.bytes[0] == 0 && sum == -7.25 && digits == 12345);
    assert(count_call_floats(count, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, &small, &sum) == 0 && small == 10 && sum == 18);
    count_free(count);
}

static void two_instances_call_each_other(void) {
    count_instance *first, *second = new_count(&first);
    int32_t result = 0;
    first = new_count(&second);
    assert(count_call_back(first, 100, &result) == 0 && result == 101);
    assert(count_call_back(first, -1, &result) == WASMELT_TRAP_HOST);
    assert(count_call_add(first, 1, &result) == 0 && result == 11);
    count_free(first);
    count_free(second);
}

static count_instance *spinning;
static void on_alarm(int number) { (void)number, count_interrupt(spinning); }

static void a_signal_handler_interrupts(void) {
    spinning = new_count(NULL);
    signal(SIGALRM, on_alarm);
    ualarm(10000, 0);
    assert(count_call_spin(spinning) == WASMELT_INTERRUPTED);
    assert(count_call_add(spinning, 1, NULL) == WASMELT_INTERRUPTED);
    count_free(spinning);
}

static void the_other_object(void) {
    other_lib_instance *other = other_lib_new(NULL);
    int32_t result = 0;
    int64_t now = 0;
    size_t size = 0;
    assert(other_lib_call__start(other, &result) == 0 && result == 8);
    assert(other_lib_call_now(other, &now) == 0 && now / 1000000000 > time(NULL) - 100);
    assert(other_lib_call_exit(other, 7) == WASMELT_EXITED && other_lib_exit_code(other) == 7);
    assert(other_lib_call_list(other, 3000000, &result) == 0 && result == 3000000);
    assert(other_lib_call_0a_2db(other, &result) == 0 && result == 1);
    assert(other_lib_call_a_b(other, &result) == 0 && result == 2);
    assert(other_lib_call_00a_5f2db(other, &result) == 0 && result == 3);
    assert(other_lib_call_0(other, &result) == 0 && result == 4);
    assert(other_lib_call_0_00_0a_23error_20_c3_a9(other) == WASMELT_TRAP_UNREACHABLE);
    assert(other_lib_memory_0_2a_2f_20second(other, &size) && size == 2 << 16);
    other_lib_free(other);

    const char *arguments[] = {"app", NULL};
    const int streams[] = {-1, 1, -1};
    wasmelt_directory directory = {".", NULL, 0};
    wasmelt_wasi wasi = {arguments, NULL, &directory, 1, streams};
    other_lib_imports imports = {NULL, &wasi};
    other = other_lib_new(&imports);
    assert(other_lib_call__start(other, &result) == 0 && result == 0 && rmdir("app") == 0);
    other_lib_free(other);
    directory.host = "absent";
    assert(!other_lib_new(&imports) && !count_new(NULL));
    other_lib_free(NULL);
}

#ifdef __cplusplus
extern "C"
#endif
int run(void) {
    signal(SIGSEGV, on_fault);
    calls_and_traps(NULL);
    the_other_object();
    signatures();
    two_instances_call_each_other();
    a_signal_handler_interrupts();

    pthread_t threads[4];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    for (int i = 0; i < 4; i++) assert(pthread_create(&threads[i], &small, calls_and_traps, NULL) == 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);

    static int *volatile nowhere;
    if (sigsetjmp(recovery, 1) == 0) {
        *nowhere = 1;
        return 1;
    }
    calls_and_traps(NULL);
    puts(" done");
    return 0;
}

#ifndef LIBRARY
int main(void) { return run(); }
#endif
