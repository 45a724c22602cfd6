#pragma once

#include <armnn/TypesUtils.hpp>

namespace armnn {

enum class LogSeverity { Trace, Debug, Info, Warning, Error, Fatal };

/// Nothing is printed until this is called. Linux has no debug output.
void ConfigureLogging(bool printToStandardOutput, bool printToDebugOutput, LogSeverity severity);

}  // namespace armnn
