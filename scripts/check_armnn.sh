#!/bin/bash
# Holds ulna::armnn against Arm NN 23.08. It runs as root on Debian 13, and
# `scripts/check_release.sh armnn` runs it in a fresh root of that.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$PWD/build/armnn-23.08
mkdir -p "$scratch/backends"

scripts/setup.sh test
sed 's/^deb /deb-src /' /etc/apt/sources.list > /etc/apt/sources.list.d/sources.list
apt-get update -qq
apt-get install -qq --no-install-recommends xz-utils libarmnn{,tfliteparser}-dev libarmnn-cpuref-backend33 \
  libonnx-dev libprotobuf-dev

# Its backend headers include some that only its source has.
cd "$scratch"
apt-get source -qq --download-only armnn
tar --extract --file armnn_23.08.orig.tar.xz --strip-components=1 --one-top-level=source
flags=(-std=c++14 -w -Isource -Isource/{src/armnn,src/backends,src/profiling,profiling,third-party})
c++ "${flags[@]}" -shared -fPIC ../../examples/armnn_backend/backend.cpp -larmnn -o backends/Ulna_Example_backend.so
c++ "${flags[@]}" ../../examples/armnn_backend/use_backend.cpp -larmnn -larmnnTfLiteParser -o use_backend
ln -sf /usr/lib/*/armnn33/Arm_CpuRef_backend.so backends/
# Debian does not build its ONNX parser, and names one of the headers otherwise.
mkdir -p source/third-party/onnx
ln -sf /usr/include/onnx/onnx_pb.h source/third-party/onnx/onnx.pb.h
c++ "${flags[@]}" -std=c++17 -DONNX_ML -DONNX_NAMESPACE=onnx -DFMT_HEADER_ONLY \
  -Isource/{include,src/armnnUtils,third-party/fmt/include} ../../tests/armnn/onnx_to_armnn.cpp \
  source/src/armnnOnnxParser/OnnxParser.cpp source/src/armnnUtils/{Parser,Verification}Helper*.cpp \
  -larmnn -larmnnSerializer -lonnx_proto -lprotobuf -o onnx_to_armnn
cd ../..

cmake --preset dev --log-level=WARNING
cmake --build --preset dev --target ExecuteNetwork Ulna_Example_backend parsed portable_on_{armnn,ulna} \
  ulna_python use_backend
PYTHONPATH=build/dev/python .venv/bin/python -m pytest -q tests/python/test_armnn*.py
example=build/dev/tests/armnn/example
diff <("$example/use_backend" "$example") <("$scratch/use_backend" "$scratch/backends")
