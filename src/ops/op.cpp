#include "ops/op.hpp"

#include <bit>

#include "base/error.hpp"

namespace ulna {
namespace {

class AttributeHasher final : public Attributes {
 public:
  Hash hash;

 private:
  void text(std::string_view, std::string_view value) override { hash.add(value); }
  void real(std::string_view, double value) override { hash.add(std::bit_cast<uint64_t>(value)); }
  void integer(std::string_view, int64_t value) override { hash.add(value); }
  void list(std::string_view, const Dims& values) override { hash.add(values); }
};

class AttributePrinter final : public Attributes {
 public:
  std::vector<std::string> items;

 private:
  template <class T>
  void print(std::string_view name, const T& value) {
    items.push_back(format("{}={}", name, value));
  }
  void text(std::string_view name, std::string_view value) override { print(name, value); }
  void real(std::string_view name, double value) override { print(name, value); }
  void integer(std::string_view name, int64_t value) override { print(name, value); }
  void list(std::string_view name, const Dims& values) override { print(name, values); }
};

}  // namespace

void missing_operand(size_t index) {
  fail(ErrorKind::invalid_model, "operand {} is missing", index);
}

Hash Op::hash() const {
  AttributeHasher hasher;
  hasher.hash.add(static_cast<uint64_t>(id_));
  attributes(hasher);
  return hasher.hash;
}

std::string to_string(const Op& op) {
  AttributePrinter printer;
  op.attributes(printer);
  return format("{}({})", op.name(), join(printer.items));
}

}  // namespace ulna
