# The benchmark's worlds: each draws its swarm, radio, load and faults, and meets four attacks, quiet or blatant.
engine: simpy
seed: 2027
topologies: 400
duration: 330
area: [1000, 1000, 100]
neighbours: 10
traffic:
  - {name: telemetry, direction: to_ground, flows: all, packet_size: 128}
  - {name: commands, direction: from_ground, flows: 3, packet_size: 64, packets_per_second: 0.5}
  - {name: peers, direction: between_uavs}
  - {name: video, direction: to_ground, packet_size: 1200, on_for: 20, off_for: 40}
collectors: [radio]
attackers: any
attacks: [sinkhole, blackhole, grayhole, dropper, wormhole, sybil, replay, flooding, forged_errors, data_flood, jammer]
attacker_ratios: [0.025, 0.1, 0.2]  # the first is always one attacker
cells_per_topology: 4
vary:
  uavs: {between: [20, 50]}
  neighbours: {between: [6, 12]}
  mobility.model: {one_of: [gauss_markov, random_waypoint]}
  mobility.speed: {log_between: [8, 50]}
  radio:
    one_of:
      - {model: disc}
      - {model: disc}
      - {model: log_distance, exponent: 2.7, nakagami_m: 10}
      - {model: log_distance, exponent: 3, nakagami_m: 5}
  radio.range: {log_between: [400, 2000]}
  faults: {one_of: [null, {reboots_per_hour: 2, outage: 20, losses_per_hour: 0.1}]}
  traffic.telemetry.packets_per_second: {log_between: [0.05, 1]}
  traffic.peers.flows: {between: [2, 8]}
  traffic.peers.packets_per_second: {log_between: [0.5, 5]}
  traffic.video.flows: {between: [0, 2]}
  traffic.video.packets_per_second: {log_between: [5, 40]}
  attacks:
    sinkhole: &lure
      <<: &timing
        start: {between: [60, 120]}
        on_for: {one_of: [330, 330, 20]}  # so a third of the attacks pause
        off_for: {between: [10, 30]}
        reports: {one_of: [hide, "true", slander]}
      boost: {log_between: [1, 1000]}
      answer_rate: {log_between: [0.1, 1]}
    blackhole: *lure
    grayhole: {<<: *lure, drop_rate: {between: [0.2, 0.8]}}
    dropper: {<<: *timing, drop_rate: {between: [0.3, 1]}}
    wormhole: {<<: *timing, drop_rate: {between: [0.3, 1]}}
    sybil: {<<: *timing, identities: {log_between: [1, 10]}, answer_rate: {log_between: [0.1, 1]}}
    replay: {<<: *timing, delay: {between: [6, 20]}, share: {log_between: [0.1, 1]}}
    flooding: {<<: *timing, burst: {log_between: [1, 10]}, period: {log_between: [2, 20]}}
    forged_errors: {<<: *timing, period: {log_between: [0.2, 5]}, share: {between: [0.3, 1]}}
    data_flood: {<<: *timing, packets_per_second: {log_between: [10, 200]}}
    jammer: {<<: *timing, duty: {log_between: [0.05, 1]}, burst: {log_between: [0.02, 2]}}
