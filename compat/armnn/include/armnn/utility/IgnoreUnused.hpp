#pragma once

namespace armnn {

template <class... Arguments>
void IgnoreUnused(Arguments&&...) {}

}  // namespace armnn
