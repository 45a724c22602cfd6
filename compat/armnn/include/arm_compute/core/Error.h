#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace arm_compute {

enum class ErrorCode { OK, RUNTIME_ERROR };

/// True for success.
class Status {
 public:
  Status() = default;
  Status(ErrorCode code, std::string description)
      : code_(code), description_(std::move(description)) {}

  explicit operator bool() const { return code_ == ErrorCode::OK; }
  ErrorCode error_code() const { return code_; }
  std::string error_description() const { return description_; }

  void throw_if_error() const {
    if (!*this) {
      throw std::runtime_error(description_);
    }
  }

 private:
  ErrorCode code_ = ErrorCode::OK;
  std::string description_;
};

}  // namespace arm_compute
