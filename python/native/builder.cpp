// The GIL stays held, since a builder is for one thread at a time.

#include "builder.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "numpy.hpp"
#include "options.hpp"
#include "records.hpp"
#include "unlocked.hpp"

namespace ulna::python {
namespace {

using namespace nb::literals;
using Value = GraphBuilder::Value;
using Integers = std::vector<int64_t>;

ImageLayout layout_in(bool is_channels_first) {
  return is_channels_first ? ImageLayout::channels_first : ImageLayout::channels_last;
}

Value constant(GraphBuilder& self, nb::handle array, nb::handle quantization, bool copy) {
  // A session may drop it on any thread.
  const auto drop = [](const DenseArray* dropped) {
    const GilAcquire locked;
    delete dropped;
  };
  const std::shared_ptr<const DenseArray> dense(
      new DenseArray(DenseArray::for_input("constant", array)), drop);
  return self.constant(dense->view(), quantization_in(quantization), copy ? nullptr : dense);
}

void bind_graph(nb::class_<GraphBuilder>& builder) {
  builder
      .def("__init__",
           [](GraphBuilder* self, const nb::dict& options) {
             new (self) GraphBuilder(model_options_in(options));
           })
      .def(
          "input",
          [](GraphBuilder& self, const std::string& name, nb::handle dtype, nb::handle shape,
             nb::handle quantization, const std::vector<int>& open_axes) {
            return self.input(name, {dtype_in(dtype), shape_in(shape)},
                              quantization_in(quantization), open_axes);
          },
          "name"_a, "dtype"_a, "shape"_a, "quantization"_a.none(), "open_axes"_a)
      .def("constant", constant, "array"_a, "quantization"_a.none(), "copy"_a)
      .def("op",
           [](GraphBuilder& self, const std::string& name, const std::vector<Value>& inputs,
              const nb::dict& attributes,
              size_t count) { return self.op(name, inputs, attributes_in(attributes), count); })
      .def("quantize",
           [](GraphBuilder& self, const Value& x, nb::handle dtype, nb::handle quantization) {
             return self.quantize(x, dtype_in(dtype),
                                  quantization_in(quantization).value_or(Quantization()));
           })
      .def("dequantize", &GraphBuilder::dequantize)
      .def("output", &GraphBuilder::output)
      .def("set_layer_name", &GraphBuilder::set_layer_name)
      .def("build", &GraphBuilder::build);
}

Value conv(GraphBuilder& self, bool is_transposed, const Value& x, const Value& weights,
           const Value& bias, bool is_channels_first, const Integers& strides,
           const Integers& dilations, const Integers& before, const Integers& after,
           int64_t groups) {
  const ConvOptions options{
      layout_in(is_channels_first), strides, dilations, before, after, groups};
  return is_transposed ? self.conv_transpose(x, weights, bias, options)
                       : self.conv(x, weights, bias, options);
}

Value pool(GraphBuilder& self, const Value& x, int kind, bool is_channels_first,
           const Integers& size, const Integers& strides, const Integers& before,
           const Integers& after, bool counts_padding, bool round_up) {
  return self.pool(
      x, static_cast<Pooling>(kind),
      {layout_in(is_channels_first), size, strides, before, after, counts_padding, round_up});
}

Value normalize(GraphBuilder& self, const Value& x, const Value& mean, const Value& variance,
                const Value& scale, const Value& offset, double epsilon, bool is_channels_first) {
  return self.batch_normalization(x, mean, variance, scale, offset, epsilon,
                                  layout_in(is_channels_first));
}

Value resize(GraphBuilder& self, const Value& x, const Integers& size, bool is_channels_first,
             bool linear, bool align_corners, bool half_pixel_centers) {
  return self.resize(x, size,
                     {layout_in(is_channels_first), linear, align_corners, half_pixel_centers});
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def(nb::init())
      .def_prop_ro("type",
                   [](const Value& self) {
                     const std::optional<TensorType>& type = self.type();
                     return type ? to_record(*type) : nb::none();
                   })
      .def_prop_ro("quantization",
                   [](const Value& self) { return to_record(self.quantization()); });
  nb::class_<GraphBuilder> builder(module, "GraphBuilder");
  bind_graph(builder);
  builder.def("conv", conv)
      .def("pool", pool)
      .def("fully_connected", &GraphBuilder::fully_connected)
      .def("batch_normalization", normalize)
      .def("resize", resize)
      .def("add", &GraphBuilder::add)
      .def("multiply", &GraphBuilder::multiply)
      .def("clamp", &GraphBuilder::clamp)
      .def("softmax", &GraphBuilder::softmax)
      .def("concat", &GraphBuilder::concat)
      .def("reshape", &GraphBuilder::reshape)
      .def("transpose", &GraphBuilder::transpose);
}

}  // namespace ulna::python
