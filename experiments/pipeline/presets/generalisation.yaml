# Train on one setting, score on others, then retrain on all of them and score again.
# Cap: 150,000 training rows a model, from all UAVs.
scenario: {engine: simpy, topologies: 5, duration: 200, attacker_ratios: [0.10, 0.20]}
evaluation: {clients: all, max_rows: 150000}
detectors:
  - sentinel
  - {name: sentinel_by_node, type: sentinel, suspects: false}
  - {name: sentinel_no_links, type: sentinel, links: false}
  - central
retrain: true
test_on:
  same: {}
  slow: {mobility.speed: 30}
  fast: {mobility.speed: 200}
  sparse: {radio.range: 2300}
  dense: {radio.range: 4000}
  small: {uavs: 25, area: [8500, 8500, 300], traffic.connections: 5}
  large: {uavs: 100, area: [17000, 17000, 300], traffic.connections: 20, attacker_ratios: 0.10}
  waypoint: {mobility.model: random_waypoint}
  formation: {mobility.model: formation}
  one_attacker: {attacker_ratios: 0.02}
  grayhole: {attacks: grayhole}
  forged_errors: {attacks: forged_errors}
  heavy_traffic: {attacks: [], traffic.connections: 30, traffic.packets_per_second: 5}
  bursty_traffic: {attacks: [], traffic.connections: 100, traffic.on_for: 2, traffic.off_for: 20}
  ns3_if_installed: {engine: auto, topologies: 2, duration: 100, attacker_ratios: 0.10}
