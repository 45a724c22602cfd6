// Writes a 1, if the driver runs a kernel with ROOM bytes and the instructions of warpgroups.cl.

KERNEL(hopper_check) {
  UNPACK_NUMBERS
  WARPGROUP_ROOM(ROOM);
  BEGIN_PRODUCTS();
  volatile local ushort* last = room + ROOM / sizeof(ushort) - 1 - get_local_id(0);
  *last = 1;
  WRITE(y, get_local_id(0), *last);
}
