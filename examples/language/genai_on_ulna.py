"""onnxruntime-genai with Ulna as its provider: python genai_on_ulna.py FOLDER "Some text"."""

import sys

import onnxruntime_genai as genai

import ulna

PROVIDER = "UlnaExecutionProvider"

genai.register_execution_provider_library(PROVIDER, ulna.onnxruntime_provider_path())
config = genai.Config(sys.argv[1])
config.append_provider(PROVIDER)
model = genai.Model(config)

tokenizer = genai.Tokenizer(model)
prompt = tokenizer.encode(sys.argv[2])
options = genai.GeneratorParams(model)
options.set_search_options(max_length=len(prompt) + 32)
generator = genai.Generator(model, options)
generator.append_tokens(prompt)
while not generator.is_done():
    generator.generate_next_token()
print(tokenizer.decode(generator.get_sequence(0)))
