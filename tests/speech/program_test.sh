#!/usr/bin/env bash
# program_test.sh PROGRAM cpu|cuda|counts|brief WAV2VEC2: runs tensorlab-speech on clips of tones, in which each pitch is a
# word. WAV2VEC2 is the folder of a tiny model of that kind.
# With `cuda` it compares that device with the CPU, and exits 77 where there is no card.
# With `counts` it checks the calls that training makes on that device, and exits 77 without the simulator that counts them.
# With `brief`, for sanitizers, it runs the paths of bad input with a model that has not learned.
mode=${2:-}
here=$(cd "$(dirname "$0")" && pwd)
tiny_wav2vec2=$(realpath "${3:?}")
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

test_learning() {
  tone_corpus
  expect 0 train --train train.tsv --valid train.tsv --out model --tokens words --bins 16 --batch 4 --epochs 30 \
    --device cpu --progress-seconds 0
  [[ $(head -n 1 stderr) == "device: cpu"* ]] || fail "the first line does not name the device"
  [[ $(losses | wc -l) == 30 ]] || fail "not one line for each epoch"
  says stdout "WER 0.00%"
  says stderr " audio s/s "
  expect 0 evaluate model train.tsv --json --device cpu
  says stdout '{"wer":0,"cer":0,"utterances":12,"words":27,"skipped":0'

  # shellcheck disable=SC2046
  clip long.wav 8000 0.32 $(printf 'low mid high %.0s' {1..21})
  clip "other rate.wav" 11025 0.32 low mid high
  expect 0 transcribe model "other rate.wav" high-low.wav long.wav --device cpu
  [[ $(head -n 2 stdout) == $'other rate.wav\tlow mid high\nhigh-low.wav\thigh low' ]] || fail "wrong transcripts"
  (($(tail -n 1 stdout | wc -w) > 55)) || fail "a 20 s clip was not transcribed to its end"
  expect 0 transcribe model long.wav --chunk-seconds 4 --overlap-seconds 2 --beam 4 --format srt --device cpu
  (($(grep -oE 'low|mid|high' stdout | wc -l) > 55)) || fail "its chunks were not transcribed to the end"
  says stdout " --> 00:00:20,"

  [[ $(grep -c '^{"event":"epoch".*"wer":' model/metrics.jsonl) == 30 ]] || fail "not one line of metrics for each epoch"
  [[ $(tail -n 1 model/metrics.jsonl) == '{"event":"end","result":"saved"}' ]] || fail "the metrics do not end"
}

test_decoding() {
  printf '%s\n' "\\data\\" "ngram 1=3" "\\1-grams:" "-1 low" "-1 mid" "-50 high" "\\end\\" | gzip >lm.gz
  expect 0 transcribe model low-high.wav --lm lm.gz --lm-weight 0 --n-best 2 --device cpu
  [[ $(cut -f 2 stdout | head -n 1) == "low high" && $(wc -l <stdout) == 2 ]] || fail "not the two best texts"
  local fixed=(--lm-weight 0.5 --unknown-token-score -4)  # the default would not let the model rule a word out
  expect 0 evaluate model train.tsv --lm lm.gz "${fixed[@]}" --worst 1 --device cpu
  says stdout "  said:  high high"
  echo high >hot
  expect 0 transcribe model low-high.wav --lm lm.gz "${fixed[@]}" --hot-words hot --hot-word-score 57.5 \
    --format json --device cpu
  says stdout '"text":"low high"'

  expect 0 align model low-mid-high.wav "low mid high" --device cpu
  awk '{ if ($2 < 0.32 * (NR - 1) - 0.17 || $3 > 0.32 * NR + 0.17) bad = 1 } END { exit bad || NR != 3 }' stdout ||
    fail "the words are not where their tones are"
  printf 'path,text,start\nlong.wav,low mid high,19.2\nlow-mid.wav,loud,\n' >parts.csv
  expect 1 align model parts.csv --format json --device cpu
  says stdout '{"word":"low","start":19.'
  says stderr "parts.csv:3: low-mid.wav: the model cannot spell any of the words to align, such as 'loud'"
  printf '1\n00:00:00,000 --> 00:00:01,000\n<i>Low,</i> 2\nHIGH!\n' >text.srt
  expect 0 align model low-mid-high.wav --text-file text.srt --format srt --device cpu
  says stdout "Low, 2 HIGH!"
  expect 1 align model low-high.wav "mid mid mid" --device cpu
  says stderr "the text is not what is spoken"
  expect 0 transcribe model low-high.wav --hot-word loud --hot-word high --device cpu
  says stderr "hot word 'loud': the vocabulary lacks 'loud'; skipped"
}

