# For comparing the engines: fast groups under deep fading, with bursts of imagery.
seed: 32
topologies: 6
uavs: 20
area: [1400, 1400, 200]
duration: 100
mobility: {model: formation, speed: 30, groups: 4, spread: 400}
radio: {model: log_distance, range: 550, exponent: 3, nakagami_m: 1.5, rate_mbps: 5.5}
traffic:
  - {name: imagery, flows: 3, packet_size: 1400, packets_per_second: 10, on_for: 8, off_for: 15}
  - {name: orders, direction: from_ground, flows: 8, packet_size: 48, packets_per_second: 0.5}
  - {name: peers, direction: between_uavs, flows: 5}
faults: {reboots_per_hour: 5, outage: 25}
attackers: any
attacks: [sinkhole, grayhole]
attacker_ratios: 0.15
