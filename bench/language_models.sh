#!/bin/bash
# Makes what the language benchmarks and examples need: bench/language_models.sh FOLDER [PART...]
#
#   int4, fp32  SmolLM2-135M-Instruct, as onnxruntime-genai's builder exports it by default
#   concat      the same from Optimum, whose cache is a Concat
#   whisper     whisper-tiny from Optimum
#   llama       llama.cpp, built for this machine, with its Python package
#   gguf        SmolLM2 for llama.cpp, in Q4_0 and in float32; it needs `llama`
#
# Each goes in FOLDER/PART, unless that exists. Without a part it makes them all. The last two need
# `scripts/setup.sh bench`. The exporters get an environment of their own, with PyTorch.
# ULNA_TORCH_PYTHON names an interpreter that has that already.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
mkdir -p "${1:?give a folder}"
cd "$1"
shift
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 PIP_DISABLE_PIP_VERSION_CHECK=1
python=$PWD/exporters/bin/python

# The exporters need different releases of transformers, so each part installs its own.
install() {
  if [[ ! -x $python ]]; then
    "${ULNA_TORCH_PYTHON:-/usr/bin/python3}" -m venv ${ULNA_TORCH_PYTHON:+--system-site-packages} exporters
  fi
  "$python" -m pip install --quiet --no-warn-conflicts torch==2.10.0 onnxruntime==1.32.0 "$@"
}
install_optimum() { install optimum==2.1.0 optimum-onnx==0.1.0 transformers==4.57.6; }

fetch_checkpoint() {
  "$python" -c 'from huggingface_hub import snapshot_download
snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", local_dir="checkpoint",
                  allow_patterns=["*.json", "merges.txt", "model.safetensors"])'
}

# The rest write into the folder `partial`.
export_for_genai() {
  install onnx==1.21.0 onnx-ir==1.2.0 onnxruntime-genai==0.18.0 transformers==5.27.1
  fetch_checkpoint
  # PyTorch comes first, since one from conda needs a newer libstdc++ than the builder would load.
  "$python" -c 'import runpy, torch
runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")' \
    -i checkpoint -o partial -p "$1" -e cpu -c cache
}
make_int4() { export_for_genai int4; }
make_fp32() { export_for_genai fp32; }

make_concat() {
  install_optimum
  fetch_checkpoint
  exporters/bin/optimum-cli export onnx --model checkpoint --task text-generation-with-past partial
}

make_whisper() {
  install_optimum
  exporters/bin/optimum-cli export onnx --model openai/whisper-tiny --no-post-process \
    --task automatic-speech-recognition-with-past partial
}

# pip would also build the tools and the multimodal library, which the race does not use.
make_llama() {
  "$root/.venv/bin/python" -m pip download --quiet --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.38
  tar --extract --file llama_cpp_python-0.3.38.tar.gz --strip-components=1 --directory partial
  cmake -S partial/vendor/llama.cpp -B partial/build -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DBUILD_SHARED_LIBS=ON -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF \
    -DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF -DLLAMA_USE_PREBUILT_UI=OFF
  cmake --build partial/build --target llama
  ln -s ../build/bin partial/llama_cpp/lib
}

make_gguf() {
  install sentencepiece==0.2.1 transformers==4.57.6
  fetch_checkpoint
  "$python" llama/vendor/llama.cpp/convert_hf_to_gguf.py checkpoint --outtype f32 --outfile partial/fp32.gguf
  PYTHONPATH=llama${PYTHONPATH:+:$PYTHONPATH} "$root/.venv/bin/python" -c 'import llama_cpp as llama
options = llama.llama_model_quantize_default_params()
options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_0
raise SystemExit(llama.llama_model_quantize(b"partial/fp32.gguf", b"partial/int4.gguf", options))'
}

if (($# == 0)); then
  set -- int4 fp32 concat whisper llama gguf
fi
for part; do
  if ! declare -F "make_$part" >/dev/null; then
    echo "language_models: there is no part '$part'" >&2
    exit 2
  fi
  if [[ ! -d $part ]]; then
    rm -rf partial
    mkdir partial
    "make_$part"
    mv partial "$part"
  fi
done