# stereo FILE LEFT RIGHT: from two of the clips, which are equally long.
stereo() {
  local size=$((2 * ($(wc -c <"$2") - 44)))
  {
    printf RIFF && little_endian 4 $((36 + size)) && printf 'WAVEfmt \x10\0\0\0\x01\0\x02\0'
    little_endian 4 8000 && little_endian 4 16000 && printf '\x02\0\x08\0data' && little_endian 4 $size
    paste <(od -An -v -j44 -w1 -tu1 "$2") <(od -An -v -j44 -w1 -tu1 "$3") | awk '{ printf "%c%c", $1, $2 }'
  } >"$1"
}

test_channels_and_pipes() {
  stereo call.wav low-mid.wav high-low.wav
  expect 0 transcribe model call.wav --channel 1 --device cpu
  [[ $(<stdout) == $'call.wav\thigh low' ]] || fail "not the second channel"
  expect 0 transcribe model - low-high.wav --channel each --device cpu < <(cat call.wav)
  [[ $(<stdout) == $'-\t0\tlow mid\n-\t1\thigh low\nlow-high.wav\t0\tlow high' ]] || fail "not a row for each channel"
  expect 0 transcribe model call.wav --channel each --format srt --device cpu
  says stdout "Channel 0: low mid"
  says stdout "Channel 1: high low"
  expect 1 transcribe model call.wav --channel 2 --device cpu
  says stderr "call.wav: has 2 channels, so no channel 2"
  expect 2 transcribe model call.wav --channel both

  expect 1 logits model absent.wav call.wav --channel each --out channels --device cpu
  [[ $(<stdout) == $'channels/call-0.npy\nchannels/call-1.npy' ]] || fail "a bad file stopped the others"
  expect 0 logits model high-low.wav --out channels --device cpu
  cmp -s channels/call-1.npy channels/high-low.npy || fail "a channel differs from the clip that it holds"

  printf 'path,channel,text\ncall.wav,0,low mid\ncall.wav,,high low\n' >call.csv
  expect 0 evaluate model call.csv --channel 1 --device cpu
  says stdout "WER 0.00%"
  echo '{"audio_filepath": "low-mid.wav", "duration": 9999, "text": "low mid"}' >long.jsonl
  expect 0 evaluate model long.jsonl --device cpu
  says stdout "WER 0.00%"
}

test_digital_silence() {
  # The size is that of a WAV from a pipe, so the samples go on to the end of the file.
  {
    head -c 40 low-mid.wav && little_endian 4 $((0xFFFFFFFF)) && tail -c +45 low-mid.wav
    head -c 200000 /dev/zero | tr '\0' '\200' && tail -c +45 high-low.wav
  } >paused.wav
  expect 0 transcribe model paused.wav --format srt --device cpu
  [[ $(sed -n '3p;7p' stdout) == $'low mid\nhigh low' && $(sed -n 6p stdout) == 00:00:25,* ]] || fail "silence changed the cues"

  # Training leaves it out too, so these two corpora give one model.
  head -c 200044 paused.wav >padded.wav
  local name
  for name in padded low-mid; do
    printf 'path\ttext\n%s.wav\tlow mid\n' $name >one.tsv
    expect 0 train --train one.tsv --out "from-$name" --model asrt251 --tokens words --bins 8 --epochs 1 --cache-mb 0 --device cpu
  done
  cmp -s from-padded/weights.safetensors from-low-mid/weights.safetensors || fail "silence changed the model"
}

