"""The paper's tables: which mixtures each compares, and what its authors measured on their physical Galaxea R1."""

from dataclasses import dataclass

TRIALS = 20


@dataclass(frozen=True)
class PaperTable:
    """The layout of one table."""

    title: str
    mixtures: tuple[str, ...]
    comparisons: tuple[tuple[str, str, str], ...]
    """Two mixtures, and the factor that the step from the first to the second ablates."""
    perturbed: bool = False
    policies: tuple[str, ...] = ("act", "pi0")
    """The policies for which the paper prints it."""


_COUNTS = (10, 20, 35)
LAYOUTS = {
    "I": PaperTable(
        "Zero-shot transfer",
        ("base_sim", "ad_sim", "3dgs_ad_sim"),
        (("base_sim", "ad_sim", "adversary"), ("ad_sim", "3dgs_ad_sim", "background")),
    ),
    "II": PaperTable(
        "Few-shot co-training",
        ("ad_sim", "demos35_ad_sim", "3dgs_ad_sim", "demos35_3dgs_ad_sim"),
        (("ad_sim", "demos35_ad_sim", "demonstrations"), ("3dgs_ad_sim", "demos35_3dgs_ad_sim", "demonstrations")),
    ),
    "III": PaperTable("Demonstrations only", ("demos35",), ()),
    "IV": PaperTable(
        "Dynamic perturbations",
        ("demos35_base_sim", "demos35_ad_sim", "demos35_3dgs_ad_sim"),
        (("demos35_base_sim", "demos35_ad_sim", "adversary"), ("demos35_ad_sim", "demos35_3dgs_ad_sim", "background")),
        perturbed=True,
        policies=("pi0",),
    ),
    "VI": PaperTable(
        "Demonstrations alone and co-trained",
        (*(f"demos{n}" for n in _COUNTS), *(f"demos{n}_ad_sim" for n in _COUNTS), "demos35_3dgs_ad_sim"),
        (
            *((f"demos{n}", f"demos{n}_ad_sim", "simulation") for n in _COUNTS),
            ("demos35_ad_sim", "demos35_3dgs_ad_sim", "background"),
        ),
        policies=("pi0",),
    ),
}
TABLES = {name: table.mixtures for name, table in LAYOUTS.items()}

_STATIC = {
    "act": {
        "base_sim": (10, 5, 5),
        "ad_sim": (45, 10, 15),
        "3dgs_ad_sim": (55, 20, 25),
        "demos35": (70, 45, 60),
        "demos35_ad_sim": (85, 65, 75),
        "demos35_3dgs_ad_sim": (85, 65, 80),
    },
    "pi0": {
        "base_sim": (45, 45, 55),
        "ad_sim": (75, 60, 70),
        "3dgs_ad_sim": (80, 60, 75),
        "demos10": (70, 35, 45),
        "demos20": (85, 40, 45),
        "demos35": (85, 70, 70),
        "demos10_ad_sim": (75, 35, 55),
        "demos20_ad_sim": (85, 55, 65),
        "demos35_ad_sim": (90, 65, 85),
        "demos35_3dgs_ad_sim": (95, 75, 95),
    },
}
_PERTURBED = {"pi0": {"demos35_base_sim": (30, 25), "demos35_ad_sim": (80, 60), "demos35_3dgs_ad_sim": (80, 60)}}


def published(policy: str, mixture: str, perturbed: bool) -> tuple[int, ...] | None:
    """The paper's TAR, SR1 and, for static trials, SR3, in per cent."""
    tables: dict = _PERTURBED if perturbed else _STATIC
    return tables.get(policy, {}).get(mixture)
