"""The names of a policy's trainings where it has several seeds: `act`, `act-seed1`, `act-seed2`.

The first keeps the policy's own name, so asking for more seeds leaves its checkpoints fresh.
"""

from hypersim.study.sections import PolicyEntry

_SEED_MARK = "-seed"
"""No policy's own name has a hyphen."""


def seeds_by_training(policy: str, entry: PolicyEntry) -> dict[str, int]:
    """The seed of each of a policy's trainings, by the name that the training has in asset keys."""
    further = range(entry.seed + 1, entry.seed + entry.seeds)
    return {policy: entry.seed} | {f"{policy}{_SEED_MARK}{seed}": seed for seed in further}


def policy_of(training: str) -> str:
    """The policy that a name in an asset key is a training of."""
    return training.partition(_SEED_MARK)[0]
