"""A store of small artifacts that are laid out, and name each other, as the pipeline's do."""

from hypersim.evaluation.metrics import summarise
from hypersim.evaluation.records import Source
from hypersim.evaluation.table import save_clip, write_trials
from hypersim.policy.card import ModelCard
from hypersim.policy.config import PolicySettings
from hypersim.report.cells import ReportCell
from hypersim.store.checksums import value_checksum
from hypersim.store.store import Recipe, Store
from hypersim.study.preset import PAPER_MIXTURES
from tests.data import factories as data
from tests.evaluation.factories import AT_ONCE, MISSED, make_trials


class Lab:
    def __init__(self, folder, demos_source="stand-in"):
        self.store, self.demos_source, self.evaluations = Store(folder), demos_source, []
        self.layouts = self.build("sort/layouts", settings={"seed": 7})

    def build(self, asset, stage=None, scan=None, settings=None, sources=None, **inputs):
        references = {role: artifact.manifest.reference for role, artifact in inputs.items() if artifact}
        version = value_checksum([asset, scan, settings, sources, [str(one) for one in references.values()]])[:16]

        def fill(out):
            (out / "content").write_text(version)
            return stage(out) if stage else {}

        return self.store.build(Recipe(asset, scan, version, "", settings or {}, references, sources or {}), fill)[0]

    def gaussians(self, scan):
        capture = self.build("scan/capture", scan=scan, sources={"scan": value_checksum(scan)})
        return self.build("scan/gaussians", scan=scan, capture=capture)

    def dataset(self, name, scan=None, episodes=2):
        def stage(out):
            moves = (2,) if "ad_" in name else ()
            source = self.demos_source if name == "demos" else "sim"
            data.write(out, (data.episode(seed, perturbed_at=moves) for seed in range(episodes)), source)
            return {"episodes": episodes}

        settings, room = {"dataset": {"episodes": episodes}}, scan and self.gaussians(scan)
        return self.build(f"sort/dataset/{name}", stage, scan, settings, layouts=self.layouts, gaussians=room)

    def evaluate(self, mixture, wins, source=Source.STAND_IN, policy="act", scan="lab", seed=0, episodes=2, **changes):
        """Twenty trials a condition, of which the first `wins` static ones and half as many perturbed ones succeed."""
        mix = changes.pop("data", None) or PAPER_MIXTURES[mixture]
        split = changes.pop("split", "eval")
        own_scan, cell = scan if mix.sim == "3dgs_ad_sim" else None, f"{policy}/{mixture}"
        settings = PolicySettings(**changes)
        recorded = {"policy": settings.model_dump(mode="json"), "mixture": mix.model_dump(), "seed": seed}
        weights = value_checksum([cell, recorded, own_scan])
        demos_source = self.demos_source if mix.demos else None
        card = ModelCard(declaration=data.DECLARATION, checksum=weights, settings=settings, demos_source=demos_source)
        checkpoint = self.build(
            f"sort/checkpoint/{cell}",
            lambda out: card.write(out) or {"checksum": weights},
            own_scan,
            recorded,
            sim=mix.sim and self.dataset(mix.sim, own_scan, episodes),
            demos=mix.demos and self.dataset("demos"),
        )
        trials = make_trials(*([AT_ONCE] * n + [MISSED] * (20 - n) for n in (wins, wins // 2)), weights, source)

        def stage(out):
            write_trials(out, trials)
            save_clip(out, trials[0], b"film")
            return summarise(trials) | {"split": split}

        if source is Source.SIMULATION:
            found = self.build(
                f"sort/sim_eval/{cell}", stage, scan, checkpoint=checkpoint, gaussians=self.gaussians(scan)
            )
        else:
            records = self.build(f"sort/trials/{cell}", None, own_scan, {}, {"trials": source}, checkpoint=checkpoint)
            found = self.build(f"sort/robot_eval/{cell}", stage, own_scan, trials=records)
        self.evaluations.append((policy, mixture, found))
        return found

    def cells(self):
        policies = dict.fromkeys(policy for policy, _, _ in self.evaluations) or ["act"]
        mixtures = dict.fromkeys([*PAPER_MIXTURES, *(mixture for _, mixture, _ in self.evaluations)])
        return [
            ReportCell(policy, mixture, [found for p, m, found in self.evaluations if (p, m) == (policy, mixture)])
            for policy in policies
            for mixture in mixtures
        ]
