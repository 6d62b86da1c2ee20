# The three papers' detectors on an imported table. Give it one with --set dataset=FOLDER.
evaluation: {split: random, max_rows: 21000}
detectors:
  - {type: difs_cnn, epochs: 8, retrain_epochs: 1, batch_size: 256}
  - wv_cnn
  - {type: cnn_lstm, epochs: 4}
