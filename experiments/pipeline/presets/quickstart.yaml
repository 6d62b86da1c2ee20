# The paper's swarm and its three attacks, cut down to take a minute or two.
scenario:
  engine: simpy
  topologies: 5
  duration: 120
  attacker_ratios: [0.10]
detectors:
  - sentinel
  - {type: central, model: cnn, name: central_cnn}
  - {type: central, model: dnn, name: central_dnn}
