# What every computing command shares.
output_dir: outputs
seed: 0
threads: null  # null: every core

hydra:  # the run folder is the record, so Hydra writes none of its own
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${home:${output_dir}}/sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  callbacks:
    outcomes:
      _target_: policysearch.cli.sweeps.NoteSweep
  job:
    chdir: false
  help:
    template: |
      usage: policysearch ${hydra.job.config_name} [group=name ...] [key=value ...] [-m] [--config-dir FOLDER]

      With -m, a list of values (seed=0,1,2) runs once for each. --hydra-help lists Hydra's own flags.

      == Groups ==
      $APP_CONFIG_GROUPS
      == Settings (null: a default that suits the problem) ==
      $CONFIG
