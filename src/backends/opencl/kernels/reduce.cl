// Reduces `size` elements for each of the result's; see team.cl. A line is WIDTH results.
//
// The KEPT axes that stay and the REDUCED ones each have extents, and strides in x. Values of the
// type ANCHOR are put together by COMBINE, starting from IDENTITY.

KERNEL(reduce) {
  UNPACK_NUMBERS
  local ANCHOR boards[WIDTH][GROUP];
  const Member member = join_team(get_group_id(0), lines);
  const int index = member.line * WIDTH;
  const int first = offset_of(index, KEPT, kept.at, kept_strides.at);

  ANCHOR results[WIDTH];
  EACH_LANE { results[lane] = IDENTITY; }
#pragma unroll 4
  for (int i = member.part; i < size; i += PARTS) {
    ANCHOR values[WIDTH];
    LOAD(WIDTH, x, first + offset_of(i, REDUCED, reduced.at, reduced_strides.at), values);
    EACH_LANE { results[lane] = COMBINE(results[lane], values[lane]); }
  }

  EACH_LANE { boards[lane][get_local_id(0)] = results[lane]; }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member.part == 0 && !member.is_spare) {
    for (int other = 1; other < PARTS; ++other) {
      EACH_LANE { results[lane] = COMBINE(results[lane], boards[lane][SEAT(member, other)]); }
    }
    finish(results, index, 0, ARGUMENTS);
  }
}
