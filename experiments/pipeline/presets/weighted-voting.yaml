# The weighted-voting paper's Tables 6 and 7: baselines and ablations, naming the attack, in five folds.
# Caps: 20,000 training rows a model, and 5,000 for the SVM.
scenario: {engine: simpy, topologies: 5, duration: 300, attacker_ratios: [0.10, 0.25]}
task: classify
evaluation: {folds: 5, max_rows: 20000}
detectors:
  - wv_cnn
  - {name: equal_weights, type: wv_cnn, ablation: equal_weights}
  - {name: no_convolution, type: wv_cnn, ablation: no_convolution}
  - {name: half_features, type: wv_cnn, ablation: half_features}
  - {name: less_data, type: wv_cnn, ablation: less_data}
  - random_forest
  - logistic_regression
  - decision_tree
  - naive_bayes
  - mlp
  - {type: svm, max_rows: 5000}
  - gradient_boosting