test_control_characters() {
  local name=$'a\e[2J\tb\nc.wav'
  cp low-mid.wav "$name"
  expect 1 transcribe model "$name" "gone$name" --device cpu
  [[ $(<stdout) == 'a\x1b[2J\tb\nc.wav'$'\tlow mid' ]] || fail "the path broke its row"
  says stderr 'gonea\x1b[2J\tb\nc.wav: cannot open'
  printf 'path\ttext\nlow-mid.wav\tlow \e]0;x\a mid\n' >"$name.tsv"
  local command
  for command in "evaluate model" "align model" "check --model model" "transcribe model --beam"; do
    # shellcheck disable=SC2086
    "$program" $command "$name.tsv" >stdout 2>stderr || true
    grep -qF '\x1b' stdout stderr || fail "$command does not show the text"
    ! grep -q $'[\e\a]' stdout stderr || fail "$command printed a control character"
  done
}

test_mixing_and_augmentation() {
  clip tight.wav 8000 0.08 low mid high
  printf '{"audio_filepath": "%s", "text": "%s"}\n' tight.wav "low <b>&amp; high" gone.wav low >other.jsonl
  local options=(--train train.tsv:0.5 --train other.jsonl:3 --valid other.jsonl --model asrt251bn --tokens words
    --features mfcc --bins 8 --epochs 1 --speeds 1.2 --gain 6 --spec-augment --noise low-mid.wav --batch 1 --device cpu)
  expect 0 train "${options[@]}" --out mixed
  says stderr "train.tsv: 12 utterances, 0 skipped; 0:09 of audio, weight 0.5"
  says stderr "other.jsonl: 1 utterance, 1 skipped"
  says stdout "3 too short to speed up"
  says mixed/metrics.jsonl '"step":9,'
  ! grep -q '"step":10,' mixed/metrics.jsonl || fail "the weights do not give 6 + 3 steps"
  says mixed/report.html "low &#60;b&#62;&#38;amp; high"
  ! grep -q '<b>&amp' mixed/report.html || fail "a transcript became markup"
  expect 0 train "${options[@]}" --out streamed --cache-mb 0 --loader-threads 0
  cmp -s mixed/weights.safetensors streamed/weights.safetensors || fail "reading the audio again, without threads, changed the model"
}

test_fine_tuning() {
  sed 's/\t\(.*[lmh].*\)/\t\U\1/' train.tsv >upper.tsv
  expect 1 train --train upper.tsv --init model --out tuned --device cpu
  says stderr "--new-vocab would take the corpus's tokens"
  expect 0 train --train upper.tsv --valid upper.tsv --init model --new-vocab --tokens words --blank last --out tuned \
    --epochs "$1" --batch 2 --device cpu
  [[ $mode == brief ]] || says stdout "WER 0.00%"

  # A model that was left in training mode would draw other masks for the second file.
  cp low-mid.wav twin.wav
  expect 0 logits "$tiny_wav2vec2" low-mid.wav twin.wav --out logits --batch 1 --device cpu
  cmp -s logits/low-mid.npy logits/twin.npy || fail "one recording gave two results"
  expect 0 train --train train.tsv --init "$tiny_wav2vec2" --new-vocab --out tuned-wav2vec2 --epochs 6 --lr 1e-3 --device cpu
  losses | awk 'NR == 1 { first = $1 } END { exit !($1 < 0.8 * first) }' || fail "the loss of wav2vec2 does not fall"
  expect 0 train --train train.tsv --init tuned-wav2vec2 --out tuned-wav2vec2 --overwrite --epochs 1 --mask-time-prob 0 --device cpu
  expect 0 evaluate tuned-wav2vec2 train.tsv --device cpu
  [[ $(head -n 1 stdout) == *"12 utterances"* ]] || fail "the tuned model is not scored"

  local relatives
  relatives=$(dirname "$tiny_wav2vec2")/wav2vec2-relatives
  expect 0 train --train train.tsv --init "$relatives/wavlm" --new-vocab --out tuned-wavlm --epochs 2 --lr 1e-3 --device cpu
  losses | awk 'NR == 1 { first = $1 } END { exit !($1 < first) }' || fail "the loss of WavLM does not fall"
  expect 0 train --train train.tsv --init "$relatives/mms" --new-vocab --model-option adapters_only=true --out tuned-mms \
    --epochs 2 --device cpu
  losses | awk 'NR == 1 { first = $1 } END { exit !($1 < first) }' || fail "the loss of MMS's adapters does not fall"
  expect 0 evaluate tuned-mms train.tsv --device cpu
}

