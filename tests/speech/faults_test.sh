#!/usr/bin/env bash
# faults_test.sh PROGRAM: whatever happens to a run, it loses nothing that could be saved, and reports nothing false.
# The last cases mount a small disk and a small memory of their own. Where that is not allowed, it exits 77 after the others.
here=$(cd "$(dirname "$0")" && pwd)
mode=${2:-}
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"
# shellcheck source=tests/speech/released_run.sh
source "$here/released_run.sh"
export OMP_NUM_THREADS=1
# A failed check must not leave an endless run behind.
trap 'jobs -p | xargs -r kill -KILL 2>/dev/null; rm -rf "$work"' EXIT

mkdir whole && cd whole
corpus train.tsv 0.16 low mid high "low mid" "high low" "mid high"
cd ..
restore_audio() { rm -rf train valid && cp -r whole train && cp -r whole valid; }
restore_audio
tiny_wav2vec2=$here/../reference/wav2vec2-base
run=(train --train train/train.tsv --valid valid/train.tsv --init "$tiny_wav2vec2" --new-vocab --tokens words --batch 2
  --device cpu)
endless=("${run[@]}" --epochs 99999)

checkpoints() { find "$1/checkpoints" -maxdepth 1 -name 'step-*' -printf '%f\n' | sort; }
newest_step() { echo $((10#$(checkpoints "$1" | tail -n 1 | cut -d - -f 2))); }
lacks() { ! grep -qF -- "$2" "$1" || fail "$1 has: $2"; }

# start ARGUMENTS...: in the background, until an epoch has ended.
start() {
  : >stdout
  env --default-signal=HUP "${launcher:-env}" "$program" "$@" >stdout 2>stderr &
  running=$!
  until [[ -s stdout ]]; do
    kill -0 $running 2>/dev/null || fail "the run ended early"
    sleep 0.01
  done
}
ends_with() {
  local status=0
  {
    timeout 120 tail --pid $running --sleep-interval 0.02 -f /dev/null || kill -KILL $running
    wait $running || status=$?
  } 2>/dev/null
  [[ $status == "$1" ]] || fail "the run gave status $status, not $1"
}
# Another pitch, with the same length and modification time.
retune() { cp whole/mid.wav next && touch -r "$1/low.wav" next && mv next "$1/low.wav"; }

# stops_when COMMAND MESSAGE
stops_when() {
  rm -rf out && cp -r good out
  start "${endless[@]}" --out out --overwrite --cache-mb 0
  eval "$1"
  ends_with 1
  says stderr "$2"
  lacks stdout "loss 0.0000"
  lacks stdout skipped
  says out/metrics.new.jsonl '"result":"not saved: '
  diff -r -x '*.new.*' -x checkpoints good out || fail "'$1' changed the model"
  restore_audio
  expect 0 "${endless[@]}" --out out --resume --max-steps $(($(newest_step out) + 7))
  [[ $(grep -o '"event":"epoch","epoch":[0-9]*' out/metrics.jsonl | awk -F : '$3 != NR' | wc -l) == 0 ]] ||
    fail "an epoch was scored twice, or not at all"
}

test_audio_in_a_run() {
  stops_when "mv train gone" "No such file or directory; it could be read when the run started"
  stops_when "rm valid/high.wav" "valid/train.tsv:4: valid/high.wav: cannot open"
  stops_when "retune train" "train/train.tsv:2: train/low.wav: has changed since the run started"
  stops_when "retune valid" "valid/train.tsv:2: valid/low.wav: has changed since the run started"
}

test_audio_at_a_resume() {
  local resuming=("${run[@]}" --epochs 2 --noise valid/low.wav --out resumed --resume)
  expect 0 "${resuming[@]}" --max-steps 2
  retune train
  expect 1 "${resuming[@]}"
  says stderr "train/train.tsv: its audio has changed since the checkpoint was saved"
  restore_audio && retune valid
  expect 1 "${resuming[@]}"
  says stderr "valid/low.wav: its audio has changed"
  # Other bytes, but the same samples.
  restore_audio && printf 'JUNK\0\0\0\0' >>train/low.wav
  expect 0 "${resuming[@]}"
  restore_audio
}

test_released_run() {
  tar -xJf "$here/../reference/speech-run-1.tar.xz" --no-same-owner
  released_run "$tiny_wav2vec2"
  # The release skipped such a row, so its run has the same checksum with it.
  cp whole/low.wav memo.m4a && printf 'memo.m4a\tlow\n' >>released.tsv
  # The release stored its settings under other keys. Only the one that has changed is named.
  expect 1 "${released[@]}" --out released --resume --gain 3
  grep -q "other settings; --gain was '0', but is '3'\$" stderr || fail "the changed setting is not named alone"
  expect 0 "${released[@]}" --out released --resume --max-steps 6
  says stderr "memo.m4a: could not be read when the run started; skipped"
  says stderr "resuming from released/checkpoints/step-00000004-epoch-0001"
  losses >got
  grep -q '"AugmentOptions::gain_db"' released/checkpoints/step-00000006-*/state.json || fail "the old keys are written"
  expect 0 "${released[@]}" --out released --resume
  losses | tail -n 1 >>got
  tail -n 2 released-losses | paste - got | awk '{ if (($1 - $2) ^ 2 > (0.001 * $1) ^ 2) bad = 1 } END { exit bad || NR != 2 }' ||
    fail "the losses are $(xargs <got), but the release gave $(xargs <released-losses)"

  expect 0 "${released[@]}" --out fresh --max-steps 1
  says stderr "released.tsv:7: silent.wav: is silent, but has a transcript; skipped"
  printf 'silent.wav\t\n' >>released.tsv
  expect 1 check released.tsv --tokens words
  says stdout "released.tsv:7: silent.wav: is silent, but has a transcript"
  says stdout "problems: silent (1)"
}

test_signals() {
  local stop
  for stop in HUP:129 XCPU:152; do
    start "${endless[@]}" --out "${stop%:*}" --checkpoint-epochs 0
    kill "-${stop%:*}" $running
    ends_with "${stop#*:}"
    says stderr "; saved ${stop%:*}/checkpoints/$(checkpoints "${stop%:*}")"
  done
  start "${run[@]}" --epochs 40 --out hung-up --keep-checkpoints 0
  kill -HUP $running 2>/dev/null || true
  ends_with 0
  [[ -s hung-up/model.safetensors ]] || fail "SIGHUP lost a run that keeps no checkpoints"
  launcher="nohup" start "${endless[@]}" --out nohup
  kill -HUP $running
  kill -TERM $running
  ends_with 143

  local piped=(env --default-signal=PIPE timeout 120 "$program")
  "${piped[@]}" "${endless[@]}" --out piped --checkpoint-epochs 0 2>stderr | head -n 1 >stdout || true
  says stderr "stopped by a closed pipe"
  "${piped[@]}" "${endless[@]}" --out both --checkpoint-epochs 0 --progress-seconds 0 2>&1 | head -n 1 >stdout || true
  [[ -n $(checkpoints piped) && -n $(checkpoints both) ]] || fail "a closed pipe lost the run"
  # With no checkpoint to save, or no step left, it goes on to the model.
  "${piped[@]}" "${run[@]}" --epochs 2 --out unkept --keep-checkpoints 0 2>&1 | true || true
  cmp -s good/model.safetensors unkept/model.safetensors || fail "a closed pipe lost the model"
  "${piped[@]}" "${run[@]}" --epochs 1 --out last 2>stderr | true || true
  [[ -s last/model.safetensors ]] || fail "a closed pipe lost the model of a finished run"

  # The weights fit, but not the optimizer's state.
  (ulimit -f 40 && expect 0 "${run[@]}" --epochs 2 --out limited)
  says stderr "the last checkpoint was not saved"
  cmp -s good/model.safetensors limited/model.safetensors || fail "a file size limit lost the model"
}

test_lock() {
  start "${endless[@]}" --out locked --keep-checkpoints 0
  mkdir second && cd second
  expect 1 train --train ../whole/train.tsv --out ../locked --overwrite --device cpu
  says stderr "locked: another run is using it"
  cd ..
  kill -KILL $running
  ends_with 137
  expect 0 "${run[@]}" --epochs 1 --out locked
  [[ ! -e locked/.tensorlab-lock ]] || fail "the run left its lock file"
}

test_users_files() {
  local name names=(profile.json metrics.jsonl report.html metrics.new.jsonl report.new.html)
  for name in "${names[@]}"; do
    rm -rf mine && mkdir mine && echo '{"traceEvents":[]}' >"mine/$name"
    expect 1 "${run[@]}" --out mine --profile --overwrite
    says stderr "mine/$name: exists and was not written by tensorlab"
  done

  echo precious >target
  mkdir -p linked/checkpoints
  for name in "${names[@]}" .tensorlab-lock checkpoints/.tensorlab-lock; do ln -s "$PWD/target" "linked/$name"; done
  for _ in first again; do expect 0 "${run[@]}" --epochs 1 --out linked --profile --overwrite; done
  [[ $(<target) == precious && -z $(find linked -type l) ]] || fail "a link was written through, or stayed"
}

test_max_steps() {
  expect 0 "${run[@]}" --epochs 9 --lr 0.01 --out five --max-steps 5 --progress-seconds 0
  says stderr "epoch 2  100%"
  local line
  line=$(tail -n 1 stdout)
  [[ $line =~ ^"epoch 2: loss ".*(WER.*%)", stopped at step 5, " ]] || fail "the last steps are not reported"
  says five/report.html "$line"
  says five/report.html "1.66 of 9 epochs"
  says five/metrics.jsonl '"epoch":2,"step":5,'
  grep '"stopped_at_step":5' five/metrics.jsonl >last-epoch
  expect 0 evaluate five valid/train.tsv --json --device cpu
  [[ $(json_number stdout cer) == "$(json_number last-epoch cer)" ]] || fail "the score is not that of the saved weights"

  expect 0 "${run[@]}" --epochs 9 --out five --max-steps 6 --resume
  [[ $(<stdout) == "epoch 2: "* ]] || fail "an epoch that ends at the last step is not scored"
  lacks five/metrics.jsonl stopped_at_step
}

test_messages() {
  awk 'BEGIN { print "path\ttext"; for (i = 0; i < 9; ++i) print "clips/" i ".wav\tlow" }' >lost.tsv
  local summary="lost.tsv:2: clips/0.wav and 8 more files are missing, for 9 of 9 utterances; if the paths start from another folder, name it with --audio-root"
  expect 1 check lost.tsv
  [[ $(grep .wav stdout) == "$summary" ]] || fail "check does not sum up the missing files"
  expect 1 check lost.tsv --json
  [[ $(grep -o '"kind":"missing"' stdout | wc -l) == 9 ]] || fail "the JSON does not list each file"
  expect 1 train --train lost.tsv --out lost --device cpu
  [[ $(grep .wav stderr) == "$summary" ]] || fail "train does not sum up the missing files"

  cp whole/low.wav $'a\e[2J.wav'
  printf '{"audio_filepath": "%s", "text": "%s"}\n' 'a\u001b[2J.wav' 'lo\u001bw' 'b\u001b\n.wav' low >$'\e.jsonl'
  expect 1 check $'\e.jsonl'
  says stdout 'b\x1b\n.wav'
  mv stdout checked
  expect 0 train --train $'\e.jsonl' --init "$tiny_wav2vec2" --new-vocab --epochs 1 --out escaped --device cpu
  ! grep -l $'\e' checked stderr escaped/{report.html,metrics.jsonl} || fail "a control character got through"
}

test_full_disk() {
  local count large=(train --train whole/train.tsv --model asrt251bn --tokens words --bins 8 --batch 6 --epochs 3 --device cpu)
  expect 0 "${large[@]}" --out roomy
  local model checkpoint
  model=$(du -k roomy/weights.safetensors | cut -f 1) checkpoint=$(du -sk "roomy/checkpoints/$(checkpoints roomy | tail -n 1)" | cut -f 1)
  mkdir disk
  # Each has room for so many checkpoints and half a model.
  for count in 3 2 1; do
    mount -t tmpfs -o size=$((count * checkpoint + model / 2))k tmpfs disk
    expect 0 "${large[@]}" --out disk/out
    cmp -s roomy/weights.safetensors disk/out/weights.safetensors || fail "the checkpoints cost the model"
    [[ $(checkpoints disk/out) == "$(checkpoints roomy | tail -n $((count - 1)))" ]] || fail "the newest checkpoints did not stay"
    says disk/out/metrics.jsonl '"result":"saved"'
    umount disk
  done
}

test_small_memory() {
  clip long.wav 8000 1 low
  awk 'BEGIN { print "path\ttext"; for (i = 0; i < 1000; ++i) print "long.wav\tlow" }' >many.tsv
  echo "MemAvailable: 50000 kB" >meminfo
  mount --bind meminfo /proc/meminfo
  expect 0 train --train many.tsv --init "$tiny_wav2vec2" --new-vocab --batch 1 --max-steps 2 --out small --device cpu
  umount /proc/meminfo
  [[ $(<stderr) =~ "there is room to keep "([0-9.]+)" MB of the 64.0 MB" ]] || fail "the cache is not limited"
  holds "${BASH_REMATCH[1]} > 10 && ${BASH_REMATCH[1]} < 25.6"
}

if [[ $mode == mounts ]]; then
  test_full_disk
  test_small_memory
  exit
fi
expect 0 "${run[@]}" --epochs 2 --out good
test_audio_in_a_run
test_audio_at_a_resume
test_released_run
test_signals
test_lock
test_users_files
test_max_steps
test_messages
mkdir probe
unshare -rm sh -c 'mount -t tmpfs tmpfs probe && mount --bind /proc/meminfo /proc/meminfo' ||
  skip "the cases of a full disk and a small memory need a mount namespace; all others passed"
unshare -rm bash "$here/faults_test.sh" "$program" mounts
echo passed
