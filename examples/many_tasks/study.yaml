preset: smoke

tasks:
  bin_sort:
  stack:

datasets:
  mine: {folder: my_episodes, task: bin_sort}

mixtures:
  everything:
    data:
      - {dataset: 3dgs_ad_sim, task: bin_sort, scan: example, weight: 2}
      - {dataset: 3dgs_ad_sim, task: stack, scan: kitchen, weight: 2}
      - {dataset: mine, weight: 1}

# Keeps the generated room, `example`, among the scans.
stand_in: {enabled: true}
