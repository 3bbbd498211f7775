"""convert.py FOLDER OUT: writes a Hugging Face speech model in the forms that the peer runtimes read."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

# From the keys of transformers to those of OpenAI, which whisper.cpp uses. They apply in this order.
GGML_NAMES = {
    "model.": "",
    ".layers.": ".blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def token_bytes(folder: Path) -> list[bytes]:
    """Byte-level BPE spells each byte as a printable character."""
    kept = [*range(33, 127), *range(161, 173), *range(174, 256)]
    moved = [byte for byte in range(256) if byte not in kept]
    byte_of = {chr(byte): byte for byte in kept} | {chr(256 + i): byte for i, byte in enumerate(moved)}
    vocabulary = json.loads((folder / "vocab.json").read_text())
    return [bytes(byte_of[letter] for letter in token) for token in sorted(vocabulary, key=vocabulary.get)]


def write_ggml(folder: Path, path: Path) -> None:
    """With matrices in half, as whisper.cpp's own models have them."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    config = model.config
    filters = transformers.AutoFeatureExtractor.from_pretrained(folder).mel_filters.T
    encoder = [config.max_source_positions, config.d_model, config.encoder_attention_heads, config.encoder_layers]
    decoder = [config.max_target_positions, config.d_model, config.decoder_attention_heads, config.decoder_layers]
    with path.open("wb") as file:

        def write_ints(*numbers: int) -> None:
            file.write(struct.pack(f"<{len(numbers)}i", *numbers))

        write_ints(0x67676D6C, config.vocab_size, *encoder, *decoder, config.num_mel_bins, 1, *filters.shape)
        file.write(filters.astype("<f4").tobytes())
        tokens = token_bytes(folder)
        write_ints(len(tokens))
        for token in tokens:
            write_ints(len(token))
            file.write(token)
        for key, tensor in model.named_parameters():
            name = key
            for old, new in GGML_NAMES.items():
                name = name.replace(old, new)
            values = tensor.detach().numpy()
            is_half = values.ndim > 1 and "positional" not in name
            if "conv" in name and values.ndim == 1:
                values = values[:, None]
            write_ints(values.ndim, len(name), is_half, *reversed(values.shape))
            file.write(name.encode() + values.astype("<f2" if is_half else "<f4").tobytes())


def convert_whisper(folder: Path, out: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    for kind in ("float32", "int8"):
        converter = TransformersConverter(str(folder), copy_files=["tokenizer.json", "preprocessor_config.json"])
        converter.convert(str(out / kind), quantization=kind, force=True)
    write_ggml(folder, out / "ggml-f16.bin")


def convert_ctc(folder: Path, out: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from peers import front_end

    model = transformers.AutoModelForCTC.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    example = torch.from_numpy(front_end(folder)(np.random.default_rng(0).standard_normal(16000, "float32")))
    axes = {"input": {1: "time"}, "logits": {1: "frames"}}
    names = {"input_names": ["input"], "output_names": ["logits"], "dynamic_axes": axes}
    torch.onnx.export(model.eval(), (example,), str(out / "float.onnx"), opset_version=17, dynamo=False, **names)
    # Its int8 convolutions are slower than its float ones, and its sums saturate without the reduced range.
    settings = {"weight_type": QuantType.QInt8, "per_channel": True, "reduce_range": True}
    quantize_dynamic(out / "float.onnx", out / "int8.onnx", op_types_to_quantize=["MatMul"], **settings)


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    is_whisper = json.loads((source / "config.json").read_text())["model_type"] == "whisper"
    (convert_whisper if is_whisper else convert_ctc)(source, target)
