"""Dagster assets of your own, downstream of HyperSim's. `hypersim run` and `hypersim ui` both load this file."""

import dagster as dg
import polars as pl

from hypersim import BuiltAsset


@dg.asset(
    ins={"trials": dg.AssetIn(["bin_sort", "sim_eval", "act", "base_sim"])},
    partitions_def=dg.DynamicPartitionsDefinition(name="scan"),
)
def success_by_condition(context: dg.AssetExecutionContext, trials: pl.DataFrame) -> None:
    """An input that is annotated as a DataFrame is the asset's main table. This asset is built for each scan."""
    rates = trials.group_by("perturbed").agg(pl.col("sr3").mean()).sort("perturbed")
    context.add_output_metadata({"rates": dg.MetadataValue.json(rates.to_dicts())})


@dg.asset(ins={"dataset": dg.AssetIn(["bin_sort", "dataset", "ad_sim"])})
def video_megabytes(dataset: BuiltAsset) -> float:
    """A `BuiltAsset` has the folder, the metrics and all the tables. What you return is pickled under `outputs/`."""
    return sum(video.stat().st_size for video in dataset.path.glob("videos/**/*.mp4")) / 1e6


defs = dg.Definitions(assets=[success_by_condition, video_megabytes])
