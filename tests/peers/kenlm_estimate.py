"""kenlm_estimate.py PROGRAM TEXT [LMPLZ]: KenLM reads the models that tensorlab-speech estimates from TEXT, and finds
the same perplexity on held-out lines. Given KenLM's lmplz, the two must also write the same n-grams and numbers. It
needs KenLM's Python module."""

import json
import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import kenlm

program, text, *lmplz = sys.argv[1:]
# Both programs must see the same words, so nothing is left for the normaliser to do.
lines = [" ".join(re.findall(r"[a-z0-9']+", line.lower())) for line in Path(text).read_text("utf-8").splitlines()]
lines = [line for line in lines if line]
held_out = lines[::20]
seen = [line for i, line in enumerate(lines) if i % 20]


def read_arpa(path):
    entries = {}
    for line in path.read_text("utf-8").splitlines():
        if "\t" in line:
            probability, ngram, *backoff = line.split("\t")
            # <s> is never predicted: lmplz gives it 0, and others -99.
            entries[ngram] = (0 if ngram == "<s>" else float(probability), float(backoff[0]) if backoff else 0)
    return entries


def check(work, sentences, order, prune):
    (work / "train").write_text("\n".join(sentences) + "\n")
    (work / "valid").write_text("\n".join(held_out) + "\n")
    command = [program, "lm", work / "train", "--order", str(order), "--out", work / "ours.arpa", "--json"]
    command += ["--valid", work / "valid", *(["--prune", ",".join(prune)] if prune else [])]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["held_out"]

    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    model = kenlm.Model(str(work / "ours.arpa"), config)
    scores = [score for line in held_out for score, _, _ in model.full_scores(line)]
    perplexity = 10 ** (-sum(scores) / len(scores))
    result = f"perplexity {report['perplexity']:.4f}, by KenLM {perplexity:.4f}"
    agrees = math.isclose(perplexity, report["perplexity"], rel_tol=1e-5)

    if lmplz:
        command = [*lmplz, "-o", str(order), "-S", "200M", "-T", work, "--discount_fallback", "--text", work / "train"]
        command += ["--arpa", work / "theirs.arpa", *(["--prune", *prune] if prune else [])]
        subprocess.run(command, check=True, capture_output=True)
        ours, theirs = read_arpa(work / "ours.arpa"), read_arpa(work / "theirs.arpa")
        odd = len(ours.keys() ^ theirs.keys())
        error = max(abs(a - b) for key in ours.keys() & theirs for a, b in zip(ours[key], theirs[key], strict=True))
        result += f"; {len(ours)} n-grams, {odd} in only one file, largest difference from lmplz {error:.1e}"
        agrees = agrees and odd == 0 and error < 1e-5
    print(f"{len(sentences)} sentences, order {order}, prune {' '.join(prune) or 'nothing'}: {result}")
    return agrees


cases = [(seen, order, "") for order in (1, 2, 3, 6)]
cases += [(seen, 3, "0 1"), (seen, 5, "0 0 1 2"), (seen, 4, "1 2"), (["yes", "no", "yes"], 5, "")]
with tempfile.TemporaryDirectory() as folder:
    results = [check(Path(folder), sentences, order, prune.split()) for sentences, order, prune in cases]
sys.exit(not all(results))