test_seed() {
  local run
  for run in a:1 b:1 c:2; do
    expect 0 train --train train.tsv --out "${run%:*}" --seed "${run#*:}" --bins 8 --epochs 1 --dropout 0.1 \
      --model asrt251 --tokens words --device cpu
  done
  cmp -s a/weights.safetensors b/weights.safetensors || fail "one seed gave two models"
  ! cmp -s a/weights.safetensors c/weights.safetensors || fail "two seeds gave one model"
}

test_other_models() {
  local model
  for model in asrt261 deepspeech2; do
    expect 0 train --train train.tsv --out "$model" --model "$model" --tokens words --bins 8 --epochs 2 --batch 4 \
      --lr 3e-4 --device cpu
    losses | awk 'NR == 1 { first = $1 } END { exit !($1 < first) }' || fail "the loss of $model does not fall"
    expect 0 evaluate "$model" train.tsv --json --device cpu
    says stdout '"utterances":12'
  done
}

test_bad_utterances() {
  clip short.wav 8000 0.25 low
  clip tiny.wav 8000 0.01 low
  echo "this is not audio" >text.wav
  head -c 2000 low-mid.wav >cut.wav
  cp train.tsv bad.tsv
  printf '%s\t%s\n' absent.wav low text.wav "low mid" short.wav "low low mid high mid" cut.wav "low mid" \
    tiny.wav LOW >>bad.tsv
  expect 0 train --train bad.tsv --model asrt251bn --out skipping --tokens words --bins 8 --epochs 1 --device cpu
  says stderr "bad.tsv:14: absent.wav: cannot open: No such file or directory; skipped"
  says stderr "bad.tsv:15: text.wav: cannot read audio"
  says stderr "bad.tsv:16: short.wav gives 3 frames, but its 5 labels need 6; skipped"
  says stderr "bad.tsv:17: cut.wav: is cut short"
  says stderr "bad.tsv: 12 utterances, 5 skipped"

  # Clips that are too short are scored, since a user would get their text too.
  expect 1 evaluate model bad.tsv --json --device cpu
  says stdout '"utterances":14,"words":33,"skipped":3'
  says stderr "bad.tsv:14: absent.wav"
  says stderr "bad.tsv: 3 utterances could not be scored"
  says stderr "bad.tsv:18: the model's vocabulary lacks 'LOW'"
  [[ $mode == brief ]] || holds "$(json_number stdout wer_with_skipped) > $(json_number stdout wer)"

  expect 1 check bad.tsv --tokens words --model asrt251bn
  says stdout "bad.tsv:16: short.wav gives 3 frames, but its 5 labels need 6"
  says stdout "usable: 12 (0:09) by asrt251bn"
  says stdout "problems: too short (2), unreadable (2), missing (1)"
  says stdout "sample rates: 8000 Hz (14)"
  says stdout "    0 to   1 s       14 ####"
  expect 1 check bad.tsv --model model --json
  says stdout '"unknown_tokens":{"LOW":1}'
  expect 0 check train.tsv
  says stdout "usable: 12 (0:09) by conformer"
  clip fast.wav 8000 0.12 low mid high
  printf 'path\ttext\nfast.wav\tlow mid high\n' >fast.tsv
  expect 0 check fast.tsv
  says stdout "usable: 1 (0:00) by deepspeech2"

  expect 1 transcribe model absent.wav tiny.wav low-mid.wav --device cpu
  says stderr "absent.wav: cannot open"
  [[ $(cut -f 1 stdout) == $'tiny.wav\nlow-mid.wav' ]] || fail "a bad file stopped the others"
  [[ $mode == brief || $(cut -f 2 stdout) == $'\nlow mid' ]] || fail "a bad file changed the others' text"

  { cat train.tsv && printf 'gone-%s.wav\tlow\n' {1..9}; } >many.tsv
  expect 1 evaluate model many.tsv --device cpu
  says stdout "on 12 utterances"
  [[ $(grep -c gone- stderr) == 1 ]] || fail "the missing files are not summed up"
  says stderr "--audio-root"

  printf 'path\ttext\nabsent.wav\tlow\n' >none.tsv
  expect 1 train --train none.tsv --out none --device cpu
  says stderr "none.tsv: no utterance is usable"
  expect 1 evaluate model none.tsv --device cpu
  [[ ! -e none && ! -s stdout ]] || fail "there is a result without utterances"
}

