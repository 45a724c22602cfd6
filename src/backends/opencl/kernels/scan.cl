// The running sum or product along the middle axis of x [outer, size, inner]; see team.cl. Each
// member has a stretch of the line. It sums that, learns the sums of the stretches before, and goes
// through its own again.
//
//   COMBINE, IDENTITY  the operation, and what it starts from
//   EXCLUSIVE          1 if a result leaves its own element out
//   REVERSE            1 if it runs from the end
//   SUMS_FLOATS        1 for a sum of floats
//   LONG_SUMS          see carry.cl

KERNEL(scan) {
  UNPACK_NUMBERS
  const Member member = join_team(get_group_id(0), lines);
  int outer = member.line;
  const int within = take(&outer, inner);
#define PLACE(i) ((outer * size + (REVERSE ? size - 1 - (i) : (i))) * inner.value + within)
  const int begin = member.part * CEIL_DIV(size, PARTS);
  const int end = min(begin + CEIL_DIV(size, PARTS), size);

  ANCHOR running = IDENTITY, carried = 0;
#if PARTS > 1
  local ANCHOR board[GROUP];
#pragma unroll 4
  for (int i = begin; i < end; ++i) {
    running = COMBINE(running, (ANCHOR)READ(x, PLACE(i)));
    CARRY_AFTER(i, running, carried)
  }
  board[get_local_id(0)] = TOTAL(running, carried);
  barrier(CLK_LOCAL_MEM_FENCE);
  running = IDENTITY;
  carried = 0;
  for (int part = 0; part < member.part; ++part) {
    running = COMBINE(running, board[SEAT(member, part)]);
  }
  // Small terms would be lost on a large start, so that is kept aside.
  if (SUMS_FLOATS) {
    carried = running;
    running = 0;
  }
#endif
  if (member.is_spare) {
    return;
  }
#pragma unroll 4
  for (int i = begin; i < end; ++i) {
    const ANCHOR before = running + carried;
    running = COMBINE(running, (ANCHOR)READ(x, PLACE(i)));
    CARRY_AFTER(i, running, carried)
    const ANCHOR result = EXCLUSIVE ? before : running + carried;
    finish(&result, PLACE(i), 0, ARGUMENTS);
  }
}
