#pragma once

#include <iostream>
#include <sstream>

#include <armnn/Utils.hpp>

namespace armnn {

/// Prints one line when it goes, if `ConfigureLogging` has asked for its severity.
class ScopedRecord {
 public:
  /// As ARMNN_LOG spells them.
  enum Level { trace, debug, info, warning, error, fatal };

  explicit ScopedRecord(Level level) : level_(level) {}
  ~ScopedRecord();

  template <class T>
  ScopedRecord& operator<<(const T& value) {
    text_ << value;
    return *this;
  }

 private:
  Level level_;
  std::ostringstream text_;
};

}  // namespace armnn

#define ARMNN_LOG(level) armnn::ScopedRecord(armnn::ScopedRecord::level)
