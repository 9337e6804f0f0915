"""Makes a GGUF file for the tests from a SmolLM2 or SmolLM3 model's safetensors: convert.py FOLDER OUTPUT.gguf

SmolLM2-1.7B-Instruct was trained to call tools, but its own chat template leaves them out. template.jinja puts them in,
in the format of the model's card. SmolLM3 is for Ollama, and gets its template from modelfile.py. Needs the `gguf` package.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder, output = map(Path, sys.argv[1:])
config = json.loads((folder / "config.json").read_text())
heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]

is_smollm3 = config["model_type"] == "smollm3"

writer = gguf.GGUFWriter(output, config["model_type"])
writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
writer.add_context_length(config["max_position_embeddings"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads)
writer.add_head_count_kv(shared_heads)
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
# The same request then gets the same answer.
writer.add_sampling_top_k(1)

tokenizer = json.loads((folder / "tokenizer.json").read_text())
tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
tokens += [token["content"] for token in tokenizer["added_tokens"] if token["id"] >= len(tokens)]
added = {
    token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    for token in tokenizer["added_tokens"]
}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smaug-bpe" if is_smollm3 else "smollm")
writer.add_token_list(tokens)
writer.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
vocabulary = gguf.SpecialVocab(folder, load_merges=True)
if not is_smollm3:
    vocabulary.chat_template = Path(__file__).with_name("template.jinja").read_text()
vocabulary.add_to_gguf(writer)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for file in sorted(folder.glob("*.safetensors")):
    data = np.memmap(file, mode="r")
    start = 8 + int.from_bytes(data[:8], "little")
    for name, tensor in json.loads(data[8:start].tobytes()).items():
        if name == "__metadata__":
            continue
        assert tensor["dtype"] == "BF16"
        begin, end = tensor["data_offsets"]
        weights = (data[start + begin : start + end].view("<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
        # llama.cpp rotates neighbouring rows of a head, where these weights pair its two halves.
        count = {"q_proj": heads, "k_proj": shared_heads}.get(name.split(".")[-2])
        if count:
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(np.asarray(weights), kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
