# Our versions of Tables 5 and 6 and Figures 2 to 4 of Ceviz, Sen and Sadioglu, on all 160 runs.
# Rows per class and client: `fl` up to 360, the others their shots. Nothing else is capped.
scenario: {engine: simpy}
evaluation: {split: [topology, random], folds: 5, train_on: per_cell}
published: few-shot-federated.csv
detectors:
  - {name: fl, type: fl}
  - {name: fl_10_rounds, type: fl, rounds: 10}
  - {name: local, type: local, shots: 36}
  - {name: fsfl, type: fsfl}
  - {name: fsfl_dnn, type: fsfl, model: dnn}
  - {name: fsfl_20_shots, type: fsfl, shots: 20}
  - {name: fsfl_10_shots, type: fsfl, shots: 10}
  - {name: central_20_shots, type: central, shots: 20, batch_size: 5}
  - {name: central_10_shots, type: central, shots: 10, batch_size: 5}
