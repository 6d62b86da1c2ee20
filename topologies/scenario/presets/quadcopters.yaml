# Thirty small drones on a mission: a fading radio, telemetry from all, two video flows, commands and the odd reboot.
uavs: 30
area: [800, 800, 100]
duration: 300
vary:
  mobility.speed: {between: [10, 25]}
radio: {model: log_distance, range: 400, exponent: 2.7, nakagami_m: 5}
traffic:
  - {name: telemetry, direction: to_ground, flows: all, packet_size: 128, packets_per_second: 1}
  - {name: video, direction: to_ground, flows: 2, packet_size: 1200, packets_per_second: 50, on_for: 20, off_for: 40}
  - {name: commands, direction: from_ground, flows: all, packet_size: 64, packets_per_second: 0.2}
faults: {reboots_per_hour: 2, outage: 20, losses_per_hour: 0.1}
attackers: any
attacker_ratios: [0.10, 0.20]
