"""The one training loop of the torch detectors, and the windows that it feeds them."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed
from torch import Tensor, nn
from tqdm import tqdm

from asdlib.parallel import get_thread_count


def select_device() -> torch.device:
    """Choose the training device: a CUDA GPU if there is one. Scoring uses the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16() -> bool:
    """Tell whether this CPU multiplies 16-bit floats in hardware, and is allowed to."""
    if os.environ.get("ASDLIB_BFLOAT16") == "0":
        return False
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Make torch repeatable within the block, and leave the caller's random numbers alone."""
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        yield


class Adam:
    """torch's fused Adam, without ``torch.optim.Adam``, whose constructor imports the compiler.

    That import takes longer than training a small network does. All parameters share one step
    count, because incrementing one per parameter takes twice as long as such a network's update.
    """

    def __init__(self, network: nn.Module, betas: tuple[float, float]) -> None:
        self.parameters, self.betas = list(network.parameters()), betas
        self.first_moments = list(map(torch.zeros_like, self.parameters))
        self.second_moments = list(map(torch.zeros_like, self.parameters))
        self.step_count = self.parameters[0].new_zeros((), dtype=torch.float32)

    @torch.no_grad()
    def apply_gradients(self, learning_rate: float) -> None:
        """Update every parameter from its gradient, and clear the gradients."""
        self.step_count += 1
        torch._fused_adam_(
            list(self.parameters),
            [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters],
            self.first_moments,
            self.second_moments,
            [],
            [self.step_count] * len(self.parameters),
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self.parameters:
            parameter.grad = None


def train_network(
    network: nn.Module,
    losses: Callable[..., dict[str, Tensor]],
    batches: Iterable[Tensor | tuple[Tensor, ...]],
    steps: int,
    *,
    learning_rate: float,
    betas: tuple[float, float] = (0.9, 0.999),
    anneal: bool = False,
    parts: dict[str, nn.Module] | None = None,
) -> pd.DataFrame:
    """Run Adam, and leave ``network`` on the CPU in evaluation mode.

    Args:
        network: Everything that learns.
        losses: Returns named losses for a batch. It may instead set the gradients itself, and
            return a loss that is detached from autograd.
        batches: At least ``steps`` batches, each a tensor or a tuple of them.
        steps: The number of updates.
        learning_rate: Adam's step size.
        betas: Adam's decay rates.
        anneal: Whether the step size falls to zero along half a cosine.
        parts: The part of the network that each loss trains. By default ``loss`` trains it all.
            Other losses are only recorded.

    Returns:
        One row a step and one column a loss.
    """
    device = select_device()
    network.to(device).train()
    parameter_groups = {
        name: [*part.parameters()] for name, part in (parts or {"loss": network}).items()
    }
    optimizer = Adam(network, betas)
    # The weights stay in 32 bits; only the products are taken in 16.
    autocast = torch.autocast("cpu", torch.bfloat16, device.type == "cpu" and has_fast_bfloat16())
    # The history stays on the device, because reading a loss at each step would stall a GPU.
    history: dict[str, Tensor] = defaultdict(lambda: torch.zeros(steps, device=device))
    progress = tqdm(islice(batches, steps), "training", steps, leave=False, disable=None, delay=1)
    for step, batch in enumerate(progress):
        tensors = batch if isinstance(batch, tuple) else (batch,)
        with autocast:
            named_losses = losses(*(tensor.to(device, non_blocking=True) for tensor in tensors))
        compute_gradients(named_losses, parameter_groups)
        decay = (1 + math.cos(math.pi * step / steps)) / 2 if anneal else 1
        optimizer.apply_gradients(decay * learning_rate)
        for name, loss in named_losses.items():
            history[name][step] = loss.detach()
    network.cpu().eval()
    columns = {name: values.tolist() for name, values in history.items()}
    return pd.DataFrame(columns).rename_axis("step")


def train_in_parallel[Network: nn.Module](
    train_member: Callable[[Network, torch.Generator], pd.DataFrame], networks: Sequence[Network]
) -> list[pd.DataFrame]:
    """Train several networks at once, which uses the cores better than parallelising each layer.

    Each network draws its own random numbers, so the order of the threads does not matter.
    """
    rngs = [torch.Generator().manual_seed(int(torch.randint(2**31, []))) for _ in networks]
    thread_count = torch.get_num_threads()
    torch.set_num_threads(max(1, thread_count // len(networks)))
    try:
        parallel = Parallel(len(networks) if get_thread_count() > 1 else 1, backend="threading")
        return parallel(map(delayed(train_member), networks, rngs, strict=True))
    finally:
        torch.set_num_threads(thread_count)


def compute_gradients(
    losses: dict[str, Tensor], parameter_groups: dict[str, list[nn.Parameter]]
) -> None:
    """Give each group of parameters the gradient of its own loss, and of no other."""
    for name, parameters in parameter_groups.items():
        # A detached loss without gradients, as under torch.no_grad, must raise in backward.
        if losses[name].requires_grad or parameters[0].grad is None:
            losses[name].backward(inputs=parameters, retain_graph=len(parameter_groups) > 1)


def view_windows(frames: Tensor, length: int) -> Tensor:
    """View every run of ``length`` frames as (windows, length, bands). Nothing is copied."""
    return frames.unfold(0, length, 1).transpose(1, 2)


class Windows:
    """Every run of ``length`` frames that lies within one clip, over many clips."""

    def __init__(self, clips: list[np.ndarray], length: int) -> None:
        self.frames = torch.from_numpy(np.concatenate(clips))
        self.view = view_windows(self.frames, length)
        ends = np.cumsum([len(clip) for clip in clips])
        spans = zip([0, *ends], ends, strict=False)
        self.starts = torch.cat([torch.arange(start, end - length + 1) for start, end in spans])

    def __len__(self) -> int:
        return len(self.starts)

    def band_scales(self) -> tuple[Tensor, Tensor]:
        """Compute the mean and the standard deviation of each band."""
        mean = self.frames.mean(0)
        squares = torch.stack([(part - mean).square().sum(0) for part in self.frames.split(4096)])
        return mean, (squares.sum(0) / len(self.frames)).sqrt().clamp_min(0.01)

    def steps_per_epoch(self, batch_size: int) -> int:
        """Count the full batches in one pass over the windows."""
        return max(1, len(self) // batch_size)

    def batches(self, batch_size: int) -> Iterator[Tensor]:
        """Yield shuffled (batch, length, bands) batches, epoch after epoch."""
        for _ in count():
            shuffled = self.starts[torch.randperm(len(self))].split(batch_size)
            for starts in shuffled[: self.steps_per_epoch(batch_size)]:
                yield self.view.index_select(0, starts)
