#!/usr/bin/env bash
# parakeet_test.sh PROGRAM REFERENCE: the tiny Parakeet models in REFERENCE learn new words and are saved as folders of
# transformers, and what they cannot do is refused by its cause.
here=$(cd "$(dirname "$0")" && pwd)
reference=$2
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

corpus tones.tsv 0.3 "low mid" "mid low" "mid" "low"
sed -E '2,$ { s/([\t ])low\b/\1a/g; s/([\t ])mid\b/\1cat/g }' tones.tsv >train.tsv
clip=$(sed -n '2s/\t.*//p' train.tsv)

# shapes FOLDER: the keys of its weights, with their shapes.
shapes() {
  python3 - "$1/model.safetensors" <<'PYTHON'
import json, pathlib, sys
data = pathlib.Path(sys.argv[1]).read_bytes()
header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
print(sorted((key, entry["shape"]) for key, entry in header.items() if "shape" in entry))
PYTHON
}

# A plain transducer is the same folder without the logits of the durations.
cp -r "$reference/parakeet-tdt" parakeet-rnnt
sed -i 's/"parakeet_tdt"/"parakeet_rnnt"/' parakeet-rnnt/config.json
python3 - parakeet-rnnt/model.safetensors <<'PYTHON'
import json, pathlib, sys
path = pathlib.Path(sys.argv[1])
data = path.read_bytes()
start = 8 + int.from_bytes(data[:8], "little")
header, kept = json.loads(data[8:start]), b""
for key, entry in header.items():
    if "shape" not in entry:
        continue
    values = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
    if key.startswith("joint.head."):
        values = values[: len(values) // entry["shape"][0] * (entry["shape"][0] - 5)]
        entry["shape"][0] -= 5
    entry["data_offsets"] = [len(kept), len(kept) + len(values)]
    kept += values
text = json.dumps(header).encode()
path.write_bytes(len(text).to_bytes(8, "little") + text + kept)
PYTHON

for model in "$reference/parakeet-ctc" parakeet-rnnt "$reference/parakeet-tdt"; do
  expect 0 train --init "$model" --train train.tsv --out tuned --overwrite --dropout 0 --epochs 300 --lr 2e-2 \
    --keep-checkpoints 0 --device cpu
  first=$(losses | head -n 1) last=$(losses | tail -n 1)
  [[ $(shapes "$model") == "$(shapes tuned)" ]] || fail "the tuned $model has other keys or shapes"
  cmp "$model/tokenizer.json" tuned/tokenizer.json || fail "the tokenizer has changed"
  says tuned/config.json "$(grep -oE '"model_type": "parakeet_(ctc|rnnt|tdt)"' "$model/config.json")"
  holds "$last < $first / 3"
  # The saved weights are those that training ended with.
  expect 0 train --init tuned --train train.tsv --out again --overwrite --epochs 1 --device cpu
  holds "($(losses) - $last)^2 < 1e-4"
  expect 0 evaluate tuned train.tsv --json --beam 4 --device cpu
  # Whether so narrow a plain transducer gets every word depends on rounding.
  [[ $model == *rnnt ]] || holds "$(json_number stdout wer) == 0"
done

# LayerDrop is off unless it is asked for, and is then kept.
tune=(train --train train.tsv --overwrite --epochs 1 --device cpu)
expect 0 "${tune[@]}" --init "$reference/parakeet-tdt" --out adapted --top-layers 1 --lora-rank 2
[[ $(shapes adapted) == "$(shapes tuned)" ]] || fail "the adapters were not merged"
says adapted/config.json '"layerdrop": 0,'
expect 0 "${tune[@]}" --init adapted --out dropped --model-option layerdrop=0.25
expect 0 "${tune[@]}" --init dropped --out again
says again/config.json '"layerdrop": 0.25'

# The normaliser of a run is that of its model, so references in other forms are scored as the transcripts were.
sed -E '2,$ s/\t.*/\ta 2/' train.tsv >digits.tsv
expect 0 "${tune[@]}" --init "$reference/parakeet-tdt" --out english --english
expect 0 "${tune[@]}" --init english --out again
for model in english again; do
  expect 0 evaluate $model digits.tsv --hypotheses scored.jsonl --device cpu
  says scored.jsonl '"reference":"a two"'
done
# transformers would copy config.json, but not the mark in the weights.
cp "$reference/parakeet-tdt/model.safetensors" english
expect 0 evaluate english digits.tsv --hypotheses scored.jsonl --device cpu
says scored.jsonl '"reference":"a 2"'

refuses() {
  expect 1 "${@:2}"
  says stderr "$1"
}
refuses "keeps its own tokens" "${tune[@]}" --out refused --init tuned --new-vocab
refuses "keeps its objective 'tdt', and cannot take 'ctc'" "${tune[@]}" --out refused --init tuned --objective ctc
refuses "has no CTC logits" align tuned "$clip" "a cat" --device cpu

# edited FILE FROM TO MESSAGE
edited() {
  rm -rf edited
  cp -r "$reference/parakeet-tdt" edited
  sed -i "s/$2/$3/" "edited/$1"
  refuses "$4" transcribe edited "$clip" --device cpu
}
edited config.json '"silu"' '"gelu"' "config.json: hidden_act is 'gelu'"
edited config.json '"subsampling_conv_stride": 2' '"subsampling_conv_stride": 3' "subsampling_conv_stride is 3"
edited config.json '"conv_kernel_size": 5' '"conv_kernel_size": 4' "conv_kernel_size is 4, but must be odd"
edited config.json '"hidden_size": 8' '"hidden_size": 8192' "does not fit the model that config.json describes"
edited config.json '"blank_token_id": 9' '"blank_token_id": 10' "blank_token_id is 10"
edited processor_config.json '"feature_size": 16' '"feature_size": 80' "feature_size is 80, but num_mel_bins"
