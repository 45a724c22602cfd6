// The start of every program. Before it, the host has defined INLINE_PTX, which says whether the
// device is an NVIDIA GPU from Ampere on, and SHARED_BUFFERS. Before the kernel's own files, it
// defines:
//
//   BUFFERS, NUMBERS       the kernel's buffers, and the fields of its one other parameter
//   UNPACK_NUMBERS         statements that make a variable of each field
//   PARAMETERS, ARGUMENTS  all of these as a function's parameters, and their names for calling it
//   GROUP                  the size of a work-group, which has one dimension
//   t_TYPE, t_FORM         for each tensor t: the type that it is read as, and `half` or `plain`
//
// A tensor t is the buffer `t` and the number `t_offset`. Sizes are numbers and not macros wherever
// speed allows, so that one program serves many layers. Each file lists its own macros at its top.

// Integer ops must round each float operation on its own. Sums of products ask for `mad`.
#pragma OPENCL FP_CONTRACT OFF

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define VECTOR(type) JOIN(type, 4)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))
// NaN wins in these two.
#define LARGER(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))
#define SMALLER(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))

// Division by multiplication, for numerators from 0 to INT_MAX.
typedef struct {
  int value;
  uint multiplier;
  uint shift;
} Divisor;

INLINE int quotient(int n, Divisor d) { return (mul_hi((uint)n, d.multiplier) + n) >> d.shift; }

INLINE int modulo(int n, Divisor d) { return n - quotient(n, d) * d.value; }

// Takes the innermost coordinate off a row-major index.
INLINE int take(int* index, Divisor extent) {
  const int rest = quotient(*index, extent);
  const int coordinate = *index - rest * extent.value;
  *index = rest;
  return coordinate;
}

// Where a row-major index lies in a tensor with other strides.
INLINE int offset_of(int index, int rank, const Divisor* extents, const int* strides) {
  int offset = 0;
  UNROLL for (int axis = rank - 1; axis > 0; --axis) {
    offset += take(&index, extents[axis]) * strides[axis];
  }
  return offset + index * strides[0];
}

// Parameters with an entry for each axis.
#define DECLARE_LISTS(rank) \
  typedef struct {          \
    int at[rank];           \
  } Sizes##rank;            \
  typedef struct {          \
    Divisor at[rank];       \
  } Divisors##rank;
DECLARE_LISTS(1) DECLARE_LISTS(2) DECLARE_LISTS(3) DECLARE_LISTS(4)
DECLARE_LISTS(5) DECLARE_LISTS(6) DECLARE_LISTS(7) DECLARE_LISTS(8)

// NVIDIA's driver takes 0.4 microseconds of each launch for each buffer argument that is not null,
// even if they are all the same. So up to two buffers that hold several of the tensors are passed
// once, as bases. Those tensors are passed as null, and two bits of `sharing` for each say which
// base to add. The offsets are then in bytes. Each tensor keeps its own restricted pointer, so the
// compiler still knows that they do not overlap.
#if SHARED_BUFFERS
#define BASES global char *first_base, global char *second_base, ulong sharing,
#define BASE_IF(base, bit) ((bit) < 64 && (sharing >> (bit) % 64 & 1) ? (ulong)base : 0)
#define BASE_AT(place) (BASE_IF(first_base, 2 * place) + BASE_IF(second_base, 2 * place + 1))
#define UNPACK_OFFSET(t, place)                                                  \
  t = (__typeof__(t))((global char*)t + (numbers.t##_offset + BASE_AT(place))); \
  const ulong t##_offset = 0;
#else
#define BASES
#define UNPACK_OFFSET(t, place) const ulong t##_offset = numbers.t##_offset;
#endif

// Each further parameter would add to the time that a driver takes to launch the kernel.
#define KERNEL(name)                                        \
  typedef struct {                                          \
    NUMBERS                                                 \
  } Numbers;                                                \
  kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) \
  void name(BASES BUFFERS, Numbers numbers)

#if INLINE_PTX
// NVIDIA's vloada_half4 and vstorea_half4 need not move their eight bytes at once.
INLINE float2 unpack_halves(uint bits) {
  float low, high;
  __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
          : "=f"(low), "=f"(high) : "r"(bits));
  return (float2)(low, high);
}

