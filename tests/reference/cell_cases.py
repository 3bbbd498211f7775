"""The cases for recurrent cells with their weights."""

import torch
from record import cases
from torch import nn

FINITE = ("plain", "single", "empty")


def two_lstm_steps(cell, x, hidden, memory):
    return torch.cat(cell(x, cell(x, (hidden, memory))), -1)


def write():
    cases("LstmCell", two_lstm_steps, "b 3", "b 2", "b 2", variants=FINITE, make=lambda: nn.LSTMCell(3, 2))
    cases(
        "GruCell", lambda cell, x, h: cell(x, cell(x, h)), "b 3", "b 2", variants=FINITE, make=lambda: nn.GRUCell(3, 2)
    )
    cases("RnnCell", lambda cell, x, h: cell(x, h), "b 3", "b 2", variants=FINITE, make=lambda: nn.RNNCell(3, 2))
    # Without a state, a bias or a batch axis.
    cases("bare_LstmCell", lambda cell, x: cell(x)[0], "3", variants=["plain"], make=lambda: nn.LSTMCell(3, 2, False))
    cases("bare_GruCell", lambda cell, x: cell(x), "3", variants=["plain"], make=lambda: nn.GRUCell(3, 2, False))
    cases(
        "bare_RnnCell", lambda cell, x: cell(x), "3", variants=["plain"], make=lambda: nn.RNNCell(3, 4, False, "relu")
    )
