"""Runs tensorlab's ops on the sample inputs of PyTorch's OpInfo database, and compares the results with PyTorch's.

    cmake --build build --target opinfo-cpu
    python tests/peers/opinfo build/tests/opinfo-cpu-*

It needs torch and numpy, and the pip package expecttest, which PyTorch's test code imports. It fails if a sample
differs or is refused, unless known.py explains why.
"""

import argparse
import importlib
import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import torch
from adapters import ADAPTERS
from comparison import Outcome, compare
from known import explanation
from remote import NotForDtype, tl
from torch.testing._internal.common_methods_invocations import op_db

KINDS = {
    "agrees": "agree",
    "partial": "agree in the results that tensorlab has",
    "random": "are random or uninitialised, and agree in shape and range",
    "differs": "differ",
    "refused": "are refused with an error",
    "lacks": "need an option that tensorlab lacks",
    "failed": "fail in PyTorch or in this script",
}


class Report:
    def __init__(self):
        self.reasons = defaultdict(Counter)
        self.second_derivatives: Counter[str] = Counter()
        self.ops = defaultdict(set)  # by reason
        self.names = set()
        self.gradients = 0
        self.unexplained = 0

    def add(self, op, index, sample, outcome):
        reason = outcome.reason
        if outcome.kind in ("differs", "refused", "failed"):
            reason = explanation(op.full_name, outcome)
            if reason is None:
                print(f"{op.full_name}, sample {index}, {outcome.kind}: {outcome.reason}\n    {sample.summary()}")
                self.unexplained += 1
                reason = f"UNEXPLAINED in {op.full_name}"
        self.reasons[outcome.kind][reason] += 1
        self.ops[reason].add(op.name.rpartition(".")[2])
        self.names.add(op.full_name)
        self.gradients += outcome.has_gradients
        if outcome.second_derivatives:
            self.second_derivatives[outcome.second_derivatives] += 1

    def show(self, title):
        total = sum(reasons.total() for reasons in self.reasons.values())
        print(f"\n{title}: {total} samples of {len(self.names)} OpInfos")
        for kind, words in KINDS.items():
            if not self.reasons[kind] and kind not in ("differs", "refused"):
                continue
            print(f"{self.reasons[kind].total():7} {words}")
            for reason, count in self.reasons[kind].most_common():
                if reason:
                    print(f"{count:14} {reason} ({', '.join(sorted(self.ops[reason]))})")
        if self.gradients:
            print(f"Of those that agree, {self.gradients} have gradients, which agree too.")
        if self.second_derivatives:
            print("Their second derivatives:")
            for what, count in self.second_derivatives.most_common():
                print(f"{count:14} {what}")
        print(flush=True)


def run_op(op, options, report):
    torch.manual_seed(0)
    has_gradient = op.supports_autograd and tl.dtype in op.supported_backward_dtypes("cpu")
    make_samples = op.reference_inputs if options.reference_inputs else op.sample_inputs
    try:
        samples = list(make_samples("cpu", tl.dtype, requires_grad=has_gradient))
    except (ValueError, RuntimeError):  # Some reference inputs have integer operands, and ask for their gradients.
        samples = list(make_samples("cpu", tl.dtype))
    results, is_absent = [], False
    step = -(-len(samples) // options.most) if options.most else 1
    for index, sample in list(enumerate(samples))[:: max(step, 1)]:
        torch.manual_seed(index)
        given = sample.noncontiguous() if options.strided else sample
        try:
            results.append((index, given, compare(op, ADAPTERS[op.full_name], given)))
        except NotForDtype:
            is_absent = True
        except Exception as error:
            if tl.process.poll() is not None:
                raise RuntimeError(f"in {op.full_name}, sample {index}: {sample.summary()}") from error
            results.append((index, given, Outcome("failed", repr(error))))
    for index, given, outcome in results:
        # An op that this dtype or device does not have cannot lack an option.
        if not is_absent or outcome.kind != "lacks":
            report.add(op, index, given, outcome)


def public_functions():
    reference = Path(__file__).parents[3] / "docs/reference"
    text = (reference / "ops.md").read_text() + (reference / "linalg.md").read_text()
    headings = " ".join(re.findall(r"^### (.*)\n\n```cpp\n(?:template.*\n)?.*\w\(", text, re.MULTILINE))
    return set(re.findall(r"`(?:linalg::)?([a-z][a-z0-9_]*)`", headings))


def show_left_out(called):
    left_out = public_functions() - called
    have_one = left_out & {op.name.rpartition(".")[2] for op in op_db}
    print("Public functions without an OpInfo:", ", ".join(sorted(left_out - have_one)))
    print("Public functions with an OpInfo that did not run:", ", ".join(sorted(have_one)) or "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", help="programs built from the folder driver")
    parser.add_argument("--ops", default=".*", help="a pattern for the names of the OpInfos to run")
    parser.add_argument("--most", type=int, help="run at most this many samples of each, evenly spread")
    parser.add_argument(
        "--strided", action="store_true", help="make the operands non-contiguous, unless their channels move"
    )
    parser.add_argument("--reference-inputs", action="store_true", help="take OpInfo's larger set, with extreme values")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for topic in ("math", "indexing", "networks"):
        importlib.import_module(f"adapt_{topic}")
    by_name = {op.full_name: op for op in op_db}
    ops = [by_name[name] for name in sorted(ADAPTERS) if re.fullmatch(options.ops, name)]

    unexplained, called = 0, set()
    for driver in options.drivers:
        tl.start(driver)
        for dtype in tl.dtypes[:2]:
            tl.dtype, report = dtype, Report()
            for op in ops:
                if dtype in op.supported_dtypes("cpu"):
                    run_op(op, options, report)
            report.show(f"{tl.device}, {dtype}, PyTorch {torch.__version__}")
            unexplained += report.unexplained
        called |= tl.called
        tl.stop()

    if options.ops == parser.get_default("ops"):
        show_left_out(called)
    if unexplained:
        sys.exit(f"{unexplained} samples differ or are refused without an explanation")


main()
