#pragma once

namespace ulna {

/// Of a message to `RuntimeOptions::log`.
enum class LogLevel {
  info,     ///< What was planned, and what fell back to another backend.
  warning,  ///< Something that was asked for is left out, and the rest goes on.
};

}  // namespace ulna
