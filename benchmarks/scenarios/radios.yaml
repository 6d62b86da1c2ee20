# One swarm under three radios.
topologies: 3
uavs: 36
area: [2000, 2000, 100]
duration: 100
mobility: {speed: 20}
traffic: {connections: 10, to_ground: 0}
attacks: blackhole
attacker_ratios: 0.11
sweep:
  radio:
    - {range: 600}
    - {range: 600, model: log_distance, exponent: 2.2}
    - {range: 600, model: log_distance, exponent: 2.2, nakagami_m: 3}
