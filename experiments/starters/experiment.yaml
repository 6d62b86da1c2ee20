# yaml-language-server: $schema=experiment.schema.json
# Data, detectors and how to score them. Try: fanetlab run experiment.yaml -o out
scenario: scenario.yaml     # or a preset, a mapping, or `dataset: folder`
task: detect                # classify, self or locate
detectors:                  # `fanetlab list` shows them all
  - sentinel
  - {type: central, model: cnn}
  - {type: fsfl, shots: 20}
  - extra_trees             # from my_plugin.py
evaluation:
  split: topology           # random and time test on topologies that were trained on
  folds: 5
  train_on: pooled          # per_attack or per_cell
plugins: [my_plugin.py]
