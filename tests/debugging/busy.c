// Spends its time in prologues and epilogues, in the runtime's copying, and in WASI.

#include <string.h>
#include <time.h>

// The runtime maps initial data of this size from the executable, which must not confuse perf.
static char from[65536] = {[0 ... 65535] = 1};
static char to[4096];
static volatile int length = sizeof to;

__attribute__((noinline)) static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noinline)) int work(int round) {
    struct timespec now;
    for (int copy = 0; copy < 8; copy++) {
        from[copy] = round;
        memcpy(to, from, length);
    }
    clock_gettime(CLOCK_REALTIME, &now);
    return fibonacci(10 + round % 2) + to[round % 16];
}

int main(void) {
    int sum = 0;
    for (int round = 0; round < 200000; round++) {
        sum |= work(round);
    }
    return sum == 0;
}
