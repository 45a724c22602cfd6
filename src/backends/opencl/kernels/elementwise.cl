// An epilogue with nothing before it, over `count` elements.

KERNEL(elementwise) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index < count) {
    const ANCHOR nothing[WIDTH] = {0};
    finish(nothing, index, 0, ARGUMENTS);
  }
}
