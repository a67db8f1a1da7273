"""The run launcher that a project's own `dagster.yaml` names."""

from typing import Any, Self

import dagster as dg

from resources.builder import COMMAND_LINE


class LocalRunLauncher(dg.DefaultRunLauncher):
    """Dagster's default launcher, except that *Terminate* also stops a run of the command line."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data)

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run and not run.is_finished and COMMAND_LINE in run.tags:
            # The command watches its run's status.
            self._instance.report_run_canceling(run)
            return True
        return super().terminate(run_id)
