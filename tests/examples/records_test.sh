#!/usr/bin/env bash
# records_test.sh PROGRAM SAMPLES: tensorlab-records on files that TensorFlow wrote, whole and cut.
samples=$2
# shellcheck source=tests/support/program.sh
source "$(dirname "$0")/../support/program.sh"

expect 2
expect 1 absent
says stderr "absent: there is no such file"
touch train-0000{0,2}-of-00003
expect 1 train-*
says stderr "train-00001-of-00003: of 3 shards, this one is missing"
touch train-00001-of-00003
expect 0 train
touch train
expect 1 train
says stderr "is both a file and the prefix of shards"
expect 1 $'a\e[2J'
says stderr 'a\x1b[2J: there is no such file'
[[ -d $samples ]] || skip "there is no $samples"

expect 0 "$samples/taxi.tfrecord.gz" --json
says stdout '{"records":424,"examples":424,"files":1,"compression":"gzip"'
says stdout '{"name":"company","type":"none","records":131,'
expect 0 "$samples/cifar10_tiny.tfrecord" "$samples/not_examples.tfrecord"
says stdout "110 records"
says stdout "10 of them are not tf.train.Example"
says stdout "label  int64  length 1"
head -c 3000 "$samples/cifar10_tiny.tfrecord" >cut.tfrecord
expect 1 cut.tfrecord --json
says stdout '{"records":1,'
says stderr "cut.tfrecord: record 1, at byte"
