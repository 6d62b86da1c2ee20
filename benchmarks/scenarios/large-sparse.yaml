# More, faster UAVs than swarm50, with fewer neighbours and more but lighter flows.
seed: 22
uavs: 80
area: [15000, 15000, 500]
mobility: {speed: 150}
radio: {range: 2600}
traffic: {connections: 14, to_ground: 3, packet_size: 256, packets_per_second: 0.5}
topologies: 6
duration: 200
attacker_ratios: 0.05
