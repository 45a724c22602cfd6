#pragma once

// For a program's own declarations. These headers mark nothing as deprecated.

#define ARMNN_DEPRECATED [[deprecated]]
#define ARMNN_DEPRECATED_MSG(message) [[deprecated(message)]]
#define ARMNN_DEPRECATED_MSG_REMOVAL_DATE(message, release) \
  ARMNN_DEPRECATED_MSG(message " It goes in release " #release ".")
#define ARMNN_DEPRECATED_MSG_CHANGE_DATE(message, release) \
  ARMNN_DEPRECATED_MSG(message " It changes in release " #release ".")
#define ARMNN_DEPRECATED_ENUM ARMNN_DEPRECATED
#define ARMNN_DEPRECATED_ENUM_MSG ARMNN_DEPRECATED_MSG

#define ARMNN_NO_DEPRECATE_WARN_BEGIN \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wdeprecated-declarations\"")
#define ARMNN_NO_DEPRECATE_WARN_END _Pragma("GCC diagnostic pop")
#define ARMNN_SUPPRESS_DEPRECATE_WARNING(statement) \
  ARMNN_NO_DEPRECATE_WARN_BEGIN statement;          \
  ARMNN_NO_DEPRECATE_WARN_END