INLINE uint pack_halves(float low, float high) {
  uint bits;
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

INLINE float4 read_halves(const global half* from) {
  const uint2 bits = *(const global uint2*)from;
  return (float4)(unpack_halves(bits.x), unpack_halves(bits.y));
}

INLINE void write_halves(global half* to, float4 v) {
  *(global uint2*)to = (uint2)(pack_halves(v.x, v.y), pack_halves(v.z, v.w));
}

// Within 2 ulp, and zero where the result would be subnormal.
INLINE float fast_exp2(float x) {
  float power;
  __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

INLINE float fast_reciprocal(float x) {
  float reciprocal;
  __asm__("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(x));
  return reciprocal;
}

// The value of the warp's lane whose number differs from this one's in those bits.
INLINE float exchange(float value, int bits) {
  float other;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(bits));
  return other;
}

// Like `bounded`, for bounds that are not NaN.
INLINE float fast_bounded(float x, float low, float high) {
  __asm__("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
  __asm__("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
  return x;
}

INLINE float round_to_half(float x) { return unpack_halves(pack_halves(x, 0.0f)).x; }
#else
INLINE float round_to_half(float x) {
  ushort bits;
  vstore_half(x, 0, (half*)&bits);
  return vload_half(0, (const half*)&bits);
}

#define fast_bounded bounded
#define read_halves(from) vloada_half4(0, from)
#define write_halves(to, v) vstorea_half4(v, 0, to)
#endif

#define READ_plain(from) (*(from))
#define READ_half(from) vload_half(0, from)
#define READ4_plain(type, from) (*(const global VECTOR(type)*)(from))
#define READ4_half(type, from) read_halves(from)
#define WRITE_plain(to, v) (*(to) = (v))
#define WRITE_half(to, v) vstore_half(v, 0, to)
#define WRITE4_plain(type, to, v) (*(global VECTOR(type)*)(to) = (v))
#define WRITE4_half(type, to, v) write_halves(to, v)

// One element of a tensor, or four at an index that is a multiple of four.
#define ADDRESS(t, index) (t + t##_offset + (index))
#define READ(t, index) JOIN(READ_, t##_FORM)(ADDRESS(t, index))
#define READ4(t, index) JOIN(READ4_, t##_FORM)(t##_TYPE, ADDRESS(t, index))
#define WRITE(t, index, v) JOIN(WRITE_, t##_FORM)(ADDRESS(t, index), v)
#define WRITE4(t, index, v) JOIN(WRITE4_, t##_FORM)(t##_TYPE, ADDRESS(t, index), v)

// The same for an array of `width` lanes, which is 1 or 4.
#define LOAD(width, t, index, lanes) JOIN(LOAD_, width)(t, index, lanes)
#define STORE(width, t, index, lanes) JOIN(STORE_, width)(t, index, lanes)
#define LOAD_1(t, index, lanes) (lanes)[0] = READ(t, index)
#define STORE_1(t, index, lanes) WRITE(t, index, (lanes)[0])
#define LOAD_4(t, index, lanes) SPREAD(t##_TYPE, READ4(t, index), lanes)
#define STORE_4(t, index, lanes) WRITE4(t, index, GATHER(t##_TYPE, lanes))
#define GATHER(type, lanes) ((VECTOR(type))((lanes)[0], (lanes)[1], (lanes)[2], (lanes)[3]))
#define SPREAD(type, vector, lanes)         \
  do {                                      \
    const VECTOR(type) spread = (vector);   \
    (lanes)[0] = spread.x;                  \
    (lanes)[1] = spread.y;                  \
    (lanes)[2] = spread.z;                  \
    (lanes)[3] = spread.w;                  \
  } while (0)

#define EACH_LANE UNROLL for (int lane = 0; lane < WIDTH; ++lane)
