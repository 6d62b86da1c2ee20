# The benchmark: every built-in detector on varied worlds, at one false incident an hour.
# Caps: 100,000 training rows a model, fewer for the slow ones, and 10 to 200 clients in a federation.
scenario: gauntlet-worlds
freeze: true
evaluation: {split: holdout, test_share: 0.35, budget: 1, calibration_share: 0.35, clients: all}
detectors:
  - {type: sentinel, unseen_attacks: true}
  - watchdog
  - {type: autoencoder, max_rows: 100000}
  - {name: isolation_forest, type: sklearn.ensemble.IsolationForest}
  - {type: central, max_rows: 100000}
  - {type: local, clients: 10, shots: 20}
  - {type: fl, clients: 100}
  - {type: fsfl, clients: 200, shots: 20}
  - {type: difs_cnn, max_rows: 20000, batch_size: 256}
  - {type: wv_cnn, max_rows: 100000}
  - {type: cnn_lstm, max_rows: 20000, epochs: 5, steps: 4, batch_size: 128}
  - {type: gradient_boosting, max_rows: 100000}
  - {type: random_forest, max_rows: 30000, min_samples_leaf: 10}
  - {type: mlp, max_rows: 100000}
  - {type: logistic_regression, max_rows: 100000}
  - {type: decision_tree, max_rows: 100000, min_samples_leaf: 100}
  - {type: naive_bayes, max_rows: 100000}
  - {type: svm, max_rows: 2000}
