// Reduces `size` elements for each of the result's; see team.cl. A line is WIDTH results.
//
//   KEPT, REDUCED      the numbers of axes that stay and that go; each has extents and strides
//   COMBINE, IDENTITY  what puts two values of the type ANCHOR together, and what it starts from
//   LONG_SUMS          see carry.cl

KERNEL(reduce) {
  UNPACK_NUMBERS
  local ANCHOR boards[WIDTH][GROUP];
  const Member member = join_team(get_group_id(0), lines);
  const int index = member.line * WIDTH;
  const int first = offset_of(index, KEPT, kept.at, kept_strides.at);

  ANCHOR results[WIDTH], carried[WIDTH] = {0};
  EACH_LANE { results[lane] = IDENTITY; }
#pragma unroll 4
  for (int i = member.part; i < size; i += PARTS) {
    ANCHOR values[WIDTH];
    LOAD(WIDTH, x, first + offset_of(i, REDUCED, reduced.at, reduced_strides.at), values);
    EACH_LANE {
      results[lane] = COMBINE(results[lane], values[lane]);
      CARRY_AFTER(i / PARTS, results[lane], carried[lane])
    }
  }
  EACH_LANE { results[lane] = TOTAL(results[lane], carried[lane]); }

  EACH_LANE { boards[lane][get_local_id(0)] = results[lane]; }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member.part == 0 && !member.is_spare) {
    for (int other = 1; other < PARTS; ++other) {
      EACH_LANE { results[lane] = COMBINE(results[lane], boards[lane][SEAT(member, other)]); }
    }
    finish(results, index, 0, ARGUMENTS);
  }
}