test_refusals() {
  expect 0 --help
  says stdout transcribe
  expect 2
  expect 2 train --train train.tsv --out x --epochs 0
  local wrong
  for wrong in --bins=4 --device=tpu --lr=nan --dropout=1 --sample-rate=16; do
    expect 2 train --train train.tsv --out x "$wrong"
    says stderr "${wrong%=*}: "
  done
  expect 2 train --train train.tsv --out x --new-vocab
  expect 2 transcribe model low-mid.wav --lm-weight 2
  expect 1 train --train train.tsv:0 --out x --device cpu
  says stderr "a weight is 0"
  expect 1 train --train train.tsv --out x --init model --bins 8 --device cpu
  says stderr "cannot be chosen"
  expect 1 train --train train.tsv --out x --init model --tokens chars --device cpu
  says stderr "add --new-vocab"
  # A message names options by their flags, but leaves the user's own text as it is.
  printf 'ModelOptions::init.wav\tlow\n' >field.tsv
  expect 1 train --train field.tsv --out x --device cpu
  says stderr "ModelOptions::init.wav is missing, for 1 of 1 utterance; if the paths start from another folder, name it with --audio-root"
  mkdir mine && echo notes >mine/report.html
  expect 1 train --train train.tsv --out mine --device cpu
  says stderr "mine/report.html: exists and was not written by tensorlab"
  expect 1 train --train train.tsv --out x --device cpu --dtype bf16
  says stderr "needs a GPU"
  RANK=0 WORLD_SIZE=2 expect 1 train --train train.tsv --out x --device cpu
  says stderr "WORLD_SIZE shows that this process is one of several"
  PMI_RANK=1 PMI_SIZE=2 expect 1 train --train train.tsv --out x --device cpu
  says stderr "PMI_SIZE shows that this process is one of several"
  CUDA_VISIBLE_DEVICES=-1 expect 1 train --train train.tsv --out x --device cuda
  expect 1 train --train train.tsv --out train.tsv/x --device cpu
  says stderr "train.tsv: is not a folder"
  [[ ! -s stdout && ! -e x ]] || fail "training began"

  cp -r model kept
  expect 1 train --train train.tsv --out kept --overwrite --tokens words --bins 8 --epochs 3 --lr 1e30 --device cpu
  says stderr "had a finite gradient; try a lower learning rate"
  says kept/report.new.html "not saved: train: no step"
  diff -r -x '*.new.*' -x checkpoints model kept || fail "a run that diverged changed the folder"

  cp a/weights.safetensors kept
  expect 1 evaluate kept train.tsv --device cpu
  says stderr "do not belong together"
  cp model/weights.safetensors kept
  printf damage | dd of=kept/weights.safetensors bs=1 seek=100000 conv=notrunc status=none
  expect 1 transcribe kept low-mid.wav --device cpu
  says stderr "kept/weights.safetensors: '"
  says stderr "fails its checksum"
}

# Nine rows of unequal length, so that Cuda pads the batch as well as the time.
test_cuda_follows_cpu() {
  corpus train.tsv 0.1 low mid high "low mid" "low high" "mid low" "mid high" "high low" "high mid"
  local options=(--train train.tsv --model asrt251bn --tokens words --bins 8 --batch 9 --epochs 3 --lr 2e-4)
  expect 0 train "${options[@]}" --out on-cpu --device cpu
  losses >cpu-losses
  expect 0 train "${options[@]}" --out on-cuda --device cuda
  [[ $(head -n 1 stderr) == "device: cuda:"* ]] || fail "the first line does not name the card"
  # Cards round to TF32, so the losses agree to a percent; over the run they fall by much more.
  losses | paste cpu-losses - | awk '
    { print "cpu", $1, "cuda", $2; if (NR == 1) first = $1; if (!(($1 - $2) ^ 2 < (0.01 * $1) ^ 2)) bad = 1 }
    END { exit bad || NR != 3 || !($1 < 0.9 * first) }' || fail "the losses differ or do not fall"

  expect 0 transcribe on-cuda low-mid.wav high.wav --device cpu
  mv stdout cpu-text
  expect 0 transcribe on-cuda low-mid.wav high.wav --device cuda
  diff cpu-text stdout || fail "the transcripts differ"
}

