# The corrected mixtures, which are part of every preset but `paper`.
3dgs_ad_sim_corrected: {sim: 3dgs_ad_sim, corrects: 3dgs_ad_sim}
demos35_3dgs_ad_sim_corrected: {sim: 3dgs_ad_sim, demos: 35, corrects: demos35_3dgs_ad_sim}
demos35_3dgs_ad_sim_twice_corrected: {sim: 3dgs_ad_sim, demos: 35, corrects: demos35_3dgs_ad_sim_corrected}
