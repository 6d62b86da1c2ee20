# The swarm in which `fanetlab evade` searched for the figures in the docs.
engine: simpy
seed: 3
topologies: 2
duration: 130
attacks: [sinkhole, blackhole, grayhole, flooding]
attacker_ratios: 0.1