# losses_follow SHARE: the first two losses are within that of those in the file cpu-losses.
losses_follow() {
  losses | paste cpu-losses - | head -n 2 | awk -v share="$1" '
    { print "cpu", $1, "cuda", $2; if (!(($1 - $2) ^ 2 < (share * $1) ^ 2)) bad = 1 } END { exit bad || NR != 2 }'
}

# A step's loss shows the forward pass, and the next one's the update too. Later steps drift apart by chance: with
# batch norm, bf16 flips the sign of a tenth of Adam's first updates, in PyTorch too. On shorter clips or fewer bins, the
# last norms see so few values that even the second loss is chance.
test_mixed_precision_follows_float() {
  local run
  mkdir longer && cd longer
  corpus few.tsv 0.3 low mid high "low mid"
  for run in {asrt251,asrt251bn,asrt261,deepspeech2}:bf16 asrt261:half; do
    local options=(--train few.tsv --model "${run%:*}" --tokens words --bins 16 --epochs 2 --lr 2e-4 --overwrite)
    expect 0 train "${options[@]}" --out in-float --device cpu
    losses >cpu-losses
    expect 0 train "${options[@]}" --out mixed --device cuda --dtype "${run#*:}"
    losses_follow 0.02 || fail "$run strays from float"
  done
  cd ..
}

test_transducer_follows_cpu() {
  head -n 5 train.tsv >few.tsv
  local dtype options=(--train few.tsv --model-option layers=2 --model-option hidden=16 --objective transducer
    --objective-option joint_size=16 --tokens words --bins 8 --epochs 2 --lr 1e-3 --overwrite --out transducer)
  expect 0 train "${options[@]}" --device cpu
  losses >cpu-losses
  for dtype in float bf16 half; do
    expect 0 train "${options[@]}" --device cuda --dtype $dtype
    losses_follow 0.03 || fail "a Conformer transducer in $dtype strays from the CPU"
  done
  expect 0 transcribe transducer low-mid.wav --device cpu
  mv stdout cpu-text
  expect 0 transcribe transducer low-mid.wav --device cuda
  diff cpu-text stdout || fail "the transducer's transcripts differ"
}

test_wav2vec2_follows_cpu() {
  head -n 5 train.tsv >few.tsv
  local dtype options=(--train few.tsv --init "$tiny_wav2vec2" --new-vocab --tokens words --epochs 2 --dropout 0
    --mask-time-prob 0 --overwrite)
  expect 0 train "${options[@]}" --out wav2vec2 --device cpu
  losses >cpu-losses
  for dtype in float bf16 half; do
    expect 0 train "${options[@]}" --out wav2vec2 --device cuda --dtype $dtype
    losses_follow 0.03 || fail "wav2vec2 in $dtype strays from the CPU"
  done
}

test_whisper_and_parakeet_follow_cpu() {
  head -n 3 train.tsv | sed -E '2,$ s/\t.*/\ta/' >few.tsv
  local dtype model options
  for model in whisper parakeet-ctc parakeet-tdt; do
    options=(--train few.tsv --init "$tiny_wav2vec2/../$model" --epochs 2 --dropout 0 --overwrite --out "$model")
    [[ $model != whisper ]] || options+=(--language de)
    expect 0 train "${options[@]}" --device cpu
    losses >cpu-losses
    for dtype in bf16 half; do
      expect 0 train "${options[@]}" --device cuda --dtype $dtype
      losses_follow 0.03 || fail "$model in $dtype strays from the CPU"
      expect 0 transcribe "$model" low-mid.wav --device cuda --dtype $dtype
    done
  done
}

# Only the simulator counts calls. It need not compute anything for that. Threads would make the counts vary.
test_steps_do_not_wait() {
  local steps key row
  rm -rf 3.json 9.json counted
  for steps in 3 9; do
    printf 'path\ttext\n' >same.tsv
    for ((row = 0; row < steps; ++row)); do printf 'low.wav\tlow\nlow-mid.wav\tlow mid\n' >>same.tsv; done
    CUDASIM_DRY=1 CUDASIM_STATS=$steps.json expect 0 train --train same.tsv --out counted --overwrite --tokens words \
      --loader-threads 0 --batch 2 --epochs 1 --dropout 0.1 --progress-seconds 1e9 --device cuda "$@"
    [[ -s $steps.json ]] || skip "only the simulator counts calls and limits memory"
  done
  (($(json_number 9.json kernel_launches) > $(json_number 3.json kernel_launches))) ||
    fail "more steps launched no more kernels"
  (($(json_number 9.json graph_launches) >= 6)) || fail "steps on the three shapes were not replayed"
  for key in mallocs async_mallocs host_mallocs synchronizations d2h_pinned d2h_pageable h2d_pageable; do
    [[ -n $(json_number 3.json $key) && $(json_number 3.json $key) == "$(json_number 9.json $key)" ]] ||
      fail "$key: $(json_number 3.json $key) in 3 steps, but $(json_number 9.json $key) in 9"
  done
}

