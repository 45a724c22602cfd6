#pragma once

#include <functional>
#include <string_view>

#include <ulna/log.hpp>

#include "base/error.hpp"

namespace ulna {

/// The application's log sink. Without one, no message is even formatted.
class Log {
 public:
  using Sink = std::function<void(LogLevel, std::string_view)>;

  explicit Log(Sink sink = {}) : sink_(std::move(sink)) {}

  bool is_on() const { return static_cast<bool>(sink_); }

  template <class... Args>
  void operator()(LogLevel level, detail::FormatString<Args...> pattern,
                  const Args&... args) const {
    if (sink_) {
      sink_(level, ulna::format(pattern, args...));
    }
  }

 private:
  Sink sink_;
};

}  // namespace ulna
