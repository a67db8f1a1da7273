# The paper's datasets and mixtures, which are part of every preset.
datasets:
  base_sim: {adversary: false, background: plain}
  ad_sim: {adversary: true, background: plain}
  3dgs_ad_sim: {adversary: true, background: scan}
  demos: {recorded: true}
mixtures:
  base_sim: {sim: base_sim}
  ad_sim: {sim: ad_sim}
  3dgs_ad_sim: {sim: 3dgs_ad_sim}
  demos10: {demos: 10}
  demos20: {demos: 20}
  demos35: {demos: 35}
  demos35_base_sim: {sim: base_sim, demos: 35}
  demos10_ad_sim: {sim: ad_sim, demos: 10}
  demos20_ad_sim: {sim: ad_sim, demos: 20}
  demos35_ad_sim: {sim: ad_sim, demos: 35}
  demos35_3dgs_ad_sim: {sim: 3dgs_ad_sim, demos: 35}
