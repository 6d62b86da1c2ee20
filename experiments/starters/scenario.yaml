# yaml-language-server: $schema=scenario.schema.json
# A swarm. Every key is optional. Try: fanetlab check scenario.yaml
engine: simpy               # ns3 is over 100 times slower; auto takes it where it loads
seed: 1
topologies: 5               # independent flights and flows; intervals need five
uavs: 50                    # and one ground station, node 0, at the centre
area: [12000, 12000, 300]   # metres; `neighbours: 8` would choose the length and width
duration: 200               # seconds
window: 5                   # seconds per row of features
warmup: 30                  # recorded, but neither trained on nor scored
mobility: {model: gauss_markov, speed: 100, alpha: [0.25, 0.7]}   # or random_waypoint, formation, file
radio: {range: 3000, rate_mbps: 11}   # add `model: log_distance, nakagami_m: 3` for fading
traffic: {connections: 10, to_ground: 2, packet_size: 512, packets_per_second: 1}
faults: {reboots_per_hour: 0, losses_per_hour: 0}   # per UAV; never labelled as attacks
aodv: {}                    # RFC 3561's parameters by name, such as {hello_interval: 2}
attacks:                    # `fanetlab list` shows them all
  - blackhole
  - {type: flooding, burst: 10, period: 3, start: 60}
  - {type: selective_dropper, victim: 0}
attacker_ratios: [10%, 20%]
defence: none               # what honest nodes do, such as sequence_check
collectors: []              # further columns, such as [radio, reply_senders]
sweep: {}                   # nearly any key, such as {mobility.speed: [20, 60, 100]}
vary: {}                    # each topology draws its own, such as {uavs: {between: [30, 60]}}
plugins: [my_plugin.py]