# The tiny Whisper writes all 12 tokens that it has room for: one after the prompt, and then 8 and 3 between two waits.
test_recognition_replays() {
  CUDASIM_STATS=whisper.json expect 0 transcribe "$tiny_wav2vec2/../whisper" low.wav --language de --device cuda
  (($(json_number whisper.json graph_launches) >= 10)) || fail "Whisper's tokens were not replayed"
  CUDASIM_STATS=tdt.json expect 0 transcribe "$tiny_wav2vec2/../parakeet-tdt" low.wav --device cuda
  (($(json_number tdt.json graph_launches) >= 7)) || fail "the transducer's steps were not replayed"
  local files=(low.wav mid.wav high.wav low.wav) expected
  expect 0 transcribe "$tiny_wav2vec2" "${files[@]}" --batch 1 --device cpu
  expected=$(<stdout)
  CUDASIM_STATS=ctc.json expect 0 transcribe "$tiny_wav2vec2" "${files[@]}" --batch 1 --tf32 off --device cuda
  (($(json_number ctc.json graph_launches) == 3)) || fail "batches of one shape were not replayed"
  [[ $(<stdout) == "$expected" ]] || fail "the replays give other texts than the CPU"
}

# Rows and labels change from batch to batch here, and augmentation and dropout draw anew.
test_graphs_change_nothing() {
  local options=(--train train.tsv --model-option layers=1 --tokens words --bins 8 --batch 2 --epochs 2 --dropout 0.1
    --noise white --overwrite --out graphed --device cuda)
  expect 0 train "${options[@]}" --max-graphs 0
  losses >cpu-losses
  CUDASIM_STATS=graphs.json expect 0 train "${options[@]}"
  ! grep -q 'op by op' stderr || fail "the step was not captured"
  [[ ! -s graphs.json ]] || (($(json_number graphs.json graph_launches) >= 5)) || fail "few steps were replayed"
  losses_follow 0.001 || fail "graphs change the losses"
}

# test_lengths_are_bounded FLAGS...: once two epochs have met 200 lengths, later ones only replay.
test_lengths_are_bounded() {
  local epochs key
  clip long.wav 8000 3 low
  awk 'BEGIN { print "path\tstart\tend\ttext"; for (i = 0; i < 200; ++i) print "long.wav\t0\t" 0.5 + i / 100 "\tlow" }' >many.tsv
  for epochs in 2 3; do
    CUDASIM_DRY=1 CUDASIM_STATS=epochs-$epochs.json expect 0 train --train many.tsv --out counted --overwrite \
      --tokens words --loader-threads 0 --batch 4 --epochs $epochs --progress-seconds 1e9 --device cuda "$@"
  done
  for key in mallocs peak_device_bytes; do
    [[ $(json_number epochs-2.json $key) == "$(json_number epochs-3.json $key)" ]] || fail "$key grows in the third epoch"
  done
  (($(json_number epochs-3.json graph_launches) == $(json_number epochs-2.json graph_launches) + 50)) ||
    fail "not every step of the third epoch was a replay"
}

test_out_of_memory() {
  clip big.wav 8000 100 low
  printf 'path\ttext\nbig.wav\tlow\n' >big.tsv
  CUDASIM_DRY=1 CUDASIM_MEMORY_MB=96 expect 1 train --train big.tsv --out big --model asrt251bn --tokens words --device cuda
  says stderr "no batch size helps, since big.tsv:2 (big.wav) alone is too long"
  # The plan fits here, but not with the kernels' workspaces.
  CUDASIM_DRY=1 expect 1 train --train few.tsv --out big --model asrt251bn --tokens words --bins 8 --memory-mb 30 --device cuda
  says stderr "cannot allocate"
  says stderr "few.tsv:2 (low.wav)"
}

