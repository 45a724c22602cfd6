#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <armnn/BackendId.hpp>

namespace armnn {

/// Named settings for one backend.
class BackendOptions {
 public:
  class Var {
   public:
    explicit Var(bool value) : type_(Type::Bool), number_(value ? 1 : 0) {}
    explicit Var(int value) : type_(Type::Int), number_(value) {}
    explicit Var(unsigned int value) : type_(Type::UnsignedInt), number_(value) {}
    explicit Var(float value) : type_(Type::Float), number_(value) {}
    explicit Var(const char* value) : text_(value) {}
    explicit Var(std::string value) : text_(std::move(value)) {}

    bool IsBool() const { return type_ == Type::Bool; }
    bool IsInt() const { return type_ == Type::Int; }
    bool IsUnsignedInt() const { return type_ == Type::UnsignedInt; }
    bool IsFloat() const { return type_ == Type::Float; }
    bool IsString() const { return type_ == Type::String; }

    bool AsBool() const { return number_ != 0; }
    int AsInt() const { return static_cast<int>(number_); }
    unsigned int AsUnsignedInt() const { return static_cast<unsigned int>(number_); }
    float AsFloat() const { return static_cast<float>(number_); }
    std::string AsString() const { return text_; }

   private:
    enum class Type { Bool, Int, UnsignedInt, Float, String };

    Type type_ = Type::String;
    double number_ = 0;
    std::string text_;
  };

  class BackendOption {
   public:
    template <class T>
    BackendOption(std::string name, T value) : name_(std::move(name)), value_(std::move(value)) {}

    std::string GetName() const { return name_; }
    Var GetValue() const { return value_; }

   private:
    std::string name_;
    Var value_;
  };

  BackendOptions(BackendId backend, std::initializer_list<BackendOption> options = {})
      : backend_(std::move(backend)), options_(options) {}

  void AddOption(const BackendOption& option) { options_.push_back(option); }
  const BackendId& GetBackendId() const { return backend_; }
  size_t GetOptionCount() const { return options_.size(); }
  const BackendOption& GetOption(size_t index) const { return options_.at(index); }

 private:
  BackendId backend_;
  std::vector<BackendOption> options_;
};

using ModelOptions = std::vector<BackendOptions>;
using NetworkOptions = std::vector<BackendOptions>;

}  // namespace armnn
