#!/usr/bin/env bash
# package_test.sh CMAKE WAY BUILD_DIR: uses tensorlab from outside the checkout, in one of the ways below. CXX, CUDACXX
# and CMAKE_GENERATOR are those of that build.
way=$2 build=$3
here=$(cd "$(dirname "$0")" && pwd)
source=$(realpath "$here/../..")
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/../speech/tones.sh"
export CMAKE_GENERATOR=${CMAKE_GENERATOR% Multi-Config}
touch stdout stderr
ffmpeg=-D$(grep '^TENSORLAB_FFMPEG:' "$build/CMakeCache.txt")

# configure STATUS PROJECT [ARGUMENTS...]: copies that project of package/, and configures it anew in out/.
configure() {
  rm -rf project out
  cp -r "$here/package/$2" project && cp "$here"/package/*.cpp project
  expect "$1" -S project -B out "${@:3}"
  # CMake wraps its messages.
  cat stdout stderr | tr -s ' \n' ' ' >said
}

install_and_move() {
  local component
  for component in "$@"; do expect 0 --install "$build" --component "$component" --prefix "$work/first"; done
  mv first moved
}

found() {
  install_and_move library
  diff -r "$source/include" moved/include
  ! grep -rlF -e "$source" -e "$work/first" moved || fail "the package is not relocatable"
  local prefix=-DCMAKE_PREFIX_PATH=$work/moved
  configure 0 found "$prefix" -DWITH_CUDA="${CUDACXX:+ON}"
  expect 0 --build out
  out/libraries
  out/train cpu
  out/solve
  ! readelf -d out/train | grep -E 'libopenblas|liblapack' || fail "a program without linalg links LAPACK"

  configure 1 found "$prefix" -DCMAKE_DISABLE_FIND_PACKAGE_LAPACK=ON
  says said "tensorlab::linalg is missing: it needs LAPACK (apt install libopenblas-openmp-dev"
  configure 1 found "$prefix" -DMORE_COMPONENTS=video
  says said "tensorlab::video is missing: the components are cuda, mpi"
  configure 1 found "$prefix" -DMORE_COMPONENTS=prebuilt
  says said "tensorlab::prebuilt is missing: it needs the prebuilt libraries"
  configure 0 found "$prefix" -DMORE_COMPONENTS=speech-cli
  configure 1 found "$prefix" -DMORE_COMPONENTS=speech-cli -DTENSORLAB_cli11_INCLUDE_DIR=OFF
  says said "tensorlab::speech-cli is missing: it needs cli11 (apt install libcli11-dev"
  configure 1 found "$prefix" -DTENSORLAB_soxr_LIBRARY=OFF
  says said "tensorlab::speech is missing: it needs soxr (apt install libsoxr-dev"
  configure 1 found "$prefix" -DTENSORLAB_avcodec_LIBRARY=OFF
  says said "tensorlab::speech is missing: it needs FFmpeg (apt install libavformat-dev"
  says said "TENSORLAB_FFMPEG=OFF"
  configure 0 found "$prefix" -DTENSORLAB_avcodec_LIBRARY=OFF -DTENSORLAB_FFMPEG=OFF
  sed -i 's/tensorlab 1.0/tensorlab 99/' project/CMakeLists.txt
  expect 1 out
  says stderr '"99"'
}

snapshot() {
  mkdir origin && cp -r "$source"/{CMakeLists.txt,cmake,include,prebuilt} origin
  git -C origin init -q -b main && git -C origin add -A
  git -C origin -c user.name=test -c user.email=test -c commit.gpgsign=false commit -qm Snapshot
}

fetched() {
  snapshot
  configure 0 fetched -Durl="file://$work/origin"
  expect 0 --build out
  out/train cpu
}

# The project has no build type and no -march, and is not told that it is slow.
trains_prebuilt() {
  program=out/train expect 0 cpu
  [[ ! -s stderr ]] || fail "it was warned"
  nm --demangle out/train >symbols
  ! grep -E 'xsimd|tensorlab::detail::linear<' symbols | grep -v ' U ' || fail "the project compiled the library's code"
}

recognizes() {
  program=out/recognize expect 0 "$source/tests/reference/wav2vec2-base"
  grep -xE '\[[1-9][0-9]+, [1-9][0-9]*\]' stdout
}

# The library holds the commands, and the program's own file brings its name and MPI.
has_command_line() {
  local program=out/my-speech devices=1
  ! nm --demangle $program | grep -F 'CLI::' || fail "the project compiled the flags"
  expect 0 --help
  says stdout "my-speech COMMAND --help"
  tone_corpus
  if readelf -d $program | grep libmpi && command -v mpirun; then devices=2; fi
  local train=(train --train train.tsv --out model --tokens words --bins 16 --epochs 1 --device cpu)
  expect 0 "${train[@]}" --devices $devices
  ((devices == 1)) || says stderr "rank 1: device: cpu"
  expect 1 "${train[@]}"
  says stderr "my-speech: "
  says stderr --overwrite
  expect 0 transcribe model low-mid-high.wav --device cpu
  says stdout $'low-mid-high.wav\t'
}

uses_prebuilt() {
  configure 0 prebuilt -DCMAKE_PREFIX_PATH="$1" -DWITH_CUDA="${CUDACXX:+ON}" "$ffmpeg"
  ! grep -q '^CMAKE_CUDA_COMPILER:' out/CMakeCache.txt || fail "the project uses nvcc"
  expect 0 --build out
  trains_prebuilt
  ldd out/train | grep -c "libtensorlab.* => $1" | grep -x "$((${CUDACXX:+1} + 2))"
  recognizes
  has_command_line
}

found-prebuilt() {
  install_and_move library prebuilt
  uses_prebuilt "$work/moved"

  local facts=moved/share/cmake/tensorlab/tensorlab-prebuilt.cmake
  sed -i 's/_ffmpeg ".*"/_ffmpeg "ON"/' $facts
  configure 1 prebuilt -DCMAKE_PREFIX_PATH="$work/moved" -DTENSORLAB_FFMPEG=0
  says said "it needs TENSORLAB_FFMPEG=ON, as the prebuilt libraries have it"
  sed -i 's/_ffmpeg "ON"/_ffmpeg "OFF"/' $facts
  configure 0 prebuilt -DCMAKE_PREFIX_PATH="$work/moved" -DTENSORLAB_FFMPEG=0
  sed -i 's/VERSION_EQUAL "/&9/' $facts
  configure 1 prebuilt -DCMAKE_PREFIX_PATH="$work/moved"
  says said "it needs prebuilt libraries of version"
}

other-compiler() {
  local other=clang++-19
  [[ $("$CXX" --version) != *clang* ]] || other=g++
  command -v $other >/dev/null || skip "there is no $other"
  install_and_move library prebuilt
  CXX=$other configure 0 prebuilt -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$ffmpeg"
  says out/compile_commands.json -DTENSORLAB_OTHER_COMPILER
  expect 0 --build out
  program=out/train expect 0 cpu
  recognizes
  has_command_line
}

debian-prebuilt() {
  command -v dpkg-shlibdeps file >/dev/null || skip "'scripts/install-dependencies packages' installs what this needs"
  program=${program%/*}/cpack expect 0 --config "$build/CPackConfig.cmake" -G DEB -B debs \
    -D 'CPACK_COMPONENTS_ALL=library;prebuilt' -D CPACK_DEBIAN_COMPRESSION_TYPE=gzip
  dpkg -f debs/libtensorlab-prebuilt_*.deb Depends | grep libstdc++
  local package
  for package in debs/*.deb; do dpkg -x "$package" root; done
  uses_prebuilt "$work/root/usr"
}

fetched-prebuilt() {
  snapshot
  configure 0 prebuilt -Durl="file://$work/origin"
  expect 0 --build out --parallel "$(nproc)" --verbose
  ! grep -E -e ' -c .*/prebuilt/' stdout | grep -v -e ' -O[23] ' || fail "the libraries are not optimised"
  ! grep -e ' -c .*/prebuilt/speech' -e ' -c .*/prebuilt/cli' -e 'nvcc ' stdout || fail "a library that is not linked was built"
  trains_prebuilt
}

