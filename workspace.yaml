# `hypersim ui` is the short way. By hand, with the history that the command line also writes:
#   HYPERSIM_PROJECT=$PWD/demo DAGSTER_HOME=$PWD/demo/.hypersim/dagster dagster-webserver -w workspace.yaml
load_from:
  - python_module:
      module_name: hypersim_assets.definitions
      location_name: hypersim
