# The same swarm with the 250 m range that the paper prints. Almost no node has a neighbour.
radio: {range: 250}
allow_disconnected: true
