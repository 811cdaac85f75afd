# Hydra keeps no logs or folders of its own, but for a note of each sweep.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: runs/${now:%Y%m%d-%H%M%S}-sweep
    subdir: .
  job:
    name: ${hydra.job.config_name}
  help:
    template: |
      Options are written name=value. Add -m and write name=a,b to sweep.
      experiment=NAME, or experiment=all, reruns the papers' experiments, and has options of its own. Choices:

      $APP_CONFIG_GROUPS
      Values:

      $CONFIG
