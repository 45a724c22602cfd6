#include "ops/products.hpp"

#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {

void require_per_channel(InputTypes in, size_t index, DataType dtype, const Shape& result,
                         std::string_view what) {
  if (in.has(index)) {
    require_type(in[index], {dtype, {last(result)}}, what);
  }
}

template <class T>
void store_with_bias(const std::vector<T>& sums, Inputs in, const MutableTensorView& y) {
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const T bias = in.has(2) ? element<T>(in[2], i % last(y.shape)) : 0;
    set_element(y, i, plus(sums[i], bias));
  }
}

template void store_with_bias(const std::vector<double>&, Inputs, const MutableTensorView&);
template void store_with_bias(const std::vector<int64_t>&, Inputs, const MutableTensorView&);

}  // namespace ulna::op
