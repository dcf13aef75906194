"""Download a SmolLM2 instruct model from huggingface.co and write it as an 8-bit GGUF file.

Usage: smol_to_gguf.py 135M|360M|1.7B OUT.gguf

OUT appears only when it is whole. The download is kept beside it until then, for the next try.
"""

import json
import shutil
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Weight = NDArray[np.float32]
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def tensors(path: Path) -> Iterator[tuple[str, Weight]]:
    """Yield (name, float32 array) for each bfloat16 tensor of a safetensors file."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    data = np.memmap(path, dtype=np.uint8, mode="r", offset=8 + header_size)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} in {path} is {entry['dtype']}, and only BF16 can be converted.")
        start, end = entry["data_offsets"]
        bits = data[start:end].view(np.uint16).astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def interleave_rotary(weight: Weight, heads: int) -> Weight:
    """llama.cpp pairs neighbouring rows for rotary embedding; the checkpoint pairs halves."""
    rows, columns = weight.shape
    return weight.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)


def write_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(vocabulary))]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])


def convert(name: str, folder: Path, out: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

    writer = gguf.GGUFWriter(out, "llama")
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    write_tokenizer(writer, folder, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for source, weight in tensors(folder / "model.safetensors"):
        if source.endswith("q_proj.weight"):
            weight = interleave_rotary(weight, heads)
        elif source.endswith("k_proj.weight"):
            weight = interleave_rotary(weight, kv_heads)
        target = names.get_name(source, try_suffixes=(".weight",))
        if target is None:
            sys.exit(f"{source} has no place in a Llama model, so {name} cannot be converted.")
        if weight.ndim == 1:
            writer.add_tensor(target, weight)
        else:
            writer.add_tensor(target, gguf.quantize(weight, eight_bit), raw_dtype=eight_bit)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main(size: str, out: Path) -> None:
    name = f"SmolLM2-{size}-Instruct"
    folder, partial = out.with_suffix(".download"), out.with_suffix(".partial")
    try:
        for file in FILES:
            hf_hub_download(f"HuggingFaceTB/{name}", file, local_dir=folder)
    except Exception as error:  # noqa: BLE001 (the client lets its HTTP library's errors through)
        cause = str(error).strip().partition("\n")[0]
        sys.exit(f"{name} did not download ({cause}); check the network and the free space, and try again.")
    convert(name, folder, partial)
    partial.replace(out)
    shutil.rmtree(folder)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(130)
