"""Prints expected.hpp: what PyTorch's optimizers and schedulers give for the cases in optim_test.cpp."""

import torch
from torch.optim import lr_scheduler as schedulers


def show(name, values):
    print(f"inline const std::vector<double> {name}{{{', '.join(repr(value) for value in values)}}};")


def trained(optimizer_class, max_norm=None, second_options=None, **options):
    first = torch.tensor([1.0, -2.0, 0.5], dtype=torch.float64, requires_grad=True)
    second = torch.tensor([0.25, 3.0], dtype=torch.float64, requires_grad=True)
    optimizer = optimizer_class([{"params": [first]}, {"params": [second], **(second_options or {})}], **options)
    for step in range(5):
        optimizer.zero_grad()
        first.grad = torch.tensor([0.5 * step - 1, 0.125, -0.25 * step], dtype=torch.float64)
        if step != 1:
            second.grad = torch.tensor([2.0 - step, 0.0], dtype=torch.float64)
        if step == 3:
            for group in optimizer.param_groups:
                group["lr"] /= 2
        if max_norm:
            torch.nn.utils.clip_grad_norm_([first, second], max_norm)
        optimizer.step()
    return first.tolist() + second.tolist()


def rates(make):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.5)
    scheduler = make(optimizer)
    values = []
    for _ in range(12):
        values.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return values


def after_warmup(optimizer, decay):
    return schedulers.SequentialLR(optimizer, [schedulers.LinearLR(optimizer, 1 / 4, total_iters=3), decay], [3])


print(f"// Written by make_expected.py with PyTorch {torch.__version__}.")
print("#pragma once\n\n#include <vector>\n\nnamespace from_pytorch {\n")
show("adam_default", trained(torch.optim.Adam))
show("adam_tuned", trained(torch.optim.Adam, lr=0.1, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.2))
show("adamw_default", trained(torch.optim.AdamW, lr=0.1))
show("adamw_clipped", trained(torch.optim.AdamW, max_norm=1.0, lr=0.1, weight_decay=0.3))
show("adamw_grouped", trained(torch.optim.AdamW, lr=0.1, second_options={"lr": 0.025, "weight_decay": 0.5}))
show("sgd_plain", trained(torch.optim.SGD, lr=0.1))
show("sgd_dampened", trained(torch.optim.SGD, lr=0.1, momentum=0.9, dampening=0.25, weight_decay=0.1))
show("sgd_nesterov", trained(torch.optim.SGD, lr=0.1, momentum=0.9, nesterov=True))
show("rms_prop_default", trained(torch.optim.RMSprop))
show("rms_prop_tuned", trained(torch.optim.RMSprop, alpha=0.9, eps=1e-3, weight_decay=0.1, momentum=0.5, centered=True))
show("adadelta_default", trained(torch.optim.Adadelta))
show("adadelta_tuned", trained(torch.optim.Adadelta, lr=0.5, rho=0.8, eps=1e-2, weight_decay=0.1))
show("one_cycle", rates(lambda o: schedulers.OneCycleLR(o, 0.5, total_steps=12)))
show("one_cycle_tuned", rates(lambda o: schedulers.OneCycleLR(o, 0.5, 12, pct_start=0.05, final_div_factor=2)))
show("cosine", rates(lambda o: after_warmup(o, schedulers.CosineAnnealingLR(o, 9, eta_min=0.1))))
show("linear", rates(lambda o: after_warmup(o, schedulers.LinearLR(o, 1.0, 0.2, total_iters=9))))
show("stepped", rates(lambda o: schedulers.StepLR(o, 5)))
show("exponential", rates(lambda o: schedulers.ExponentialLR(o, 0.9)))
print("\n}  // namespace from_pytorch")