parent() {
  configure 0 parent -Dsource="$source"
  expect 0 --build out --verbose
  ! grep -E -e ' -(march|W|O)' <(grep -e ' -c ' stdout) || fail "tensorlab added flags that it does not need"
  out/libraries
  expect 0 --install out --prefix "$work/prefix"
  [[ $(ls prefix) == exported ]] || fail "tensorlab installs itself with its parent"
  configure 1 parent -Dsource="$source" -DTENSORLAB_soxr_LIBRARY=OFF
  says said "tensorlab::speech is off: it needs soxr (apt install libsoxr-dev"
}

plain() {
  read -ra flags <<<"$HEADER_FLAGS"
  "$CXX" "${flags[@]}" -fopenmp "$here/package/train.cpp" -o train
  ./train cpu
  # Without the system's headers, every library is missing.
  "$CXX" -std=c++20 -nostdinc -isystem "$work" -E -x c++ "$source/include/tensorlab/io/image/png.hpp" &>stderr && fail "png.h was found"
  grep -m 1 error stderr | grep -F "apt install libpng-dev"
  "$CXX" -std=c++20 -nostdinc -isystem "$work" -E -x c++ "$source/include/tensorlab/cli/speech/command.hpp" &>stderr && fail "CLI11 was found"
  grep -m 1 error stderr | grep -F "apt install libcli11-dev"
}

