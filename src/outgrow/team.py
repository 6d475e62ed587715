"""The processes that `torchrun` or `accelerate launch` started for one training run."""

import os
from dataclasses import dataclass

from outgrow import progress


@dataclass(frozen=True)
class Team:
    size: int = 1
    leads: bool = True  # one process speaks, and saves the run
    local_rank: int = 0  # among those on this machine, which share its cores and its cache
    local_size: int = 1

    def wait(self) -> None:
        import torch

        torch.distributed.barrier()


ALONE = Team()


def launched() -> Team:
    if (size := int(os.environ.get("WORLD_SIZE", 1))) == 1 or "LOCAL_RANK" not in os.environ:
        return ALONE
    local_rank, local_size = int(os.environ["LOCAL_RANK"]), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return Team(size, os.environ["RANK"] == "0", local_rank % local_size, local_size)


def join_team(on_cpu: bool) -> Team:
    if (team := launched()).size > 1:
        from accelerate import PartialState

        PartialState(cpu=on_cpu)  # connects the processes, and gives each its own GPU
        if not team.leads:
            progress.show_progress(False)
    return team
