#include "backends/common/precompiled.hpp"

#include "base/error.hpp"

namespace ulna::op {

OutputTypes PreCompiled::infer(InputTypes in) const {
  require(in.size() == input_types.size(), "a compiled part takes {} inputs, but gets {}",
          input_types.size(), in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    require(in[i] == input_types[i], "input {} of a compiled part is {}, but gets {}", i,
            input_types[i], in[i]);
  }
  return output_types;
}

void PreCompiled::evaluate(Inputs, Outputs) const {
  fail(ErrorKind::internal, "a compiled part has no plain evaluation");
}

}  // namespace ulna::op
