#!/usr/bin/env bash
# convert_test.sh PROGRAM: typed pinyin to characters, with a language model that the program estimates.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"

prints() { [[ $(<stdout) == "$1" ]] || fail "stdout is not: $1"; }

printf 'ni3\t拟你\r\nhao3\t郝好\r\nshi4\t是世\r\njie4\t借界\r\n' >dict.txt
printf '%s\n' 你好 你好世界 世界是你 是 是 借 >text.txt
expect 0 lm text.txt --order 2 --out chars.arpa
flags=(--lexicon dict.txt --lm chars.arpa)

expect 0 convert "${flags[@]}" ni3 hao3 shi4jie4
prints 你好世界
expect 0 convert --lexicon dict.txt nǐ hǎo
prints 拟郝
expect 0 convert "${flags[@]}" --hot-word 拟郝 --hot-word-score 10 nihao
prints 拟郝

printf 'nihao, Tom\r\n\r\nShijie\033' >typed.txt
expect 0 convert "${flags[@]}" <typed.txt
prints $'你好, Tom\n\n世界\\x1b'
says stderr "line 1: no word fits 'Tom'; left as typed"
iconv -f utf-8 -t utf-16 typed.txt >wide.txt
expect 0 convert "${flags[@]}" --text-file wide.txt
prints $'你好, Tom\n\n世界\\x1b'
expect 1 convert "${flags[@]}" <wide.txt
says stderr "line 1 of the standard input is not UTF-8 text"

expect 0 convert "${flags[@]}" --n-best 3 nihao
[[ $(wc -l <stdout) == 3 && $(head -n 1 stdout) == $'1\t你好\t-'* ]] || fail "these are not the three best texts"

expect 2 convert nihao
expect 1 convert --lexicon text.txt nihao
says stderr "text.txt:1: '你好' has no pronunciation"
echo 'go G OW' >english.txt
expect 1 convert --lexicon english.txt --lm chars.arpa G OW
says stderr "has none of the lexicon's words"
