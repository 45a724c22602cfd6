// Makes a kernel of one leg.
//
//   NAME   the kernel's
//   BOARD  the vectors of local memory that the leg needs

KERNEL(NAME) {
  UNPACK_NUMBERS
  local float4 board[BOARD];
  const Baton none = {0, 0, 0};
  leg(get_group_id(0), board, none, ARGUMENTS);
}
