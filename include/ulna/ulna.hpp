#pragma once

#include <ulna/device_spec.hpp>
#include <ulna/error.hpp>
#include <ulna/graph_builder.hpp>
#include <ulna/limits.hpp>
#include <ulna/log.hpp>
#include <ulna/memory.hpp>
#include <ulna/model.hpp>
#include <ulna/onnx_graph.hpp>
#include <ulna/operator.hpp>
#include <ulna/outline.hpp>
#include <ulna/profile.hpp>
#include <ulna/runtime.hpp>
#include <ulna/session.hpp>
#include <ulna/shape.hpp>
#include <ulna/tensor.hpp>
