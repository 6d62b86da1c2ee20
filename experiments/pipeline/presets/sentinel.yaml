# Our detector against the paper's CNN: trained on swarm50, scored on flights from another seed.
scenario: {engine: simpy}
detectors:
  - sentinel
  - {name: sentinel_by_node, type: sentinel, suspects: false}
  - {name: sentinel_no_links, type: sentinel, links: false}
  - central
test_on:
  swarm50: {}
  mid_run:
    topologies: 5
    duration: 400
    attacks: [{type: sinkhole, start: 200}, {type: blackhole, start: 200}, {type: flooding, start: 200}]
  ns3_if_installed: {engine: auto, topologies: 3, duration: 100, attacker_ratios: [0.05, 0.25]}
