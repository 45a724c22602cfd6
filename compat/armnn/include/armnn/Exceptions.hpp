#pragma once

#include <stdexcept>
#include <string>

namespace armnn {

class Exception : public std::runtime_error {
 public:
  explicit Exception(const std::string& message) : std::runtime_error(message) {}
};

class BackendCapabilityException : public Exception {
 public:
  using Exception::Exception;
};

class BackendUnavailableException : public Exception {
 public:
  using Exception::Exception;
};

class BadOptionalAccessException : public Exception {
 public:
  using Exception::Exception;
};

class ClRuntimeUnavailableException : public BackendUnavailableException {
 public:
  using BackendUnavailableException::BackendUnavailableException;
};

class FileNotFoundException : public Exception {
 public:
  using Exception::Exception;
};

class GraphValidationException : public Exception {
 public:
  using Exception::Exception;
};

class InvalidArgumentException : public Exception {
 public:
  using Exception::Exception;
};

class LayerValidationException : public Exception {
 public:
  using Exception::Exception;
};

class MemoryExportException : public Exception {
 public:
  using Exception::Exception;
};

class MemoryImportException : public Exception {
 public:
  using Exception::Exception;
};

class MemoryValidationException : public Exception {
 public:
  using Exception::Exception;
};

class NullPointerException : public Exception {
 public:
  using Exception::Exception;
};

class ParseException : public Exception {
 public:
  using Exception::Exception;
};

class RuntimeException : public Exception {
 public:
  using Exception::Exception;
};

class TimeoutException : public Exception {
 public:
  using Exception::Exception;
};

class UnimplementedException : public Exception {
 public:
  using Exception::Exception;
};

}  // namespace armnn
