# Somewhat fewer, slower UAVs than swarm50, with more neighbours and twice the packets.
seed: 23
uavs: 36
area: [8000, 8000, 400]
mobility: {speed: 65}
radio: {range: 2700}
traffic: {connections: 8, to_ground: 1, packet_size: 768, packets_per_second: 2.5}
topologies: 6
duration: 200
attacker_ratios: 0.08
