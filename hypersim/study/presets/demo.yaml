# What `make demo` builds: the baseline and the full recipe, at the size of `cpu`.
headline:
  datasets: []
  sim_eval: [base_sim, demos35_3dgs_ad_sim]
