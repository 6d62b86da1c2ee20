# For comparing the engines: a small, sparse swarm on a slow radio, with many reboots.
seed: 31
topologies: 6
uavs: 16
area: [1500, 1500, 120]
duration: 100
mobility: {model: random_waypoint, speed: 12, pause: 5}
radio: {model: log_distance, range: 650, exponent: 2.2, nakagami_m: 3, rate_mbps: 2}
traffic:
  - {name: telemetry, flows: all, packet_size: 96, packets_per_second: 0.5}
  - {name: peers, direction: between_uavs, flows: 4, packet_size: 400, packets_per_second: 3}
faults: {reboots_per_hour: 15, outage: 10, losses_per_hour: 1}
attackers: any
attacks: [blackhole, flooding]
attacker_ratios: 0.125
