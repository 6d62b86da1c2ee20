# Fewer, slower UAVs than swarm50, with more neighbours and more load. The engine was developed against it too.
seed: 21
uavs: 30
area: [6000, 6000, 300]
mobility: {speed: 40}
radio: {range: 2300}
traffic: {connections: 6, to_ground: 2, packet_size: 1024, packets_per_second: 4}
topologies: 6
duration: 200
attacker_ratios: 0.10
