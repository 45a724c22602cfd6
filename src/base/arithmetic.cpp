#include "base/arithmetic.hpp"

#include "base/error.hpp"

namespace ulna {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail(ErrorKind::limit, "the size {} + {} overflows 64 bits", a, b);
  }
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorKind::limit, "the size {} x {} overflows 64 bits", a, b);
  }
  return product;
}

}  // namespace ulna
