// Keeps the device busy while the host queues what is to be timed.

KERNEL(delay) {
  UNPACK_NUMBERS
  uint state = steps;
  for (int i = 0; i < steps; ++i) {
    state = state * state + i;
  }
  WRITE(y, 0, state);
}
