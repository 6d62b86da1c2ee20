# The DIFS paper's tables: its CNN before and after hardening, against fresh adversaries.
# Caps: 20,000 training rows a model, 1,000 attacked test rows, LIME on 32 rows.
scenario: {engine: simpy, topologies: 6, duration: 300, attacker_ratios: [0.10, 0.25]}
evaluation:
  folds: 3
  max_rows: 20000
  robustness:
    epsilons: [0.03, 0.1, 0.3, 1]
    methods: [fgsm, bim]
    features: [key, all]
    forms: [free, band, counts]
    rows: 1000
detectors:  # the paper's batch of 2,048 would give only eight steps an epoch here
  - {name: hardened, type: difs_cnn, batch_size: 256, epsilon: 0.15}
  - {name: hardened_0.03, type: difs_cnn, batch_size: 256}
  - {name: plain, type: difs_cnn, batch_size: 256, retrain_epochs: 0}
