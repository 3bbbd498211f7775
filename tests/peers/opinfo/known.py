"""The differences and refusals that are understood."""

import re

# Patterns for the OpInfo's name and for the message, a test of the sample, and the explanation.
KNOWN = []


def explanation(name, message, sample):
    for names, messages, applies, why in KNOWN:
        if re.fullmatch(names, name) and re.search(messages, message) and applies(sample):
            return why
    return None
