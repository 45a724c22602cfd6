// Shares each of `lines` lines of work among a team of work-items.
//
//   PARTS   the items in a team
//   ACROSS  1 if neighbouring items have neighbouring lines, because that is how those lie in
//           memory

#define TEAMS (GROUP / PARTS)

typedef struct {
  int line;
  int part;
  int team;
  // The teams past the end repeat the last line, so that they reach every barrier.
  bool is_spare;
} Member;

INLINE Member join_team(int group, int lines) {
  const int id = get_local_id(0);
  const int team = ACROSS ? id % TEAMS : id / PARTS;
  const int line = group * TEAMS + team;
  const Member member = {min(line, lines - 1), ACROSS ? id / TEAMS : id % PARTS, team,
                         line >= lines};
  return member;
}

#define SEAT(member, part) (ACROSS ? (part) * TEAMS + member.team : member.team * PARTS + (part))

// Leaves every member with all their values combined. `board` has GROUP entries, and is used once.
#if PARTS == 1
#define SHARE(combine, value, board, member)
#else
#define SHARE(combine, value, board, member)                \
  do {                                                      \
    (board)[get_local_id(0)] = value;                       \
    barrier(CLK_LOCAL_MEM_FENCE);                           \
    value = (board)[SEAT(member, 0)];                       \
    for (int other = 1; other < PARTS; ++other) {           \
      value = combine(value, (board)[SEAT(member, other)]); \
    }                                                       \
  } while (0)
#endif

// The same for a sum of floats. A team within one of NVIDIA's warps needs no board or barrier.
#if INLINE_PTX && !ACROSS && PARTS <= 32 && GROUP % 32 == 0
#define SHARE_SUM(value, board, member) \
  UNROLL for (int bit = 1; bit < PARTS; bit *= 2) { value += exchange(value, bit); }
#else
#define SHARE_SUM(value, board, member) SHARE(PLUS, value, board, member)
#endif
