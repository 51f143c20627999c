// Divides by the number of its arguments.

#include <stdio.h>

static int ratio(int total, int count) {
    return total / count; // in ratio
}

static int percent(int part, int count) {
    return ratio(100 * part, count) + 1; // in percent
}

__attribute__((noinline)) int report(int count) {
    int result = percent(7, count); // in report
    return printf("%d\n", result);
}

int main(int argc, char **argv) {
    return report(argc - 1) < 0; // in main
}
