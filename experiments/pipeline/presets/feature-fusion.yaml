# The CNN+LSTM paper's tables: each feature selector, and the four comparison models.
# Caps: 8,000 training rows a model, five epochs, sequences of four windows.
scenario: {engine: simpy, topologies: 6, duration: 200, attacker_ratios: [0.10, 0.25]}
evaluation: {folds: 3, max_rows: 8000}
detectors:
  - &cnn_lstm {name: cnn_lstm, type: cnn_lstm, epochs: 5, steps: 4, batch_size: 128}
  - {<<: *cnn_lstm, name: chi2, selector: chi2}
  - {<<: *cnn_lstm, name: f_test, selector: f_test}
  - {<<: *cnn_lstm, name: mutual_information, selector: mutual_information}
  - {<<: *cnn_lstm, name: rfe, selector: rfe}
  - {<<: *cnn_lstm, name: trees, selector: trees}
  - {<<: *cnn_lstm, name: cnn_alone, mapper: cnn}
  - {<<: *cnn_lstm, name: lstm_alone, mapper: lstm}
  - {<<: *cnn_lstm, name: bpnn, mapper: bpnn}
  - {<<: *cnn_lstm, name: transformer, mapper: transformer}