pytorch() {
  plain
  bash "$here/../support/with_pytorch.sh" "$here/package/in_pytorch.py"
}

packages() {
  expect 0 -S "$source" -B out -DTENSORLAB_BUILD_PROGRAMS=OFF -DTENSORLAB_BUILD_TESTS=OFF -DTENSORLAB_CUDA=OFF
  expect 0 --build out --target package
  mkdir unpacked && tar -xf out/packages/tensorlab-*.tar.gz -C unpacked --strip-components 1
  local prefixes=(unpacked) prefix
  if command -v dpkg >/dev/null; then
    dpkg -f out/packages/libtensorlab-dev_*_all.deb Depends | grep libxsimd-dev
    dpkg -x out/packages/libtensorlab-dev_*_all.deb root
    prefixes+=(root/usr)
  fi
  for prefix in "${prefixes[@]}"; do
    diff -r "$source/include" "$prefix/include"
    configure 0 found -DCMAKE_PREFIX_PATH="$work/$prefix"
    expect 0 --build out --target libraries
    out/libraries
  done
}

programs() {
  install_and_move programs prebuilt
  program=$work/moved/bin/tensorlab-speech
  tone_corpus
  expect 0 train --train train.tsv --out model --tokens words --bins 16 --batch 4 --epochs 30 --device cpu
  expect 0 transcribe model low-mid-high.wav --device cpu
  says stdout $'low-mid-high.wav\tlow mid high'
  program=$work/moved/bin/tensorlab-doctor
  "$program" --json >stdout || true
  says stdout '"works": true'
  expect 0 --version
  grep -xE '[0-9]+\.[0-9]+\.[0-9]+' stdout
}

# The files are empty, since only the search is under test.
cudnn() {
  local major=12

  place() { mkdir -p "$1"/{include,lib} && touch "$1/include/cudnn.h" "$1/lib/$2"; }
  place toolkit libcudnn.so && place conda libcudnn.so && place system libcudnn.so && place given libcudnn.so
  place site/nvidia/cudnn libcudnn.so.9
  mkdir "site/nvidia_cudnn_cu$major-9.0.dist-info" && echo "Name: nvidia-cudnn-cu$major" >"site/nvidia_cudnn_cu$major-9.0.dist-info/METADATA"
  mkdir project && cp "$here/package/cudnn.cmake" project/CMakeLists.txt
  finds() {
    rm -rf out
    CONDA_PREFIX=$work/conda PYTHONPATH=$work/site CUDNN_ROOT='' expect 0 -S project -B out -Dsource="$source" \
      -Dwork="$work" -DCUDAToolkit_VERSION_MAJOR="$major" "${@:2}"
    says stdout "$1"
  }
  finds "$work/given/lib/libcudnn.so" -DCUDNN_ROOT="$work/given"
  finds "CUDNN_ROOT is $work/nowhere, which lacks" -DCUDNN_ROOT="$work/nowhere"
  for each in toolkit conda system; do
    finds "$work/$each/lib/libcudnn.so"
    rm -r "${each:?}/lib"
  done
  finds "$work/site/nvidia/cudnn/lib/libcudnn.so.9"
  rm -r site/nvidia
  finds "pip install nvidia-cudnn-cu$major"
}

"$way"
