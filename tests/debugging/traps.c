/* Traps in a different place for each of 0, 1 and 2. */
static int share(int parts) { return 1000 / parts; }

static int peek(int index) { return ((volatile int *)0x7000000)[index]; }

int f(int choice) {
  int total = share(choice);
  if (choice == 1) total += peek(choice);
  if (choice == 2) __builtin_trap();
  return total;
}