# test_plan FLAGS...: the plan is within 10% of the peak of real steps.
test_plan() {
  local model planned measured
  for model in asrt251 asrt251bn asrt261 conformer deepspeech2; do
    expect 0 summary --model $model --measure --json "$@"
    planned=$(json_number stdout 'plan":{"total') measured=$(json_number stdout 'measured":{"total')
    echo "$model $*: planned $planned, measured $measured"
    holds "$planned <= $measured && $planned >= 0.9 * $measured"
  done
}

test_summary() {
  expect 0 summary --model asrt261 --frames 1600 --bins 200 --memory-mb 2000 --device cpu
  grep -qE '^cnn.conv.0 +Conv2d +\[1600, 200, 32\] +288 ' stdout || fail "the first layer is wrong"
  grep -qE '^output +Linear +\[200, 1422\] ' stdout || fail "the last layer is wrong"
  says stdout "1,897,550 parameters"
  says stdout "the largest batch that fits 2.00 GB: "
  expect 0 summary --model "$tiny_wav2vec2" --frames 100 --device cpu
  says stdout " trainable)"
  expect 1 summary --model asrt251 --frames 7 --device cpu
  says stderr "gives no output for 7 frames"

  local options=(--train train.tsv --out tight --model asrt251bn --tokens words --batch 12 --epochs 1 --device cpu)
  local -x OMP_NUM_THREADS=3
  expect 1 train "${options[@]}" --memory-mb 10
  says stderr "the batch size is not the problem"
  expect 1 train "${options[@]}" --memory-mb 40
  [[ $(<stderr) =~ "this run cannot fit".*"--batch "([0-9]+)" fits" && ! -e tight ]] || fail "no batch size is named"
  expect 0 train "${options[@]/12/${BASH_REMATCH[1]}}" --memory-mb 40 --profile
  says stderr "Conv backward"
  says tight/profile.json '"name":"CtcLoss","ph":"X"'
}

if [[ $mode == cuda || $mode == counts ]]; then
  # Without a card, `auto` takes the CPU. A card that cannot be used is an error, here too.
  expect 1 evaluate absent absent.tsv --device auto
  [[ $(head -n 1 stderr) != "device: cpu"* ]] || skip "there is no NVIDIA card"
fi
if [[ $mode == cuda ]]; then
  test_cuda_follows_cpu
  test_graphs_change_nothing
  test_mixed_precision_follows_float
  test_transducer_follows_cpu
  test_wav2vec2_follows_cpu
  test_whisper_and_parakeet_follow_cpu
  for dtype in float bf16; do CUDASIM_DRY=1 test_plan --device cuda --dtype $dtype; done
elif [[ $mode == counts ]]; then
  corpus few.tsv 0.1 low mid high "low mid"
  test_steps_do_not_wait --bins 8 --features mfcc --noise white --gain 3 --spec-augment
  test_steps_do_not_wait --bins 8 --model asrt261 --dtype half
  test_steps_do_not_wait --bins 8 --objective transducer --average 0.5
  for model in asrt251 asrt251bn asrt261 conformer deepspeech2; do
    for dtype in float bf16; do test_steps_do_not_wait --bins 8 --model "$model" --dtype $dtype; done
  done
  test_lengths_are_bounded --bins 8 --model asrt261 --dtype bf16
  test_steps_do_not_wait --init "$tiny_wav2vec2" --new-vocab --dtype bf16
  test_recognition_replays
  test_out_of_memory
elif [[ $mode == brief ]]; then
  tone_corpus
  expect 0 train --train train.tsv --out model --tokens words --bins 16 --epochs 1 --device cpu
  test_seed
  test_mixing_and_augmentation
  test_fine_tuning 1
  test_bad_utterances
  test_refusals
else
  test_learning
  test_decoding
  test_channels_and_pipes
  test_digital_silence
  test_control_characters
  test_mixing_and_augmentation
  test_fine_tuning 15
  test_seed
  test_other_models
  test_summary
  test_plan --batch 2 --frames 800 --device cpu
  test_bad_utterances
  test_refusals
fi
echo passed
