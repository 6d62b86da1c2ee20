# Naming the attackers from what the other nodes saw of them in 300 s.
scenario: {engine: simpy, seed: 2, duration: 300, attacks: [sinkhole, blackhole, flooding, grayhole]}
task: locate
detectors: [sentinel, logistic_regression]
